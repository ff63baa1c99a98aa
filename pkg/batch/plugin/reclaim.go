package plugin

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// loans is what other queues hold above their shares, and a waiting gang may take back.
type loans struct {
	claim batch.Claim
	// anySpare has every pod that its gang could spare, if not all at once. all has one choice of spare pods, and the gangs' minimums.
	anySpare, all []unit
}

// loansFor returns the zero value if a group has no claim for some of its pods.
func loansFor(index *batch.Index, claimant *batch.Group, pods []*corev1.Pod) loans {
	l := loans{claim: index.ClaimFor(claimant, pods)}
	for name, borrower := range l.claim {
		for g := range index.Queue(name).Groups() {
			// A gang that holds nothing of what is borrowed cannot help.
			if g.Count(batch.Bound) > 0 && borrower.Borrows(g.Allocated) {
				l.anySpare, l.all = append(l.anySpare, unitsOf(g, borrower.Priority, true)...), append(l.all, unitsOf(g, borrower.Priority, false)...)
			}
		}
	}
	return l
}

// chooseReclaimed returns pods of other queues whose eviction lets a gang start, with the plan after that, or none.
//
// It tries spare pods alone, and then whole gangs too. Each time it first chooses among all, so that the choice can follow
// the nodes. If that takes too much of a gang or a queue, it chooses among the first that could be taken together.
func (p planner) chooseReclaimed(ctx context.Context, r request, cluster *simulator.Cluster, l loans) ([]*corev1.Pod, plan) {
	sortUnits(l.anySpare)
	sortUnits(l.all)
	for _, units := range [][]unit{l.anySpare, l.firstAllowed(l.anySpare), l.all, l.firstAllowed(l.all)} {
		if needed, after := p.fewestUnits(ctx, r, cluster, units); len(needed) > 0 && l.allows(needed) {
			return podsIn(needed), after
		}
	}
	return nil, plan{}
}

func requestOf(pods []*corev1.Pod) batch.Resources {
	total := batch.Resources{}
	for _, pod := range pods {
		total.Add(batch.Request(pod), 1)
	}
	return total
}

// firstAllowed goes through sorted units, and returns those that may still be taken after the ones before.
func (l loans) firstAllowed(units []unit) (allowed []unit) {
	claim, drawn, keepsPods := l.claim.Clone(), map[*allowance]int{}, sets.New[batch.Key]()
	for _, u := range units {
		isOverdrawn := slices.ContainsFunc(u.limits, func(limit *allowance) bool { return drawn[limit] >= limit.pods })
		if isOverdrawn || (u.isMinimum && keepsPods.Has(u.group)) || !claim.Take(u.queue, requestOf(u.pods)) {
			keepsPods.Insert(u.group)
			continue
		}
		allowed = append(allowed, u)
		for _, limit := range u.limits {
			drawn[limit]++
		}
	}
	return allowed
}

// allows tells whether some sorted units may all be taken. A gang that goes whole counts as one, with its spare pods.
func (l loans) allows(units []unit) bool {
	minimums := map[batch.Key]int{}
	var merged []unit
	for _, u := range slices.Backward(units) {
		if i, isWhole := minimums[u.group]; isWhole {
			merged[i].pods = slices.Concat(merged[i].pods, u.pods)
			continue
		}
		if u.isMinimum {
			minimums[u.group] = len(merged)
		}
		merged = append(merged, u)
	}
	slices.Reverse(merged)
	return len(l.firstAllowed(merged)) == len(merged)
}

// reclaim is chooseReclaimed for an attempt.
func (pl *Gang) reclaim(ctx context.Context, a *attempt, cluster *simulator.Cluster) ([]*corev1.Pod, plan) {
	if slices.ContainsFunc(a.pods, neverPreempts) {
		return nil, plan{}
	}
	l := pl.machine.LoansFor(a)
	if len(l.all) == 0 {
		return nil, plan{}
	}
	pl.markBudgets(l.anySpare)
	pl.markBudgets(l.all)
	// The claim is for these pods. Others of the gang could be larger.
	r := a.request
	r.pods = r.pods[:r.need]
	return pl.planner.chooseReclaimed(ctx, r, cluster, l)
}

// LoansFor returns what an attempt may take back.
func (m *machine) LoansFor(a *attempt) loans {
	m.mu.Lock()
	defer m.mu.Unlock()
	g, pods := m.index.GroupOf(a.pod), a.pods[:a.need]
	if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return g.Member(pod.UID).State() != batch.Waiting }) {
		return loans{}
	}
	return loansFor(m.index, g, pods)
}

func whyReclaimed(claimant string) string {
	return "its queue is above its share, and the capacity is reclaimed for " + claimant
}

// mayPreemptIn tells whether a group's pods may preempt another's by priority. Either may be nil. With reclaim, shares
// alone decide between queues. Otherwise one queue would preempt, and the other take its share back, for ever.
func (m *machine) mayPreemptIn(preemptor, victim *batch.Group) bool {
	own, other := m.index.QueueOf(preemptor), m.index.QueueOf(victim)
	return !m.index.Reclaims || own == nil || other == nil || own == other
}
