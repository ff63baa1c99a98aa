package config

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
	"github.com/super-scheduling/super-scheduling/internal/schedulerplugins"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/internal/simulator/registry"
)

// Permissions returns the permissions that kube-scheduler needs to sync its caches, bind, preempt and report,
// and those of the enabled plugins of scheduler-plugins, which would wait for them forever.
// Our plugins check their own, because they may use a separate connection.
func (c *Configuration) Permissions() []preflight.Permission {
	watched := sets.New[string]()
	for _, profile := range c.Profiles {
		for _, name := range registry.SchedulerPluginsOf(profile.Plugins) {
			watched.Insert(schedulerplugins.Plugins[name].Watches...)
		}
	}
	return slices.Concat(
		preflight.Watching(simulator.Resources...),
		preflight.Watching("poddisruptionbudgets.policy"),
		preflight.Watching(sets.List(watched)...),
		[]preflight.Permission{
			{Verb: "create", Resource: "pods/binding"}, {Verb: "patch", Resource: "pods/status"},
			{Verb: "delete", Resource: "pods"}, {Verb: "create", Resource: "events.events.k8s.io"},
		},
	)
}
