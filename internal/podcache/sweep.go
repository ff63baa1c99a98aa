package podcache

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"
)

// Edit patches a pod if necessary, and tells whether it did.
type Edit func(context.Context, kubernetes.Interface, *corev1.Pod) (bool, error)

// Sweep applies the edits to every pod that matches a field selector, a page at a time and without a cache. It returns how many pods were written.
func Sweep(ctx context.Context, client kubernetes.Interface, fieldSelector string, edits ...Edit) (total int, err error) {
	// An edit can fail because someone else has just changed the pod. The next pass sees that.
	for range 3 {
		var count int
		count, err = sweepOnce(ctx, client, fieldSelector, edits)
		total += count
		if err == nil {
			break
		}
	}
	return total, err
}

func sweepOnce(ctx context.Context, client kubernetes.Interface, fieldSelector string, edits []Edit) (count int, failed error) {
	const pageSize, parallelWrites = 500, 8
	for options := (metav1.ListOptions{Limit: pageSize, FieldSelector: fieldSelector}); ; {
		page, err := client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
		if err != nil {
			return count, fmt.Errorf("listing pods: %w", err)
		}
		written, errs := make([]bool, len(page.Items)), make([]error, len(page.Items))
		workqueue.ParallelizeUntil(ctx, parallelWrites, len(page.Items), func(i int) {
			for _, edit := range edits {
				wrote, err := edit(ctx, client, &page.Items[i])
				written[i], errs[i] = written[i] || wrote, cmp.Or(errs[i], err)
			}
		})
		for i := range written {
			if written[i] && errs[i] == nil {
				count++
			}
		}
		failed, options.Continue = cmp.Or(failed, cmp.Or(errs...)), page.Continue
		if options.Continue == "" {
			return count, errors.Join(failed, ctx.Err())
		}
	}
}
