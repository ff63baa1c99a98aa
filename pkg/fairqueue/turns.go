package fairqueue

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/clock"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
	batchcache "github.com/super-scheduling/super-scheduling/pkg/batch/cache"
)

const (
	// fresh is how long a turn stands without being judged again when its pod comes up.
	fresh = time.Second
	// patience is how long the others wait for a pod that does not come up, or a gang that does not go on.
	patience = 5 * time.Second
	// admission is how long a new group is given to be admitted before its pods are told that it is not.
	admission = 2 * time.Second

	notItsTurn = "waiting for its turn in its queue"
)

// turns is what the profiles share. The roster's lock guards it. The scheduler calls us with its
// queue's lock held, so Activate, which takes that lock, must never be called with ours.
type turns struct {
	roster    *batchcache.Roster
	activator fwk.PodActivator
	pods      corelisters.PodLister
	clock     clock.PassiveClock
	wake      workqueue.TypedDelayingInterface[struct{}]

	lines   map[batch.Key]*line
	misfits misfits
	room    *room
	turn    turn
	// aged is when pods that are behind were last looked at for their wait.
	aged time.Time
	// leads tells that a pod has come up. A turn given before that, at start-up or on a standby replica, may be long out of date.
	leads bool
}

// turn belongs to one pod and then, if that begins a gang, to the rest of the gang. The zero value is nobody's.
type turn struct {
	key   batch.Key
	pod   types.UID
	since time.Time
	// cycle is set once the pod has come up.
	cycle <-chan struct{}
	// doubtful tells that pods which found no room have come back since it was given, so room may have been freed that is theirs.
	doubtful bool
}

func newTurns(ctx context.Context, roster *batchcache.Roster, handle fwk.Handle, clock clock.WithTicker) *turns {
	t := &turns{
		roster: roster, activator: handle, pods: handle.SharedInformerFactory().Core().V1().Pods().Lister(), clock: clock,
		lines: map[batch.Key]*line{}, misfits: misfits{}, room: newRoom(),
		wake: workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[struct{}]{Clock: clock}),
	}
	roster.OnChange(func(key batch.Key, _ string) {
		t.misfits.prune(key, roster.Group(key))
		// There are no lines before the scheduler is built, and so nothing is activated.
		if len(t.lines) > 0 {
			t.kick(0)
		}
	})
	context.AfterFunc(ctx, t.wake.ShutDown)
	go t.run(ctx)
	return t
}

func (t *turns) kick(after time.Duration) { t.wake.AddAfter(struct{}{}, after) }

func (t *turns) run(ctx context.Context) {
	logger := klog.FromContext(ctx)
	for {
		item, shutDown := t.wake.Get()
		if shutDown || t.roster.WaitForSync(ctx) != nil {
			return
		}
		t.awaitMoves(logger)
		t.roster.Lock()
		wake := t.next()
		t.roster.Unlock()
		t.activate(logger, wake)
		t.wake.Done(item)
	}
}

// awaitMoves waits while the scheduler brings back the pods that a change may help. It does that under its queue's lock, which Activate takes.
func (t *turns) awaitMoves(logger klog.Logger) { t.activator.Activate(logger, nil) }

func (t *turns) activate(logger klog.Logger, pods []*corev1.Pod) {
	if len(pods) == 0 {
		return
	}
	set := make(map[string]*corev1.Pod, len(pods))
	for _, pod := range pods {
		set[string(pod.UID)] = pod
	}
	t.activator.Activate(logger, set)
}

func (t *turns) lineOf(key batch.Key) *line {
	if t.lines[key] == nil {
		t.lines[key] = newLine(key, t.clock.Now())
	}
	return t.lines[key]
}

func (t *turns) enter(key batch.Key, pod *corev1.Pod) {
	t.misfits.wake(key, pod)
	l := t.lineOf(key)
	l.add(pod)
	if t.turn.pod == pod.UID {
		l.bounce(t.clock.Now())
	} else if t.turn.pod != "" && len(pod.Status.Conditions) > 0 {
		t.turn.doubtful = true
	}
	t.kick(0)
}

// leave takes a pod out of its line, and passes on its turn if it has that.
func (t *turns) leave(key batch.Key, pod *corev1.Pod) {
	t.misfits.remove(key, pod)
	if l := t.lines[key]; l != nil {
		l.remove(pod)
	}
	if t.turn.pod == pod.UID && t.turn.cycle == nil {
		t.turn = turn{}
		t.kick(0)
	}
}

// taken returns for how much longer the turn stays with its pod or gang.
func (t *turns) taken(now time.Time) time.Duration {
	if g := t.roster.Group(t.turn.key); g.Starting() || g.Member(t.turn.pod).State() == batch.Waiting {
		return t.turn.since.Add(patience).Sub(now)
	}
	return 0
}

// next gives the turn to the first in line, unless somebody has it. It returns the pod to activate, if any.
func (t *turns) next() []*corev1.Pod {
	now := t.clock.Now()
	if left := t.taken(now); left > 0 {
		t.kick(left)
		return nil
	}
	t.turn = turn{}
	t.bringOverdueForward(now)
	l := t.first(now)
	for l == nil && t.bringFirstForward(now) {
		l = t.first(now)
	}
	if l == nil {
		return nil
	}
	pod := l.ready[0]
	l.remove(pod)
	t.turn = turn{key: l.key, pod: pod.UID, since: now}
	t.kick(patience)
	return []*corev1.Pod{pod}
}

// judge returns why a pod that has come up may not be tried. Otherwise it has the turn until its cycle ends.
func (t *turns) judge(ctx context.Context, key batch.Key, pod *corev1.Pod) string {
	now, g, l := t.clock.Now(), t.roster.Group(key), t.lineOf(key)
	t.misfits.remove(key, pod)
	has := t.turn.pod == pod.UID && (t.turn.cycle == ctx.Done() || (t.leads && !t.turn.doubtful && now.Sub(t.turn.since) < fresh))
	t.leads = true
	if t.turn.pod == pod.UID && !has {
		t.turn = turn{}
	}
	defer t.kick(0)
	if g.Member(pod.UID) == nil {
		l.add(pod)
		return notItsTurn
	}
	if refusal := t.roster.Rejection(g, pod); refusal != "" {
		l.refuse(pod, refusal)
		if has {
			t.turn = turn{}
		}
		return refusal
	}
	delete(l.told, pod.UID)
	if !has && !g.Starting() {
		l.add(pod)
		if t.taken(now) > 0 || t.first(now) != l {
			return notItsTurn
		}
	}
	l.remove(pod)
	if t.turn.cycle != ctx.Done() {
		t.turn, l.fresh = turn{key: key, pod: pod.UID, since: now, cycle: ctx.Done()}, true
		// This comes after every outcome, errors too, and after the scheduler has put the pod back.
		context.AfterFunc(ctx, func() { t.cycleEnded(ctx.Done()) })
	}
	return ""
}

func (t *turns) cycleEnded(cycle <-chan struct{}) {
	t.roster.Lock()
	defer t.roster.Unlock()
	if t.turn.cycle != cycle {
		return
	}
	t.turn = turn{key: t.turn.key, since: t.turn.since} // It stands if the gang is starting.
	t.kick(0)
}

// placed passes on the turn of a pod that has a node, and returns the pods to activate.
func (t *turns) placed(key batch.Key) []*corev1.Pod {
	t.turn = turn{key: key, since: t.clock.Now()}
	g, l := t.roster.Group(key), t.lineOf(key)
	if !g.Starting() {
		return t.next()
	}
	if g.Count(batch.Assumed) > 1 {
		return nil
	}
	return slices.Concat(l.ready, l.behind) // We do not know which of them its plan has.
}
