package assignment

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// An assignment is final, so the controller can only change it by evicting a pod that has no node. It does so only if
//
//   - the policy no longer wants the pod in its domain,
//   - the pod's affinity keeps it off a part of its domain, as it does after an evacuation has ended,
//   - the fallback's wait is over, and another domain has free capacity or has not been tried in this outage, or
//   - the pod has been unschedulable for a long time, and another domain that is open to it has free capacity.
//
// In each case the successor is planned first, with the code that will assign it. A pod whose successor would
// wait in the same domain stays, unless the successor gets a wider affinity. So pods are never replaced in a circle.

const (
	// longWait is how long a pod without a fallback waits before it takes free capacity in another open domain.
	// It also bounds the wait for a pod's preemption victims, and for a new node to become Ready.
	longWait = 5 * time.Minute
	// minWait is how long a pod waits in one domain before it moves to another that has no free capacity either.
	minWait = 5 * time.Second
	// successorLag is how long after a replacement a missing pod is assumed to be the successor, which will need the free capacity.
	successorLag = 10 * time.Second
)

// waitingPod is an assigned pod that its scheduler has found unschedulable.
type waitingPod struct {
	*placement.MatchingPod
	found searchResult
}

// bookAssigned books capacity for the assigned pods, and returns those that are unschedulable.
func (p *planner) bookAssigned(ctx context.Context, assigned []*placement.MatchingPod) []waitingPod {
	// The booking of an unschedulable pod is either wrong or too recent for its scheduler to have acted. Search again in both cases.
	for _, m := range assigned {
		if placement.IsUnschedulable(m.Pod) {
			p.simulation.cancel(m.Pod)
		}
	}
	var waiting []waitingPod
	for _, m := range assigned {
		if p.simulation.isBooked(m.Pod) {
			continue
		}
		found := p.simulation.search(ctx, placement.WithoutAffinity(m.Pod), []placement.Requirements{placement.AssignmentOf(m.Pod).Affinity})
		if found.node != "" {
			p.simulation.book(m.Pod, found.node)
		} else if nominated := m.Pod.Status.NominatedNodeName; nominated != "" {
			p.simulation.book(m.Pod, nominated) // The capacity of its preemption victims is not free for other pods.
		}
		if placement.IsUnschedulable(m.Pod) {
			waiting = append(waiting, waitingPod{m, found})
		}
	}
	return waiting
}

func (p *planner) reviewWaiting(ctx context.Context, waiting []waitingPod) []decision {
	// Every outage is recorded before any successor is planned, so that none goes to a domain that has just failed too.
	for _, w := range waiting {
		if p.policy.Object.Spec.Fallback != nil && w.Domain != placement.Outside && p.isStuck(w) && p.hasWaited(w, p.policy.FallbackAfter()) && !p.outages.Has(w.Domain, w.Owner) {
			klog.FromContext(ctx).V(3).Info("Recording an outage, because the fallback's wait is over", "pod", klog.KObj(w.Pod), "domain", p.policy.Domains[w.Domain].Name)
			p.outages.Record(w.Domain, w.Owner, p.now)
		}
	}
	awaitsSuccessors := p.distribution.Total() < p.distribution.Size && p.now.Sub(p.lastReplacement) < successorLag
	if awaitsSuccessors {
		klog.FromContext(ctx).V(4).Info("Replacing no pod until the successors of the last replacement exist", "unschedulablePods", len(waiting))
		p.requeueAfter(successorLag - p.now.Sub(p.lastReplacement))
	}
	tried := slices.Clone(waiting)
	for i, w := range tried {
		tried[i].MatchingPod = new(*w.MatchingPod) // Copied, because a replacement changes the pod's Domain.
	}
	var decisions []decision
	for _, w := range waiting {
		d := decision{action: keep, pod: w.Pod, eventReason: reasonWaitingForNode, message: p.whyWaiting(w), nextStep: "; " + p.nextStep(w)}
		if !awaitsSuccessors && isReplaceable(w.Pod, p.sources) {
			if replacement, due := p.replacement(ctx, w, tried); due {
				d = replacement
			}
		}
		decisions = append(decisions, d)
	}
	return decisions
}

// isStuck tells whether a pod could be replaced, and no node in its domain is about to take it.
func (p *planner) isStuck(w waitingPod) bool {
	nominated := w.Pod.Status.NominatedNodeName
	preempting := nominated != "" && (!p.hasWaited(w, longWait) || p.simulation.hasStoppingPod(nominated, p.now))
	return w.found.node == "" && !preempting && isReplaceable(w.Pod, p.sources)
}

// hasWaited tells whether a pod has been assigned for at least the given time. If not, it requeues the policy for that moment.
func (p *planner) hasWaited(w waitingPod, wait time.Duration) bool {
	left := wait - p.now.Sub(placement.AssignmentOf(w.Pod).Time)
	p.requeueAfter(left)
	return left <= 0
}

// replacement plans a pod's successor. If the pod should go, it gives the successor its slot and its capacity.
func (p *planner) replacement(ctx context.Context, w waitingPod, siblings []waitingPod) (decision, bool) {
	from, successor, noWait := w.Domain, placement.WithoutAffinity(w.Pod), p.policy.FallbackAfter() == 0
	// The successor is planned with the pod's own slot open.
	p.distribution.CountsByOwner.Move(p.policy, w.Owner, from, placement.Unplaced)
	open := p.candidatesFor(successor, w.Owner, noWait)
	cause, why := p.replacementCause(w, open)
	tooNarrow := w.Domain != placement.Outside && p.isStuck(w) && p.hasTooNarrowAffinity(ctx, w)
	if cause != "" || tooNarrow {
		c := p.choose(ctx, successor, w.Owner, open)
		if tooNarrow && (cause == "" || c.isIn(w.Domain)) {
			cause, why = narrowAffinity, "the node affinity that it was assigned covers only a part of "+p.policy.Describe(w.Domain)
		}
		if p.successorIsBetterOff(w, cause, c, siblings) {
			p.simulation.cancel(w.Pod)
			if c.outcome != noOpenDomain {
				p.occupy(w.MatchingPod, c)
				why += "; its successor should go to " + p.policy.Describe(c.Domain)
			}
			return replaceFor(w.Pod, cause, why), true
		}
		klog.FromContext(ctx).V(4).Info("Not replacing a pod, because its successor would be no better off", "pod", klog.KObj(w.Pod), "cause", cause)
	}
	p.distribution.CountsByOwner.Move(p.policy, w.Owner, placement.Unplaced, from)
	return decision{}, false
}

// hasTooNarrowAffinity tells whether a pod's domain has more to offer than the pod's affinity allows: a node
// that the pod fits on, or a wider affinity, under which an autoscaler may add one.
func (p *planner) hasTooNarrowAffinity(ctx context.Context, w waitingPod) bool {
	own, successor := placement.AssignmentOf(w.Pod).Affinity, placement.WithoutAffinity(w.Pod)
	offered := p.simulation.affinities(successor, p.policy, w.Domain)
	if !slices.ContainsFunc(offered, func(affinity placement.Requirements) bool { return !affinity.Imply(own) }) {
		return false
	}
	// A successor that fits on no node gets the first affinity.
	isWider := own.Imply(offered[0]) && !offered[0].Imply(own)
	return isWider || p.simulation.search(ctx, successor, offered).node != ""
}

// replacementCause returns why a pod may leave its domain, as a metric label and as text. Both are empty if it must stay.
func (p *planner) replacementCause(w waitingPod, open candidates) (cause, why string) {
	aboutToRun := w.found.node != "" && slices.ContainsFunc(open.options, func(o placement.Option) bool { return o.Domain == w.Domain })
	switch {
	case aboutToRun:
		return "", ""
	case w.Domain == placement.Outside || !open.allows(w.Domain):
		return policyChanged, "policy " + p.policy.Name() + " no longer wants it in " + placement.AssignmentOf(w.Pod).Domain
	case !p.isStuck(w):
		return "", ""
	case p.outages.Has(w.Domain, w.Owner):
		return fallbackDue, "it has found no node in " + p.policy.Describe(w.Domain) + " within the fallback's wait"
	case p.hasWaited(w, longWait):
		return capacityElsewhere, "it has waited for " + p.policy.Describe(w.Domain) + " for " + longWait.String()
	}
	return "", ""
}

// successorIsBetterOff tells whether a successor that follows the choice would gain anything over the pod.
func (p *planner) successorIsBetterOff(w waitingPod, cause string, c choice, siblings []waitingPod) bool {
	if w.Domain != placement.Outside && c.isIn(w.Domain) {
		return cause == narrowAffinity
	}
	return cause == policyChanged || c.outcome == fitsOnNode || c.outcome == unassigned || (cause == fallbackDue && p.worthTrying(w, c, siblings))
}

// worthTrying tells whether a pod should move to a domain that has no free capacity either, where an autoscaler may add a node.
func (p *planner) worthTrying(w waitingPod, c choice, siblings []waitingPod) bool {
	beingTried := slices.ContainsFunc(siblings, func(other waitingPod) bool {
		return other.Owner == w.Owner && other.Domain == c.Domain && other.found.node == ""
	})
	return c.outcome == waitsInUntried && !beingTried && p.hasWaited(w, minWait) && !p.simulation.hasStartingNode(p.policy, w.Domain, p.now.Add(-longWait))
}

// whyWaiting returns the event message for a pod that is not replaced. The scheduler's own message mentions only node affinity.
func (p *planner) whyWaiting(w waitingPod) string {
	domain := "domain " + placement.AssignmentOf(w.Pod).Domain + ", which it no longer has,"
	if w.Domain != placement.Outside {
		domain = p.policy.Describe(w.Domain) + ","
	}
	return fmt.Sprintf("policy %s assigned the pod to %s and it waits for a node there: %s", p.policy.Name(), domain, w.found.why)
}

// nextStep says what happens next to a pod that stays.
func (p *planner) nextStep(w waitingPod) string {
	switch {
	case !isReplaceable(w.Pod, p.sources):
		return "it cannot be replaced, so it stays assigned there"
	case p.policy.Object.Spec.Fallback == nil:
		return "the policy has no fallback"
	case p.policy.ForbidsFallback(w.Pod, p.sources):
		return placement.WhyNoFallback
	case p.outages.Has(w.Domain, w.Owner):
		return "the fallback's wait is over, but no other domain is known to be better"
	}
	return fmt.Sprintf("falls back after %s", p.policy.FallbackAfter())
}
