package placement

import (
	"cmp"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// A gated pod's node affinity can only be narrowed, term by term, so a domain must be written as one list of requirements.
// Most domains are one. A domain whose selector overlaps an earlier one's is "this, and not that", which can take several
// lists to cover. So can a zone whose nodes have different zone keys. A pod is then assigned one of the lists.

const (
	// maxAffinities bounds the lists that are offered for one domain.
	maxAffinities = 8
	// maxSearchSteps bounds the search for a list, which can backtrack in a domain that has no node.
	maxSearchSteps = 10_000
)

// Affinities returns lists of requirements that each select only nodes of a domain. Those that select more of its
// present nodes come first. There is one even if the domain has no node, unless earlier domains would take every node of it.
func (p *Policy) Affinities(domain int, nodes iter.Seq[*corev1.Node]) []Requirements {
	var inside []*corev1.Node
	for node := range nodes {
		if p.DomainOf(node) == domain {
			inside = append(inside, node)
		}
	}
	keys := p.keysInUse(nodes)
	var earlier []Requirements
	for _, d := range p.mayOverlap(domain) {
		if selector := p.Domains[d].NodeSelector; selector != nil {
			earlier = append(earlier, requirementsOf(selector))
			continue
		}
		for _, key := range keys {
			earlier = append(earlier, Requirements{labelIn(key, p.Domains[d].Name)})
		}
	}

	var affinities []Requirements
	for uncovered := slices.Clone(inside); len(affinities) < maxAffinities; {
		search, key := affinitySearch{nodes: uncovered}, keys[0]
		if len(uncovered) > 0 {
			if _, has := uncovered[0].Labels[key]; !has {
				key = keys[len(keys)-1]
			}
		}
		affinity, found := search.exclude(p.definition(domain, key), earlier)
		if !found {
			break
		}
		affinities = append(affinities, affinity)
		uncovered = slices.DeleteFunc(uncovered, affinity.Matches)
		if len(uncovered) == 0 {
			break
		}
	}
	slices.SortStableFunc(affinities, func(a, b Requirements) int { return cmp.Compare(countMatches(b, inside), countMatches(a, inside)) })
	return affinities
}

// definition returns a domain's own requirements, with a given key for the policy's topology key.
func (p *Policy) definition(domain int, key string) Requirements {
	if selector := p.Domains[domain].NodeSelector; selector != nil {
		return requirementsOf(selector)
	}
	return Requirements{labelIn(key, p.Domains[domain].Name)}
}

// mayOverlap returns the earlier domains that could take a node from a domain. Two values of one key cannot.
func (p *Policy) mayOverlap(domain int) []int {
	var earlier []int
	for d := range domain {
		if p.Domains[d].NodeSelector != nil || p.Domains[domain].NodeSelector != nil {
			earlier = append(earlier, d)
		}
	}
	return earlier
}

// keysInUse returns the topology key, its stand-in or both, as the nodes have them.
// If they have neither, it is the one that is not deprecated, which new nodes will have.
func (p *Policy) keysInUse(nodes iter.Seq[*corev1.Node]) []string {
	key := p.Object.Spec.TopologyKey
	standIn, hasStandIn := standIns[key]
	if !hasStandIn {
		return []string{key}
	}
	keyUsed, standInUsed := false, false
	for node := range nodes {
		if _, has := node.Labels[key]; has {
			keyUsed = true
		} else if _, has := node.Labels[standIn]; has {
			standInUsed = true
		}
	}
	deprecated := key == corev1.LabelFailureDomainBetaZone || key == corev1.LabelFailureDomainBetaRegion
	switch {
	case keyUsed && standInUsed:
		return []string{key, standIn}
	case standInUsed, !keyUsed && deprecated:
		return []string{standIn}
	}
	return []string{key}
}

// affinitySearch looks for requirements that select the first of its nodes, if it has any, and many of the others.
type affinitySearch struct {
	nodes []*corev1.Node
	steps int
}

// exclude narrows requirements until no node could meet both them and one of the earlier definitions.
// For each that overlaps, it adds the opposite of one of that definition's requirements.
func (s *affinitySearch) exclude(rs Requirements, earlier []Requirements) (Requirements, bool) {
	s.steps++
	if s.steps > maxSearchSteps || !rs.satisfiable() || (len(s.nodes) > 0 && !rs.Matches(s.nodes[0])) {
		return nil, false
	}
	i := slices.IndexFunc(earlier, rs.overlap)
	if i < 0 {
		return rs, true
	}
	var narrowed []Requirements
	for _, r := range earlier[i] {
		narrowed = append(narrowed, rs.and(negate(r)))
	}
	slices.SortStableFunc(narrowed, func(a, b Requirements) int { return cmp.Compare(countMatches(b, s.nodes), countMatches(a, s.nodes)) })
	for _, candidate := range narrowed {
		if result, found := s.exclude(candidate, earlier[i+1:]); found {
			return result, true
		}
	}
	return nil, false
}

// and returns the requirements with one more. All the values that a key must not have share one requirement.
func (rs Requirements) and(added corev1.NodeSelectorRequirement) Requirements {
	rs = slices.Clone(rs)
	for i, r := range rs {
		if r.Key == added.Key && r.Operator == corev1.NodeSelectorOpNotIn && added.Operator == r.Operator {
			rs[i].Values = slices.Concat(r.Values, added.Values)
			return rs
		}
	}
	return append(rs, added)
}

func countMatches(rs Requirements, nodes []*corev1.Node) (count int) {
	for _, node := range nodes {
		if rs.Matches(node) {
			count++
		}
	}
	return count
}

// liesIn tells whether every node that meets the requirements is in a domain.
func (p *Policy) liesIn(rs Requirements, domain int) bool {
	keys := []string{p.Object.Spec.TopologyKey}
	if standIn, has := standIns[keys[0]]; has {
		keys = append(keys, standIn)
	}
	withSomeKey := func(holds func(key string) bool) bool { return slices.ContainsFunc(keys, holds) }
	return withSomeKey(func(key string) bool { return rs.imply(p.definition(domain, key)) }) &&
		!slices.ContainsFunc(p.mayOverlap(domain), func(d int) bool {
			return !withSomeKey(func(key string) bool { return !rs.overlap(p.definition(d, key)) })
		})
}
