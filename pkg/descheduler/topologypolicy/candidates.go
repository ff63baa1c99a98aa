package topologypolicy

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubectl/pkg/util/podutils"

	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// candidates returns the members of domains with too many: those not Ready first, then the latest slots.
func (p *Planner) candidates() []placement.Member {
	policy := p.Survey.Policy
	members := misplacedMembers(p.Survey, p.Sources)

	// 1. Order each domain's pods from its first slot to its last. A StatefulSet's pod that
	// is where its ordinal belongs comes first, so that scale-in will keep the shape.
	type standing struct{ astray, ordinal, cost int }
	standings := map[*corev1.Pod]standing{}
	for _, m := range members {
		s := standing{}
		s.cost, _ = placement.DeletionCost(m.Pod)
		if ordinal, ok := placement.Ordinal(m.Pod, p.Sources); ok {
			if s.ordinal = ordinal; policy.DomainAt(ordinal) != m.Domain {
				s.astray = 1
			}
		}
		standings[m.Pod] = s
	}
	slices.SortStableFunc(members, func(x, y placement.Member) int {
		a, b := standings[x.Pod], standings[y.Pod]
		return cmp.Or(cmp.Compare(a.astray, b.astray), cmp.Compare(a.ordinal, b.ordinal), cmp.Compare(b.cost, a.cost))
	})
	slots, next := map[*corev1.Pod]placement.Slot{}, map[int]int{}
	for _, m := range members {
		slots[m.Pod] = placement.Slot{Domain: m.Domain, Index: next[m.Domain]}
		next[m.Domain]++
	}

	// 2. Order them across domains.
	last := func(is bool) int {
		if is {
			return 1
		}
		return 0
	}
	slices.SortFunc(members, func(x, y placement.Member) int {
		a, b := slots[x.Pod], slots[y.Pod]
		if order := cmp.Compare(last(podutils.IsPodReady(x.Pod)), last(podutils.IsPodReady(y.Pod))); order != 0 {
			return order
		}
		if a.Domain == placement.Outside || b.Domain == placement.Outside {
			return cmp.Or(cmp.Compare(a.Domain, b.Domain), cmp.Compare(b.Index, a.Index))
		}
		return policy.CompareSlots(b, a)
	})
	return members
}

// misplacedMembers returns the members of domains that have too many, as each one's own revision counts.
func misplacedMembers(s *placement.Survey, workloads placement.Workloads) []placement.Member {
	views := map[placement.Owner]*placement.Census{}
	return slices.DeleteFunc(slices.Clone(s.Members), func(m placement.Member) bool {
		if !s.Uncounted.Has(m.Owner) {
			return !s.Misplaced(m.Domain)
		}
		if views[m.Owner] == nil {
			views[m.Owner] = s.Policy.CensusFor(m.Pod, s.Tallies, workloads)
		}
		return !views[m.Owner].Misplaced(m.Domain)
	})
}
