package member

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// trim is an informer transform that keeps only the fields that filters read. That saves most of the memory,
// drops any secrets in a pod's environment, and turns most updates into no-ops.
func trim(object any) (any, error) {
	switch o := object.(type) {
	case *corev1.Pod:
		return trimPod(o), nil
	case *corev1.Node:
		return &corev1.Node{
			ObjectMeta: trimMeta(&o.ObjectMeta),
			Spec:       corev1.NodeSpec{Unschedulable: o.Spec.Unschedulable, Taints: o.Spec.Taints},
			Status:     corev1.NodeStatus{Allocatable: o.Status.Allocatable},
		}, nil
	case *corev1.Namespace:
		return &corev1.Namespace{ObjectMeta: trimMeta(&o.ObjectMeta)}, nil
	}
	return object, nil
}

func trimMeta(meta *metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: meta.Namespace, Name: meta.Name, UID: meta.UID, ResourceVersion: meta.ResourceVersion, Labels: meta.Labels, DeletionTimestamp: meta.DeletionTimestamp,
	}
}

func trimPod(full *corev1.Pod) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: trimMeta(&full.ObjectMeta), Spec: corev1.PodSpec{
		NodeName: full.Spec.NodeName, Affinity: full.Spec.Affinity, Overhead: full.Spec.Overhead, Resources: full.Spec.Resources,
		Containers: trimContainers(full.Spec.Containers), InitContainers: trimContainers(full.Spec.InitContainers),
	}}
	resizing := false
	for _, c := range full.Status.Conditions {
		resize := c.Type == corev1.PodResizePending || c.Type == corev1.PodResizeInProgress
		resizing = resizing || resize
		if resize || (c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse) {
			pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: c.Type, Status: c.Status, Reason: c.Reason, LastTransitionTime: c.LastTransitionTime})
		}
	}
	// A pod that is being resized may hold more than it requests.
	if resizing {
		pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses = full.Status.ContainerStatuses, full.Status.InitContainerStatuses
		pod.Status.Resources, pod.Status.AllocatedResources = full.Status.Resources, full.Status.AllocatedResources
	}
	return pod
}

func trimContainers(full []corev1.Container) []corev1.Container {
	containers := make([]corev1.Container, len(full))
	for i, c := range full {
		containers[i] = corev1.Container{Name: c.Name, RestartPolicy: c.RestartPolicy, Resources: corev1.ResourceRequirements{Requests: c.Resources.Requests}}
		for _, port := range c.Ports {
			if port.HostPort != 0 {
				containers[i].Ports = append(containers[i].Ports, port)
			}
		}
	}
	return containers
}
