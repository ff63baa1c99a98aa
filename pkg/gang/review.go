package gang

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// bindLag is how long after we hear of a bind a snapshot is taken to have it.
const bindLag = time.Second

// retry notes that a verdict may no longer hold, and that the gang is to be planned again a pause after it at the soonest.
// It returns true if that may be now. Unless the caller then wakes a member, sync does.
//
// Gangs that are woken together go in the scheduler's order. If the budget does not allow for all, they get in line here.
func (gs *gangs) retry(key batch.Key, v *verdict, pause time.Duration) bool {
	now, due := gs.clock.Now(), v.made.Add(pause)
	switch {
	case v.stage > scheduled:
	case due.After(now):
		if v.stage == standing || due.Before(v.due) {
			v.stage, v.due = scheduled, due
			gs.work.AddAfter(job{gang: key}, due.Sub(now))
		}
	case len(gs.round)+len(gs.nextRound) == 0 && gs.budget.affords(now, len(gs.progress), v.cost):
		v.stage, v.charge = granted, gs.budget.spend(now, v.cost)
		gs.work.Add(job{gang: key})
		return true
	default:
		v.stage = inLine
		gs.nextRound.Insert(key)
		gs.work.Add(job{chore: advanceLine})
	}
	return false
}

// advanceLine grants the next plan when the budget allows. The line goes in rounds, so that the first cannot keep the last from ever being planned.
func (gs *gangs) advanceLine() {
	for now := gs.clock.Now(); len(gs.round)+len(gs.nextRound) > 0; {
		if debt := gs.budget.debt(now); debt > 0 {
			gs.work.AddAfter(job{chore: advanceLine}, debt)
			return
		}
		if len(gs.round) == 0 {
			gs.round = gs.inOrder(gs.nextRound.UnsortedList())
			clear(gs.nextRound)
			continue
		}
		key := gs.round[0]
		gs.round = gs.round[1:]
		if p := gs.progress[key]; p != nil && p.verdict != nil && p.verdict.stage == inLine {
			p.verdict.stage, p.verdict.charge = granted, gs.budget.spend(now, p.verdict.cost)
			gs.work.Add(job{gang: key})
		}
	}
}

// inOrder sorts gangs by their pods' priority, and then as their queues would. It drops those that are gone.
func (gs *gangs) inOrder(keys []batch.Key) []batch.Key {
	type entry struct {
		batch.SortKey
		priority int32
	}
	var entries []entry
	fullness := gs.roster.ShareRatios()
	for _, key := range keys {
		if g := gs.roster.Group(key); g != nil {
			entries = append(entries, entry{gs.roster.SortKeyOf(g, fullness), g.PodPriority()})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(cmp.Compare(b.priority, a.priority), a.Compare(b.SortKey)) })
	keys = keys[:0]
	for _, e := range entries {
		keys = append(keys, e.Group.Key)
	}
	return keys
}

// podChanged follows binds, which can help a gang through affinity, spreading or a policy. It stands in for a hint on
// a pod's Add event, with which the scheduler would ask about every member for every bind, resting or not.
func (gs *gangs) podChanged(before, after *corev1.Pod) {
	if after == nil || after.Spec.NodeName == "" || (before != nil && before.UID == after.UID && before.Spec.NodeName != "") {
		return
	}
	gs.roster.Lock()
	defer gs.roster.Unlock()
	gs.lastBound = gs.clock.Now()
	for key := range gs.undisturbed {
		gs.work.Add(job{gang: key})
	}
	clear(gs.undisturbed)
}

// syncVerdict wakes a member once a gang is to be planned again, and all of them once it needs no plan.
func (gs *gangs) syncVerdict(g *batch.Group, p *progress, now time.Time, wake podSet) {
	if !g.NeedsPlan() {
		if p.refused {
			wake.add(g.Pods(batch.Waiting)...)
		}
		p.verdict, p.eviction, p.kept, p.refused = nil, nil, nil, false
		gs.setClaim(g.Key, nil)
		return
	}
	v := p.verdict
	if v == nil || (v.stage == woken && v.wokenAt == g.Version) {
		return
	}
	if v.stage == scheduled && v.due.After(now) {
		gs.work.AddAfter(job{gang: g.Key}, v.due.Sub(now))
	} else if v.stage == scheduled {
		gs.retry(g.Key, v, 0)
	}
	switch {
	case v.version != g.Version || v.stage >= granted:
		gs.wakeOne(g, v, wake)
	case !v.planned || v.rests:
	case gs.lastBound.Before(v.made.Add(-bindLag)):
		gs.undisturbed.Insert(g.Key)
	case !gs.retry(g.Key, v, max(v.podPause(), brokenPause)):
		v.rests = true
		wake.add(g.Pods(batch.Waiting)...) // Only so that PreEnqueue is asked.
	}
}

func (gs *gangs) wakeOne(g *batch.Group, v *verdict, wake podSet) {
	for _, pod := range g.Pods(batch.Waiting) {
		if gs.schedulers.Has(pod.Spec.SchedulerName) && !slices.Contains(v.passedOver, pod.UID) {
			wake.add(pod)
			v.stage, v.wokenAt = woken, g.Version
			return
		}
	}
	gs.setClaim(g.Key, nil)
}
