package topologypolicy

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// Costs are written with JSON patches that first test the cost that we saw. That protects a cost
// which someone sets meanwhile, and unlike a resource version does not conflict with the kubelet.

const annotationsPath = "/metadata/annotations"

// operation is one step of a JSON patch. A test for nil passes if the path is absent.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

func setCost(pod *corev1.Pod, cost int) []operation {
	value := strconv.Itoa(cost)
	patch := preconditions(pod)
	if len(pod.Annotations) == 0 {
		patch = append(patch, operation{"add", annotationsPath, map[string]string{}})
	}
	return append(patch,
		operation{"add", pathOf(corev1.PodDeletionCost), value},
		operation{"add", pathOf(v1alpha1.ManagedCostAnnotation), value})
}

// removeCost removes our managed-cost annotation, and the cost if it is ours.
func removeCost(pod *corev1.Pod) []operation {
	patch := append(preconditions(pod), operation{Op: "remove", Path: pathOf(v1alpha1.ManagedCostAnnotation)})
	_, present := pod.Annotations[corev1.PodDeletionCost]
	if _, foreign := placement.DeletionCost(pod); present && !foreign {
		patch = append(patch, operation{Op: "remove", Path: pathOf(corev1.PodDeletionCost)})
	}
	return patch
}

func preconditions(pod *corev1.Pod) []operation {
	test := operation{Op: "test", Path: pathOf(corev1.PodDeletionCost)}
	if cost, present := pod.Annotations[corev1.PodDeletionCost]; present {
		test.Value = cost
	} else if len(pod.Annotations) == 0 {
		test.Path = annotationsPath
	}
	return []operation{{"test", "/metadata/uid", pod.UID}, test}
}

func pathOf(annotation string) string {
	return annotationsPath + "/" + strings.ReplaceAll(annotation, "/", "~1")
}
