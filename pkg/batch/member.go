package batch

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// State is the state of a gang member. Bound and Assumed members are placed.
type State int

// The states.
const (
	// Absent is the state of a pod that is no member, or that is being deleted and is on no node.
	Absent State = iota
	// Gated has a scheduling gate.
	Gated
	Waiting
	// Assumed has a node from the scheduler, which the API server does not show yet.
	Assumed
	Bound
	// Leaving is being deleted, and still uses its node's capacity.
	Leaving
	Succeeded
	Failed
	stateCount
)

// Member is a pod of a group.
type Member struct {
	// The scheduler's pod informer omits pods that have ended, so those that succeeded come from another, in any order.
	live, succeeded    *corev1.Pod
	request            Resources
	assumed, preempted bool
	// assumedOn is the node of an assumed member. suitableNode is one that could take a waiting member if it were empty, if there is any.
	assumedOn, suitableNode string
}

// node returns the node whose capacity the member uses, or "".
func (m *Member) node() string {
	if state := m.State(); state != Assumed && state != Bound && state != Leaving {
		return ""
	}
	return cmp.Or(m.Pod().Spec.NodeName, m.assumedOn)
}

// Pod returns its latest state.
func (m *Member) Pod() *corev1.Pod { return cmp.Or(m.succeeded, m.live) }

// State may be called on nil.
func (m *Member) State() State {
	if m == nil || m.Pod() == nil {
		return Absent
	}
	pod := m.Pod()
	deleted := pod.DeletionTimestamp != nil
	switch {
	case deleted && !OccupiesNode(pod) && (!m.assumed || podutil.IsPodTerminal(pod)):
		return Absent
	case pod.Status.Phase == corev1.PodSucceeded:
		return Succeeded
	case pod.Status.Phase == corev1.PodFailed:
		return Failed
	case deleted || m.preempted:
		return Leaving
	case pod.Spec.NodeName != "":
		return Bound
	case m.assumed:
		return Assumed
	case len(pod.Spec.SchedulingGates) > 0:
		return Gated
	}
	return Waiting
}

// OccupiesNode tells whether a pod, which may be nil, is on a node and has not ended.
func OccupiesNode(pod *corev1.Pod) bool {
	return pod != nil && pod.Spec.NodeName != "" && !podutil.IsPodTerminal(pod)
}

// ComparePods gives the order in which a group's pods are placed. Those that need others beside them come late.
func ComparePods(a, b *corev1.Pod) int {
	return cmp.Or(
		cmp.Compare(corehelpers.PodPriority(b), corehelpers.PodPriority(a)),
		cmp.Compare(affinityTerms(a), affinityTerms(b)),
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name), // worker-2 comes before worker-10.
		cmp.Compare(a.UID, b.UID))
}

func affinityTerms(pod *corev1.Pod) int {
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.PodAffinity != nil {
		return len(affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	return 0
}
