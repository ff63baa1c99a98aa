package placement

import (
	"cmp"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// Slot is the place of one pod: the Index-th of its Domain, counting from zero.
type Slot struct {
	Domain int
	Index  int
}

// Has tells whether the slot is in the policy's sequence.
func (p *Policy) Has(s Slot) bool {
	return s.Index < p.fixed.limit[s.Domain]+p.weighted.limit[s.Domain]
}

// Target returns the number of pods in each domain when there are n pods. If the
// sequence ends first, they sum to less than n. The cost grows with the logarithm of n.
func (p *Policy) Target(n int) []int {
	n = min(max(n, 0), Unlimited)
	if n < p.fixed.total && p.fills() {
		target := make([]int, len(p.Domains))
		for d, limit := range p.fixed.limit {
			target[d] = min(limit, n)
			n -= target[d]
		}
		return target
	}
	if n <= p.fixed.total {
		return p.fixed.apportion(n)
	}
	target := p.weighted.apportion(n - p.fixed.total)
	for d, limit := range p.fixed.limit {
		target[d] += limit
	}
	return target
}

// DomainAt returns the domain of the slot at a position, counting from zero,
// or Outside if the sequence ends before it.
func (p *Policy) DomainAt(position int) int {
	before := p.Target(position)
	for d, count := range p.Target(position + 1) {
		if count > before[d] {
			return d
		}
	}
	return Outside
}

// Position returns the index of a slot in the policy's sequence. The policy must have the slot.
func (p *Policy) Position(s Slot) int {
	if fixed := p.Domains[s.Domain].Fixed; s.Index >= fixed {
		return p.fixed.total + p.weighted.position(Slot{s.Domain, s.Index - fixed})
	}
	if !p.fills() {
		return p.fixed.position(s)
	}
	return sum(p.fixed.limit[:s.Domain]) + s.Index
}

// CompareSlots orders slots by position. Slots that the policy does not have come last, in the order of their domains.
func (p *Policy) CompareSlots(a, b Slot) int {
	const fixed, weighted, absent = 0, 1, 2
	part := func(s Slot) int {
		switch {
		case s.Index < p.Domains[s.Domain].Fixed:
			return fixed
		case p.Has(s):
			return weighted
		}
		return absent
	}
	switch partA, partB := part(a), part(b); {
	case partA != partB:
		return cmp.Compare(partA, partB)
	case partA == weighted:
		a.Index -= p.Domains[a.Domain].Fixed
		b.Index -= p.Domains[b.Domain].Fixed
		return p.weighted.compare(a, b)
	case partA == fixed && !p.fills():
		return p.fixed.compare(a, b)
	}
	return cmp.Or(cmp.Compare(a.Domain, b.Domain), cmp.Compare(a.Index, b.Index))
}

// areTied tells whether only the order of the domains decides between two weighted slots.
func (p *Policy) areTied(a, b Slot) bool {
	indexA, indexB := a.Index-p.Domains[a.Domain].Fixed, b.Index-p.Domains[b.Domain].Fixed
	return indexA >= 0 && indexA == indexB && p.Has(a) && p.Has(b) && p.weighted.weight[a.Domain] == p.weighted.weight[b.Domain]
}

func (p *Policy) fills() bool {
	return p.Object.Spec.ScheduleStrategy == v1alpha1.StrategyFill
}

func sum(counts []int) int {
	total := 0
	for _, count := range counts {
		total += count
	}
	return total
}
