package loadwatcher

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Usage is an amount of CPU, in cores, and of memory, in bytes.
type Usage struct {
	CPU    float64 `json:"cpu,omitempty"`
	Memory float64 `json:"memory,omitempty"`
}

// Plus returns the sum.
func (u Usage) Plus(other Usage) Usage { return Usage{u.CPU + other.CPU, u.Memory + other.Memory} }

func toUsage(resources corev1.ResourceList) Usage {
	return Usage{resources.Cpu().AsApproximateFloat64(), resources.Memory().AsApproximateFloat64()}
}

func capacityOf(node *corev1.Node) Usage { return toUsage(node.Status.Capacity) }

// PodUsage is what pods have been measured to use. It may be nil.
type PodUsage map[types.NamespacedName]Usage

// Of returns a pod's usage, or its requests if it has not been measured.
func (u PodUsage) Of(pod *corev1.Pod) Usage {
	if usage, measured := u[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}]; measured {
		return usage
	}
	return toUsage(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
}
