package plugin

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// state is where a gang stands on its way to being bound. This file has every transition.
//
// The first member that the scheduler tries plans the whole gang on a copy of the snapshot. If all fit, each member goes to
// its planned node and waits at Permit for the last. If not, nothing is assumed, and the result of that one plan answers for
// every member until something changes. Plans are expensive, so a change only requests the next one, and the plan budget
// (budget.go) limits the scheduler's time that failed plans may take. "Waiting" below is any state from rejected to activated.
//
//	From                   When                                                        To               In
//	idle, waiting          a member is tried (*), and the plan fits                    starting         begin
//	idle, waiting          the same, and the plan fails or members are missing         rejected         reject
//	rejected, backingOff   the cluster changes too soon after the last plan            backingOff       requestPlan
//	rejected, backingOff   it changes later, or the back-off ends; the budget allows   granted          requestPlan
//	rejected, backingOff   the same, but the budget is spent or others wait for it     awaitingBudget   requestPlan
//	awaitingBudget         the gang is first, and the budget allows                    granted          grant
//	backingOff, awaiting…  freed capacity now seems to be enough for it (freed.go)     granted          grant
//	granted                one member is sent to the scheduler                         activated        markActivated
//	waiting                the gang's own pods or PodGroup change                      activated        markActivated
//	activated              a plugin other than ours rejects that member (**)           granted          passOver
//	starting               the last member reaches Permit, or minMember is lowered     idle             finishStart
//	starting               a member fails or does not come, or the gang changes        aborting         abortStart
//	aborting               every member has been unreserved                            rejected         finishAbort
//	aborting               the same, and a plan was requested meanwhile                backingOff       finishAbort
//	waiting                the gang needs no plan now, or has no waiting pod           idle             reset
//
// (*) A waiting gang gets a new plan only if it is granted or activated, or has changed. So does a rejected one whose member
// comes back after it got the message, as at the scheduler's retry every five minutes. rejectionHolds has that rule.
//
// (**) If that happens to every member, the gang stays granted, and gives up its reservation.
//
// A gang that lacks members ignores changes to the cluster. A group that needs no plan ([batch.Group.NeedsPlan]) stays idle.
// Two things are independent of the state: a waiting gang may hold a reservation (reservation.go),
// and one that has lost a member or a bind is partially bound (group.go).
type state int

const (
	// idle has no plan: the gang is still being created, has not been tried, or has its minimum.
	idle state = iota
	// rejected cannot start, and nothing has changed since that was found.
	rejected
	// backingOff will request a plan at nextPlan.due.
	backingOff
	// awaitingBudget is in the waiting queue, until the plan budget allows.
	awaitingBudget
	// granted may be planned, and a member is about to be activated for that.
	granted
	// activated has a member on its way to PreFilter.
	activated
	// starting has a plan that fits, and its members are being reserved.
	starting
	// aborting waits for the scheduler to unreserve the members of a start that has failed.
	aborting
)

func (s state) String() string {
	return [...]string{"Idle", "Rejected", "BackingOff", "AwaitingBudget", "Granted", "Activated", "Starting", "Aborting"}[s]
}

// mayPlan tells whether the next member that is tried gets a new plan.
func (s state) mayPlan() bool { return s == granted || s == activated }

// nextPlan is what the states from backingOff to activated need. Each rejection clears it.
type nextPlan struct {
	// due is the earliest time for the plan.
	due time.Time
	// round is the queue's round in which it is to be granted, and charge what the budget was then charged.
	round  int
	charge time.Duration
	// gated tells PreEnqueue to hold the members back until the plan is granted.
	gated bool
	// activatedAt is the group's version when a member was activated. passedOver are the members that another plugin has rejected.
	activatedAt int
	passedOver  []types.UID
}

func (m *machine) setState(g *groupState, to state, why string) {
	if g.state == to {
		return
	}
	delete(m.queue.forPlan, g.key)
	if to == awaitingBudget {
		m.queue.forPlan[g.key] = g
	}
	m.logger.V(4).Info("Gang changed state", "gang", g.ref(), "from", g.state, "to", to, "why", why)
	g.state = to
}

// begin starts a gang whose plan fits. Its reservation keeps every other pod off the planned capacity.
func (m *machine) begin(g *groupState, a *attempt) {
	if g.rejection != nil {
		m.queue.budget.refund(g.next.charge)
		m.advanceAfter(0)
	}
	g.rejection, g.eviction, g.failedBinds, g.start = nil, nil, nil, newStart(a.plan.pods, a.version, m.clock.Now())
	g.backoff.beginAttempt()
	m.setReservation(g.key, newReservation(forStart, a.rank, a.plan.pods))
	m.setState(g, starting, "its plan fits")
	m.syncAfter(g.key, 0)
}

// reject records why a gang cannot start.
func (m *machine) reject(g *groupState, r *rejection) {
	if g.rejection != nil {
		r.message.previousKey = g.rejection.message.key
	}
	g.rejection, g.next, g.wasRejected = r, nextPlan{}, true
	if g.state != aborting {
		m.setState(g, rejected, r.message.text)
	}
	m.syncAfter(g.key, 0)
}

// requestPlan notes that a rejection may no longer hold. The next plan comes no sooner than
// an interval after the last. It returns true if that may be now; sync then activates a member, unless the caller does.
//
// Gangs that are granted together go in the scheduler's order. If the budget does not allow for all, they join the waiting queue.
func (m *machine) requestPlan(g *groupState, interval time.Duration) bool {
	now, due := m.clock.Now(), g.backoff.delay(g.rejection.time.Add(interval))
	sooner := g.next.due.IsZero() || due.Before(g.next.due)
	switch {
	case g.state == aborting && sooner:
		g.next.due = due
	case g.state != rejected && g.state != backingOff:
	case due.After(now):
		if sooner {
			g.next.due = due
			m.setState(g, backingOff, "something changed soon after its last plan")
			m.syncAfter(g.key, due.Sub(now))
		}
	case len(m.queue.forPlan) == 0 && m.queue.budget.affords(now, len(m.groups), g.rejection.cost):
		m.grant(g)
		return true
	default:
		g.next.round = m.queue.round + 1
		m.setState(g, awaitingBudget, "the plan budget is spent, or other gangs wait for it")
		m.advanceAfter(0)
	}
	return false
}

func (m *machine) grant(g *groupState) {
	g.next.charge = m.queue.budget.spend(m.clock.Now(), g.rejection.cost)
	m.setState(g, granted, "something changed, and the plan budget allows")
	m.syncAfter(g.key, 0)
}

// markActivated is called by whoever sends a member to the scheduler.
func (m *machine) markActivated(g *groupState, members *batch.Group) {
	g.next.activatedAt = members.Version
	m.setState(g, activated, "a member is being retried")
}

// passOver makes sync activate another member, since this one cannot get past another plugin to plan the gang.
func (m *machine) passOver(g *groupState, pod *corev1.Pod) {
	g.next.passedOver = append(g.next.passedOver, pod.UID)
	m.setState(g, granted, "another plugin rejected "+pod.Name)
}

// finishStart lets the members that wait at Permit bind.
func (m *machine) finishStart(g *groupState) {
	for uid := range g.start.members {
		if waiting := m.scheduler.GetWaitingPod(uid); waiting != nil {
			waiting.Allow(GangName)
		}
	}
	g.start = nil
	m.setReservation(g.key, nil)
	m.setState(g, idle, "its minimum is reserved")
	m.syncAfter(g.key, 0)
}

// abortStart gives up a start, and sync then rejects the members that wait at Permit.
// The gang is planned again when something changes, or after an interval if the caller requests that.
func (m *machine) abortStart(g *groupState, cause string) {
	abortedStarts.Inc()
	version, text := g.start.version, fmt.Sprintf("gang %s did not start: %s", g.key.Name, cause)
	g.unreserving, g.start = g.start.reserved, nil
	m.setReservation(g.key, nil)
	m.setState(g, aborting, cause)
	m.reject(g, &rejection{cause: startAborted, message: newMessage(text, text), version: version, time: m.clock.Now()})
	m.finishAbort(g)
}

// finishAbort does nothing while members are left to unreserve. A plan that was requested meanwhile is not lost.
func (m *machine) finishAbort(g *groupState) {
	if len(g.unreserving) > 0 {
		return
	}
	m.setState(g, rejected, "its members are unreserved")
	if !g.next.due.IsZero() {
		m.setState(g, backingOff, "a plan was requested during the abort")
	}
}

// reset forgets a gang's plans.
func (m *machine) reset(g *groupState, why string) {
	g.rejection, g.eviction, g.failedBinds, g.wasRejected = nil, nil, nil, false
	m.setReservation(g.key, nil)
	m.awaitingBind.Delete(g.key)
	m.setState(g, idle, why)
}
