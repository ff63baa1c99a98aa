package schedulerconfig

import (
	"slices"

	"github.com/super-scheduling/super-scheduling/pkg/component"
)

// Permissions returns those without which kube-scheduler would wait forever, or not bind, preempt or report.
// Our plugins check their own, because they may have a connection of their own.
func Permissions() []component.Permission {
	return slices.Concat(
		component.Watching("pods", "nodes", "namespaces", "services", "replicationcontrollers",
			"persistentvolumes", "persistentvolumeclaims", "replicasets.apps", "statefulsets.apps", "poddisruptionbudgets.policy",
			"storageclasses.storage.k8s.io", "csinodes.storage.k8s.io", "csidrivers.storage.k8s.io",
			"csistoragecapacities.storage.k8s.io", "volumeattachments.storage.k8s.io",
			"resourceclaims.resource.k8s.io", "resourceslices.resource.k8s.io", "deviceclasses.resource.k8s.io"),
		[]component.Permission{
			{Verb: "create", Resource: "pods/binding"}, {Verb: "patch", Resource: "pods/status"},
			{Verb: "delete", Resource: "pods"}, {Verb: "create", Resource: "events.events.k8s.io"},
		},
	)
}
