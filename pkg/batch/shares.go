package batch

import (
	"cmp"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Claim is a queue's claim on one resource. Its weight is positive.
type Claim struct{ Weight, Demand float64 }

// Divide splits a total by weight, cuts each share to its demand, and splits what is left again until nothing moves.
// Taking the claims that are soonest satisfied first, it needs one pass whatever the weights.
func Divide(total float64, claims []Claim) []float64 {
	order, weights := make([]int, len(claims)), 0.0
	for i, claim := range claims {
		order[i], weights = i, weights+claim.Weight
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Compare(claims[a].Demand*claims[b].Weight, claims[b].Demand*claims[a].Weight)
	})
	shares := make([]float64, len(claims))
	for _, i := range order {
		shares[i] = min(claims[i].Demand, max(total, 0)*claims[i].Weight/weights)
		total, weights = total-shares[i], weights-claims[i].Weight
	}
	return shares
}

// Fullness returns how much of its share each queue with a demand holds, in the resource of which it holds most.
// What is divided is the cluster without the pods of no queue. If a queue wants
// a resource that is scarce, only such resources count for it: it takes the others from nobody.
func (r *Roster) Fullness() map[*Queue]float64 {
	var queues []*Queue
	demands, totals := Amounts{}, maps.Clone(r.capacity)
	totals.Add(r.used, -1)
	for _, name := range slices.Sorted(maps.Keys(r.queues)) {
		if q := r.queues[name]; q.defect() == "" && len(q.Allocated)+len(q.Wanted) > 0 {
			queues = append(queues, q)
			totals.Add(q.Allocated, 1)
			demands.Add(q.Allocated, 1)
			demands.Add(q.Wanted, 1)
		}
	}
	ofScarce, ofPlenty := map[*Queue]float64{}, map[*Queue]float64{}
	claims := make([]Claim, len(queues))
	for name, demand := range demands {
		for i, q := range queues {
			claims[i] = Claim{Weight: float64(q.Object.Spec.Weight), Demand: float64(q.demand(name))}
		}
		fullness := ofPlenty
		if demand > totals[name] && totals[name] > 0 {
			fullness = ofScarce
		}
		for i, share := range Divide(float64(totals[name]), claims) {
			if q := queues[i]; claims[i].Demand > 0 {
				fullness[q] = max(fullness[q], float64(q.Allocated[name])/max(share, math.SmallestNonzeroFloat32))
			}
		}
	}
	maps.Copy(ofPlenty, ofScarce)
	return ofPlenty
}

func (q *Queue) demand(name corev1.ResourceName) int64 {
	demand := q.Allocated[name] + q.Wanted[name]
	if limit, limited := q.capability[name]; limited {
		return min(demand, limit)
	}
	return demand
}
