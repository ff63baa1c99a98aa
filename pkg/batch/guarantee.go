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
	if q.guarantee[name] > r.capacity[name] {
		return 0
	}
	return q.guarantee[name]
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
				free[name] = r.capacity[name] - r.used[name]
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

// whyGuaranteed says which guarantee of another queue some further pods of a queue would use, if any.
func (r *Index) whyGuaranteed(q *Queue, want Resources) string {
	for _, name := range want.names() {
		if want[name] <= r.idle(q, name)+max(r.unguaranteed[name], 0) {
			continue
		}
		for _, other := range slices.Sorted(maps.Keys(r.guaranteeing)) {
			if guaranteed := r.guaranteeing[other]; guaranteed != q && r.idle(guaranteed, name) > 0 {
				// Within its share, a queue may go ahead if the guarantee can be made good from those that borrow.
				if r.Reclaims && r.divide().isWithinShare(q, want) {
					return ""
				}
				return fmt.Sprintf("queue %s is guaranteed %s, which leaves too little for queue %s", other, describe(name, guaranteed.guarantee[name]), q.Name)
			}
		}
	}
	return ""
}
