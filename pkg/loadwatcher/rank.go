package loadwatcher

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/kubernetes/pkg/apis/core/v1/helper/qos"
	"k8s.io/kubernetes/pkg/apis/scheduling"
)

const (
	criticalAnnotation = "scheduler.alpha.kubernetes.io/critical-pod"
	protected          = -1000
)

var (
	qosPoints   = map[corev1.PodQOSClass]int{corev1.PodQOSBestEffort: 200, corev1.PodQOSBurstable: 100}
	ownerPoints = map[string]int{"ReplicaSet": 100, "StatefulSet": protected, "DaemonSet": protected}
)

// Score is higher the more expendable a pod is. One with a negative score is never evicted for load.
func Score(pod *corev1.Pod) int {
	score := qosPoints[qos.GetPodQOS(pod)]
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner != nil {
		score += ownerPoints[owner.Kind]
	}
	_, annotated := pod.Annotations[criticalAnnotation]
	class := pod.Spec.PriorityClassName
	for _, protects := range []bool{
		owner == nil, pod.Namespace == metav1.NamespaceSystem, class == scheduling.SystemClusterCritical || class == scheduling.SystemNodeCritical, annotated,
	} {
		if protects {
			score += protected
		}
	}
	return score
}

// Rank returns the pods that may be evicted, best first: by score, then by lower priority, then by higher usage of the overloaded resource.
func Rank(pods []*corev1.Pod, usage PodUsage, cause Measure) []*corev1.Pod {
	usageOf := func(pod *corev1.Pod) float64 {
		if cause == Memory || cause == MemoryPressure {
			return usage.Of(pod).Memory
		}
		return usage.Of(pod).CPU
	}
	ranked := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return Score(pod) < 0 })
	slices.SortFunc(ranked, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(Score(b), Score(a)), cmp.Compare(corev1helpers.PodPriority(a), corev1helpers.PodPriority(b)),
			cmp.Compare(usageOf(b), usageOf(a)), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return ranked
}
