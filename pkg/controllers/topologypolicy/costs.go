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
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

const (
	// holeGrace is how long a slot that a pod has left stays free for its replacement.
	holeGrace      = 10 * time.Second
	parallelWrites = 8
)

func managesCosts(policy *placement.Policy) bool {
	return policy != nil && policy.Err == nil && policy.Object.Spec.ScaleIn != v1alpha1.ScaleInUnmanaged
}

// costChanges leaves a restored pod its cost for as long as its ReplicaSet has too many pods.
func (c *Controller) costChanges(distribution *placement.PodDistribution) []placement.CostChange {
	return slices.DeleteFunc(distribution.WithAssignments(c.cache.Placement).CostChanges(), func(change placement.CostChange) bool {
		if cost, _ := placement.DeletionCost(change.Pod); cost != placement.RestoredCost {
			return false
		}
		owner := placement.OwnerOf(change.Pod)
		rs := c.cache.Placement.ReplicaSet(change.Pod.Namespace, owner)
		siblings := slices.DeleteFunc(slices.Clone(distribution.Pods), func(m placement.MatchingPod) bool { return m.Owner != owner })
		return rs != nil && len(siblings) > int(ptr.Deref(rs.Spec.Replicas, 1))
	})
}

// writeCosts patches deletion costs. A change that only moves a pod into a slot that another has left waits for holeGrace, unless the policy was edited.
func (c *Controller) writeCosts(ctx context.Context, k key, state *syncState, changes []placement.CostChange, edited bool) error {
	closesHole := func(change placement.CostChange) bool { return change.ClosesHole }
	if state.holesSince.IsZero() {
		state.holesSince = time.Now()
	}
	if wait := holeGrace - time.Since(state.holesSince); wait > 0 && !edited && slices.ContainsFunc(changes, closesHole) {
		klog.FromContext(ctx).V(4).Info("Delaying deletion costs, in case a replacement pod takes the free slot", "delay", wait)
		changes = slices.DeleteFunc(changes, closesHole)
		c.queue.AddAfter(k, wait)
	} else {
		state.holesSince = time.Time{}
	}

	written := make([]*corev1.Pod, len(changes))
	errs := make([]error, len(changes))
	workqueue.ParallelizeUntil(ctx, parallelWrites, len(changes), func(i int) {
		written[i], errs[i] = patchPod(ctx, c.cache.Kube, changes[i].Pod, setCost(changes[i].Pod, changes[i].Cost))
	})
	for _, pod := range written {
		if pod != nil {
			state.written[pod.UID] = pod
		}
	}
	return errors.Join(append(errs, ctx.Err())...)
}

// hasStaleCost tells whether a pod has our managed-cost annotation although we no longer manage its cost.
func hasStaleCost(pod *corev1.Pod, policies *placement.Policies) bool {
	if _, marked := pod.Annotations[v1alpha1.ManagedCostAnnotation]; !marked || !placement.HoldsSlot(pod) {
		return false
	}
	policy, _ := policies.Of(pod)
	_, foreign := placement.DeletionCost(pod)
	return foreign || !managesCosts(policy) || !placement.ObeysCosts(pod)
}

// removeStaleCosts takes our costs off the pods of a namespace that should not have them.
func (c *Controller) removeStaleCosts(ctx context.Context, namespace string) error {
	policies := c.cache.Placement.Policies()
	pods := slices.DeleteFunc(c.pods(key{Namespace: namespace}), func(pod *corev1.Pod) bool { return !hasStaleCost(pod, policies) })
	errs := make([]error, len(pods))
	workqueue.ParallelizeUntil(ctx, parallelWrites, len(pods), func(i int) {
		_, errs[i] = patchPod(ctx, c.cache.Kube, pods[i], removeCost(pods[i]))
	})
	return errors.Join(append(errs, ctx.Err())...)
}

// Unmark takes our deletion cost off a pod, and tells whether it had one. A controller that still runs may put it back.
func Unmark(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) (bool, error) {
	if !metav1.HasAnnotation(pod.ObjectMeta, v1alpha1.ManagedCostAnnotation) {
		return false, nil
	}
	_, err := patchPod(ctx, client, pod, removeCost(pod))
	return true, err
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
	klog.FromContext(ctx).V(3).Info("Changed the deletion cost", "pod", klog.KObj(pod),
		"from", pod.Annotations[corev1.PodDeletionCost], "to", written.Annotations[corev1.PodDeletionCost], "managed", metav1.HasAnnotation(written.ObjectMeta, v1alpha1.ManagedCostAnnotation))
	return written, nil
}

// writtenPods are pods as we wrote them, kept until the cache has caught up.
// Without them a sync could give away a slot that the one before it has filled.
type writtenPods map[types.UID]*corev1.Pod

// overlay replaces each pod that we have written a later version of, and forgets the other writes.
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
