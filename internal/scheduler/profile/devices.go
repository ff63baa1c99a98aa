package profile

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	resourcehelper "k8s.io/component-helpers/resource"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

const devicesOff = "the Scheduler named cluster has profileCustomizations.dynamicResourceAllocation: Disabled"

// withoutDevices is a profile with dynamic resource allocation disabled, for one cycle.
type withoutDevices struct {
	kubeframework.Framework
	// dynamic are the pod's extended resources that a DeviceClass provides on nodes without a device plugin for them.
	dynamic []corev1.ResourceName
}

func (w *withoutDevices) RunPreFilterPlugins(ctx context.Context, state fwk.CycleState, pod *corev1.Pod) (*fwk.PreFilterResult, *fwk.Status, sets.Set[string]) {
	if len(pod.Spec.ResourceClaims) > 0 {
		rejection := fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "the pod has a resource claim, and "+devicesOff)
		return nil, rejection.WithPlugin(names.DynamicResources), nil
	}
	if utilfeature.DefaultFeatureGate.Enabled(features.DRAExtendedResource) {
		for name, amount := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
			if !amount.IsZero() && w.SharedDRAManager().DeviceClassResolver().GetDeviceClass(name) != nil {
				w.dynamic = append(w.dynamic, name)
			}
		}
	}
	return w.Framework.RunPreFilterPlugins(ctx, state, pod)
}

func (w *withoutDevices) RunFilterPluginsWithNominatedPods(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo) *fwk.Status {
	for _, name := range w.dynamic {
		if node.GetAllocatable().GetScalarResources()[name] == 0 {
			// Attribute the rejection to NodeResourcesFit, so that the pod is retried when a device plugin starts to offer the resource.
			return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) have no device plugin for "+string(name)+", and "+devicesOff).WithPlugin(names.NodeResourcesFit)
		}
	}
	return w.Framework.RunFilterPluginsWithNominatedPods(ctx, state, pod, node)
}
