package topologypolicy

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// A probe is a surge toward a domain that is below its target and has no free capacity. The replacement is assigned to that
// domain and waits there, which makes an autoscaler add a node if it can. If none comes, the old pod has served all along.

// probe starts one probe with one of the misplaced pods that could not move. It returns why others must wait.
func (p *Planner) probe(ctx context.Context, mover Mover, staying []placement.MatchingPod) []*moves.BlockReason {
	if p.ProbeTimeout == 0 {
		return nil
	}
	var blockReasons []*moves.BlockReason
	tried, policy := sets.New[placement.Owner](), p.PodDistribution.Policy
	for _, m := range staying {
		// An autoscaler can tell which domain a pod waits for only from its node affinity.
		if tried.Has(m.Owner) || !simulator.WouldBeAssigned(m.Pod, p.Simulation.Routing) {
			continue
		}
		permit, blocked := mover.Check(m.Pod)
		if blocked != nil || permit.Release == nil {
			continue
		}
		tried.Insert(m.Owner)
		for _, domain := range p.domainsToProbe(ctx, m) {
			permit.Release.Probe = v1alpha1.DomainName(policy.Domains[domain].Name)
			if blocked := mover.CheckProbe(m.Pod, permit.Release.Probe); blocked != nil {
				blockReasons = append(blockReasons, blocked)
				continue
			}
			if p.LookAhead {
				return append(blockReasons, moves.Delay("a probe would ask for a node in %s, by surge", policy.Describe(domain)))
			}
			p.moveCount(m, m.Domain, placement.Unplaced)
			blocked := mover.CarryOut(ctx, moves.Move{Pod: m.Pod, Cause: moves.Probe, Release: permit.Release, ExtraWait: p.ProbeTimeout, Reason: fmt.Sprintf(
				"from %s to %s, as a probe: no node there can take the pod, so the replacement waits up to %s for one", policy.Describe(m.Domain), policy.Describe(domain), p.ProbeTimeout)})
			p.moveCount(m, placement.Unplaced, m.Domain)
			if blocked != nil {
				blockReasons = append(blockReasons, blocked)
			}
			return blockReasons
		}
	}
	return blockReasons
}

// domainsToProbe returns the domains that want a pod's replacement, and in which it would need a node that no other pod asks for yet.
func (p *Planner) domainsToProbe(ctx context.Context, m placement.MatchingPod) []int {
	p.moveCount(m, m.Domain, placement.Unplaced)
	defer p.moveCount(m, placement.Unplaced, m.Domain)
	policy, nodes := p.PodDistribution.Policy, p.Simulation.Cluster.Nodes()
	wanted := placement.Wanted(p.distributionFor(m.Pod).Options(policy.Applicant(m.Pod, p.Sources, nodes)))
	return slices.DeleteFunc(wanted, func(domain int) bool {
		isAskedFor := slices.ContainsFunc(p.withoutNode, func(other placement.MatchingPod) bool { return other.Domain == domain })
		isAllowed := slices.ContainsFunc(policy.Affinities(domain, nodes), func(affinity placement.Requirements) bool { return affinity.CompatibleWith(m.Pod) })
		if isAskedFor || !isAllowed {
			return true
		}
		result, err := p.Simulation.FindIn(ctx, m.Pod, policy, domain, simulator.AnyNode)
		return err != nil || result.Node != nil || isKeptOutByOwnRule(m.Pod, policy.Object.Spec.TopologyKey, result)
	})
}

// isKeptOutByOwnRule tells whether a pod's anti-affinity or spread on a policy's own key rules out a domain. A new node would not change that.
func isKeptOutByOwnRule(pod *corev1.Pod, key string, result simulator.Result) bool {
	repelledBy, spreadBy := sets.New[string](), sets.New[string]()
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.PodAntiAffinity != nil {
		for _, term := range affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			repelledBy.Insert(term.TopologyKey)
		}
	}
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == corev1.DoNotSchedule {
			spreadBy.Insert(constraint.TopologyKey)
		}
	}
	return (result.Reasons[interpodaffinity.ErrReasonAntiAffinityRulesNotMatch] > 0 && repelledBy.Equal(sets.New(key))) ||
		(result.Reasons[podtopologyspread.ErrReasonConstraintsNotMatch] > 0 && spreadBy.Equal(sets.New(key)))
}

// CheckProbe implements [Mover]. The back-off after any workload's probe holds for the whole policy.
func (g *mover) CheckProbe(pod *corev1.Pod, domain v1alpha1.DomainName) *moves.BlockReason {
	isProbing := func(r v1alpha1.WorkloadMoves) bool { return len(r.InFlight) > 0 && r.InFlight[0].Probe == domain }
	if _, probes := g.Store.inFlight(g.Clock.Now()); probes >= max(*g.args.MaxConcurrentMoves/2, 1) || slices.ContainsFunc(g.Store.of(g.distribution.Policy), isProbing) {
		return moves.Skip("other probes are in flight")
	}
	if g.IsLeftToDrainHelper(g.byController[moves.ControllerOf(pod)]) {
		return moves.Skip("a node of the workload is draining")
	}
	if left := g.lastProbe(domain).RetryAfter.Sub(g.Clock.Now()); left > 0 {
		return &moves.BlockReason{Text: fmt.Sprintf("probes of %s are backing off", domain), Quiet: true, RetryIn: left}
	}
	return nil
}

// lastProbe returns the policy's latest back-off for a domain, or the zero value.
func (c *policyPass) lastProbe(domain v1alpha1.DomainName) (last v1alpha1.ProbeBackoff) {
	for _, record := range c.Store.of(c.distribution.Policy) {
		for _, probe := range record.Probes {
			if probe.Domain == domain && probe.RetryAfter.After(last.RetryAfter.Time) {
				last = probe
			}
		}
	}
	return last
}

// probesAfter returns the back-offs that a record keeps. One ends when a probe has succeeded, or its domain is no longer below its target.
func (c *policyPass) probesAfter(o moves.Outcome) []v1alpha1.ProbeBackoff {
	short := sets.New[v1alpha1.DomainName]()
	for _, domain := range c.distribution.BelowTarget() {
		short.Insert(v1alpha1.DomainName(c.distribution.Policy.Domains[domain].Name))
	}
	probes := slices.DeleteFunc(slices.Clone(o.After.Probes), func(probe v1alpha1.ProbeBackoff) bool {
		if probe.Domain == o.Probed() {
			return o.ProbeFailed() || o.Succeeded > 0
		}
		return !short.Has(probe.Domain)
	})
	if !o.ProbeFailed() || o.ResetFailures {
		return probes
	}
	failures := c.lastProbe(o.Probed()).Failures + 1
	retryAfter := metav1.NewTime(c.Clock.Now().Add(probePause(c.args.ProbeTimeout.Duration, failures))).Rfc3339Copy()
	return append(probes, v1alpha1.ProbeBackoff{Domain: o.Probed(), Failures: failures, RetryAfter: retryAfter})
}

// probePause doubles from one timeout to five. With the default of ten minutes, a probe then starts once an hour.
func probePause(timeout time.Duration, failures int32) time.Duration {
	return min(timeout<<min(failures-1, 3), 5*timeout)
}
