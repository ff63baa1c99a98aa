package plugin

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/clock"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
	batchcache "github.com/super-scheduling/super-scheduling/pkg/batch/cache"
)

// machine is the state of both plugins. The scheduler calls it with the scheduling queue's lock
// held, and Activate takes that lock. So methods return the pods to activate, and the caller does it.
//
// Exported methods take mu. The others expect it to be held, unless they say otherwise.
type machine struct {
	// scheduler is any profile's handle. All have the same scheduling queue and the same pods waiting at Permit.
	scheduler fwk.Handle
	clock     clock.PassiveClock
	logger    klog.Logger
	feed      *batchcache.Feed
	work      framework.Activator[workItem]
	// gangTimeouts has an entry for each profile with Gang, and enforcesQueues tells
	// whether any has FairQueue. Both are set before the scheduler runs.
	gangTimeouts   map[string]time.Duration
	enforcesQueues bool
	// created has a lock of its own, so that sorting the scheduling queue never waits for mu.
	created creationTimes
	// activating tells PreEnqueue that it is probably being called because of our own Activate.
	activating atomic.Bool

	// mu guards the fields below, and all that they point to.
	mu    sync.Mutex
	index *batch.Index
	// groups has an entry once the scheduler has shown us a pod of the group, until none waits.
	groups       map[batch.Key]*groupState
	queue        waitingQueue
	reservations map[batch.Key]*reservation
	// partiallyBound has the gangs that are bound in part, and have the pods to be whole.
	partiallyBound map[batch.Key]*partialBind
	// blocked are pods without a gang that were tried while a reservation or a partially bound gang may have been in their way.
	blocked framework.PodSet
	// claimants are the pods that need no plan, have found no node, and could reclaim if the shares changed.
	claimants  framework.PodSet
	lastShares map[*batch.Queue]batch.Resources
	// failedAttempt is kept from PreFilter to PostFilter.
	failedAttempt *attempt
	// awaitingBind are the rejected gangs whose plan is younger than lastBind, the last bind of any pod.
	awaitingBind sets.Set[batch.Key]
	lastBind     time.Time
}

// workItem is something to do outside the scheduling cycle.
type workItem struct {
	kind workKind
	// group is set for syncGroup and expireReservation.
	group batch.Key
}

type workKind int

const (
	syncGroup workKind = iota
	retryBlocked
	retryClaims
	expireReservation
	advanceQueue
)

func newMachine(ctx context.Context, handle fwk.Handle, clock clock.WithTicker) *machine {
	m := &machine{
		scheduler: handle, clock: clock, logger: klog.FromContext(ctx).WithName("Batch"), feed: &batchcache.Feed{}, work: framework.NewActivator[workItem](ctx, clock),
		gangTimeouts: map[string]time.Duration{}, created: creationTimes{byGroup: map[batch.Key]time.Time{}},
		index: batch.NewIndex(), groups: map[batch.Key]*groupState{},
		queue:        waitingQueue{forHead: map[batch.Key]*groupState{}, forPlan: map[batch.Key]*groupState{}, nodes: newFreeCapacity()},
		reservations: map[batch.Key]*reservation{}, partiallyBound: map[batch.Key]*partialBind{}, blocked: framework.PodSet{}, claimants: framework.PodSet{}, awaitingBind: sets.New[batch.Key](),
	}
	m.index.Changed, m.index.Freed = m.indexChanged, m.capacityFreed
	m.index.QueueEdited = func() {
		m.lastShares = nil // A queue may have become reclaimable.
		m.sharesMayHaveChanged()
	}
	return m
}

// start connects the machine to the scheduler's informers, and runs its worker. It needs no lock.
//
// The index counts from informers and not from the snapshot, which lacks the pods that wait or have succeeded.
// Each pod counts once, by its UID, whether Reserve or the informer is first to say that it has a node.
func (m *machine) start(ctx context.Context, clients batchcache.Clients) error {
	informers := m.scheduler.SharedInformerFactory()
	var err error
	m.feed, err = batchcache.NewFeed(informers, clients, m.Update)
	if err != nil {
		return err
	}
	publishMetrics(m)
	go m.work.Run(ctx, m, m.Process)
	_, err = informer.Handle(informers.Core().V1().Pods().Informer(), m.PodChanged)
	return errors.Join(err, m.feed.WatchSucceededPods(informers, m.scheduler.ClientSet()))
}

// Update changes the index.
func (m *machine) Update(change func(*batch.Index)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(m.index)
}

func (m *machine) indexChanged(key batch.Key, queue string) {
	if len(m.queue.forHead) > 0 {
		m.advanceAfter(0)
	}
	if queue == "" {
		m.created.set(key, m.index.Group(key))
		if m.groups[key] != nil {
			m.syncAfter(key, 0)
		}
		return
	}
	m.sharesMayHaveChanged()
	// A queue that now rejects a gang ends its reservation.
	for key, r := range m.reservations {
		if g := m.index.Group(key); r.kind != forStart && g != nil && g.Spec != nil && g.Spec.Queue == queue {
			m.syncAfter(key, 100*time.Millisecond)
		}
	}
}

// PodChanged follows binds, which can help a gang through affinity, spreading or a policy. A queueing hint on
// a pod's Add event would do the same, but the scheduler would run it for every member at every bind.
func (m *machine) PodChanged(before, after *corev1.Pod) {
	if after == nil && isMember(before) {
		m.Update(func(*batch.Index) { m.forgetClaim(before) })
	}
	if after == nil || after.Spec.NodeName == "" || (before != nil && before.UID == after.UID && before.Spec.NodeName != "") {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lastBind = m.clock.Now()
	for key := range m.awaitingBind {
		m.syncAfter(key, 0)
	}
	clear(m.awaitingBind)
}

func (m *machine) syncAfter(key batch.Key, delay time.Duration) {
	m.work.AddAfter(workItem{syncGroup, key}, delay)
}

func (m *machine) advanceAfter(delay time.Duration) {
	m.work.AddAfter(workItem{kind: advanceQueue}, delay)
}

// Process does a work item, and returns the pods to activate.
func (m *machine) Process(ctx context.Context, item workItem) framework.PodSet {
	if m.feed.WaitForSync(ctx) != nil {
		return nil
	}
	if item.kind == advanceQueue {
		// Every group that a cluster event concerns must be in the queue before its head is chosen.
		framework.WaitForRequeue(ctx, m.scheduler)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	activate := framework.PodSet{}
	switch g := m.groups[item.group]; {
	case item.kind == retryBlocked:
		m.retryBlocked(activate)
	case item.kind == expireReservation:
		m.expireReservation(item.group)
	case item.kind == retryClaims:
		m.retryClaims(activate)
	case item.kind == advanceQueue:
		m.grantToGangThatFits()
		m.grantNextPlan()
		activate.Add(m.chooseHead()...)
	case g != nil:
		m.sync(ctx, g, activate)
	}
	return activate
}

// Activate implements [fwk.PodActivator] for the worker. It must be called without the lock.
func (m *machine) Activate(logger klog.Logger, pods map[string]*corev1.Pod) {
	m.activating.Store(true)
	defer m.activating.Store(false)
	m.scheduler.Activate(logger, pods)
}

// needsNoPlan tells whether a pod is placed by itself. It is false for a member that the index has not seen yet.
func (m *machine) needsNoPlan(pod *corev1.Pod) bool {
	key, member := batch.KeyOf(pod)
	g := m.index.Group(key)
	return !member || (g.Member(pod.UID) != nil && !g.NeedsPlan())
}

// assume counts a member as placed.
func (m *machine) assume(pod *corev1.Pod) {
	g := m.index.GroupOf(pod)
	wasLast := g != nil && g.Need() == 1
	m.index.Assume(pod, true)
	if wasLast && g.Need() == 0 {
		groupWait.Observe(m.clock.Since(pod.CreationTimestamp.Time).Seconds())
	}
}

// creationTimes has the time at which each PodGroup was created.
type creationTimes struct {
	mu      sync.RWMutex
	byGroup map[batch.Key]time.Time
}

// set takes a group that may be nil.
func (c *creationTimes) set(key batch.Key, g *batch.Group) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if g == nil || g.Spec == nil {
		delete(c.byGroup, key)
	} else {
		c.byGroup[key] = g.Spec.Object.GetCreationTimestamp().Time
	}
}

func (c *creationTimes) get(key batch.Key) (time.Time, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	created, ok := c.byGroup[key]
	return created, ok
}
