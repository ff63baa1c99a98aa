package batch

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Claim is the right of a queue that stays within its share to take capacity from queues that are above theirs.
// As no queue is on both sides for one resource, two cannot take it from each other in turn. It is a copy, and needs no lock.
type Claim map[string]Borrower

// Borrower is a queue that holds more than its share of something that the claimant wants.
type Borrower struct {
	Priority int32
	// held leaves out the pods that are already leaving.
	held, guarantee Resources
	// shares are those of the scarce resources that the claimant wants.
	shares map[corev1.ResourceName]float64
}

// ClaimFor returns the claim of a group for some of its waiting pods. It is empty if there is none.
func (r *Index) ClaimFor(g *Group, pods []*corev1.Pod) Claim {
	own, want := r.QueueOf(g), g.requestOf(pods)
	if !r.Reclaims || own == nil {
		return nil
	}
	d := r.divide()
	if !d.isWithinShare(own, want) {
		return nil
	}
	claim := Claim{}
	for q, shares := range d.shares {
		b := Borrower{Priority: q.priority(), held: q.Allocated, guarantee: q.guarantee, shares: map[corev1.ResourceName]float64{}}
		for name := range d.scarce {
			if want[name] > 0 {
				b.shares[name] = shares[name]
			}
		}
		if q != own && q.isReclaimable() && b.Borrows(want) {
			b.held = q.staying()
			claim[q.Name] = b
		}
	}
	if len(claim) == 0 {
		return nil
	}
	promised := own.promised(g, pods)
	promised.Add(want, 1)
	if !d.isWithinShare(own, promised) {
		return nil
	}
	return claim
}

func (q *Queue) isReclaimable() bool { return ptr.Deref(q.Object.Spec.Reclaimable, true) }

// staying returns what the queue holds without the pods that are leaving.
func (q *Queue) staying() Resources {
	held := maps.Clone(q.Allocated)
	for _, g := range q.groups {
		if g.Count(Leaving) > 0 {
			held.Add(g.requestOf(g.Pods(Leaving)), -1)
		}
	}
	return held
}

// promised returns what the queue's other gangs and pods have already evicted for.
func (q *Queue) promised(claimant *Group, pods []*corev1.Pod) Resources {
	promised := Resources{}
	for _, g := range q.groups {
		if g.afterPreemption != nil && g != claimant {
			promised.Add(g.unused(), 1)
		}
		for uid, m := range g.members {
			if m.State() == Waiting && m.Pod().Status.NominatedNodeName != "" && (g != claimant || (len(pods) == 1 && pods[0].UID != uid)) {
				promised.Add(m.request, 1)
			}
		}
	}
	return promised
}

// Borrows tells whether the queue is above its share in any of the resources of a request.
func (b Borrower) Borrows(request Resources) bool {
	for name, share := range b.shares {
		if request[name] > 0 && float64(b.held[name]) > share+roundingError {
			return true
		}
	}
	return false
}

// Clone returns a claim of which Take leaves this one as it is.
func (c Claim) Clone() Claim {
	clone := make(Claim, len(c))
	for name, b := range c {
		b.held = maps.Clone(b.held)
		clone[name] = b
	}
	return clone
}

// Take counts some pods of a queue as evicted, if that is allowed: it must still be above its share before, and keep its guarantee after.
func (c Claim) Take(queue string, request Resources) bool {
	b := c[queue]
	for name := range b.shares { // What it does not use of its other guarantees stays free for it.
		if request[name] > 0 && b.held[name]-request[name] < b.guarantee[name] {
			return false
		}
	}
	if !b.Borrows(request) {
		return false
	}
	b.held.Add(request, -1)
	return true
}
