package batch

import (
	"cmp"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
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

// division is the cluster, without the pods of no queue, divided between the queues that have a demand.
type division struct {
	shares map[*Queue]map[corev1.ResourceName]float64
	// scarce are the resources of which the queues want more than there is.
	scarce sets.Set[corev1.ResourceName]
}

func (r *Index) divide() division {
	var queues []*Queue
	d := division{map[*Queue]map[corev1.ResourceName]float64{}, sets.New[corev1.ResourceName]()}
	wanted, totals := Resources{}, maps.Clone(r.capacity)
	totals.Add(r.used, -1)
	for _, name := range slices.Sorted(maps.Keys(r.queues)) {
		if q := r.queues[name]; q.defect() == "" && len(q.Allocated)+len(q.Wanted) > 0 {
			queues, d.shares[q] = append(queues, q), map[corev1.ResourceName]float64{}
			totals.Add(q.Allocated, 1)
			wanted.Add(q.Allocated, 1)
			wanted.Add(q.Wanted, 1)
			wanted.Add(q.unusable, -1)
		}
	}
	for name, demand := range wanted {
		total := totals[name]
		for _, q := range r.guaranteeing {
			total -= max(r.guarantee(q, name)-q.demand(name), 0)
		}
		if demand > total && totals[name] > 0 {
			d.scarce.Insert(name)
		}
		d.share(name, float64(total), queues)
	}
	return d
}

// share divides one resource. A queue that names what it deserves gets that, and the others split the rest by weight. None gets less than its guarantee.
func (d division) share(name corev1.ResourceName, total float64, queues []*Queue) {
	byWeight := make([]*Queue, 0, len(queues))
	for _, q := range queues {
		if deserved, named := q.deserved[name]; !named {
			byWeight = append(byWeight, q)
		} else if demand := q.demand(name); demand > 0 {
			d.shares[q][name] = float64(min(max(deserved, q.guarantee[name]), demand))
			total -= d.shares[q][name]
		}
	}
	for raised := true; raised; {
		demands := make([]Demand, len(byWeight))
		for i, q := range byWeight {
			demands[i] = Demand{Weight: float64(q.Object.Spec.Weight), Amount: float64(q.demand(name))}
		}
		var rest []*Queue
		for i, share := range Divide(total, demands) {
			q := byWeight[i]
			least := min(float64(q.guarantee[name]), demands[i].Amount)
			if demands[i].Amount > 0 {
				d.shares[q][name] = max(share, least)
			}
			if share < least {
				total -= least
			} else {
				rest = append(rest, q)
			}
		}
		byWeight, raised = rest, len(rest) < len(byWeight)
	}
}

// roundingError is more than the division loses, and less than any amount.
const roundingError = 1e-3

// isWithinShare tells whether a queue with some further pods would hold no more than its share of any scarce resource that they ask for.
func (d division) isWithinShare(q *Queue, want Resources) bool {
	for name := range d.scarce {
		if want[name] > 0 && float64(q.Allocated[name]+want[name]) > d.shares[q][name]+roundingError {
			return false
		}
	}
	return true
}

// Shares returns the share of each queue with a demand, rounded down.
func (r *Index) Shares() map[*Queue]Resources {
	byQueue := map[*Queue]Resources{}
	for q, shares := range r.divide().shares {
		byQueue[q] = Resources{}
		for name, share := range shares {
			byQueue[q][name] = int64(share + roundingError)
		}
	}
	return byQueue
}

// ShareRatios returns how much of its share each queue with a demand holds, in the resource of which it holds most.
// If a queue wants a resource that is scarce, only such resources count for it: it takes the others from nobody.
func (r *Index) ShareRatios() map[*Queue]float64 {
	d, ofScarce, ofPlenty := r.divide(), map[*Queue]float64{}, map[*Queue]float64{}
	for q, shares := range d.shares {
		for name, share := range shares {
			ratios := ofPlenty
			if d.scarce.Has(name) {
				ratios = ofScarce
			}
			ratios[q] = max(ratios[q], float64(q.Allocated[name])/max(share, math.SmallestNonzeroFloat32))
		}
	}
	maps.Copy(ofPlenty, ofScarce)
	return ofPlenty
}

func (q *Queue) demand(name corev1.ResourceName) int64 {
	demand := q.Allocated[name] + q.Wanted[name] - q.unusable[name]
	if limit, limited := q.capability[name]; limited {
		return min(demand, limit)
	}
	return demand
}
