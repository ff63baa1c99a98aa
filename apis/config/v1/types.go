package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// TopologySchedulingArgs are the arguments of the TopologyScheduling plugin.
//
// +kubebuilder:object:root=true
type TopologySchedulingArgs struct {
	metav1.TypeMeta `json:",inline"`

	// KubeConfigPath is the kubeconfig with which policies are read.
	// The default, empty, uses the scheduler's own connection.
	KubeConfigPath *string `json:"kubeConfigPath,omitempty"`
	// KubeMaster replaces the API server's address in that connection. The default, empty, keeps it.
	KubeMaster *string `json:"kubeMaster,omitempty"`
}

// MultiClusterSchedulingArgs are the arguments of the MultiClusterScheduling plugin.
//
// +kubebuilder:object:root=true
type MultiClusterSchedulingArgs struct {
	metav1.TypeMeta `json:",inline"`

	// ClusterLabel is the label that tells which member cluster a virtual node stands for. The default is clusterID.
	ClusterLabel *string `json:"clusterLabel,omitempty"`
	// ClusterConfiguration has the member clusters, by their value of that label.
	ClusterConfiguration map[string]MemberCluster `json:"clusterConfiguration,omitempty"`
	// HostFilters are built-in filters that would treat a virtual node as one machine: any of InterPodAffinity,
	// NodePorts and PodTopologySpread. Disable them at filter. The plugin then runs them itself, and
	// leaves the rules about individual machines to the member cluster. The default is none.
	HostFilters []string `json:"hostFilters,omitempty"`
	// IgnoredLabels are the keys of the labels that the provider removes from a pod: tensile-kube's --ignore-labels. The default is none.
	IgnoredLabels []string `json:"ignoredLabels,omitempty"`
}

// MemberCluster says how to reach a member cluster.
//
// +kubebuilder:object:generate=true
type MemberCluster struct {
	// Name is used in messages and metrics. The default is its key in clusterConfiguration.
	Name string `json:"name,omitempty"`
	// KubeConfig is the path of a kubeconfig. A change to it, or to a file that it names, needs no restart.
	KubeConfig string `json:"kubeConfig"`
	// KubeMaster replaces the API server's address in it. The default, empty, keeps it.
	KubeMaster string `json:"kubeMaster,omitempty"`
}

// GangArgs are the arguments of the Gang plugin.
//
// +kubebuilder:object:root=true
type GangArgs struct {
	metav1.TypeMeta `json:",inline"`

	// ScheduleTimeoutSeconds is how long a gang may stay partially scheduled, below its minimum, unless its PodGroup
	// has a timeout of its own. The default is 60.
	ScheduleTimeoutSeconds *int32 `json:"scheduleTimeoutSeconds,omitempty"`
	// Reclaim lets a queue that stays within its share evict pods of queues that are above theirs. Pods of one queue then
	// no longer preempt those of another by priority.
	Reclaim bool `json:"reclaim,omitempty"`
	// PreemptWholeGangs lets a gang evict all pods of a gang of lower priority, if the pods above gangs' minimums are too few.
	PreemptWholeGangs bool `json:"preemptWholeGangs,omitempty"`
}

// NPUTopologyArgs are the arguments of the NPUTopology plugin.
//
// +kubebuilder:object:root=true
type NPUTopologyArgs struct {
	metav1.TypeMeta `json:",inline"`

	// ResourceName is the chips' resource, and the key of the annotations that list them. The default is huawei.com/Ascend910.
	ResourceName *string `json:"resourceName,omitempty"`
	// DeviceInfoNamespace has the device plugin's ConfigMaps. The default is kube-system. If it is empty, none are read.
	DeviceInfoNamespace *string `json:"deviceInfoNamespace,omitempty"`
}
