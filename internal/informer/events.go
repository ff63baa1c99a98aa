// Package informer has helpers for client-go's informers: typed handlers, and clients that tolerate objects which cannot be decoded.
package informer

import (
	"context"
	"fmt"

	"k8s.io/client-go/tools/cache"
)

// Handle calls changed for every event of an informer of T.
// For a new object before is nil, and for a deleted one after is.
func Handle[T any](informer cache.SharedInformer, changed func(before, after *T)) (cache.ResourceEventHandlerRegistration, error) {
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { changed(nil, object.(*T)) },
		UpdateFunc: func(before, after any) { changed(before.(*T), after.(*T)) },
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			if last, ok := object.(*T); ok {
				changed(last, nil)
			}
		},
	})
	if err != nil {
		return nil, fmt.Errorf("watching %T: %w", new(T), err)
	}
	return registration, nil
}

// Latest returns the last known state of the object of an event.
func Latest[T any](before, after *T) *T {
	if after != nil {
		return after
	}
	return before
}

// WaitFor blocks until a handler has seen its informer's initial list.
func WaitFor(ctx context.Context, registration cache.ResourceEventHandlerRegistration) error {
	select {
	case <-registration.HasSyncedChecker().Done():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Signal triggers another run of a loop. Triggers that arrive while the loop is busy are merged into one.
type Signal chan struct{}

// NewSignal returns a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise triggers the loop. It never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
