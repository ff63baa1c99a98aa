package placement

import (
	"bytes"
	"crypto/sha256"
	"slices"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// tieOrder ranks the slots that only the order of their domains tells apart. Lower comes first.
type tieOrder func(Slot) int

// arrangeSlots builds the sequence: the fixed slots, and then the weighted ones, of the domains that are neither left out nor evacuated.
// If those are too few, pods go to the fallback domains that have no weight, and only then stay in evacuated domains.
func (p *Policy) arrangeSlots(ties tieOrder) {
	domains := slices.Clone(p.Domains)
	isOpen := func(d Domain) bool { return !d.leftOut && !d.Evacuated }
	isEvacuated := func(d Domain) bool { return !d.leftOut && d.Evacuated }
	p.phases = phasesOf(domains, isOpen, p.fills(), ties)
	if !slices.ContainsFunc(domains, func(d Domain) bool { return !isOpen(d) }) {
		return
	}
	spare := phase{rank: ties}
	for d, domain := range domains {
		if isOpen(domain) && domain.Fallback && domain.weight == 0 {
			spare.add(1, domain.Max-domain.Fixed)
		} else {
			spare.add(0, 0)
		}
		if !isOpen(domain) {
			p.Domains[d].Fixed = 0
		}
		if domain.Evacuated && slices.ContainsFunc(domains, isOpen) {
			p.Domains[d].Fallback = false
		}
	}
	p.phases = slices.Concat(p.phases, []phase{spare}, phasesOf(domains, isEvacuated, p.fills(), ties))
}

// phasesOf returns the fixed and the weighted slots of some of the domains.
func phasesOf(domains []Domain, takesPart func(Domain) bool, fills bool, ties tieOrder) []phase {
	fixed := phase{fills: fills, rank: ties}
	weighted := phase{rank: func(s Slot) int { return ties(Slot{s.Domain, s.Index + domains[s.Domain].Fixed}) }}
	for _, d := range domains {
		if !takesPart(d) {
			d = Domain{}
		}
		fixed.add(d.Fixed, d.Fixed)
		weighted.add(d.weight, d.Max-d.Fixed)
	}
	return []phase{fixed, weighted}
}

func (p *Policy) fills() bool { return p.Object.Spec.ScheduleStrategy == v1alpha1.StrategyFill }

// listOrder breaks ties by the order of deployPlacement. In an evacuation that would send the pods of every policy to the same domain, so the
// slots that come after the first evacuated one follow hashOrder. Those before it keep their order, so that pods elsewhere need not move.
func (p *Policy) listOrder() tieOrder {
	inList := func(s Slot) int { return s.Domain }
	if !slices.ContainsFunc(p.Domains, func(d Domain) bool { return d.Evacuated }) {
		return inList
	}
	usual := &Policy{Domains: p.Domains, phases: phasesOf(p.Domains, func(Domain) bool { return true }, p.fills(), inList)}
	first := Unlimited
	for d, domain := range p.Domains {
		if domain.Evacuated && usual.Has(Slot{Domain: d}) {
			first = min(first, usual.Position(Slot{Domain: d}))
		}
	}
	before, byHash := usual.Target(first), p.hashOrder()
	return func(s Slot) int {
		if s.Index < before[s.Domain] {
			return s.Domain
		}
		return len(before) + byHash(s)
	}
}

// hashOrder breaks ties by a hash of each domain's name with that of the workload, or else of the policy. So small workloads
// do not pile up in the first domain. Unlike a rotation of the list, it stays even when a domain is added or left out.
func (p *Policy) hashOrder() tieOrder {
	hashes := make([][]byte, len(p.Domains))
	for d := range hashes {
		hashes[d] = p.hashOf(d)
	}
	sorted, ranks := slices.SortedFunc(slices.Values(hashes), bytes.Compare), make([]int, len(hashes))
	for d, hash := range hashes {
		ranks[d], _ = slices.BinarySearchFunc(sorted, hash, bytes.Compare)
	}
	return func(s Slot) int { return ranks[s.Domain] }
}

func (p *Policy) hashOf(domain int) []byte {
	name := p.Name()
	if p.key.IsPart {
		name = p.key.Workload.Name
	}
	hash := sha256.Sum256([]byte(p.Namespace() + "/" + name + "/" + p.Domains[domain].Name))
	return hash[:]
}
