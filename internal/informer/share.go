package informer

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/lru"
)

// recentControllers bounds the pods that a transform keeps alive. A list has the pods of a controller one after the other.
const recentControllers = 1024

// SharingTemplates returns a transform that first applies another. It then has each pod use the memory of the last pod
// of the same controller, for the parts in which the two are equal. Those are most of a pod.
//
// Changing a cached pod in place, which client-go forbids anyway, would therefore change its siblings too.
func SharingTemplates(first cache.TransformFunc) cache.TransformFunc {
	lastOf := lru.New(recentControllers)
	return func(object any) (any, error) {
		object, err := first(object)
		pod, isPod := object.(*corev1.Pod)
		if err != nil || !isPod {
			return object, err
		}
		if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
			if last, known := lastOf.Get(controller.UID); known {
				shareTemplate(pod, last.(*corev1.Pod))
			}
			lastOf.Add(controller.UID, pod)
		}
		return pod, nil
	}
}

// shareTemplate leaves the lists of containers apart, since each pod mounts a volume of its own for its token.
// It leaves the affinity apart too, because upstream's RemoveDuplicates sorts its values in place.
func shareTemplate(pod, sibling *corev1.Pod) {
	share(&pod.Labels, sibling.Labels)
	share(&pod.OwnerReferences, sibling.OwnerReferences)
	share(&pod.Spec.NodeSelector, sibling.Spec.NodeSelector)
	share(&pod.Spec.Tolerations, sibling.Spec.Tolerations)
	shareContainers(pod.Spec.InitContainers, sibling.Spec.InitContainers)
	shareContainers(pod.Spec.Containers, sibling.Spec.Containers)
	for i := range min(len(pod.Status.ContainerStatuses), len(sibling.Status.ContainerStatuses)) {
		own, other := &pod.Status.ContainerStatuses[i], &sibling.Status.ContainerStatuses[i]
		share(&own.Resources, other.Resources)
		share(&own.AllocatedResources, other.AllocatedResources)
	}
}

func shareContainers(own, others []corev1.Container) {
	for i := range min(len(own), len(others)) {
		share(&own[i].Resources, others[i].Resources)
		share(&own[i].Env, others[i].Env)
		share(&own[i].Args, others[i].Args)
	}
}

func share[T any](own *T, other T) {
	if reflect.DeepEqual(*own, other) {
		*own = other
	}
}
