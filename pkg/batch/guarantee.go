package batch

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// A queue's guarantee is capacity that stays free while the queue does not use it. It is counted over the whole cluster, and not on any node.

// guarantee returns a queue's. One that is more than the cluster has cannot be kept, and must not stop every other queue.
func (r *Index) guarantee(q *Queue, name corev1.ResourceName) int64 {
	amount := q.guarantee[name]
	if limit, limited := q.capability[name]; limited {
		amount = min(amount, limit)
	}
	if amount > r.capacity[name] {
		return 0
	}
	return amount
}

// idle returns the part of its guarantee that a queue does not hold.
func (r *Index) idle(q *Queue, name corev1.ResourceName) int64 {
	return max(r.guarantee(q, name)-q.Allocated[name], 0)
}

// checkGuarantees has every queue ask again if more is free beside the guarantees than at the last call.
func (r *Index) checkGuarantees() {
	if len(r.guaranteeing) == 0 {
		return
	}
	last, free := r.unguaranteed, Resources{}
	for _, q := range r.guaranteeing {
		for name := range q.guarantee {
			if _, seen := free[name]; !seen {
				free[name] = r.free(name)
			}
			free[name] -= r.idle(q, name)
		}
	}
	r.unguaranteed = free
	for name, amount := range free {
		if amount > last[name] {
			r.retryQueues()
			return
		}
	}
}

func (r *Index) retryQueues() {
	for _, q := range r.queues {
		q.Version = r.nextVersion()
		r.Changed(Key{}, q.Name)
	}
}

// free returns how much of a resource is free on the nodes that take pods.
func (r *Index) free(name corev1.ResourceName) int64 {
	free := r.capacity[name] - r.used[name]
	for node := range r.cordoned {
		free += r.usedOn[node][name]
	}
	return free
}

// whyGuaranteed says which guarantee of another queue some further pods of a queue would use, if any.
func (r *Index) whyGuaranteed(q *Queue, want Resources) string {
	for _, name := range want.names() {
		// The queue may use the rest of its own guarantee, and what is free beside all guarantees.
		lacking := want[name] - r.idle(q, name) - max(r.unguaranteed[name], 0)
		if lacking <= 0 {
			continue
		}
		for _, other := range slices.Sorted(maps.Keys(r.guaranteeing)) {
			if guaranteed := r.guaranteeing[other]; guaranteed != q && r.idle(guaranteed, name) > 0 && lacking > r.reclaimableFor(q, want, name) {
				return fmt.Sprintf("queue %s is guaranteed %s, which leaves too little for queue %s", other, describe(name, r.guarantee(guaranteed, name)), q.Name)
			}
		}
	}
	return ""
}

// reclaimableFor returns how much of a resource can be taken back from borrowers, if a queue stays within its share
// with some further pods. It may use that much of a guarantee, or it would wait for pods that it has a right to evict.
func (r *Index) reclaimableFor(q *Queue, want Resources, name corev1.ResourceName) (amount int64) {
	if !r.Reclaims {
		return 0
	}
	d := r.divide()
	if !d.isWithinShare(q, want) {
		return 0
	}
	for other, shares := range d.shares {
		if other != q && other.isReclaimable() {
			amount += max(other.Allocated[name]-int64(shares[name]+roundingError), 0)
		}
	}
	return amount
}
