package plugin

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

const (
	// gatheringTime is how long an incomplete gang may go without a new member before its pods are tried, and so told
	// that it is incomplete. That costs two writes for each.
	gatheringTime = time.Second
	// bindLag is how long after a bind a snapshot is taken to have it.
	bindLag = time.Second
	// permitLag is how long a member may take from our Permit to the scheduler's list of waiting pods.
	permitLag = 50 * time.Millisecond
)

// groupState is what the scheduler knows of a group beyond the index. Losing it costs a plan, and restarts the timeout.
type groupState struct {
	key   batch.Key
	state state
	// start is set while the gang is starting. unreserving has its members while it is aborting.
	start       *start
	unreserving sets.Set[types.UID]
	// rejection is set in every state but idle and starting.
	rejection *rejection
	next      nextPlan
	// wasRejected tells that members beyond the minimum must be activated once the gang has started.
	wasRejected bool

	arrivals arrivals
	// parked are the members that were tried during a start that they are not part of. They are activated after it.
	parked framework.PodSet
	// overflow are the members that have found no node in the gang's preferred domains.
	overflow framework.PodSet
	// failedBinds are the members whose bind failed, as simulated pods on the nodes that they had.
	failedBinds []*corev1.Pod
	eviction    *eviction
	// timeout is the profile's. It is 0 until a member has been tried, and so on a standby replica.
	timeout time.Duration

	pods    podQueue
	backoff backoff
}

// arrivals follows a gang while its pods are being created.
type arrivals struct {
	seen sets.Set[types.UID]
	last time.Time
	// gated are the members that PreEnqueue holds back until the gang is complete, or has stopped growing.
	gated framework.PodSet
}

// partialBind times a gang that has some members bound, but too few.
type partialBind struct {
	// since is when it last came closer to its minimum, and bound how many members it has.
	since time.Time
	bound int
	// stuck tells that it has been whole, and is past its timeout. Its pods may then be deleted for other work.
	stuck bool
}

// group returns a group's entry, and adds one if there is none. sync removes it again.
func (m *machine) group(key batch.Key) *groupState {
	if m.groups[key] == nil {
		m.groups[key] = &groupState{key: key, arrivals: arrivals{seen: sets.New[types.UID](), gated: framework.PodSet{}}, parked: framework.PodSet{}, overflow: framework.PodSet{}, pods: newPodQueue()}
		m.syncAfter(key, 0)
	}
	return m.groups[key]
}

func (g *groupState) ref() klog.ObjectRef { return klog.KRef(g.key.Namespace, g.key.Name) }

func (g *groupState) timeoutOf(members *batch.Group) time.Duration {
	if members.Spec != nil && members.Spec.Timeout > 0 {
		return members.Spec.Timeout
	}
	return g.timeout
}

// sync follows up on a change to a group, and on the passing of time. It adds the pods that should be tried to a set.
func (m *machine) sync(ctx context.Context, g *groupState, activate framework.PodSet) {
	members, now := m.index.Group(g.key), m.clock.Now()
	g.pods.pruneUnfit(members)
	m.syncArrivals(g, members, now, activate)
	m.syncStart(g, members, now)
	if g.state == starting || g.state == aborting {
		return
	}
	if members != nil {
		m.syncPartialBind(ctx, g, members, now)
		activate.Take(g.parked)
		m.syncRejection(g, members, now, activate)
		// A gang that its queue rejects is not planned, and so would never give up its reservation.
		if r := m.reservations[g.key]; r != nil && m.enforcesQueues && len(r.pods) > 0 && members.Count(batch.Assumed) == 0 && m.index.WhyNotPlace(members, r.all()[0]) != "" {
			m.setReservation(g.key, nil)
		}
	}
	if members == nil || members.Count(batch.Waiting, batch.Gated, batch.Assumed) == 0 {
		m.reset(g, "no member waits")
		delete(m.partiallyBound, g.key)
		if len(g.arrivals.gated) == 0 && m.queue.forHead[g.key] == nil {
			delete(m.groups, g.key)
		}
	}
}

// syncArrivals activates the members that PreEnqueue would now let in, and forgets those that are gone.
func (m *machine) syncArrivals(g *groupState, members *batch.Group, now time.Time, activate framework.PodSet) {
	a := &g.arrivals
	for _, pod := range a.gated {
		// If the index lacks the pod, either it lags, or the pod has left. It may have gone to another group.
		if a.letsIn(members, pod, now) || (members.Member(pod.UID) == nil && now.Sub(a.last) >= gatheringTime && m.cachedMember(g.key, pod) == nil) {
			activate.Add(pod)
			a.gated.Delete(pod)
		}
	}
	if len(a.gated) > 0 {
		m.syncAfter(g.key, max(a.last.Add(gatheringTime).Sub(now), gatheringTime/10))
	}
	if members != nil && len(a.seen) > 2*members.Count(batch.Waiting, batch.Gated, batch.Assumed, batch.Bound)+len(a.gated)+100 {
		clear(a.seen)
	}
}

// letsIn is false for a pod that the index has not seen: it may not have seen the end of the pod that this one replaces either.
func (a *arrivals) letsIn(members *batch.Group, pod *corev1.Pod, now time.Time) bool {
	if members.Member(pod.UID) == nil {
		return false
	}
	return (members.Spec != nil && members.Count(batch.Waiting) >= members.Need()) || now.Sub(a.last) >= gatheringTime
}

// cachedMember returns a pod from the informer's store, which is ahead of the index. It returns nil if the pod is gone or has left the group.
func (m *machine) cachedMember(key batch.Key, pod *corev1.Pod) *corev1.Pod {
	cached, err := m.scheduler.SharedInformerFactory().Core().V1().Pods().Lister().Pods(pod.Namespace).Get(pod.Name)
	if err != nil || cached.UID != pod.UID {
		return nil
	}
	if own, _ := batch.KeyOf(cached); own != key {
		return nil
	}
	return cached
}

// syncStart aborts a start that cannot succeed, and rejects the members of an aborted one at Permit.
func (m *machine) syncStart(g *groupState, members *batch.Group, now time.Time) {
	switch s := g.start; {
	case g.state != starting:
	case members != nil && !members.NeedsPlan() && s.allWait(members, m.scheduler):
		m.finishStart(g) // Its minimum was lowered.
	case members == nil || (members.Version != s.checked && !s.holds(members)):
		m.abortStart(g, "its pods or its PodGroup changed while it was starting")
		m.requestPlan(g, replanInterval)
	case now.Sub(s.lastReserved) >= g.timeoutOf(members):
		m.abortStart(g, fmt.Sprintf("its other pods did not come within %s", g.timeoutOf(members)))
		m.requestPlan(g, replanInterval)
	case !members.NeedsPlan():
		m.syncAfter(g.key, permitLag)
	default:
		s.checked = members.Version
		m.syncAfter(g.key, s.lastReserved.Add(g.timeoutOf(members)).Sub(now))
	}
	if g.state == aborting {
		for uid := range g.unreserving {
			if waiting := m.scheduler.GetWaitingPod(uid); waiting != nil {
				waiting.Reject(GangName, framework.EscapeMessage(g.rejection.message.text))
			}
		}
		m.syncAfter(g.key, permitLag)
	}
}

// syncPartialBind times a partially bound gang that has the pods to be whole. If it has never been whole, its start
// was cut off, and at the timeout its bound pods are deleted. Otherwise it then counts as stuck.
// A growing gang is not timed: it can still do its work, as a RayCluster can whose new workers do not fit.
func (m *machine) syncPartialBind(ctx context.Context, g *groupState, members *batch.Group, now time.Time) {
	if g.timeout == 0 || !members.PartiallyBound() || members.Growing() || members.Incomplete() != "" {
		delete(m.partiallyBound, g.key)
		return
	}
	p, bound := m.partiallyBound[g.key], members.Count(batch.Bound)
	if p == nil || bound > p.bound {
		p = &partialBind{since: now}
		m.partiallyBound[g.key] = p
	}
	p.bound = bound
	switch left := p.since.Add(g.timeoutOf(members)).Sub(now); {
	case left > 0:
		m.syncAfter(g.key, left)
	case !members.HasReachedMinimum() && members.Count(batch.Assumed) == 0:
		delete(m.partiallyBound, g.key)
		m.evict(ctx, members.Pods(batch.Bound), evictedAtTimeout,
			fmt.Sprintf("the pods of gang %s are deleted: it had bound only %d of %d pods after %s", g.key.Name, bound, members.Spec.MinMember, g.timeoutOf(members)))
	case members.HasReachedMinimum() && !p.stuck:
		p.stuck = true
		m.logger.V(2).Info("Gang is stuck below its minimum, so its pods may be deleted for other work", "gang", g.ref(), "bound", bound)
		m.retryBlockedSoon()
	}
}

// startTimedOut tells whether a gang's start was cut off and has not been completed in time, so that its pods are about to be deleted.
func (m *machine) startTimedOut(g *groupState, members *batch.Group) bool {
	p := m.partiallyBound[g.key]
	return p != nil && m.clock.Since(p.since) >= g.timeoutOf(members) && members.PartiallyBound() && !members.HasReachedMinimum()
}

// syncRejection activates one member once a gang is to be planned again, and all of them once it needs no plan.
func (m *machine) syncRejection(g *groupState, members *batch.Group, now time.Time, activate framework.PodSet) {
	if !members.NeedsPlan() {
		if g.wasRejected {
			activate.Add(members.Pods(batch.Waiting)...)
		}
		m.reset(g, "it needs no plan")
		return
	}
	r := g.rejection
	if r == nil || (g.state == activated && g.next.activatedAt == members.Version) {
		return
	}
	if due := g.backoff.delay(g.next.due); g.state == backingOff && due.After(now) {
		m.syncAfter(g.key, due.Sub(now))
	} else if g.state == backingOff {
		m.requestPlan(g, 0)
	}
	switch {
	case r.version != members.Version || g.state.mayPlan():
		m.activateOne(g, members, activate)
	case r.cause == incomplete || g.next.gated:
	case m.lastBind.Before(r.time.Add(-bindLag)):
		m.awaitingBind.Insert(g.key)
	case !m.requestPlan(g, max(r.interval(true), replanInterval)):
		g.next.gated = true
		activate.Add(members.Pods(batch.Waiting)...) // That only makes the scheduler ask PreEnqueue, which gates them.
	}
}

func (m *machine) activateOne(g *groupState, members *batch.Group, activate framework.PodSet) {
	for _, pod := range members.Pods(batch.Waiting) {
		if m.hasGang(pod) && !slices.Contains(g.next.passedOver, pod.UID) {
			activate.Add(pod)
			m.markActivated(g, members)
			return
		}
	}
	m.setReservation(g.key, nil)
}

// hasGang tells whether a pod asks for one of our profiles that has the Gang plugin.
func (m *machine) hasGang(pod *corev1.Pod) bool {
	_, enabled := m.gangTimeouts[pod.Spec.SchedulerName]
	return enabled
}
