package component

import (
	"context"
	"fmt"
	"sync"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
)

const (
	workerCount = 4
	// syncTimeout ends a sync whose requests hang. The next one goes on from what was written.
	syncTimeout = 2 * time.Minute
)

// Workers sync the keys of a work queue, and retry with a back-off those that fail.
type Workers[K comparable] struct {
	workqueue.TypedRateLimitingInterface[K]
	name  string
	clock clock.PassiveClock
	sync  func(context.Context, K) error

	mu      sync.Mutex
	syncing map[K]time.Time // since when
}

// NewWorkers takes the name of what a key stands for, which is also the queue's in metrics.
func NewWorkers[K comparable](name string, clock clock.WithTicker, sync func(context.Context, K) error) *Workers[K] {
	return &Workers[K]{
		TypedRateLimitingInterface: workqueue.NewTypedRateLimitingQueueWithConfig(
			workqueue.NewTypedItemExponentialFailureRateLimiter[K](50*time.Millisecond, time.Minute),
			workqueue.TypedRateLimitingQueueConfig[K]{Name: name, Clock: clock}),
		name: name, clock: clock, sync: sync, syncing: map[K]time.Time{},
	}
}

// Run works until the context ends.
func (w *Workers[K]) Run(ctx context.Context) {
	context.AfterFunc(ctx, w.ShutDown)
	var running sync.WaitGroup
	for range workerCount {
		running.Go(func() {
			for w.syncNext(ctx) {
			}
		})
	}
	running.Wait()
}

// Healthy fails when a sync is stuck.
func (w *Workers[K]) Healthy() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for key, since := range w.syncing {
		if w.clock.Since(since) > 2*syncTimeout {
			return fmt.Errorf("the sync of %s %v has been stuck since %s", w.name, key, since.Format(time.RFC3339))
		}
	}
	return nil
}

func (w *Workers[K]) syncNext(ctx context.Context) bool {
	key, shutDown := w.Get()
	if shutDown || ctx.Err() != nil {
		return false
	}
	defer w.Done(key)
	w.mu.Lock()
	w.syncing[key] = w.clock.Now()
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.syncing, key)
	}()

	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	if err := w.sync(ctx, key); err != nil {
		utilruntime.HandleErrorWithContext(ctx, err, "Sync failed; will retry", w.name, fmt.Sprint(key))
		w.AddRateLimited(key)
	} else {
		w.Forget(key)
	}
	return true
}
