package placement

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// A pod's deletion cost depends on its slot alone, and not on the workload's size,
// so that scaling rewrites none. All costs are above 0, the cost of a pod that has none yet.
const (
	// FirstSlotCost is the cost of the first slot; each later one costs 1 less. It is above
	// the 150,000 pods of the largest supported cluster, and far below the 2²⁷ that Karpenter
	// weighs as one more pod.
	FirstSlotCost = 200_000
	// NoSlotCost is the cost of a pod that is outside all domains or beyond its domain's slots.
	NoSlotCost = 1
)

// CostOf returns the deletion cost of the pod in a slot.
func (p *Policy) CostOf(s Slot) int {
	if s.Domain == Outside || !p.Has(s) {
		return NoSlotCost
	}
	return max(FirstSlotCost-p.Position(s), NoSlotCost+1)
}

// DeletionCost returns a pod's cost, which is 0 if it has none, and whether someone else set it.
func DeletionCost(pod *corev1.Pod) (cost int, foreign bool) {
	text, present := pod.Annotations[corev1.PodDeletionCost]
	cost, _ = strconv.Atoi(text)
	return cost, present && text != pod.Annotations[v1alpha1.ManagedCostAnnotation]
}

// ObeysCosts tells whether a pod's controller reads deletion costs when it scales in: a ReplicaSet, or OpenKruise's CloneSet.
func ObeysCosts(pod *corev1.Pod) bool {
	ref := metav1.GetControllerOfNoCopy(pod)
	return OwnerOf(pod).Kind == KindReplicaSet || (ref != nil && ref.Kind == "CloneSet" && strings.HasPrefix(ref.APIVersion, "apps.kruise.io/"))
}

// CostChange gives a pod a new deletion cost.
type CostChange struct {
	Pod  *corev1.Pod
	Cost int
	// ClosesHole tells that the pod only moves up to a slot that another has left.
	// That can wait: a replacement for the other pod would take the slot itself.
	ClosesHole bool
}

// CostChanges returns the fewest changes after which the pods of each domain hold its first slots.
// The newest revisions share one set of slots, and each older revision has its own.
func (s *PodDistribution) CostChanges() []CostChange {
	type key struct {
		revision Owner
		domain   int
	}
	var keys []key
	groups := map[key][]MatchingPod{}
	for _, m := range s.Pods {
		if m.Domain == Unplaced {
			continue
		}
		k := key{domain: m.Domain}
		if s.Uncounted.Has(m.Owner) {
			k.revision = m.Owner
		}
		if groups[k] == nil {
			keys = append(keys, k)
		}
		groups[k] = append(groups[k], m)
	}
	var changes []CostChange
	for _, k := range keys {
		changes = append(changes, s.Policy.assignCosts(k.domain, groups[k])...)
	}
	return changes
}

func (p *Policy) assignCosts(domain int, members []MatchingPod) []CostChange {
	// 1. Pods that outlast any of ours take the first slots: those that obey no costs, and those
	// with a higher foreign cost. Pods with a lower one go before ours, so they take the last.
	first := 0
	var managed []CostChange
	for _, m := range members {
		switch cost, foreign := DeletionCost(m.Pod); {
		case !ObeysCosts(m.Pod), foreign && cost > FirstSlotCost:
			first++
		case !foreign:
			managed = append(managed, CostChange{Pod: m.Pod, Cost: cost})
		}
	}
	if len(managed) == 0 {
		return nil
	}
	costs := make([]int, len(managed))
	open := map[int]int{}
	for i := range costs {
		costs[i] = p.CostOf(Slot{domain, first + i})
		open[costs[i]]++
	}

	// 2. A pod whose cost is one of these keeps it.
	var changes []CostChange
	for _, c := range managed {
		if open[c.Cost] > 0 {
			open[c.Cost]--
			continue
		}
		c.ClosesHole = c.Cost > 0 && c.Cost < costs[len(costs)-1]
		changes = append(changes, c)
	}

	// 3. The others take what is left, in their present order, but those that can wait come last.
	rank := func(c CostChange) int {
		if c.ClosesHole {
			return c.Cost - FirstSlotCost - 1
		}
		return c.Cost
	}
	slices.SortStableFunc(changes, func(a, b CostChange) int { return cmp.Compare(rank(b), rank(a)) })
	next := 0
	for _, cost := range costs {
		if open[cost] > 0 {
			open[cost]--
			changes[next].Cost = cost
			next++
		}
	}
	return changes
}
