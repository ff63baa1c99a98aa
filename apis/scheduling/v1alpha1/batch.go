package v1alpha1

// The annotations of batch work.
const (
	// RequiredTopologyAnnotation on a PodGroup or a Job names a node label. All its pods run on nodes with one value of that label.
	RequiredTopologyAnnotation = GroupName + "/required-topology"
	// PreferredTopologyAnnotation is the same for pods that may use several values, but should use few.
	PreferredTopologyAnnotation = GroupName + "/preferred-topology"
	// AllowedQueuesAnnotation on a Namespace lists, with commas, the only queues that its PodGroups may use.
	AllowedQueuesAnnotation = GroupName + "/allowed-queues"
)
