package placement

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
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
// The slots form rounds, in each of which every subdomain that has a pod left gets one. A pod that is in a round of its own keeps its slot.
func spreadOverSlots(pods []MatchingPod) []MatchingPod {
	type turn struct {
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

	spread, taken, open := make([]MatchingPod, len(pods)), sets.New[turn](), map[int][]int{}
	var displaced []MatchingPod
	for slot, m := range pods {
		if t := (turn{*m.subdomain, rounds[slot]}); t.round < sizes[t.subdomain] && !taken.Has(t) {
			spread[slot] = m
			taken.Insert(t)
		} else {
			displaced, open[t.round] = append(displaced, m), append(open[t.round], slot)
		}
	}
	next := map[string]int{}
	for _, m := range displaced {
		t := turn{*m.subdomain, next[*m.subdomain]}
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
