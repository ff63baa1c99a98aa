package placement

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Step is the ground on which a pod may enter a domain. Earlier steps are tried first.
type Step int

const (
	// BelowTarget is for a domain that lacks pods. Only here may a pod preempt others.
	BelowTarget Step = iota
	// OpenFixedSlot is for a domain that has reached its target but not its replicas.
	OpenFixedSlot
	// Pinned is for a domain that the pod's volumes leave it no alternative to.
	Pinned
	// Fallback is for a fallback domain, once the policy's wait is over.
	Fallback
)

// String returns the step's name in logs and metrics.
func (s Step) String() string {
	return [...]string{BelowTarget: "below_target", OpenFixedSlot: "open_fixed_slot", Pinned: "pinned", Fallback: "fallback"}[s]
}

// Option is a domain that a pod may enter. Only a pinned pod is offered Outside.
type Option struct {
	Domain int
	Step   Step
}

// Applicant is what matters about a pod, apart from its census, for the choice of its domain.
type Applicant struct {
	// Ordinal is set for a StatefulSet's pod.
	Ordinal *int
	// Nominated is set to the domain in which the pod has preempted others.
	Nominated *int
	// Reach is where its bound volumes can be used.
	Reach Reach
}

// Applicant describes a pod that has not preempted.
func (p *Policy) Applicant(pod *corev1.Pod, workloads Workloads, volumes []*corev1.PersistentVolume, nodes iter.Seq[*corev1.Node]) Applicant {
	applicant := Applicant{Reach: p.Reach(volumes, nodes)}
	if ordinal, ok := Ordinal(pod, workloads); ok {
		applicant.Ordinal = &ordinal
	}
	return applicant
}

// Options returns the domains that a pod may enter, best first. The pod goes to
// the first in which a node can run it. The census must be the one for that pod.
func (c *Census) Options(pod Applicant) []Option {
	if pod.Reach.OnlyOutside() {
		return []Option{{Domain: Outside, Step: Pinned}}
	}
	p := c.Policy
	var options []Option
	offered := make([]bool, len(p.Domains))
	offer := func(step Step, order func(a, b int) int, eligible func(d int) bool) {
		domains := c.domainsWhere(func(d int) bool {
			return !offered[d] && c.Placed[d] < p.Domains[d].Max && pod.Reach.Allows(d) && eligible(d)
		})
		slices.SortFunc(domains, order)
		for _, d := range domains {
			offered[d] = true
			options = append(options, Option{Domain: d, Step: step})
		}
	}

	earliestFirst := func(a, b int) int { return p.CompareSlots(Slot{a, c.Placed[a]}, Slot{b, c.Placed[b]}) }
	order := earliestFirst
	if c.Replacing {
		// The older revision vacates its latest slots first, so the new one fills each domain
		// from the top. What is still open in a domain is then its lowest slots.
		latestOpen := func(d int) Slot { return Slot{d, c.Target[d] - c.Placed[d] - 1} }
		order = func(a, b int) int { return p.CompareSlots(latestOpen(b), latestOpen(a)) }
	}
	belowTarget := func(d int) bool { return c.Placed[d] < c.Target[d] }

	if pod.Nominated != nil {
		offer(BelowTarget, order, func(d int) bool { return d == *pod.Nominated && belowTarget(d) })
	}
	if pod.Ordinal != nil {
		own := p.DomainAt(*pod.Ordinal)
		offer(BelowTarget, order, func(d int) bool { return d == own && belowTarget(d) })
	}
	offer(BelowTarget, order, belowTarget)
	pinned := len(options) == 0 && pod.Reach.Confines(p)
	offer(OpenFixedSlot, earliestFirst, func(d int) bool { return c.Placed[d] < p.Domains[d].Fixed })
	offer(Pinned, earliestFirst, func(int) bool { return pinned })
	// A fallback stands in for an open slot. It adds none to a sequence that has ended.
	if sum(c.Placed) < c.Slots() {
		offer(Fallback, earliestFirst, func(d int) bool { return p.Domains[d].Fallback })
	}
	return options
}
