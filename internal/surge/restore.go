package surge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// Permissions are what it takes to release and restore pods.
var Permissions = []preflight.Permission{{Verb: "patch", Resource: "pods"}, {Verb: "get", Resource: "replicasets.apps"}, {Verb: "get", Resource: "deployments.apps"}}

// Restore gives a pod back to its ReplicaSet with one patch, which fails if the pod has changed. It tells whether the pod was released.
//
// That needs no budget's consent. The ReplicaSet then removes the pods that it has too many of, those that are not Ready first.
// If it is scaled to zero that includes this one, and if it is gone the garbage collector removes the pod.
func Restore(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) (bool, error) {
	return RestoreFor(ctx, client, pod, nil)
}

// RestoreFor is Restore for those who know the pod's Deployment, which may be nil, and who will try again.
// If the ReplicaSet has been deleted and the Deployment is about to create it anew, it fails, so that the pod serves on.
func RestoreFor(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, d *appsv1.Deployment) (bool, error) {
	if !placement.IsReleased(pod) || (pod.DeletionTimestamp != nil && !WasDeletedNotEvicted(pod)) {
		return false, nil
	}
	r, err := Of(pod)
	if err != nil {
		return true, err
	}
	rs, err := client.AppsV1().ReplicaSets(pod.Namespace).Get(ctx, r.ReplicaSet.Name, metav1.GetOptions{})
	switch {
	case ctrlclient.IgnoreNotFound(err) != nil:
	case (err != nil || rs.DeletionTimestamp != nil) && r.WhyAbandoned(d, time.Now()) == "":
		err = errors.New("its Deployment has yet to create that anew")
	default:
		if err == nil {
			r.ReplicaSet.UID = rs.UID
		}
		restored := r.undone(pod)
		// A scale-in must go by slots, or it would keep this pod in place of one that is where it belongs.
		if d == nil || ptr.Deref(d.Spec.Replicas, 1) >= r.Replicas {
			raiseCost(restored)
		}
		_, err = patch(ctx, client, pod, restored)
	}
	if ctrlclient.IgnoreNotFound(err) != nil {
		return true, fmt.Errorf("giving pod %s back to its ReplicaSet: %w", klog.KObj(pod), err)
	}
	return true, nil
}

// WasDeletedNotEvicted tells whether a released pod is terminating for another cause than an eviction. Its ReplicaSet may have deleted it in
// a scale-in, before seeing the release. Unless the pod is restored and terminates as its own, that ReplicaSet then does nothing for at least five minutes.
// The chart's admission policy denies such a deletion, but only if the ReplicaSet controller has an account of its own.
func WasDeletedNotEvicted(pod *corev1.Pod) bool {
	isEviction := func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue
	}
	return placement.IsReleased(pod) && pod.DeletionTimestamp != nil && !slices.ContainsFunc(pod.Status.Conditions, isEviction)
}

func (r Release) undone(pod *corev1.Pod) *corev1.Pod {
	restored := withController(pod, metav1.OwnerReference{Kind: placement.KindReplicaSet, Name: r.ReplicaSet.Name, UID: r.ReplicaSet.UID, BlockOwnerDeletion: new(true)})
	delete(restored.Labels, v1alpha1.ReleasedLabel)
	delete(restored.Annotations, v1alpha1.ReleaseAnnotation)
	metav1.SetMetaDataLabel(&restored.ObjectMeta, appsv1.DefaultDeploymentUniqueLabelKey, r.Hash)
	return restored
}

// raiseCost keeps a misplaced pod. By its slot, it would be removed before a replacement that is Ready, however new that is.
func raiseCost(pod *corev1.Pod) {
	if cost, foreign := placement.DeletionCost(pod); cost > 0 && !foreign {
		pod.Annotations[corev1.PodDeletionCost] = strconv.Itoa(placement.RestoredCost)
		pod.Annotations[v1alpha1.ManagedCostAnnotation] = pod.Annotations[corev1.PodDeletionCost]
	}
}
