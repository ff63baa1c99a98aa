package placement

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Inside a domain, a pod's own topology spread constraints place it. The values of their key are that domain's subdomains.

// SpreadKey returns the label by which a pod is spread inside its domain, or "". It is the key of the pod's first
// spread constraint that is not the policy's own. The host name counts only if there is no other.
func (p *Policy) SpreadKey(pod *corev1.Pod) string {
	key := ""
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		own := p.Object.Spec.TopologyKey
		if other := constraint.TopologyKey; other != own && other != keyAliases[own] && (key == "" || key == corev1.LabelHostname) {
			key = other
		}
	}
	return key
}

// spreadOverSlots reorders the pods of one domain, given in the order of their slots, so that the first n are spread evenly for every n.
// The slots form rounds, in each of which every subdomain that has a pod left gets one. A pod keeps its slot unless an earlier pod of its subdomain is in the same round.
func spreadOverSlots(pods []MatchingPod) []MatchingPod {
	type inRound struct {
		subdomain string
		round     int
	}
	sizes := map[string]int{}
	var rounds []int // of each slot
	for _, m := range pods {
		rounds = append(rounds, sizes[*m.subdomain])
		sizes[*m.subdomain]++
	}
	slices.Sort(rounds)

	spread, taken, open := make([]MatchingPod, len(pods)), sets.New[inRound](), map[int][]int{}
	var displaced []MatchingPod
	for slot, m := range pods {
		if t := (inRound{*m.subdomain, rounds[slot]}); t.round < sizes[t.subdomain] && !taken.Has(t) {
			spread[slot] = m
			taken.Insert(t)
		} else {
			displaced, open[t.round] = append(displaced, m), append(open[t.round], slot)
		}
	}
	next := map[string]int{}
	for _, m := range displaced {
		t := inRound{*m.subdomain, next[*m.subdomain]}
		for taken.Has(t) {
			t.round++
		}
		spread[open[t.round][0]], open[t.round], next[t.subdomain] = m, open[t.round][1:], t.round+1
	}
	return spread
}

// withSpread extends the cost changes of one domain's pods, so that a scale-in also keeps their own spread.
// It waits while one of them has no node, or a slot is kept free for a replacement.
func withSpread(pods []MatchingPod, changes []CostChange) []CostChange {
	if slices.ContainsFunc(changes, func(c CostChange) bool { return c.ClosesHole }) {
		return changes
	}
	costs := map[*corev1.Pod]int{}
	var managed []MatchingPod
	for _, m := range pods {
		if cost, foreign := DeletionCost(m.Pod); ObeysCosts(m.Pod) && !foreign {
			if m.subdomain == nil {
				return changes
			}
			costs[m.Pod], managed = cost, append(managed, m)
		}
	}
	for _, c := range changes {
		costs[c.Pod] = c.Cost
	}
	slices.SortStableFunc(managed, func(a, b MatchingPod) int { return cmp.Compare(costs[b.Pod], costs[a.Pod]) })
	changes = nil
	for slot, m := range spreadOverSlots(managed) {
		if current, _ := DeletionCost(m.Pod); current != costs[managed[slot].Pod] {
			changes = append(changes, CostChange{Pod: m.Pod, Cost: costs[managed[slot].Pod]})
		}
	}
	return changes
}

// Crowding is a pod whose subdomain has more of its siblings than its own spread constraint allows.
type Crowding struct {
	MatchingPod
	// Key is the label that defines the subdomains. Emptier are its values to which a move would even them out.
	Key     string
	Emptier sets.Set[string]
}

// Crowded returns the next pod to move for each revision and domain whose spread is uneven, as it is after an evacuation has ended.
// The function values returns those that a label has on a domain's nodes.
func (dist *PodDistribution) Crowded(values func(domain int, key string) sets.Set[string]) []Crowding {
	type group struct {
		owner  Owner
		domain int
	}
	var groups []group
	pods := map[group][]MatchingPod{}
	for _, m := range dist.Pods {
		if g := (group{m.Owner, m.Domain}); m.subdomain != nil && m.Domain >= 0 && m.Owner != (Owner{}) {
			if pods[g] == nil {
				groups = append(groups, g)
			}
			pods[g] = append(pods[g], m)
		}
	}
	var crowded []Crowding
	for _, g := range groups {
		counts := map[string]int{}
		for _, m := range pods[g] {
			counts[*m.subdomain]++
		}
		// Of the pods in the fullest subdomains, the one that a scale-in would remove first.
		m := slices.MaxFunc(pods[g], func(a, b MatchingPod) int {
			costA, _ := DeletionCost(a.Pod)
			costB, _ := DeletionCost(b.Pod)
			return cmp.Or(cmp.Compare(counts[*a.subdomain], counts[*b.subdomain]), cmp.Compare(costB, costA))
		})
		c, constraints := Crowding{m, dist.Policy.SpreadKey(m.Pod), sets.New[string]()}, m.Pod.Spec.TopologySpreadConstraints
		if c.Key == corev1.LabelHostname {
			continue // Each new node would start a move.
		}
		maxSkew := constraints[slices.IndexFunc(constraints, func(own corev1.TopologySpreadConstraint) bool { return own.TopologyKey == c.Key })].MaxSkew
		for value := range values(g.domain, c.Key) {
			if counts[*m.subdomain]-counts[value] > max(int(maxSkew), 1) {
				c.Emptier.Insert(value)
			}
		}
		if c.Emptier.Len() > 0 {
			crowded = append(crowded, c)
		}
	}
	return crowded
}

// Unevenness returns the sum of the squares of an owner's pod counts in each subdomain. Every move that evens them out lowers it, so such moves end.
func (dist *PodDistribution) Unevenness(owner types.UID) (squares int64) {
	type place struct {
		domain    int
		subdomain string
	}
	counts := map[place]int64{}
	for _, m := range dist.Pods {
		if m.Owner.UID == owner && m.subdomain != nil {
			counts[place{m.Domain, *m.subdomain}]++
		}
	}
	for _, count := range counts {
		squares += count * count
	}
	return squares
}
