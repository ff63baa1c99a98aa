package podcache

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// trim drops from cached objects the large parts that neither the controllers nor the scheduler's filters read.
// A pod without a node stays whole, since the filters run on it.
func trim(object any) (any, error) {
	switch o := object.(type) {
	case *corev1.Pod:
		if o.Spec.NodeName != "" {
			trimBoundPod(o)
		}
	case *corev1.Node:
		o.Annotations = nil
		o.Status = corev1.NodeStatus{
			Allocatable: o.Status.Allocatable, DeclaredFeatures: o.Status.DeclaredFeatures,
			Conditions: filtered(o.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady }),
		}
	case *appsv1.ReplicaSet:
		o.Spec.Template.Spec = corev1.PodSpec{}
	case *appsv1.StatefulSet:
		o.Spec.Template.Spec = corev1.PodSpec{}
	}
	return informer.DropManagedFields(object)
}

// trimBoundPod keeps the resources that a pod uses on its node, and the constraints that it puts on other pods.
func trimBoundPod(pod *corev1.Pod) {
	spec, status := &pod.Spec, &pod.Status
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i, c := range containers {
			containers[i] = corev1.Container{
				Name: c.Name, RestartPolicy: c.RestartPolicy, Resources: corev1.ResourceRequirements{Requests: c.Resources.Requests},
				Ports: filtered(c.Ports, func(port corev1.ContainerPort) bool { return port.HostPort != 0 }),
			}
		}
	}
	var affinity *corev1.Affinity
	// The pod's own node affinity and tolerations decide which domains it can run in, and its spread keys the order of a scale-in.
	if own := placement.WithoutAffinity(pod).Spec.Affinity; own != nil {
		affinity = &corev1.Affinity{PodAntiAffinity: own.PodAntiAffinity, NodeAffinity: own.NodeAffinity}
	}
	delete(pod.Annotations, v1alpha1.AddedAffinityAnnotation)
	for i := range spec.TopologySpreadConstraints {
		spec.TopologySpreadConstraints[i].LabelSelector = nil
	}
	*spec = corev1.PodSpec{
		NodeName: spec.NodeName, SchedulerName: spec.SchedulerName, Priority: spec.Priority, Affinity: affinity, NodeSelector: spec.NodeSelector,
		Tolerations: placement.LastingTolerations(pod), TopologySpreadConstraints: spec.TopologySpreadConstraints,
		InitContainers: spec.InitContainers, Containers: spec.Containers, Overhead: spec.Overhead, Resources: spec.Resources, ResourceClaims: spec.ResourceClaims,
		Volumes: filtered(spec.Volumes, func(v corev1.Volume) bool {
			return v.Projected == nil && v.ConfigMap == nil && v.Secret == nil && v.DownwardAPI == nil && v.EmptyDir == nil
		}),
	}

	// A pod that is being resized in place takes the larger of its old and new requests.
	for _, statuses := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses} {
		for i, s := range statuses {
			statuses[i] = corev1.ContainerStatus{Name: s.Name, Resources: s.Resources, AllocatedResources: s.AllocatedResources}
		}
	}
	*status = corev1.PodStatus{
		Phase: status.Phase, Resources: status.Resources, AllocatedResources: status.AllocatedResources,
		InitContainerStatuses: status.InitContainerStatuses, ContainerStatuses: status.ContainerStatuses,
		Conditions: filtered(status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady || c.Type == corev1.PodScheduled || c.Type == corev1.PodResizePending
		}),
	}
}

// filtered returns a new slice, so that the memory of the old one is freed.
func filtered[T any](items []T, keep func(T) bool) []T {
	return append([]T(nil), slices.DeleteFunc(items, func(item T) bool { return !keep(item) })...)
}
