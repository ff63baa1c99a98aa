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

// A pod's deletion cost depends only on its slot, not on the workload's size, so scaling
// rewrites no costs. Every cost is above 0, which is the cost of a pod without the annotation.
const (
	// FirstSlotCost is the cost of the first slot; each later one costs 1 less. It is above
	// the 150,000 pods of the largest supported cluster, and far below the 2²⁷ that Karpenter
	// weighs as one more pod.
	FirstSlotCost = 200_000
	// RestoredCost is the cost of a pod whose surge is undone, until its ReplicaSet has removed the extra pod.
	RestoredCost = FirstSlotCost + 1
	// noSlotCost is the cost of a pod that is outside all domains or beyond its domain's slots.
	noSlotCost = 1
)

// CostOf returns the deletion cost of the pod in a slot.
func (p *Policy) CostOf(s Slot) int {
	if s.Domain == Outside || !p.Has(s) {
		return noSlotCost
	}
	return max(FirstSlotCost-p.Position(s), noSlotCost+1)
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
	// ClosesHole is true if the pod only moves up to a slot that another pod has left.
	// Such a change can be delayed, because the other pod's replacement would take that slot.
	ClosesHole bool
}

// CostChanges returns the fewest changes after which the pods of each domain hold its first slots.
// The newest revisions share one set of slots, and each older revision has its own.
func (dist *PodDistribution) CostChanges() []CostChange {
	type key struct {
		revision Owner
		domain   int
	}
	var keys []key
	groups := map[key][]MatchingPod{}
	for _, m := range dist.Pods {
		if m.Domain == Unplaced {
			continue
		}
		k := key{domain: m.Domain}
		if dist.Uncounted.Has(m.Owner) {
			k.revision = m.Owner
		}
		if groups[k] == nil {
			keys = append(keys, k)
		}
		groups[k] = append(groups[k], m)
	}
	var changes []CostChange
	for _, k := range keys {
		inDomain := dist.Policy.assignCosts(k.domain, groups[k])
		if groups[k][0].subdomain != nil && k.domain != Outside {
			inDomain = withSpread(groups[k], inDomain)
		}
		changes = append(changes, inDomain...)
	}
	return changes
}

func (p *Policy) assignCosts(domain int, pods []MatchingPod) []CostChange {
	// 1. Pods that a scale-in deletes after ours take the first slots: those whose controller ignores costs,
	// and those with a higher cost set by someone else. Pods with a lower such cost take the last slots.
	first := 0
	var managed []CostChange
	for _, m := range pods {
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

	// 2. A pod that already has one of these costs keeps it.
	var changes []CostChange
	for _, c := range managed {
		if open[c.Cost] > 0 {
			open[c.Cost]--
			continue
		}
		c.ClosesHole = c.Cost > 0 && c.Cost < costs[len(costs)-1]
		changes = append(changes, c)
	}

	// 3. The other pods take the remaining costs in their current order, with the ClosesHole changes last.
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
