package topologypolicy

import (
	"cmp"
	"slices"

	"k8s.io/kubectl/pkg/util/podutils"
	evictionutils "sigs.k8s.io/descheduler/pkg/descheduler/evictions/utils"

	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// candidates returns the members of domains with too many: those not Ready first, those that prefer to stay last, and otherwise the latest slots first.
func (p *Planner) candidates() []placement.MatchingPod {
	policy := p.Survey.Policy
	members := misplacedMembers(p.Survey, p.Sources)
	slots := p.Survey.SlotsOf(members, p.Sources)
	last := func(is bool) int {
		if is {
			return 1
		}
		return 0
	}
	slices.SortFunc(members, func(x, y placement.MatchingPod) int {
		a, b := slots[x.Pod], slots[y.Pod]
		if order := cmp.Or(
			cmp.Compare(last(podutils.IsPodReady(x.Pod)), last(podutils.IsPodReady(y.Pod))),
			cmp.Compare(last(evictionutils.HaveNoEvictionAnnotation(x.Pod)), last(evictionutils.HaveNoEvictionAnnotation(y.Pod))),
		); order != 0 {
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
func misplacedMembers(s *placement.PodDistribution, workloads placement.Workloads) []placement.MatchingPod {
	views := map[placement.Owner]*placement.Distribution{}
	return slices.DeleteFunc(slices.Clone(s.Pods), func(m placement.MatchingPod) bool {
		if !s.Uncounted.Has(m.Owner) {
			return !s.Misplaced(m.Domain)
		}
		if views[m.Owner] == nil {
			views[m.Owner] = s.Policy.DistributionFor(m.Pod, s.CountsByOwner, workloads)
		}
		return !views[m.Owner].Misplaced(m.Domain)
	})
}
