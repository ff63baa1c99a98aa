package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// This file has what the machine does at each of Gang's extension points, in their order.

// GateMember is PreEnqueue for a gang member.
func (m *machine) GateMember(pod *corev1.Pod) *fwk.Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.gateMember(pod)
}

func (m *machine) gateMember(pod *corev1.Pod) *fwk.Status {
	key, _ := batch.KeyOf(pod)
	g, members, now := m.group(key), m.index.Group(key), m.clock.Now()
	if !g.arrivals.seen.Has(pod.UID) {
		g.arrivals.seen.Insert(pod.UID)
		g.arrivals.last = now
		m.syncAfter(key, 0)
	}
	// Unless we have activated the pod, another plugin may have seen a change.
	if g.gatesUntilNextPlan(members, pod) && (m.activating.Load() || !m.requestPlan(g, replanInterval)) {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "waiting for the gang's next plan")
	}
	if g.arrivals.letsIn(members, pod, now) {
		g.arrivals.gated.Delete(pod)
		return nil
	}
	g.arrivals.gated.Add(pod)
	m.syncAfter(key, 0)
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "waiting for the rest of the gang")
}

// Hint is a [fwk.QueueingHintFn]. It lets one member through for the whole gang.
func (m *machine) Hint(_ klog.Logger, pod *corev1.Pod, oldObject, newObject any) (fwk.QueueingHint, error) {
	key, _ := batch.KeyOf(pod)
	changed, podChanged := cmp.Or(newObject, oldObject).(*corev1.Pod)
	m.mu.Lock()
	defer m.mu.Unlock()
	switch g, members := m.groups[key], m.index.Group(key); {
	case members == nil || g == nil || !members.NeedsPlan():
		return fwk.Queue, nil // It was rejected because of a reservation.
	case g.rejection == nil || g.rejection.cause == incomplete:
	case podChanged && newObject == nil && members.Member(changed.UID).State() == batch.Waiting: // One of its own was unreserved.
	case m.requestPlan(g, g.rejection.interval(podChanged)):
		m.markActivated(g, members)
		return fwk.Queue, nil
	}
	return fwk.QueueSkip, nil
}

// Decide is PreFilter, but for making a plan.
func (m *machine) Decide(ctx context.Context, pod *corev1.Pod) decision {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.needsNoPlan(pod) {
		reservations := m.reservationsAgainstPod(pod)
		if len(reservations) > 0 {
			m.markBlocked(pod)
		}
		return decision{reservations: reservations, domains: m.confinementOf(pod)}
	}
	g, members := m.triedGroup(pod)
	switch planned := g.start.member(pod); {
	case planned != nil && !planned.didNotFit:
		return decision{node: planned.node}
	case planned != nil:
		d := decision{reservations: m.reservationsAgainst(m.reservations[g.key].rank)}
		if within := m.domainsOf(members, planned.node); within.Required {
			d.domains = within
		}
		return d
	case members.Member(pod.UID).State() != batch.Waiting || g.state == starting || g.state == aborting || m.startTimedOut(g, members):
		m.park(g, pod)
		return decision{rejection: fmt.Sprintf("waiting for the other pods of gang %.253s", g.key.Name)}
	case g.rejectionHolds(members, pod, framework.CycleOf(ctx)):
		return decision{rejection: g.rejection.message.text}
	}
	why, pods := members.Incomplete(), []*corev1.Pod(nil)
	if why == "" {
		pods = slices.DeleteFunc(m.index.NextPods(members), func(other *corev1.Pod) bool { return !m.hasGang(other) })
		if len(pods) < members.Need() {
			why = fmt.Sprintf("gang %s needs %d more pods, and only %d have the schedulerName %s", g.key.Name, members.Need(), len(pods), pod.Spec.SchedulerName)
		}
	}
	if why != "" {
		m.setReservation(g.key, nil)
		m.reject(g, &rejection{cause: incomplete, message: newMessage(why, why, pod.UID), version: members.Version, cycle: framework.CycleOf(ctx)})
		return decision{rejection: why}
	}
	a := &attempt{
		request: request{pods: pods, need: members.Need(), lacking: members.Lacking(), domains: m.domainsOf(members)},
		pod:     pod, cycle: framework.CycleOf(ctx), began: m.clock.Now(),
		version: members.Version, minimum: members.Spec.MinMember, partiallyBound: members.PartiallyBound(), ownNodes: m.reservations[g.key].nodes(),
	}
	// A gang has the priority of the least important pod that it needs.
	a.rank = rankOf(members, slices.MaxFunc(pods[:a.need], batch.ComparePods), a.partiallyBound || g.eviction != nil)
	a.reservations = m.reservationsAgainst(a.rank)
	return decision{attempt: a}
}

// triedGroup returns the group of a member that is in a scheduling cycle, and its members, which may be nil.
func (m *machine) triedGroup(pod *corev1.Pod) (*groupState, *batch.Group) {
	key, _ := batch.KeyOf(pod)
	g := m.group(key)
	g.timeout = m.gangTimeouts[pod.Spec.SchedulerName]
	return g, m.index.Group(key)
}

func (m *machine) park(g *groupState, pod *corev1.Pod) {
	g.parked.Add(pod)
	m.syncAfter(g.key, 0)
}

// RecordPlan starts or rejects the gang of an attempt.
func (m *machine) RecordPlan(a *attempt) {
	m.mu.Lock()
	defer m.mu.Unlock()
	g, _ := m.triedGroup(a.pod)
	cost := m.clock.Since(a.began)
	observePlan(a.plan.complete, cost)
	m.logger.V(3).Info("Planned a gang", "gang", g.ref(), "fit", len(a.plan.pods), "need", a.need, "reservationsInTheWay", len(a.reservations), "took", cost)
	if a.plan.complete {
		m.begin(g, a)
		return
	}
	r := &rejection{
		cause: doesNotFit, message: newMessage(a.plan.explain(g.key.Name, a.request, a.minimum), a.plan.key(a.request), a.pod.UID),
		version: a.version, cycle: a.cycle, time: a.began, cost: cost,
	}
	if members := m.index.Group(g.key); members != nil {
		r.seemedToFit = m.index.FreeCapacity().MayFit(members)
	}
	if len(a.reservations) > 0 {
		r.cause = blocked
	}
	m.failedAttempt = a
	m.reject(g, r)
}

// NeedsNoPlan tells whether a pod is placed by itself.
func (m *machine) NeedsNoPlan(pod *corev1.Pod) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.needsNoPlan(pod)
}

// MemberFailed is PostFilter for a member. It returns the gang's attempt if that failed in this cycle, and nothing else is in the gang's way.
func (m *machine) MemberFailed(ctx context.Context, pod *corev1.Pod, statuses fwk.NodeToStatusReader, activate framework.PodSet) *attempt {
	m.mu.Lock()
	defer m.mu.Unlock()
	g, members := m.triedGroup(pod)
	a, r, planned := m.failedAttempt, g.rejection, g.start.member(pod)
	m.failedAttempt = nil
	m.syncAfter(g.key, 0)
	switch cycle, plugin := framework.CycleOf(ctx), framework.PreFilterRejection(statuses).Plugin(); {
	case planned != nil && !planned.didNotFit:
		planned.didNotFit = true
		activate.Add(pod)
	case planned != nil:
		m.abortStart(g, fmt.Sprintf("%s fits on no node after all (%s)", pod.Name, statuses.Get(planned.node).Message()))
		g.rejection.message.reported.Insert(pod.UID)
	case r == nil:
	case plugin == FairQueueName:
		// sync follows what the gang's queue allows. The PodGroup repeats its first pod's message, which must not stay that of an old plan.
		if why := g.pods.reported[pod.UID]; why != "" && members != nil && members.Count(batch.Waiting) > 0 {
			if first := members.Pods(batch.Waiting)[0]; g.pods.reported[first.UID] == "" {
				activate.Add(first)
			}
		}
	case plugin != GangName:
		// Another plugin's rejection may last, and capacity must not stay reserved meanwhile.
		m.setReservation(g.key, nil)
		if r.cycle != cycle && g.state == activated {
			m.passOver(g, pod)
		}
	case r.cycle != cycle:
		// If the pod has been tried before and we have not activated it, another plugin has seen a change.
		if wasTried(pod) && r.cause != incomplete && !r.message.toReport.Has(pod) && !r.message.reported.Has(pod.UID) {
			m.requestPlan(g, replanInterval)
		}
		r.message.reported.Insert(pod.UID)
		if g.gatesUntilNextPlan(members, pod) {
			activate.Add(pod) // PreEnqueue then gates it with the others.
		}
	case a != nil && a.cycle == cycle:
		return a
	}
	return nil
}

// Reserve is called for every pod. The next snapshot has a member, so it leaves its gang's reservation.
func (m *machine) Reserve(pod *corev1.Pod) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.queue.budget.lastPlaced = m.clock.Now()
	m.blocked.Delete(pod)
	m.forgetClaim(pod)
	key, member := batch.KeyOf(pod)
	if !member {
		return
	}
	m.assume(pod)
	if g := m.groups[key]; g != nil && g.start.member(pod) != nil {
		g.start.reserved.Insert(pod.UID)
		g.start.lastReserved = m.clock.Now()
		m.reservations[key].remove(g.start.member(pod).node, pod.UID)
	}
}

// Permit tells a reserved member whether to bind, wait or give up.
func (m *machine) Permit(pod *corev1.Pod) *fwk.Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	g, _ := m.triedGroup(pod)
	switch {
	case m.needsNoPlan(pod) && g.state != aborting:
		if g.state == starting {
			m.finishStart(g)
		}
		return nil
	case g.start.member(pod) != nil:
		return fwk.NewStatus(fwk.Wait)
	}
	// The gang has changed during this cycle.
	m.park(g, pod)
	return framework.Reject(fwk.Unschedulable, fmt.Sprintf("gang %.253s has changed, and is planned again", g.key.Name))
}

// UnreserveBeforeBind tells whether a member belongs to a start that did not get past Permit, and aborts that start.
func (m *machine) UnreserveBeforeBind(pod *corev1.Pod) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	key, _ := batch.KeyOf(pod)
	g := m.group(key)
	m.syncAfter(key, 0)
	if g.start.member(pod) != nil {
		m.abortStart(g, pod.Name+" lost its reservation")
		m.requestPlan(g, replanInterval)
	}
	if !g.unreserving.Has(pod.UID) {
		return false
	}
	g.unreserving.Delete(pod.UID)
	m.unassume(g, pod)
	m.finishAbort(g)
	return true
}

// BindFailed reserves a member's node for its next try, since the rest of its gang may be bound.
func (m *machine) BindFailed(pod *corev1.Pod, node string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	key, _ := batch.KeyOf(pod)
	g := m.group(key)
	m.unassume(g, pod)
	if members := m.index.Group(key); members.Member(pod.UID).State() == batch.Waiting && members.Spec != nil && members.NeedsPlan() && g.state != starting {
		g.failedBinds = append(g.failedBinds, onNode(pod, node))
		m.setReservation(key, newReservation(forFreeCapacity, rankOf(members, pod, true), g.failedBinds))
	}
}

// unassume takes back a member's place after an error.
func (m *machine) unassume(g *groupState, pod *corev1.Pod) {
	m.index.Assume(pod, false)
	g.backoff.fail(m.clock.Now())
	m.syncAfter(g.key, 0)
}
