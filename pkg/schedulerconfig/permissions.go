package schedulerconfig

import (
	"slices"

	"github.com/super-scheduling/super-scheduling/pkg/component"
	"github.com/super-scheduling/super-scheduling/pkg/fit"
)

// Permissions returns those without which kube-scheduler would wait forever, or not bind, preempt or report.
// Our plugins check their own, because they may have a connection of their own.
func Permissions() []component.Permission {
	return slices.Concat(
		component.Watching(fit.Resources...),
		component.Watching("poddisruptionbudgets.policy"),
		[]component.Permission{
			{Verb: "create", Resource: "pods/binding"}, {Verb: "patch", Resource: "pods/status"},
			{Verb: "delete", Resource: "pods"}, {Verb: "create", Resource: "events.events.k8s.io"},
		},
	)
}
