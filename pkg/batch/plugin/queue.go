package plugin

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

const (
	// headTimeout is how long the queue waits for a head that the scheduler does not try, or for a gang that does not go on.
	headTimeout = 5 * time.Second
	// admissionTime is how long a new group is given to be admitted before its pods are told that it is not.
	admissionTime = 2 * time.Second
	// deferralTime is how long a group's pods stay deferred before one is tried anyway: it may be able to preempt.
	deferralTime = time.Second
)

// waitingQueue has the groups that wait for us: for the plan budget, or for one of their pods to be let into the scheduling queue.
// Shares change with every pod, so it keeps no order. Each choice sorts by [batch.SortKey] anew.
type waitingQueue struct {
	// forHead are the groups whose pods FairQueue holds back, and forPlan the gangs in the state awaitingBudget.
	forHead, forPlan map[batch.Key]*groupState

	// budget spaces plans, and round is that of the last one granted.
	budget budget
	round  int
	// nextLook is when to look for a gang that fits. It is zero if no capacity has been freed since the last look.
	nextLook, earliestLook time.Time

	head  head
	nodes *freeCapacity
	// deferralsChecked is when deferred pods were last checked against deferralTime.
	deferralsChecked time.Time
	// leading tells that the scheduler has tried a pod. A head from before that, at start-up or on a standby replica, may be long out of date.
	leading bool
}

// enqueue returns a group's entry, and makes sure that the queue has it. first removes it again.
func (m *machine) enqueue(key batch.Key) *groupState {
	g := m.group(key)
	if m.queue.forHead[key] == nil {
		m.queue.forHead[key], g.pods.queuedSince = g, m.clock.Now()
	}
	return g
}

// sortKeys returns the keys of those groups that a function picks, in no order.
func (m *machine) sortKeys(groups map[batch.Key]*groupState, pick func(*groupState, *batch.Group) bool) (keys []batch.SortKey) {
	var shareRatios map[*batch.Queue]float64
	for key, g := range groups {
		if members := m.index.Group(key); pick(g, members) && members != nil {
			if shareRatios == nil {
				shareRatios, keys = m.index.ShareRatios(), make([]batch.SortKey, 0, len(groups))
			}
			keys = append(keys, m.index.SortKeyOf(members, shareRatios))
		}
	}
	return keys
}

// grantNextPlan grants a plan when the budget allows: by round, then by the pods' priority, then in the fair order.
// A gang that has had its plan joins the next round, so the first cannot keep the last from ever being planned.
func (m *machine) grantNextPlan() {
	q := &m.queue
	for len(q.forPlan) > 0 {
		if debt := q.budget.debt(m.clock.Now()); debt > 0 {
			m.advanceAfter(debt)
			return
		}
		keys := m.sortKeys(q.forPlan, func(*groupState, *batch.Group) bool { return true })
		if len(keys) == 0 {
			return // They have been deleted, and sync will reset them.
		}
		first := slices.MinFunc(keys, func(a, b batch.SortKey) int {
			return cmp.Or(
				cmp.Compare(q.forPlan[a.Group.Key].next.round, q.forPlan[b.Group.Key].next.round),
				cmp.Compare(b.Group.PodPriority(), a.Group.PodPriority()), a.Compare(b))
		})
		g := q.forPlan[first.Group.Key]
		q.round = g.next.round
		m.grant(g)
	}
}

// chooseHead makes the next pod the head, unless there is one. It returns that pod, to be activated.
func (m *machine) chooseHead() []*corev1.Pod {
	now := m.clock.Now()
	if left := m.headHeldFor(now); left > 0 {
		m.advanceAfter(left)
		return nil
	}
	m.queue.head = head{}
	m.undeferOverdue(now)
	g := m.first(now)
	for g == nil && m.undeferFirst(now) {
		g = m.first(now)
	}
	if g == nil {
		return nil
	}
	pod := g.pods.ready[0]
	g.pods.remove(pod)
	m.queue.head = head{group: g.key, pod: pod.UID, since: now}
	m.logger.V(4).Info("Pod is the head of the queue", "pod", klog.KObj(pod), "gang", g.ref(), "waitingGroups", len(m.queue.forHead))
	m.advanceAfter(headTimeout)
	return []*corev1.Pod{pod}
}

// first returns the group whose first pod is to be tried next, or nil. It drops the groups that no longer wait.
func (m *machine) first(now time.Time) *groupState {
	keys := m.sortKeys(m.queue.forHead, func(g *groupState, members *batch.Group) bool {
		m.recheckRejected(g, members)
		for len(g.pods.deferred) > 0 && members.Member(g.pods.deferred[0].UID).State() != batch.Waiting {
			g.pods.forget(g.pods.deferred[0])
		}
		mayGo := m.mayGo(g, members, now)
		if g.pods.isEmpty() && g.key != m.queue.head.group {
			delete(m.queue.forHead, g.key)
			m.syncAfter(g.key, 0)
		}
		return mayGo
	})
	if len(keys) == 0 {
		return nil
	}
	// The first mostly has a pod to try, so the others are sorted only if it has none.
	if g := m.groups[slices.MinFunc(keys, batch.SortKey.Compare).Group.Key]; m.hasPodWorthTrying(g, now) {
		return g
	}
	slices.SortFunc(keys, batch.SortKey.Compare)
	for _, key := range keys {
		if g := m.groups[key.Group.Key]; m.hasPodWorthTrying(g, now) {
			return g
		}
	}
	return nil
}

// recheckRejected makes those pods ready again for which their Queue's answer has changed.
func (m *machine) recheckRejected(g *groupState, members *batch.Group) {
	if len(g.pods.rejected) == 0 {
		return
	}
	var current versions
	if members != nil {
		current.group = members.Version
	}
	if q := m.index.QueueOf(members); q != nil {
		current.queue = q.Version
	}
	if current == g.pods.rejectedAt {
		return
	}
	g.pods.rejectedAt = current
	for _, pod := range g.pods.rejected {
		if members.Member(pod.UID).State() != batch.Waiting {
			g.pods.forget(pod)
		} else if m.index.WhyNotPlace(members, pod) != g.pods.reported[pod.UID] {
			g.pods.add(pod)
		}
	}
}

// mayGo tells whether a group has a pod that can be the head now.
func (m *machine) mayGo(g *groupState, members *batch.Group, now time.Time) bool {
	if !m.hasReadyPod(g, members) {
		return false
	}
	from := g.backoff.delay(now)
	if !members.Admitted() {
		from = g.pods.queuedSince.Add(admissionTime)
	}
	if from.After(now) {
		m.advanceAfter(from.Sub(now))
	}
	return !from.After(now)
}

// hasReadyPod drops a group's first pods if they no longer wait, and tells whether one is left.
func (m *machine) hasReadyPod(g *groupState, members *batch.Group) bool {
	for len(g.pods.ready) > 0 {
		pod := g.pods.ready[0]
		switch members.Member(pod.UID).State() {
		case batch.Waiting:
			return true
		case batch.Absent, batch.Gated:
			if cached := m.cachedMember(g.key, pod); cached != nil && cached.DeletionTimestamp == nil && cached.Spec.NodeName == "" && len(cached.Spec.SchedulingGates) == 0 {
				return false // The index lags, and its change will advance the queue.
			}
		}
		g.pods.forget(pod)
	}
	return false
}

// hasPodWorthTrying sets aside a group's first pods if they would only be rejected as before or find no free capacity, and tells whether one is left.
func (m *machine) hasPodWorthTrying(g *groupState, now time.Time) bool {
	members := m.index.Group(g.key)
	for m.hasReadyPod(g, members) {
		pod := g.pods.ready[0]
		switch reported, unfit := g.pods.reported[pod.UID], g.pods.unfit[pod.UID]; {
		case reported != "" && m.index.WhyNotPlace(members, pod) == reported:
			g.pods.reject(pod, reported)
		case unfit != nil && !members.NeedsPlan() && !unfit.hasChance(m.queue.nodes):
			m.logger.V(4).Info("Pod is deferred, since no node has freed enough for it", "pod", klog.KObj(pod))
			g.pods.deferPod(pod, now)
		default:
			return true
		}
	}
	return false
}

// undeferFirst is for when no group has a pod to try. It picks in the fair order, and tells whether any pod was deferred.
func (m *machine) undeferFirst(now time.Time) bool {
	keys := m.sortKeys(m.queue.forHead, func(g *groupState, _ *batch.Group) bool { return len(g.pods.ready) == 0 && len(g.pods.deferred) > 0 })
	if len(keys) > 0 {
		m.groups[slices.MinFunc(keys, batch.SortKey.Compare).Group.Key].pods.undefer(now)
	}
	return len(keys) > 0
}

// undeferOverdue picks the group that has waited longest. It picks seldom, so that many such groups cannot hold up all others.
func (m *machine) undeferOverdue(now time.Time) {
	if now.Sub(m.queue.deferralsChecked) < deferralTime {
		return
	}
	m.queue.deferralsChecked = now
	var oldest *podQueue
	for _, g := range m.queue.forHead {
		if len(g.pods.deferred) > 0 && (oldest == nil || g.pods.deferredSince.Before(oldest.deferredSince)) {
			oldest = &g.pods
		}
	}
	if oldest != nil && now.Sub(oldest.deferredSince) >= deferralTime {
		oldest.undefer(now)
	}
}
