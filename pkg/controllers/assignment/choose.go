package assignment

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// choice is where a pod without an assignment should go, with the facts that it rests on.
type choice struct {
	// possible is false if no domain is open to the pod.
	possible bool
	placement.Option
	affinity placement.Requirements
	// node has free capacity for the pod. It is empty if the pod would have to wait in the domain.
	node string
	// untried tells that the pod would wait in a domain that is in no outage.
	untried bool

	census  *placement.Distribution
	reach   placement.VolumeDomains
	options []placement.Option
	// wanted are the options that are below target, and ruledOut the domains that only the pod's own node affinity closes.
	wanted, ruledOut []int
	// mayFallBack tells that the pod need not wait for any wanted domain.
	mayFallBack bool
}

// choose picks the domain for a pod that the tallies have as Unplaced. It changes nothing.
func (p *planner) choose(ctx context.Context, pod *corev1.Pod, owner placement.Owner, hasWaited bool) choice {
	c := p.openTo(pod, owner, hasWaited)
	if len(c.options) == 1 && c.options[0].Domain == placement.Outside {
		c.possible, c.Option = true, c.options[0]
		return c
	}
	c.Option, c.possible = placement.Choose(c.options, func() bool { return c.mayFallBack }, func(o placement.Option) bool {
		found := p.simulation.find(ctx, pod, p.policy, o.Domain)
		c.node, c.affinity = found.node, found.affinity
		return found.node != ""
	})
	if c.possible {
		return c
	}
	c.Option, c.untried, c.possible = p.policy.ChooseToWaitIn(c.options, func(domain int) bool { return p.outages.Has(domain, owner) })
	if c.possible {
		c.affinity = p.simulation.affinities(pod, p.policy, c.Domain)[0]
	}
	return c
}

// openTo returns a choice that has only its facts filled in.
func (p *planner) openTo(pod *corev1.Pod, owner placement.Owner, hasWaited bool) choice {
	applicant := p.policy.Applicant(pod, p.sources, p.simulation.cluster.Nodes())
	if applicant.VolumeDomains != nil && len(applicant.VolumeDomains) == 0 {
		// No node can use the volumes, so we cannot tell their domain. An autoscaler can add one, but not for a gated pod.
		applicant.VolumeDomains = placement.VolumeDomains{placement.Outside: true}
	}
	c := choice{census: p.policy.DistributionFor(pod, p.survey.CountsByOwner, p.sources), reach: applicant.VolumeDomains}
	c.options = slices.DeleteFunc(c.census.Options(applicant), func(o placement.Option) bool {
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
func (c *choice) allows(domain int) bool {
	return slices.ContainsFunc(c.options, func(o placement.Option) bool {
		return o.Domain == domain && (o.Step == placement.BelowTarget || o.Step == placement.Pinned || len(c.wanted) == 0 ||
			(c.mayFallBack && c.census.Policy.Domains[domain].Fallback))
	})
}
