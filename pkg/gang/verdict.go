package gang

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

const (
	// hopelessPause spaces the plans of a gang that no pod's end can help. They only keep its message true.
	hopelessPause = 10 * time.Second
	// brokenPause spaces those of a gang whose plan did not hold.
	brokenPause = 2 * time.Second
	// retold is the number of members that get each new message at once. The scheduler retries the rest every five minutes.
	retold = 16
)

// verdict is why a gang cannot start.
type verdict struct {
	text string
	// gist is what counts as news in the text, and before that of the verdict before. The numbers of nodes change with every pod.
	gist, before string
	// version is the group's, and cycle the scheduling cycle that reached the verdict.
	version int
	cycle   <-chan struct{}
	// told are the members that have been refused with it. If one comes again, something has woken it.
	told sets.Set[types.UID]
	// asked are those that were woken to be told.
	asked podSet
	// attempt is kept from PreFilter to PostFilter.
	attempt *attempt
	// planned tells that it comes from a plan, which took cost, and so depends on the cluster.
	planned bool
	made    time.Time
	cost    time.Duration
	pause   time.Duration
	// hopeless tells that the gang would not fit if all other work ended, and crowded that others' claims were in its way.
	hopeless, crowded bool

	// due is set once something has changed. Then the next plan is charged to the budget, and a member is woken.
	due            time.Time
	charged, woken bool
	// wokenAt is the group's version then. passedOver are the members that were woken in vain, since another plugin refuses them.
	wokenAt    int
	passedOver []types.UID
}

// answers tells whether the verdict, which may be nil, spares a pod a new plan.
func (v *verdict) answers(g *batch.Group, pod *corev1.Pod, cycle <-chan struct{}) bool {
	return v != nil && (v.cycle == cycle || (v.version == g.Version && v.due.IsZero() && !v.told.Has(pod.UID)))
}

// retry notes that a verdict may no longer hold, and that the gang is to be planned again a pause after it at the soonest.
// It returns true if that may be now. Unless the caller then wakes a member, sync does.
func (gs *gangs) retry(key batch.Key, v *verdict, pause time.Duration) bool {
	now, due := gs.clock.Now(), v.made.Add(pause)
	if v.charged || (due.After(now) && !v.due.IsZero() && !due.Before(v.due)) {
		return false
	}
	if !due.After(now) {
		due, v.charged = gs.budget.spend(now, v.cost), true
	}
	v.due = due
	gs.work.AddAfter(key, due.Sub(now))
	return !due.After(now)
}

// budget keeps the plans of waiting gangs to a twentieth of the scheduler's time while it has other pods to place.
type budget struct{ lastPlaced, spentUntil time.Time }

// spend returns when a plan may be made.
func (b *budget) spend(now time.Time, cost time.Duration) time.Time {
	// telling stands for the writes that follow a refusal: the pod's condition, its PodGroup's, and their events.
	const share, burst, telling = 20, time.Second, 10 * time.Millisecond
	if cost += telling; now.Sub(b.lastPlaced) < time.Second {
		cost *= share
	}
	if b.spentUntil.Before(now) {
		b.spentUntil = now
	}
	due := b.spentUntil.Add(-burst)
	b.spentUntil = b.spentUntil.Add(cost)
	if due.Before(now) {
		return now
	}
	return due
}
