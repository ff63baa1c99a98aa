// Package controllers has what the controllers in its subdirectories share.
package controllers

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// reconcileTimeout ends a reconcile whose requests hang. The next one goes on from what was written.
const reconcileTimeout = 2 * time.Minute

// Reconciler runs a controller-runtime controller on a queue that informer handlers fill.
//
// It needs no manager: the controllers share client-go informers with Kubernetes' filter plugins, and package app
// gives them the same flags, endpoints and leader election as the descheduler.
type Reconciler[K comparable] struct {
	workqueue.TypedRateLimitingInterface[K]
	name  string
	clock clock.PassiveClock
	sync  func(context.Context, K) error

	// mu guards started, which has the keys that are being reconciled.
	mu      sync.Mutex
	started map[K]time.Time
}

// NewReconciler returns a reconciler that calls sync for each key, and retries with a back-off if that fails.
// The name says what a key stands for, and is the queue's name in metrics.
func NewReconciler[K comparable](name string, sync func(context.Context, K) error) *Reconciler[K] {
	queue := workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.NewTypedItemExponentialFailureRateLimiter[K](50*time.Millisecond, time.Minute), workqueue.TypedRateLimitingQueueConfig[K]{Name: name})
	return &Reconciler[K]{TypedRateLimitingInterface: queue, name: name, clock: clock.RealClock{}, sync: sync, started: map[K]time.Time{}}
}

// Run reconciles until the context ends.
func (r *Reconciler[K]) Run(ctx context.Context) error {
	logger := klog.FromContext(ctx).WithValues("controller", r.name)
	c, err := controller.NewTypedUnmanaged(r.name, controller.TypedOptions[K]{
		Reconciler: r, MaxConcurrentReconciles: 4, ReconciliationTimeout: reconcileTimeout,
		// The controllers of pods are built again when their cache is.
		SkipNameValidation: new(true),
		// After a panic, locks and totals may be wrong. A restart reads everything again.
		RecoverPanic: new(false),
		NewQueue: func(string, workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K] {
			return r.TypedRateLimitingInterface
		},
		LogConstructor: func(key *K) logr.Logger {
			if key == nil {
				return logger
			}
			return logger.WithValues("key", *key)
		},
	})
	if err != nil {
		return err
	}
	return c.Start(ctx)
}

// Reconcile implements [reconcile.TypedReconciler].
func (r *Reconciler[K]) Reconcile(ctx context.Context, key K) (reconcile.Result, error) {
	if ctx.Err() != nil {
		return reconcile.Result{}, nil // The queue is drained on shutdown, and the next leader does the work.
	}
	r.mu.Lock()
	r.started[key] = r.clock.Now()
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.started, key)
	}()
	return reconcile.Result{}, r.sync(ctx, key)
}

// Healthy fails when a reconcile is stuck.
func (r *Reconciler[K]) Healthy() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, since := range r.started {
		if r.clock.Since(since) > 2*reconcileTimeout {
			return fmt.Errorf("the sync of %s %v has been stuck since %s", r.name, key, since.Format(time.RFC3339))
		}
	}
	return nil
}
