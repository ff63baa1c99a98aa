package placement

import (
	"cmp"
)

// Slot is the place of one pod: the Index-th of its Domain, counting from zero.
type Slot struct {
	Domain int
	Index  int
}

// locate returns the index of a slot's phase, and the slot as that phase counts it. The index is len(p.phases) if the policy does not have the slot.
func (p *Policy) locate(s Slot) (int, Slot) {
	for i := range p.phases {
		limit := p.phases[i].limit[s.Domain]
		if s.Index < limit {
			return i, s
		}
		s.Index -= limit
	}
	return len(p.phases), s
}

// Has tells whether the slot is in the policy's sequence.
func (p *Policy) Has(s Slot) bool {
	i, _ := p.locate(s)
	return i < len(p.phases)
}

// Target returns the number of pods in each domain when there are n pods. If the
// sequence ends first, they sum to less than n. The cost grows with the logarithm of n.
func (p *Policy) Target(n int) []int {
	target := make([]int, len(p.Domains))
	n = min(n, Unlimited)
	for i := 0; i < len(p.phases) && n > 0; i++ {
		for d, count := range p.phases[i].apportion(n) {
			target[d] += count
		}
		n -= p.phases[i].total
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
	i, s := p.locate(s)
	position := p.phases[i].position(s)
	for _, earlier := range p.phases[:i] {
		position += earlier.total
	}
	return position
}

// CompareSlots orders slots by position. Slots that the policy does not have come last, in the order of their domains.
func (p *Policy) CompareSlots(a, b Slot) int {
	i, a := p.locate(a)
	j, b := p.locate(b)
	if i == j && i < len(p.phases) {
		return p.phases[i].compare(a, b)
	}
	return cmp.Or(cmp.Compare(i, j), compareInListOrder(a, b))
}

func compareInListOrder(a, b Slot) int {
	return cmp.Or(cmp.Compare(a.Domain, b.Domain), cmp.Compare(a.Index, b.Index))
}

// areTied tells whether only the order of the domains decides between two slots that are not fixed.
func (p *Policy) areTied(a, b Slot) bool {
	i, a := p.locate(a)
	j, b := p.locate(b)
	return i == j && i > 0 && i < len(p.phases) && a.Index == b.Index && p.phases[i].weight[a.Domain] == p.phases[i].weight[b.Domain]
}

func sum(counts []int) int {
	total := 0
	for _, count := range counts {
		total += count
	}
	return total
}
