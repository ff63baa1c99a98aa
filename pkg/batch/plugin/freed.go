package plugin

import (
	"cmp"
	"slices"
	"time"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// With many waiting gangs, the plan budget would make the one that fits wait for the failed plans of all the others.
// So when capacity is freed, a rough count picks the gang whose plan is likely to succeed, and that plan is granted at once.

// snapshotLag is how long the scheduler's own cache is given to see a change that the index has.
const snapshotLag = 50 * time.Millisecond

func (m *machine) capacityFreed() {
	m.sharesMayHaveChanged()
	if q := &m.queue; q.nextLook.IsZero() && len(m.groups) > 0 {
		q.nextLook = m.clock.Now().Add(max(snapshotLag, q.earliestLook.Sub(m.clock.Now())))
		m.advanceAfter(q.nextLook.Sub(m.clock.Now()))
	}
}

// grantToGangThatFits grants a plan to the first of the gangs that lacked capacity, and now seem to have it.
func (m *machine) grantToGangThatFits() {
	q, began := &m.queue, m.clock.Now()
	if q.nextLook.IsZero() {
		return
	}
	if began.Before(q.nextLook) {
		m.advanceAfter(q.nextLook.Sub(began))
		return
	}
	free := m.index.FreeCapacity()
	keys := m.sortKeys(m.groups, func(g *groupState, members *batch.Group) bool {
		r := g.rejection
		if members == nil || (g.state != backingOff && g.state != awaitingBudget) || r.cause == incomplete || r.cause == startAborted {
			return false
		}
		fits := free.MayFit(members)
		r.seemedToFit = r.seemedToFit && fits
		return fits && !r.seemedToFit
	})
	q.nextLook, q.earliestLook = time.Time{}, began.Add(budgetShare*m.clock.Since(began))
	if len(keys) == 0 {
		return
	}
	first := slices.MinFunc(keys, func(a, b batch.SortKey) int {
		return cmp.Or(cmp.Compare(b.Group.PodPriority(), a.Group.PodPriority()), a.Compare(b))
	})
	m.grant(m.groups[first.Group.Key])
	if len(keys) > 1 {
		m.capacityFreed() // There may be enough for another.
	}
}
