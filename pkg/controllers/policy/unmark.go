package policy

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// UnmarkAll takes our deletion costs off every pod of a cluster, and returns off how many. A controller that still runs puts them back.
func UnmarkAll(ctx context.Context, client kubernetes.Interface) (total int, err error) {
	// A patch fails if someone else has just changed the pod's cost. The next pass sees that.
	for range 3 {
		var count int
		count, err = unmarkOnce(ctx, client)
		if total += count; err == nil {
			break
		}
	}
	return total, err
}

func unmarkOnce(ctx context.Context, client kubernetes.Interface) (count int, err error) {
	var failed error
	for options := (metav1.ListOptions{Limit: 500}); ; {
		page, err := client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
		if err != nil {
			return count, fmt.Errorf("listing pods: %w", err)
		}
		pods := slices.DeleteFunc(page.Items, func(pod corev1.Pod) bool {
			return !metav1.HasAnnotation(pod.ObjectMeta, v1alpha1.ManagedCostAnnotation)
		})
		errs := make([]error, len(pods))
		workqueue.ParallelizeUntil(ctx, parallelWrites, len(pods), func(i int) { _, errs[i] = patchPod(ctx, client, &pods[i], removeCost(&pods[i])) })
		for _, err := range errs {
			if err == nil {
				count++
			} else {
				failed = err
			}
		}
		if options.Continue = page.Continue; options.Continue == "" {
			return count, errors.Join(failed, ctx.Err())
		}
	}
}
