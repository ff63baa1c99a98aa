package placement

import (
	"cmp"
	"math/bits"
	"slices"
	"sort"
)

// phase is a run of slots ordered by Webster's method: the next one goes to the domain
// with the highest weight / (2 × given + 1). Equivalently, a domain's slot i is due at the
// time (2i + 1) / weight, and slots are taken in order of time.
//
// Weights and indexes are below 2³¹, so the product of two terms fits in 63 bits.
type phase struct {
	weight []int
	limit  []int // the number of slots of each domain
	total  int
	rank   tieOrder
	// fills is true if the domains are filled one after the other instead.
	fills bool
}

func (ph *phase) add(weight, limit int) {
	if weight == 0 {
		limit = 0
	}
	ph.weight = append(ph.weight, weight)
	ph.limit = append(ph.limit, limit)
	ph.total += limit
}

// compare orders by time. Ties go to the domain with fewer slots so far, then by rank.
func (ph *phase) compare(a, b Slot) int {
	if ph.fills {
		return compareInListOrder(a, b)
	}
	return cmp.Or(
		cmp.Compare((2*a.Index+1)*ph.weight[b.Domain], (2*b.Index+1)*ph.weight[a.Domain]),
		cmp.Compare(a.Index, b.Index),
		cmp.Compare(ph.rank(a), ph.rank(b)),
	)
}

// due counts a domain's slots whose time is at most ticks / perUnit.
func (ph *phase) due(d, ticks, perUnit int) int {
	high, low := bits.Mul64(uint64(ticks), uint64(ph.weight[d]))
	if high >= uint64(perUnit) {
		return ph.limit[d]
	}
	odd, _ := bits.Div64(high, low, uint64(perUnit))
	return int(min(odd/2+odd%2, uint64(ph.limit[d])))
}

// apportion counts each domain's slots among the first n.
func (ph *phase) apportion(n int) []int {
	if n >= ph.total {
		return slices.Clone(ph.limit)
	}
	if ph.fills {
		counts := make([]int, len(ph.limit))
		for d, limit := range ph.limit {
			counts[d] = min(limit, n)
			n -= counts[d]
		}
		return counts
	}

	// 1. Measure time in ticks so short that no domain has two slots in one,
	// and find the first tick by which more than n slots are due.
	perUnit := slices.Max(ph.weight)
	tooMany := func(ticks int) bool {
		total := 0
		for d := range ph.weight {
			total += ph.due(d, ticks, perUnit)
		}
		return total > n
	}
	bound := 2*n + 1
	for !tooMany(bound) {
		bound = 2*bound + 1
	}
	last := sort.Search(bound, tooMany)

	// 2. Take every slot before that tick, then those within it, in order.
	counts := make([]int, len(ph.weight))
	var within []Slot
	for d := range counts {
		counts[d] = ph.due(d, last-1, perUnit)
		if ph.due(d, last, perUnit) > counts[d] {
			within = append(within, Slot{d, counts[d]})
		}
	}
	slices.SortFunc(within, ph.compare)
	for _, s := range within[:n-sum(counts)] {
		counts[s.Domain]++
	}
	return counts
}

// position counts the slots before s.
func (ph *phase) position(s Slot) int {
	if ph.fills {
		return sum(ph.limit[:s.Domain]) + s.Index
	}
	position := 0
	for d := range ph.weight {
		count := ph.due(d, 2*s.Index+1, ph.weight[s.Domain])
		// Only the domain's last due slot can tie with s, or be s.
		if count > 0 && ph.compare(Slot{d, count - 1}, s) >= 0 {
			count--
		}
		position += count
	}
	return position
}
