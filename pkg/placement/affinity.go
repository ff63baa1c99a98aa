package placement

import (
	"cmp"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// The API server only lets a gated pod's node affinity be narrowed, term by term, so an assignment must be one list of requirements.
// Most domains can be written as one list. Several may be needed for a domain whose selector overlaps an earlier domain's
// ("this, and not that"), or for a zone whose nodes use different zone keys. A pod is then assigned one of those lists.

const (
	// maxAffinities bounds the lists that are offered for one domain.
	maxAffinities = 8
	// maxSearchSteps bounds the search for a list, which can backtrack in a domain that has no node.
	maxSearchSteps = 10_000
)

// Affinities returns lists of requirements that each select only nodes of the domain, those that match the most nodes first.
// A domain without nodes still gets a list, unless every node that it could have would belong to an earlier domain.
func (p *Policy) Affinities(domain int, nodes iter.Seq[*corev1.Node]) []Requirements {
	var inside []*corev1.Node
	for node := range nodes {
		if p.DomainOf(node) == domain {
			inside = append(inside, node)
		}
	}
	keys := p.keysInUse(nodes)
	earlier := slices.Clone(p.evacuatedFrom(domain)) // Evacuated nodes are kept out as an earlier domain's are.
	for _, d := range p.mayOverlap(domain) {
		for _, key := range keys {
			earlier = append(earlier, p.definition(d, key))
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

// definition returns the requirements that define a domain, using key as the topology key.
func (p *Policy) definition(domain int, key string) Requirements {
	if selector := p.Domains[domain].NodeSelector; selector != nil {
		return requirementsOf(selector)
	}
	return Requirements{labelIn(key, p.Domains[domain].Name)}
}

// mayOverlap returns the earlier domains that could match a node of this domain. Two values of the topology key never overlap.
func (p *Policy) mayOverlap(domain int) []int {
	var earlier []int
	for d := range domain {
		if p.Domains[d].NodeSelector != nil || p.Domains[domain].NodeSelector != nil {
			earlier = append(earlier, d)
		}
	}
	return earlier
}

// keysInUse returns the topology key, its alias, or both, depending on which the nodes have.
// If they have neither, it returns the one that is not deprecated, because new nodes will have that.
func (p *Policy) keysInUse(nodes iter.Seq[*corev1.Node]) []string {
	key := p.Object.Spec.TopologyKey
	alias, hasAlias := keyAliases[key]
	if !hasAlias {
		return []string{key}
	}
	keyUsed, aliasUsed := false, false
	for node := range nodes {
		if _, has := node.Labels[key]; has {
			keyUsed = true
		} else if _, has := node.Labels[alias]; has {
			aliasUsed = true
		}
	}
	deprecated := key == corev1.LabelFailureDomainBetaZone || key == corev1.LabelFailureDomainBetaRegion
	switch {
	case keyUsed && aliasUsed:
		return []string{key, alias}
	case aliasUsed, !keyUsed && deprecated:
		return []string{alias}
	}
	return []string{key}
}

// affinitySearch looks for requirements that match nodes[0], if there is one, and as many of the other nodes as it can.
type affinitySearch struct {
	nodes []*corev1.Node
	steps int
}

// exclude narrows rs until no node can match both rs and an earlier domain's definition.
// For each definition that overlaps rs, it adds the negation of one of that definition's requirements.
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

// and returns rs with one more requirement. NotIn requirements on the same key are merged.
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

// liesIn tells whether every node that meets the requirements is in a domain, evacuations aside.
func (p *Policy) liesIn(rs Requirements, domain int) bool {
	keys := []string{p.Object.Spec.TopologyKey}
	if alias, has := keyAliases[keys[0]]; has {
		keys = append(keys, alias)
	}
	withSomeKey := func(holds func(key string) bool) bool { return slices.ContainsFunc(keys, holds) }
	return withSomeKey(func(key string) bool { return rs.Imply(p.definition(domain, key)) }) &&
		!slices.ContainsFunc(p.mayOverlap(domain), func(d int) bool {
			return !withSomeKey(func(key string) bool { return !rs.overlap(p.definition(d, key)) })
		})
}
