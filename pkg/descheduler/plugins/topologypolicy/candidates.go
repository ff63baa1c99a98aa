package topologypolicy

import (
	"cmp"
	"slices"

	"k8s.io/kubectl/pkg/util/podutils"
	evictionutils "sigs.k8s.io/descheduler/pkg/descheduler/evictions/utils"

	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// candidates returns the misplaced pods in eviction order: not Ready first, annotated to stay last, and otherwise the latest slots first.
func (p *Planner) candidates() []placement.MatchingPod {
	policy := p.PodDistribution.Policy
	matching := misplacedPods(p.PodDistribution, p.Sources)
	slots := p.PodDistribution.SlotsOf(matching, p.Sources)
	last := func(is bool) int {
		if is {
			return 1
		}
		return 0
	}
	slices.SortFunc(matching, func(x, y placement.MatchingPod) int {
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
	return matching
}

// misplacedPods returns the pods in domains above their target. A revision that the totals leave out is checked against its own distribution.
func misplacedPods(s *placement.PodDistribution, workloads placement.Workloads) []placement.MatchingPod {
	byOwner := map[placement.Owner]*placement.Distribution{}
	return slices.DeleteFunc(slices.Clone(s.Pods), func(m placement.MatchingPod) bool {
		if !s.Uncounted.Has(m.Owner) {
			return !s.Misplaced(m.Domain)
		}
		if byOwner[m.Owner] == nil {
			byOwner[m.Owner] = s.Policy.DistributionFor(m.Pod, s.CountsByOwner, workloads)
		}
		return !byOwner[m.Owner].Misplaced(m.Domain)
	})
}
