package config

import (
	"k8s.io/apimachinery/pkg/runtime"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
)

// AddToScheme registers the arguments in kube-scheduler's own group, where it looks for them.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(schedulerconfig.SchemeGroupVersion, &TopologySchedulingArgs{}, &MultiClusterSchedulingArgs{}, &GangArgs{}, &NPUTopologyArgs{})
	return nil
}
