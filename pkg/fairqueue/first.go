package fairqueue

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// first returns the line whose first pod is to go next, or nil.
func (t *turns) first(now time.Time) *line {
	var open []*line
	for key, l := range t.lines {
		g := t.roster.Group(key)
		t.review(l, g)
		for len(l.behind) > 0 && g.Member(l.behind[0].UID).State() != batch.Waiting {
			l.forget(l.behind[0])
		}
		switch {
		case t.mayGo(l, g, now):
			open = append(open, l)
		case len(l.ready)+len(l.behind)+len(l.refused) == 0 && key != t.turn.key && now.Sub(l.bounced) > bounceMemory:
			delete(t.lines, key)
		}
	}
	if len(open) == 0 {
		return nil
	}
	standings := t.standingsOf(open)
	// The first mostly has a pod to try, so the others are sorted only if it has none.
	if l := t.lines[slices.MinFunc(standings, batch.SortKey.Compare).Group.Key]; t.hasNews(l, now) {
		return l
	}
	slices.SortFunc(standings, batch.SortKey.Compare)
	for _, standing := range standings {
		if l := t.lines[standing.Group.Key]; t.hasNews(l, now) {
			return l
		}
	}
	return nil
}

func (t *turns) standingsOf(lines []*line) []batch.SortKey {
	fullness := t.roster.ShareRatios()
	standings := make([]batch.SortKey, len(lines))
	for i, l := range lines {
		standings[i] = t.roster.SortKeyOf(t.roster.Group(l.key), fullness)
	}
	return standings
}

// review puts back in line the refused pods for which the queue's answer has changed.
func (t *turns) review(l *line, g *batch.Group) {
	if len(l.refused) == 0 {
		return
	}
	eased, version := 0, 0
	if q := t.roster.QueueOf(g); q != nil {
		eased = q.Version
	}
	if g != nil {
		version = g.Version
	}
	if eased == l.eased && version == l.version {
		return
	}
	l.eased, l.version = eased, version
	for _, pod := range l.refused {
		if g.Member(pod.UID).State() != batch.Waiting {
			l.forget(pod)
		} else if t.roster.Rejection(g, pod) != l.told[pod.UID] {
			l.add(pod)
		}
	}
}

// hasReady drops from the front of a line the pods that wait no longer, and tells whether its first pod waits.
func (t *turns) hasReady(l *line, g *batch.Group) bool {
	for len(l.ready) > 0 && g.Member(l.ready[0].UID).State() != batch.Waiting {
		if t.isUnseen(l, g, l.ready[0]) {
			return false // The roster's change will bring us back.
		}
		l.forget(l.ready[0])
	}
	return len(l.ready) > 0
}

// mayGo tells whether a line can be given the turn now.
func (t *turns) mayGo(l *line, g *batch.Group, now time.Time) bool {
	if !t.hasReady(l, g) {
		return false
	}
	from := l.restsUntil()
	if !g.Admitted() {
		from = l.opened.Add(admission)
	}
	if from.After(now) {
		t.kick(from.Sub(now))
	}
	return !from.After(now)
}

// isUnseen tells whether a pod waits, though the roster does not show that yet.
func (t *turns) isUnseen(l *line, g *batch.Group, pod *corev1.Pod) bool {
	if state := g.Member(pod.UID).State(); state != batch.Absent && state != batch.Gated {
		return false
	}
	cached, err := t.pods.Pods(pod.Namespace).Get(pod.Name)
	if err != nil || cached.UID != pod.UID || cached.DeletionTimestamp != nil || cached.Spec.NodeName != "" || len(cached.Spec.SchedulingGates) > 0 {
		return false
	}
	key, _ := batch.KeyOf(cached)
	return key == l.key
}

// hasNews sets aside the first pods of a line that would only be refused as before or find no room, and tells whether one is left.
func (t *turns) hasNews(l *line, now time.Time) bool {
	g := t.roster.Group(l.key)
	for t.hasReady(l, g) {
		pod := l.ready[0]
		switch told, m := l.told[pod.UID], t.misfits[l.key][pod.UID]; {
		case told != "" && t.roster.Rejection(g, pod) == told:
			l.refuse(pod, told)
		case m != nil && !g.NeedsPlan() && !m.hasChance(t.room):
			l.putBehind(pod, now)
		default:
			return true
		}
	}
	return false
}
