package fairqueue

import (
	"slices"
	"time"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// overdue is how long pods stay behind before one of them gets its place back anyway: it may be able to preempt.
const overdue = time.Second

// bringFirstForward is for when no line has a pod to try. It picks by the fair order, and tells whether any pod was behind.
func (t *turns) bringFirstForward(now time.Time) bool {
	idle := t.linesWhere(func(l *line) bool { return len(l.ready) == 0 && len(l.behind) > 0 })
	if len(idle) > 0 {
		t.bringForward(t.lines[slices.MinFunc(t.standingsOf(idle), batch.SortKey.Compare).Group.Key], now)
	}
	return len(idle) > 0
}

// bringOverdueForward picks by the length of the wait. It picks seldom, so that many such groups cannot take every turn.
func (t *turns) bringOverdueForward(now time.Time) {
	if now.Sub(t.aged) < overdue {
		return
	}
	t.aged = now
	if late := t.linesWhere(func(l *line) bool { return len(l.behind) > 0 && now.Sub(l.heldBack) >= overdue }); len(late) > 0 {
		t.bringForward(slices.MinFunc(late, func(a, b *line) int { return a.heldBack.Compare(b.heldBack) }), now)
	}
}

func (t *turns) bringForward(l *line, now time.Time) {
	t.misfits.remove(l.key, l.behind[0])
	l.add(l.behind[0])
	l.heldBack = now
}

func (t *turns) linesWhere(holds func(*line) bool) (lines []*line) {
	for _, l := range t.lines {
		if holds(l) {
			lines = append(lines, l)
		}
	}
	return lines
}
