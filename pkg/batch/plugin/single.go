package plugin

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// newDefaultPreemption returns Kubernetes' own preemption, with its default arguments, kept to the pods that can be spared.
func (pl *Gang) newDefaultPreemption(ctx context.Context) (*defaultpreemption.DefaultPreemption, error) {
	features := feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate)
	// The next cycle must know of each victim, or two preemptors could both take a gang's last spare pod.
	features.EnableAsyncPreemption = false
	plugin, err := defaultpreemption.New(ctx, &schedulerconfig.DefaultPreemptionArgs{MinCandidateNodesPercentage: 10, MinCandidateNodesAbsolute: 100}, pl.handle, features)
	if err != nil {
		return nil, err
	}
	plugin.IsEligiblePod = pl.canBeSpared
	preempt := plugin.Executor.PreemptPod
	plugin.Executor.PreemptPod = func(ctx context.Context, c preemption.Candidate, preemptor preemption.ExecutorPreemptor, victim *corev1.Pod, plugin string) error {
		pl.machine.Update(func(index *batch.Index) { index.MarkPreempted(victim, true) })
		err := preempt(ctx, c, preemptor, victim, plugin)
		if err != nil {
			pl.machine.Update(func(index *batch.Index) { index.MarkPreempted(victim, false) })
		} else {
			preemptedPods.WithLabelValues(evictedForPod).Inc()
		}
		return err
	}
	return plugin, nil
}

// canBeSpared allows as many of a gang's members on a node as it has above its minimum, from the least important.
// One preemption takes pods of only one node.
func (pl *Gang) canBeSpared(node fwk.NodeInfo, victim fwk.PodInfo, preemptor *corev1.Pod) bool {
	pod := victim.GetPod()
	if !isMember(pod) || protected(pod) {
		return !protected(pod)
	}
	// The node that we are given may have lost pods already.
	whole, err := pl.handle.SnapshotSharedLister().NodeInfos().Get(node.Node().Name)
	return err == nil && pl.machine.IsSpare(pod, preemptor, whole)
}

// IsSpare tells whether a preemptor may have a member, and its gang keeps its minimums without it and the less important members on its node.
func (m *machine) IsSpare(pod, preemptor *corev1.Pod, node fwk.NodeInfo) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	g := m.index.GroupOf(pod)
	if g == nil || g.Spec == nil || g.Member(pod.UID).State() == batch.Leaving {
		return true
	}
	spare, spareOfTask := g.Spare(), g.SpareOf(batch.TaskOf(pod))
	for _, info := range node.GetPods() {
		other := info.GetPod()
		if state := g.Member(other.UID).State(); (state == batch.Bound || state == batch.Assumed) && batch.ComparePods(other, pod) > 0 {
			spare--
			if batch.TaskOf(other) == batch.TaskOf(pod) {
				spareOfTask--
			}
		}
	}
	return spare > 0 && spareOfTask > 0 && m.mayPreemptIn(m.index.GroupOf(preemptor), g)
}

// preemptForPod is for a pod that needs no plan.
func (pl *Gang) preemptForPod(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	if isMember(pod) && framework.PreFilterRejection(statuses).Plugin() == "" {
		if pl.machine.Overflow(pod) {
			pl.handle.Activate(klog.FromContext(ctx), framework.NewPodSet(pod))
			return nil, fwk.NewStatus(fwk.Unschedulable)
		}
		if node := pl.reclaimForPod(ctx, pod); node != "" {
			return kubeframework.NewPostFilterResultWithNominatedNode(node), nil
		}
	}
	result, status := pl.defaultPreemption.PostFilter(ctx, state, pod, statuses)
	if !status.IsRejected() || framework.PreFilterRejection(statuses).Plugin() != "" {
		return result, status
	}
	if node := pl.deleteStuckGangsFor(ctx, pod); node != "" {
		return kubeframework.NewPostFilterResultWithNominatedNode(node), nil
	}
	return result, status
}

// deleteStuckGangsFor returns the node that a pod will have once stuck gangs are gone, if there is one.
func (pl *Gang) deleteStuckGangsFor(ctx context.Context, pod *corev1.Pod) string {
	a := pl.machine.AttemptOnStuckGangs(pod)
	if a == nil || !pl.prepareOnSnapshot(a) {
		return ""
	}
	soon := withoutTerminating(a.withReserved, pl.machine.clock.Now())
	if pl.planner.place(ctx, soon, a.request, nil, nil).complete {
		return ""
	}
	victims, after := pl.planner.chooseVictims(ctx, a.request, soon, plan{}, pl.candidates(a, soon))
	if len(victims) == 0 {
		return ""
	}
	pl.machine.EvictStuckGangs(ctx, victims, pod)
	return after.pods[0].Spec.NodeName
}

// AttemptOnStuckGangs returns an attempt for one pod, or nil if no stuck gang may be deleted for it.
func (m *machine) AttemptOnStuckGangs(pod *corev1.Pod) *attempt {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.partiallyBound) > 0 {
		m.markBlocked(pod)
	}
	rank := rankOfPod(pod)
	if len(m.stuckGangs(rank, false)) == 0 {
		return nil
	}
	return &attempt{request: request{pods: []*corev1.Pod{pod}, need: 1, domains: m.confinementOf(pod)}, rank: rank, pod: pod, reservations: m.reservationsAgainst(rank)}
}

// EvictStuckGangs deletes the members of stuck gangs for a pod.
func (m *machine) EvictStuckGangs(ctx context.Context, victims []*corev1.Pod, pod *corev1.Pod) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.evict(ctx, victims, evictedForPod, "its gang is stuck below its minimum, and is deleted for pod "+klog.KObj(pod).String())
}
