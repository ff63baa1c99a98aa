package gang

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// newStockPreemption returns Kubernetes' own preemption, with its default arguments, kept to the pods that can be spared.
func (pl *Gang) newStockPreemption(ctx context.Context) (*defaultpreemption.DefaultPreemption, error) {
	features := feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate)
	// The next cycle must know of each victim, or two preemptors could both take a gang's last spare pod.
	features.EnableAsyncPreemption = false
	stock, err := defaultpreemption.New(ctx, &schedulerconfig.DefaultPreemptionArgs{MinCandidateNodesPercentage: 10, MinCandidateNodesAbsolute: 100}, pl.handle, features)
	if err != nil {
		return nil, err
	}
	stock.IsEligiblePod = pl.canBeSpared
	preempt := stock.Executor.PreemptPod
	stock.Executor.PreemptPod = func(ctx context.Context, c preemption.Candidate, preemptor preemption.ExecutorPreemptor, victim *corev1.Pod, plugin string) error {
		pl.doom(victim, true)
		err := preempt(ctx, c, preemptor, victim, plugin)
		if err != nil {
			pl.doom(victim, false)
		}
		return err
	}
	return stock, nil
}

func (pl *Gang) doom(pod *corev1.Pod, doomed bool) {
	pl.roster.Lock()
	defer pl.roster.Unlock()
	pl.roster.MarkPreempted(pod, doomed)
}

// canBeSpared allows as many of a gang's members on a node as it has above its minimum, from the least important.
// One preemption takes pods of only one node.
func (pl *Gang) canBeSpared(node fwk.NodeInfo, victim fwk.PodInfo, _ *corev1.Pod) bool {
	pod := victim.GetPod()
	if _, member := batch.KeyOf(pod); !member || protected(pod) {
		return !protected(pod)
	}
	// The node that we are given may have lost pods already.
	whole, err := pl.handle.SnapshotSharedLister().NodeInfos().Get(node.Node().Name)
	if err != nil {
		return false
	}
	pl.roster.Lock()
	defer pl.roster.Unlock()
	g := pl.roster.GroupOf(pod)
	if g == nil || g.Spec == nil || g.Member(pod.UID).State() == batch.Leaving {
		return true
	}
	spare := g.Spare()
	for _, info := range whole.GetPods() {
		other := info.GetPod()
		if state := g.Member(other.UID).State(); (state == batch.Bound || state == batch.Assumed) && batch.ComparePods(other, pod) > 0 {
			spare--
		}
	}
	return spare > 0
}

// preemptForPod is for a pod that needs no plan.
func (pl *Gang) preemptForPod(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	result, status := pl.stock.PostFilter(ctx, state, pod, statuses)
	if !status.IsRejected() || statuses.Get("").Plugin() != "" {
		return result, status
	}
	if node := pl.releaseStuckFor(ctx, pod); node != "" {
		return kubeframework.NewPostFilterResultWithNominatedNode(node), nil
	}
	return result, status
}

// releaseStuckFor returns the node that a pod will have once stuck gangs are gone, if there is one.
func (pl *Gang) releaseStuckFor(ctx context.Context, pod *corev1.Pod) string {
	a := &attempt{request: request{pods: []*corev1.Pod{pod}, need: 1}, rank: rank{priority: corehelpers.PodPriority(pod)}, pod: pod, onlyStuck: true}
	pl.roster.Lock()
	if len(pl.short) > 0 {
		pl.noteCrowded(pod)
	}
	stuck := pl.stuckGangs(a.rank, false)
	a.claims = pl.claimsAgainst(a.rank)
	pl.roster.Unlock()
	nodes, err := pl.handle.SnapshotSharedLister().NodeInfos().List()
	if err != nil || len(stuck) == 0 {
		return ""
	}
	a.prepare(nodes)
	now := pl.clock.Now()
	soon := a.crowded.WithoutAll(func(other *corev1.Pod) bool { return stopping(other, now) })
	if pl.place(ctx, soon, a.request, nil, nil).complete {
		return ""
	}
	victims, after := pl.chooseVictims(ctx, a, soon, plan{})
	if len(victims) == 0 {
		return ""
	}
	pl.roster.Lock()
	defer pl.roster.Unlock()
	pl.evict(ctx, victims, fmt.Sprintf("its gang is stuck below its minimum, and was released for pod %s/%s", pod.Namespace, pod.Name))
	return after.ghosts[0].Spec.NodeName
}
