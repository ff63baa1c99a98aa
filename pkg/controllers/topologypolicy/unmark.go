package topologypolicy

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// Unmark takes our deletion cost off a pod, and tells whether it had one. A controller that still runs may put it back.
func Unmark(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) (bool, error) {
	if !metav1.HasAnnotation(pod.ObjectMeta, v1alpha1.ManagedCostAnnotation) {
		return false, nil
	}
	_, err := patchPod(ctx, client, pod, removeCost(pod))
	return true, err
}
