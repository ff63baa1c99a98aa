package gang

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

const (
	// hopelessPause spaces the plans of a gang that no pod's end can help. They only keep its message true.
	hopelessPause = 10 * time.Second
	// brokenPause spaces those of a gang whose plan did not hold, and those that follow other pods' binds.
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

	// stage is how far its review has come. From the stage scheduled on, due is the earliest time for that.
	stage stage
	due   time.Time
	// charge is what the budget was charged for the review.
	charge time.Duration
	// rests tells that PreEnqueue holds the members back until the review is granted.
	rests bool
	// wokenAt is the group's version when a member was woken. passedOver are the members that were woken in vain, since another plugin refuses them.
	wokenAt    int
	passedOver []types.UID
}

// stage is a step on the way from a verdict to the next plan.
type stage int

const (
	// standing lasts until something changes.
	standing stage = iota
	// scheduled waits out a pause.
	scheduled
	// inLine waits for the budget.
	inLine
	// granted is when a member is to be woken, and woken when one has been.
	granted
	woken
)

// answers tells whether the verdict, which may be nil, spares a pod a new plan.
func (v *verdict) answers(g *batch.Group, pod *corev1.Pod, cycle <-chan struct{}) bool {
	if v == nil || v.cycle == cycle {
		return v != nil
	}
	return v.version == g.Version && v.stage < granted && (v.stage != standing || !v.told.Has(pod.UID))
}

// holdsBack tells whether the verdict, which may be nil, keeps a member out of the scheduler's queue. A member that has a message to hear is let in.
//
// For each bind, the scheduler asks the hints of every waiting pod unless PreEnqueue holds it back. That takes about 5 µs a pod,
// with the queue locked. No wake-up is lost meanwhile, since a gang rests only while its next plan is sure to come.
func (v *verdict) holdsBack(g *batch.Group, pod *corev1.Pod) bool {
	if v == nil || !v.rests || v.stage >= granted || g == nil || v.version != g.Version {
		return false
	}
	return v.told.Has(pod.UID) || (wasTried(pod) && v.asked[string(pod.UID)] == nil)
}

func wasTried(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Reason != corev1.PodReasonSchedulingGated
	})
}

// podPause is the pause before a review that a pod's coming or going calls for.
func (v *verdict) podPause() time.Duration {
	if v.hopeless {
		return hopelessPause
	}
	return v.pause
}
