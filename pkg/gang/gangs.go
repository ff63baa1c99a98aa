package gang

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/clock"

	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
	batchcache "github.com/super-scheduling/super-scheduling/pkg/batch/cache"
)

// gangs is what the profiles share. The roster's lock guards all of it. The scheduler calls us with its
// queue's lock held, so Activate, which takes that lock, must never be called with ours.
type gangs struct {
	roster *batchcache.Roster
	// scheduler is any profile's handle. They all have the same queue and waiting pods.
	scheduler  fwk.Handle
	schedulers sets.Set[string]
	clock      clock.PassiveClock
	work       workqueue.TypedDelayingInterface[job]

	progress map[batch.Key]*progress
	claims   map[batch.Key]*claim
	// short are the gangs that are bound in part, and timed.
	short sets.Set[batch.Key]
	// crowded are pods that were tried while a claim or a short gang may have been in their way.
	crowded podSet

	budget budget
	// round has the gangs in line for a plan, in order, and nextRound those that have come since it began.
	round     []batch.Key
	nextRound sets.Set[batch.Key]
	// undisturbed are the waiting gangs whose verdict is younger than the last bind of any pod.
	undisturbed sets.Set[batch.Key]
	lastBound   time.Time
	// activating tells that a call of PreEnqueue is probably our own doing.
	activating bool
}

// job is a gang to sync, or another chore.
type job struct {
	chore chore
	gang  batch.Key
}

type chore int

const (
	syncGang chore = iota
	offerRoom
	advanceLine
)

// progress is what is known of a gang beyond the roster. Losing it costs a plan, and restarts the timeout.
type progress struct {
	// gated are the members that PreEnqueue holds back until the gang is complete, or has not grown since grown.
	gated podSet
	known sets.Set[types.UID]
	grown time.Time
	// parked are the members that wait for a start, or its unwinding, to end.
	parked podSet

	verdict *verdict
	// refused tells that there has been a verdict, so that members beyond the minimum need waking after a start.
	refused bool
	start   *start
	// unwinding are the members of a released start that the scheduler has yet to unreserve.
	unwinding sets.Set[types.UID]
	released  string
	// kept are the members whose bind failed, on the nodes that they had.
	kept     []*corev1.Pod
	eviction *eviction
	// unhelped is since when the gang has kept its claim without a plan that needs it.
	unhelped time.Time

	// timeout is the profile's. It is 0 until a member has been tried, and so on a standby replica.
	timeout time.Duration
	// shortSince is when the gang, bound in part, last came closer to its minimum. It then had bound pods.
	shortSince time.Time
	bound      int
	stuck      bool
}

// podSet is in the form that Activate takes.
type podSet map[string]*corev1.Pod

func (s podSet) add(pods ...*corev1.Pod) {
	for _, pod := range pods {
		s[string(pod.UID)] = pod
	}
}

// take moves all pods of another set to this one.
func (s podSet) take(other podSet) {
	for uid, pod := range other {
		s[uid] = pod
	}
	clear(other)
}

func newGangs(ctx context.Context, roster *batchcache.Roster, handle fwk.Handle, clock clock.WithTicker) (*gangs, error) {
	gs := &gangs{
		roster: roster, scheduler: handle, schedulers: sets.New[string](), clock: clock,
		work:     workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[job]{Clock: clock}),
		progress: map[batch.Key]*progress{}, claims: map[batch.Key]*claim{}, short: sets.New[batch.Key](), crowded: podSet{},
		nextRound: sets.New[batch.Key](), undisturbed: sets.New[batch.Key](),
	}
	// Only a gang that the scheduler has shown us has progress, so nothing is activated before the scheduler is built.
	roster.OnChange(func(key batch.Key, queue string) {
		if gs.progress[key] != nil {
			gs.work.Add(job{gang: key})
		}
		if queue == "" {
			return
		}
		for key, c := range gs.claims {
			if g := roster.Group(key); !c.starting && g != nil && g.Spec != nil && g.Spec.Queue == queue {
				gs.work.AddAfter(job{gang: key}, 100*time.Millisecond)
			}
		}
	})
	context.AfterFunc(ctx, gs.work.ShutDown)
	go gs.run(ctx)
	_, err := informer.Handle(handle.SharedInformerFactory().Core().V1().Pods().Informer(), gs.podChanged)
	return gs, err
}

func (gs *gangs) progressOf(key batch.Key) *progress {
	if gs.progress[key] == nil {
		gs.progress[key] = &progress{gated: podSet{}, known: sets.New[types.UID](), parked: podSet{}, unwinding: sets.New[types.UID]()}
	}
	return gs.progress[key]
}

// standsAlone tells whether a pod is in no group, or in one that needs no plan. That of a member whom the roster has not seen may.
func (gs *gangs) standsAlone(pod *corev1.Pod) bool {
	key, member := batch.KeyOf(pod)
	g := gs.roster.Group(key)
	return !member || (g.Member(pod.UID) != nil && !g.NeedsPlan())
}

func (p *progress) timeoutOf(g *batch.Group) time.Duration {
	if g.Spec != nil && g.Spec.Timeout > 0 {
		return g.Spec.Timeout
	}
	return p.timeout
}
