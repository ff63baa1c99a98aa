package assignment

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// These strategic merge patches name only our own keys and our own gate, so they need no precondition.
const (
	ungatePatch = `{"metadata":{"labels":{"` + v1alpha1.WaitingForLabel + `":null}},` +
		`"spec":{"schedulingGates":[{"$patch":"delete","name":"` + v1alpha1.SchedulingGate + `"}]}}`
	unmarkPatch = `{"metadata":{"labels":{"` + v1alpha1.WaitingForLabel + `":null},"annotations":{"` +
		v1alpha1.DomainAnnotation + `":null,"` + v1alpha1.AddedAffinityAnnotation + `":null,"` + v1alpha1.AssignedAtAnnotation + `":null}}}`
)

// RemoveGate lets a gated pod be scheduled as if it had no policy. It tells whether the pod had our gate.
func RemoveGate(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) (bool, error) {
	if !placement.IsGated(pod) {
		return false, nil
	}
	return true, patch(ctx, client, pod, ungatePatch)
}

// Unmark removes our label and annotations from a pod that is not gated, and tells whether it had any.
// The node affinity of an assigned pod cannot be removed.
func Unmark(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) (bool, error) {
	annotations := []string{v1alpha1.DomainAnnotation, v1alpha1.AddedAffinityAnnotation, v1alpha1.AssignedAtAnnotation}
	if !hasStaleLabel(pod) && !slices.ContainsFunc(annotations, func(key string) bool { return metav1.HasAnnotation(pod.ObjectMeta, key) }) {
		return false, nil
	}
	return true, patch(ctx, client, pod, unmarkPatch)
}

func patch(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, data string) error {
	_, err := client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, []byte(data), metav1.PatchOptions{})
	if ctrlclient.IgnoreNotFound(err) != nil {
		return fmt.Errorf("pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}
