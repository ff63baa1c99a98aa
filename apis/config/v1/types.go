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
