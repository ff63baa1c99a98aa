package plugin

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// unfitPod is a pod that some node lacked the free resources for, when it was last tried.
type unfitPod struct {
	pod      *corev1.Pod
	request  batch.Resources
	affinity nodeaffinity.RequiredNodeAffinity
	// checked is the last snapshot in which it is known to have had no chance.
	checked int64
	// requeued tells that the scheduler has brought it back, so that it is in the waiting queue.
	requeued bool
}

// newUnfitPod takes a pod that has failed on the last snapshot. It returns nil unless a node was ruled out for its free resources.
func newUnfitPod(pod *corev1.Pod, nodes *freeCapacity, statuses fwk.NodeToStatusReader) *unfitPod {
	i := slices.IndexFunc(nodes.byLastFreed, func(n *nodeCapacity) bool { return statuses.Get(n.node.Name).Plugin() == names.NodeResourcesFit })
	if i < 0 {
		return nil
	}
	full, request := nodes.byLastFreed[i], batch.Request(pod)
	// The filter does not count an extended resource that DRA provides, or that it is told to ignore.
	maps.DeleteFunc(request, func(name corev1.ResourceName, amount int64) bool {
		return v1helper.IsExtendedResourceName(name) && amount > full.free[name] &&
			!slices.Contains(statuses.Get(full.node.Name).Reasons(), "Insufficient "+string(name))
	})
	return &unfitPod{pod: pod, request: request, affinity: nodeaffinity.GetRequiredNodeAffinity(pod), checked: nodes.snapshot}
}

// suits asks only for free resources, labels and taints. It decides the order of the queue, and never where a pod goes.
func (u *unfitPod) suits(n *nodeCapacity) bool {
	for name, amount := range u.request {
		if amount > max(n.free[name], 0) {
			return false
		}
	}
	if matches, _ := u.affinity.Match(n.node); !matches { // A term that does not parse matches nothing.
		return false
	}
	_, tainted := corehelpers.FindMatchingUntoleratedTaint(klog.Background(), n.node.Spec.Taints, u.pod.Spec.Tolerations, helper.DoNotScheduleTaintsFilterFunc(), true)
	return !tainted
}

// hasChance tells whether a node that has gained something since the pod failed suits it.
func (u *unfitPod) hasChance(nodes *freeCapacity) bool {
	if slices.ContainsFunc(nodes.freedAfter(u.checked), u.suits) {
		return true
	}
	u.checked = nodes.snapshot
	return false
}

// requeueUnfit is called for any pod that joins the queue. One whose spec has changed starts afresh.
func (q *podQueue) requeueUnfit(pod *corev1.Pod) {
	if u := q.unfit[pod.UID]; u != nil && u.pod.Generation == pod.Generation {
		u.requeued = true
	} else {
		delete(q.unfit, pod.UID)
	}
}

// pruneUnfit drops the pods that no longer wait, once they are sure to be the majority. The members may be nil.
func (q *podQueue) pruneUnfit(members *batch.Group) {
	if members == nil || len(q.unfit) > 2*members.Count(batch.Waiting) {
		maps.DeleteFunc(q.unfit, func(uid types.UID, _ *unfitPod) bool { return members.Member(uid).State() != batch.Waiting })
	}
}

// RecallUnfit makes unfit pods ready again if a node in the cycle's snapshot has freed enough for them. It returns those to activate.
//
// The scheduler frees capacity in its cache first, and requeues the unschedulable pods after that. A snapshot can fall in between, and
// the pod of that cycle would take what should go to them. Those not yet requeued come through PreEnqueue, as another plugin may gate them.
func (m *machine) RecallUnfit(nodes []fwk.NodeInfo) (activate []*corev1.Pod) {
	m.mu.Lock()
	defer m.mu.Unlock()
	freed := m.queue.nodes.update(nodes)
	if len(freed) == 0 {
		return nil
	}
	for key, g := range m.groups {
		for _, u := range g.pods.unfit {
			if !slices.ContainsFunc(freed, u.suits) {
				continue
			}
			m.queue.head.stale = true
			if u.requeued {
				m.enqueue(key).pods.add(u.pod)
			} else {
				activate = append(activate, u.pod)
			}
		}
	}
	return activate
}
