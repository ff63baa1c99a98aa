package batch

import (
	"cmp"
	"math"
)

// Standing is a group's place in line.
type Standing struct {
	Group *Group

	fullness float64
	priority int32
	urgency  int
	weight   int32
	dominant float64
}

// StandingOf takes the result of Fullness. A group that is not admitted takes no room in its turn, and so stands first.
func (r *Roster) StandingOf(g *Group, fullness map[*Queue]float64) Standing {
	q := r.QueueOf(g)
	if q == nil || !g.Admitted() {
		return Standing{Group: g, fullness: -1}
	}
	s := Standing{Group: g, fullness: rounded(fullness[q]), priority: r.priority(g)}
	// Between empty queues weight must not decide, or the lighter would starve where only one gang fits at a time.
	if s.fullness > 0 {
		s.weight = q.Object.Spec.Weight
	}
	if g.Need() > 0 {
		if s.urgency = 1; g.Short() {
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

// Compare puts first the queue that is furthest below its share. Within a queue, and between queues that have
// nothing yet, it goes by priority, then gangs below their minimum, then the lower dominant share, then age.
// Between queues that hold the same part of their shares, weight counts just before the dominant share.
func (s Standing) Compare(other Standing) int {
	return cmp.Or(
		cmp.Compare(s.fullness, other.fullness),
		cmp.Compare(other.priority, s.priority), cmp.Compare(other.urgency, s.urgency), cmp.Compare(other.weight, s.weight),
		cmp.Compare(s.dominant, other.dominant), CompareAge(s.Group, other.Group))
}

// priority is that of the group's PriorityClass if it has one, and otherwise that of its pods.
func (r *Roster) priority(g *Group) int32 {
	if value, ok := r.priorities[g.Spec.PriorityClass]; ok {
		return value
	}
	return g.PodPriority()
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
