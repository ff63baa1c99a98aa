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
