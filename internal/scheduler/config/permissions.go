package config

import (
	"slices"

	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
)

// Permissions returns the permissions that kube-scheduler needs to sync its caches, bind, preempt and report.
// Our plugins check their own, because they may use a separate connection.
func Permissions() []preflight.Permission {
	return slices.Concat(
		preflight.Watching(simulator.Resources...),
		preflight.Watching("poddisruptionbudgets.policy"),
		[]preflight.Permission{
			{Verb: "create", Resource: "pods/binding"}, {Verb: "patch", Resource: "pods/status"},
			{Verb: "delete", Resource: "pods"}, {Verb: "create", Resource: "events.events.k8s.io"},
		},
	)
}
