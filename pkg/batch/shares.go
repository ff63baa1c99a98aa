package batch

import (
	"cmp"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Demand is how much a queue wants of one resource. Its weight is positive.
type Demand struct{ Weight, Amount float64 }

// Divide splits a total by weight, cuts each share to its demand, and splits what is left again until nothing moves.
// Taking the demands that are soonest satisfied first, it needs one pass whatever the weights.
func Divide(total float64, demands []Demand) []float64 {
	order, weights := make([]int, len(demands)), 0.0
	for i, demand := range demands {
		order[i], weights = i, weights+demand.Weight
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Compare(demands[a].Amount*demands[b].Weight, demands[b].Amount*demands[a].Weight)
	})
	shares := make([]float64, len(demands))
	for _, i := range order {
		shares[i] = min(demands[i].Amount, max(total, 0)*demands[i].Weight/weights)
		total, weights = total-shares[i], weights-demands[i].Weight
	}
	return shares
}

// ShareRatios returns how much of its share each queue with a demand holds, in the resource of which it holds most.
// What is divided is the cluster without the pods of no queue. If a queue wants
// a resource that is scarce, only such resources count for it: it takes the others from nobody.
func (r *Index) ShareRatios() map[*Queue]float64 {
	var queues []*Queue
	wanted, totals := Resources{}, maps.Clone(r.capacity)
	totals.Add(r.used, -1)
	for _, name := range slices.Sorted(maps.Keys(r.queues)) {
		if q := r.queues[name]; q.defect() == "" && len(q.Allocated)+len(q.Wanted) > 0 {
			queues = append(queues, q)
			totals.Add(q.Allocated, 1)
			wanted.Add(q.Allocated, 1)
			wanted.Add(q.Wanted, 1)
		}
	}
	ofScarce, ofPlenty := map[*Queue]float64{}, map[*Queue]float64{}
	demands := make([]Demand, len(queues))
	for name, demand := range wanted {
		for i, q := range queues {
			demands[i] = Demand{Weight: float64(q.Object.Spec.Weight), Amount: float64(q.demand(name))}
		}
		shareRatio := ofPlenty
		if demand > totals[name] && totals[name] > 0 {
			shareRatio = ofScarce
		}
		for i, share := range Divide(float64(totals[name]), demands) {
			if q := queues[i]; demands[i].Amount > 0 {
				shareRatio[q] = max(shareRatio[q], float64(q.Allocated[name])/max(share, math.SmallestNonzeroFloat32))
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
