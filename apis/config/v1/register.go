package v1

import (
	"k8s.io/apimachinery/pkg/runtime"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
)

var (
	schemeBuilder = runtime.NewSchemeBuilder(addKnownTypes, RegisterDefaults)
	// The generated conversions register themselves under this name.
	localSchemeBuilder = &schemeBuilder
	// AddToScheme registers the arguments with their defaults and conversions.
	AddToScheme = localSchemeBuilder.AddToScheme
)

func addKnownTypes(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(schedulerv1.SchemeGroupVersion, &TopologySchedulingArgs{}, &MultiClusterSchedulingArgs{}, &GangArgs{}, &NPUTopologyArgs{})
	return nil
}
