package batch

import (
	"cmp"
	"math"
)

// SortKey decides a group's place in the queue.
type SortKey struct {
	Group *Group

	queuePriority int32
	shareRatio    float64
	priority      int32
	urgency       int
	weight        int32
	dominant      float64
}

// SortKeyOf takes the result of ShareRatios. A group that is not admitted sorts first: trying its pods only tells them so, and takes no capacity.
func (r *Index) SortKeyOf(g *Group, shareRatio map[*Queue]float64) SortKey {
	q := r.QueueOf(g)
	if q == nil || !g.Admitted() {
		return SortKey{Group: g, queuePriority: math.MaxInt32, shareRatio: -1}
	}
	s := SortKey{Group: g, queuePriority: q.priority(), shareRatio: rounded(shareRatio[q]), priority: r.priority(g)}
	// Between empty queues weight must not decide, or the lighter would starve where only one gang fits at a time.
	if s.shareRatio > 0 {
		s.weight = q.Object.Spec.Weight
	}
	if g.Need() > 0 {
		s.urgency = 1
		if g.PartiallyBound() {
			s.urgency = 2
		}
	}
	for name, held := range g.Allocated {
		s.dominant = max(s.dominant, float64(held)/float64(max(r.capacity[name], held)))
	}
	return s
}

// rounded keeps 30 bits, so that the rounding errors of a share break no tie.
func rounded(x float64) float64 {
	fraction, exponent := math.Frexp(x)
	return math.Ldexp(math.Round(math.Ldexp(fraction, 30)), exponent-30)
}

// Compare puts first the queue of the higher priority, and then the one that is furthest below its share. Within a queue, and between queues that have
// nothing yet, it goes by priority, then gangs below their minimum, then the lower dominant share, then age.
// Between queues that hold the same part of their shares, weight counts just before the dominant share.
func (s SortKey) Compare(other SortKey) int {
	return cmp.Or(
		cmp.Compare(other.queuePriority, s.queuePriority), cmp.Compare(s.shareRatio, other.shareRatio),
		cmp.Compare(other.priority, s.priority), cmp.Compare(other.urgency, s.urgency), cmp.Compare(other.weight, s.weight),
		cmp.Compare(s.dominant, other.dominant), CompareAge(s.Group, other.Group))
}

// priority is that of the group's PriorityClass if it has one, and otherwise that of its pods.
func (r *Index) priority(g *Group) int32 {
	if value, ok := r.priorities[g.Spec.PriorityClass]; ok {
		return value
	}
	return g.PodPriority()
}

func (q *Queue) priority() int32 {
	if q.Object == nil {
		return 0
	}
	return q.Object.Spec.Priority
}

// CompareAge puts the older PodGroup first, and a missing one last.
func CompareAge(a, b *Group) int {
	switch {
	case a.Spec != nil && b.Spec != nil:
		if order := a.Spec.Object.GetCreationTimestamp().Compare(b.Spec.Object.GetCreationTimestamp().Time); order != 0 {
			return order
		}
	case a.Spec != nil:
		return -1
	case b.Spec != nil:
		return 1
	}
	return a.Key.Compare(b.Key)
}
