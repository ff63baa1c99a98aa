package assignment

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// candidates are the domains that are open to a pod, with the facts that they follow from.
type candidates struct {
	distribution  *placement.Distribution
	volumeDomains placement.VolumeDomains
	options       []placement.Option
	// wanted are the options that are below target. ruledOut are the domains that only the pod's own node affinity excludes.
	wanted, ruledOut []int
	// mayFallBack is true if the pod need not wait for any wanted domain.
	mayFallBack bool
	// isProbe is true if the only option is the domain that the pod probes.
	isProbe bool
}

// outcome is what would become of a pod that followed a choice.
type outcome int

const (
	noOpenDomain   outcome = iota // No domain is open to the pod.
	unassigned                    // The pod is pinned outside the policy's domains, or falls back to having no policy.
	fitsOnNode                    // A node of the domain has free capacity for the pod.
	waitsInUntried                // The pod waits for a node in a domain that has no outage.
	waitsInOutage                 // The pod waits for a node, and every domain that it could wait in has an outage.
)

// choice is where a pod without an assignment should go.
type choice struct {
	candidates
	placement.Option
	outcome  outcome
	affinity placement.Requirements
	node     string // Set only for fitsOnNode.
}

func (c choice) isIn(domain int) bool { return c.outcome != noOpenDomain && c.Domain == domain }

// choose picks among the candidates of a pod that is counted as Unplaced. It changes neither counts nor bookings.
func (p *planner) choose(ctx context.Context, pod *corev1.Pod, owner placement.Owner, open candidates) choice {
	if len(open.options) == 1 && open.options[0].Domain == placement.Outside {
		return choice{candidates: open, outcome: unassigned, Option: open.options[0]}
	}
	withoutPolicy := choice{candidates: open, outcome: unassigned, Option: placement.Option{Domain: placement.Outside, Step: placement.Fallback}}
	// A pod with no open domain does not wait under a cluster policy. Nor does it if its own affinity allows only evacuated nodes.
	if len(open.options) == 0 && (p.policy.IsCluster() || (p.policy.IsEvacuating() && len(open.ruledOut) > 0 && !p.simulation.hasAffinities(pod, p.policy))) {
		return withoutPolicy
	}
	var found searchResult
	option, fits := placement.Choose(open.options, func() bool { return open.mayFallBack }, func(o placement.Option) bool {
		found = p.simulation.search(ctx, pod, p.simulation.affinities(pod, p.policy, o.Domain))
		return found.node != ""
	})
	if fits {
		return choice{candidates: open, outcome: fitsOnNode, Option: option, affinity: found.affinity, node: found.node}
	}
	if p.policy.IsEvacuating() && !open.isProbe && p.simulation.needsEvacuatedNode(ctx, pod, p.policy, open.options) {
		return withoutPolicy
	}
	option, untried, possible := p.policy.ChooseToWaitIn(open.options, func(domain int) bool { return p.outages.Has(domain, owner) })
	if !possible {
		return choice{candidates: open, outcome: noOpenDomain}
	}
	c := choice{candidates: open, outcome: waitsInOutage, Option: option, affinity: p.simulation.affinities(pod, p.policy, option.Domain)[0]}
	if untried {
		c.outcome = waitsInUntried
	}
	return c
}

func (p *planner) candidatesFor(pod *corev1.Pod, owner placement.Owner, hasWaited bool) candidates {
	applicant := p.policy.Applicant(pod, p.sources, p.simulation.cluster.Nodes())
	if applicant.VolumeDomains != nil && len(applicant.VolumeDomains) == 0 {
		// No node can use the volumes, so their domain is unknown. An autoscaler could add a node, but it ignores gated pods.
		applicant.VolumeDomains = placement.VolumeDomains{placement.Outside: true}
	}
	c := candidates{distribution: p.policy.DistributionFor(pod, p.distribution.CountsByOwner, p.sources), volumeDomains: applicant.VolumeDomains}
	c.options = slices.DeleteFunc(c.distribution.Options(applicant), func(o placement.Option) bool {
		closed := o.Domain != placement.Outside && len(p.simulation.affinities(pod, p.policy, o.Domain)) == 0
		if closed {
			c.ruledOut = append(c.ruledOut, o.Domain)
		}
		return closed
	})
	c.wanted = placement.Wanted(c.options)
	c.mayFallBack = !applicant.MustNotFallBack && (hasWaited || p.outages.HasAll(c.wanted, owner))
	return c
}

// allows tells whether the policy lets a pod wait in a domain.
func (c *candidates) allows(domain int) bool {
	return slices.ContainsFunc(c.options, func(o placement.Option) bool {
		return o.Domain == domain && (o.Step == placement.BelowTarget || o.Step == placement.Pinned || len(c.wanted) == 0 ||
			(c.mayFallBack && c.distribution.Policy.Domains[domain].Fallback))
	})
}
