package topologypolicy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

const (
	// holeGrace is how long a slot that a pod has left stays free for its replacement.
	holeGrace      = 10 * time.Second
	parallelWrites = 8
)

func keepsShape(policy *placement.Policy) bool {
	return policy != nil && policy.Err == nil && policy.Object.Spec.ScaleIn != v1alpha1.ScaleInUnmanaged
}

// writeCosts carries out the changes. Those that only close a hole wait for holeGrace, unless the policy was edited.
func (c *Controller) writeCosts(ctx context.Context, k key, mem *memory, changes []placement.CostChange, edited bool) error {
	closesHole := func(change placement.CostChange) bool { return change.ClosesHole }
	if mem.holesSince.IsZero() {
		mem.holesSince = c.clock.Now()
	}
	if wait := holeGrace - c.clock.Since(mem.holesSince); wait > 0 && !edited && slices.ContainsFunc(changes, closesHole) {
		changes = slices.DeleteFunc(changes, closesHole)
		c.queue.AddAfter(k, wait)
	} else {
		mem.holesSince = time.Time{}
	}

	written := make([]*corev1.Pod, len(changes))
	errs := make([]error, len(changes))
	workqueue.ParallelizeUntil(ctx, parallelWrites, len(changes), func(i int) {
		written[i], errs[i] = patchPod(ctx, c.kube, changes[i].Pod, setCost(changes[i].Pod, changes[i].Cost))
	})
	for _, pod := range written {
		if pod != nil {
			mem.written[pod.UID] = pod
		}
	}
	return errors.Join(append(errs, ctx.Err())...)
}

// needsRelease tells whether a pod carries our mark, but is no longer ours to order.
func needsRelease(pod *corev1.Pod, policies *placement.Policies) bool {
	if _, marked := pod.Annotations[v1alpha1.ManagedCostAnnotation]; !marked || !placement.HoldsSlot(pod) {
		return false
	}
	policy, _ := policies.Of(pod)
	_, foreign := placement.DeletionCost(pod)
	return foreign || !keepsShape(policy) || !placement.ObeysCosts(pod)
}

// releasePods takes our costs off the pods of a namespace that should not have them.
func (c *Controller) releasePods(ctx context.Context, namespace string) error {
	policies := c.inventory.Policies()
	pods := slices.DeleteFunc(c.pods(namespace), func(pod *corev1.Pod) bool { return !needsRelease(pod, policies) })
	errs := make([]error, len(pods))
	workqueue.ParallelizeUntil(ctx, parallelWrites, len(pods), func(i int) {
		_, errs[i] = patchPod(ctx, c.kube, pods[i], removeCost(pods[i]))
	})
	return errors.Join(append(errs, ctx.Err())...)
}

// patchPod returns the pod as written, or nil if it is gone.
func patchPod(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, patch []operation) (*corev1.Pod, error) {
	data, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	written, err := client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.JSONPatchType, data, metav1.PatchOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("writing the deletion cost of pod %s, which may have changed meanwhile: %w", pod.Name, err)
	}
	return written, nil
}

// writtenPods are pods as we wrote them, kept until the cache has caught up.
// Without them a sync could give away a slot that the one before it has filled.
type writtenPods map[types.UID]*corev1.Pod

// overlay replaces the pods of which we know a later version.
func (w writtenPods) overlay(pods []*corev1.Pod) {
	ahead := writtenPods{}
	for i, cached := range pods {
		if written := w[cached.UID]; written != nil {
			if order, err := resourceversion.CompareResourceVersion(written.ResourceVersion, cached.ResourceVersion); err == nil && order > 0 {
				pods[i], ahead[cached.UID] = written, written
			}
		}
	}
	clear(w)
	maps.Copy(w, ahead)
}
