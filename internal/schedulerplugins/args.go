package schedulerplugins

import (
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	schedulerscheme "k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	schedulerv1 "k8s.io/kubernetes/pkg/scheduler/apis/config/v1"
	schedulervalidation "k8s.io/kubernetes/pkg/scheduler/apis/config/validation"
	"sigs.k8s.io/scheduler-plugins/apis/config"
	configv1 "sigs.k8s.io/scheduler-plugins/apis/config/v1"
	"sigs.k8s.io/scheduler-plugins/apis/config/validation"
)

func init() {
	// Upstream's own scheme package leaves out the second scheme, which defaults and converts arguments.
	// That one is built at its first use, and may by now exist without upstream's types.
	for _, scheme := range []*runtime.Scheme{schedulerscheme.Scheme, schedulerv1.GetPluginArgConversionScheme()} {
		utilruntime.Must(config.AddToScheme(scheme))
		utilruntime.Must(configv1.AddToScheme(scheme))
	}
}

// ValidateArgs runs upstream's validation of a plugin's defaulted arguments, where it has one.
func ValidateArgs(object runtime.Object) error {
	switch args := object.(type) {
	case *config.CoschedulingArgs:
		return validation.ValidateCoschedulingArgs(args, nil)
	case *config.NodeMetadataArgs:
		return validation.ValidateNodeMetadataArgs(args, nil)
	case *config.NodeResourcesAllocatableArgs:
		return validation.ValidateNodeResourcesAllocatableArgs(args, nil)
	case *config.PreemptionTolerationArgs:
		return schedulervalidation.ValidateDefaultPreemptionArgs(nil, (*schedulerconfig.DefaultPreemptionArgs)(args))
	}
	return nil
}
