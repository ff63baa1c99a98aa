package config

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// TopologySchedulingArgs are the arguments of the TopologyScheduling plugin.
//
// +kubebuilder:object:root=true
type TopologySchedulingArgs struct {
	metav1.TypeMeta

	// KubeConfigPath is the kubeconfig with which policies are read.
	// If it is empty, the scheduler's own connection is used.
	KubeConfigPath string
	// KubeMaster replaces the API server's address in that connection.
	KubeMaster string
}

// MultiClusterSchedulingArgs are the arguments of the MultiClusterScheduling plugin.
//
// +kubebuilder:object:root=true
type MultiClusterSchedulingArgs struct {
	metav1.TypeMeta

	// ClusterLabel is the label that tells which member cluster a virtual node stands for.
	ClusterLabel string
	// ClusterConfiguration has the member clusters, by their value of that label.
	ClusterConfiguration map[string]MemberCluster
	// HostFilters are built-in filters that the plugin runs instead of the framework.
	HostFilters []string
	// IgnoredLabels are the keys of the labels that the provider removes from a pod.
	IgnoredLabels []string
}

// MemberCluster says how to reach a member cluster.
//
// +kubebuilder:object:generate=true
type MemberCluster struct {
	// Name is used in messages and metrics.
	Name string
	// KubeConfig is the path of a kubeconfig.
	KubeConfig string
	// KubeMaster replaces the API server's address in it.
	KubeMaster string
}

// GangArgs are the arguments of the Gang plugin.
//
// +kubebuilder:object:root=true
type GangArgs struct {
	metav1.TypeMeta

	// ScheduleTimeoutSeconds is how long a gang may stay partially scheduled, below its minimum.
	ScheduleTimeoutSeconds int32
	// Reclaim lets a queue that stays within its share evict pods of queues that are above theirs. Pods of one queue then
	// no longer preempt those of another by priority.
	Reclaim bool
	// PreemptWholeGangs lets a gang evict all pods of a gang of lower priority, if the pods above gangs' minimums are too few.
	PreemptWholeGangs bool
}

// NPUTopologyArgs are the arguments of the NPUTopology plugin.
//
// +kubebuilder:object:root=true
type NPUTopologyArgs struct {
	metav1.TypeMeta

	// ResourceName is the chips' resource, and the key of the annotations that list them.
	ResourceName string
	// DeviceInfoNamespace has the device plugin's ConfigMaps. If it is empty, none are read.
	DeviceInfoNamespace string
}
