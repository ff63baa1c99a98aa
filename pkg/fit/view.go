package fit

import (
	"context"
	"strings"

	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// View returns the framework of a profile as a running scheduler has it now, which may differ from its file.
type View func(profile string, plugins framework.Framework) framework.Framework

type viewKey struct{}

// planSuffix ends the name of a Planner's profile.
const planSuffix = "/plan"

// WithView is for the context of a scheduler, so that plugins which ask its filters get the answers that it would.
func WithView(ctx context.Context, view View) context.Context {
	return context.WithValue(ctx, viewKey{}, view)
}

// Viewed returns a framework through the context's view, if it has one. The result is for one pod.
func Viewed(ctx context.Context, plugins framework.Framework) framework.Framework {
	if view, ok := ctx.Value(viewKey{}).(View); ok {
		return view(strings.TrimSuffix(plugins.ProfileName(), planSuffix), plugins)
	}
	return plugins
}
