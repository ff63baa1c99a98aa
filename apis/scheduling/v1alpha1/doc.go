// Package v1alpha1 holds the custom resources of the scheduling.sigs.k8s.io group.
//
// +kubebuilder:object:generate=true
// +groupName=scheduling.sigs.k8s.io
package v1alpha1
