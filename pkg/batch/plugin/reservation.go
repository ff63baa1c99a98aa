package plugin

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/kubernetes/pkg/apis/scheduling"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// rank decides who must leave capacity for whom. The order has no cycles, so gangs never hold each other up.
// Two of the same priority that are not senior leave nothing for each other.
type rank struct {
	priority int32
	// senior is set for a gang that is partially bound, or has preempted. It comes before others of its priority.
	senior  bool
	created time.Time
	key     batch.Key
}

// rankOf returns the rank of a gang that has a pod's priority.
func rankOf(members *batch.Group, pod *corev1.Pod, senior bool) rank {
	return rank{corehelpers.PodPriority(pod), senior, members.Spec.Object.GetCreationTimestamp().Time, members.Key}
}

func rankOfPod(pod *corev1.Pod) rank { return rank{priority: corehelpers.PodPriority(pod)} }

func (r rank) precedes(other rank) bool {
	switch {
	case r.priority != other.priority:
		return r.priority > other.priority
	case !r.senior || !other.senior:
		return r.senior
	case !r.created.Equal(other.created):
		return r.created.Before(other.created)
	}
	return r.key.Compare(other.key) < 0
}

// reservation is capacity that other pods must leave for a gang: all pods while it starts, and otherwise those that it precedes.
// Filter reads it without the lock, so only the scheduling cycle changes its pods. Others replace it.
type reservation struct {
	rank
	kind reservationKind
	// pods are the members that are to come, as simulated pods, by node.
	pods map[string][]*corev1.Pod
	// unneededSince is set while the gang's plans no longer lead to this reservation.
	unneededSince time.Time
	// expires is set for what a single pod has reclaimed.
	expires time.Time
}

// reservationKind says when the reserved capacity will be free.
type reservationKind int

const (
	// forStart is free now, and the gang is starting.
	forStart reservationKind = iota
	// forFreeCapacity is free now, or once terminating pods are gone.
	forFreeCapacity
	// forPreempted is free once the gang's victims are gone.
	forPreempted
	// forReclaimed is the same for victims in other queues. It holds against any priority, or they could take their capacity back.
	forReclaimed
	// forRunningWork is free only once lower-priority pods have finished by themselves.
	forRunningWork
)

func newReservation(kind reservationKind, rank rank, simulated []*corev1.Pod) *reservation {
	r := &reservation{rank: rank, kind: kind, pods: map[string][]*corev1.Pod{}}
	for _, pod := range simulated {
		r.pods[pod.Spec.NodeName] = append(r.pods[pod.Spec.NodeName], pod)
	}
	return r
}

// onNode returns a simulated pod: a copy with the name of a node filled in.
func onNode(pod *corev1.Pod, node string) *corev1.Pod {
	simulated := *pod
	simulated.Spec.NodeName = node
	return &simulated
}

// nodes may be called on nil.
func (r *reservation) nodes() []string {
	if r == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(r.pods))
}

func (r *reservation) all() []*corev1.Pod {
	return slices.Concat(slices.Collect(maps.Values(r.pods))...)
}

func (r *reservation) remove(node string, uid types.UID) {
	r.pods[node] = slices.DeleteFunc(r.pods[node], func(pod *corev1.Pod) bool { return pod.UID == uid })
	if len(r.pods[node]) == 0 {
		delete(r.pods, node)
	}
}

// reservationsAgainst returns those that a pod or a gang must respect.
func (m *machine) reservationsAgainst(rank rank) (against []*reservation) {
	for key, r := range m.reservations {
		if key != rank.key && (r.kind == forStart || r.precedes(rank) || (r.kind == forReclaimed && rank.priority < scheduling.SystemCriticalPriority)) {
			against = append(against, r)
		}
	}
	return against
}

// reservationsAgainstPod is for a pod that is placed by itself. If a gang waits for the pod's own
// group to finish, that group must be able to, so the pod may use capacity that is reserved for running work.
func (m *machine) reservationsAgainstPod(pod *corev1.Pod) []*reservation {
	against, members := m.reservationsAgainst(rankOfPod(pod)), m.index.GroupOf(pod)
	awaited := slices.ContainsFunc(against, func(r *reservation) bool {
		return r.kind == forRunningWork && members.MayGrowPast(m.index.Group(r.key), func(member *corev1.Pod) bool { return r.pods[member.Spec.NodeName] != nil })
	})
	return slices.DeleteFunc(against, func(r *reservation) bool {
		return r.key == reservationKeyOf(pod) || (awaited && r.kind == forRunningWork)
	})
}

// setReservation takes nil to drop one. If that frees capacity, the pods and gangs that it may have blocked are tried again.
func (m *machine) setReservation(key batch.Key, r *reservation) {
	old := m.reservations[key]
	delete(m.reservations, key)
	if r != nil {
		m.reservations[key] = r
	}
	m.index.ReserveCapability(key, r != nil && (r.kind == forPreempted || r.kind == forReclaimed))
	if old == nil {
		return
	}
	for node, pods := range old.pods {
		if r == nil || len(r.pods[node]) < len(pods) || (old.senior && !r.senior) || (r.kind == forRunningWork && old.kind != forRunningWork) {
			m.retryBlockedSoon()
			return
		}
	}
}

// markBlocked remembers a pod to try again. Retrying them all now and then bounds the memory of those that are gone.
func (m *machine) markBlocked(pod *corev1.Pod) {
	m.blocked.Add(pod)
	if len(m.blocked) >= 100_000 {
		m.retryBlockedSoon()
	}
}

func (m *machine) retryBlockedSoon() {
	m.work.AddAfter(workItem{kind: retryBlocked}, 50*time.Millisecond)
}

// retryBlocked retries all that a reservation, or a gang that is now stuck, may have kept waiting.
func (m *machine) retryBlocked(activate framework.PodSet) {
	activate.Take(m.blocked)
	for _, g := range m.groups {
		if r := g.rejection; r != nil && r.cause != incomplete && r.cause != unresolvable && (r.cause == blocked || len(m.partiallyBound) > 0) {
			m.requestPlan(g, r.interval(false))
		}
	}
}
