// Package v1 holds our scheduler plugins' arguments as a KubeSchedulerConfiguration spells them.
//
// +kubebuilder:object:generate=true
// +k8s:conversion-gen=github.com/super-scheduling/super-scheduling/apis/config
// +k8s:defaulter-gen=TypeMeta
package v1
