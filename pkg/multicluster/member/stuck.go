package member

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"
)

// maxTransitTime is how long a pod may take to reach the member cluster's scheduler.
const maxTransitTime = 30 * time.Second

// StuckSince returns since when a pod on one of the cluster's virtual nodes has had no node in the member cluster.
// If no scheduler there has rejected the pod, it may still be in transit, and the time may be in the future.
func (c *Cluster) StuckSince(hostPod *corev1.Pod) (since time.Time, stuck bool) {
	state, s := c.current()
	// The host pod's status shows a start even if the member cluster is unreachable, or has the pod under another name.
	if state == Syncing || hostPod.Status.Phase != corev1.PodPending || hostPod.Status.StartTime != nil || len(hostPod.Status.ContainerStatuses) > 0 {
		return since, false
	}
	var memberPod *corev1.Pod
	if s != nil {
		memberPod = s.cache.counterpart(hostPod)
	}
	if memberPod != nil {
		if memberPod.Spec.NodeName != "" {
			return since, false
		}
		if rejection := scheduledCondition(memberPod); rejection.Reason == corev1.PodReasonUnschedulable {
			// The member cluster's clock may be behind, and the times are truncated to seconds.
			return slices.MaxFunc([]time.Time{rejection.LastTransitionTime.Time, hostPod.CreationTimestamp.Time}, time.Time.Compare).Add(time.Second), true
		}
	}
	return cmp.Or(scheduledCondition(hostPod).LastTransitionTime, hostPod.CreationTimestamp).Add(maxTransitTime), true
}

func scheduledCondition(pod *corev1.Pod) corev1.PodCondition {
	_, condition := podutil.GetPodCondition(&pod.Status, corev1.PodScheduled)
	return ptr.Deref(condition, corev1.PodCondition{})
}
