package inventory

import (
	"context"

	"k8s.io/client-go/tools/cache"

	"github.com/super-scheduling/super-scheduling/pkg/watching"
)

// Handle is [watching.Handle].
//
// Deprecated: use that.
func Handle[T any](informer cache.SharedInformer, changed func(before, after *T)) (cache.ResourceEventHandlerRegistration, error) {
	return watching.Handle(informer, changed)
}

// Latest is [watching.Latest].
//
// Deprecated: use that.
func Latest[T any](before, after *T) *T { return watching.Latest(before, after) }

// WaitFor is [watching.WaitFor].
//
// Deprecated: use that.
func WaitFor(ctx context.Context, registration cache.ResourceEventHandlerRegistration) error {
	return watching.WaitFor(ctx, registration)
}
