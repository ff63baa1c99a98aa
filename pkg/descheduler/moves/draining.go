package moves

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// autoscalerTaints are those that Karpenter and cluster-autoscaler put on a node that they are removing.
var autoscalerTaints = []string{"karpenter.sh/disrupted", "ToBeDeletedByClusterAutoscaler"}

// IsDraining tells whether a node is cordoned, or an autoscaler is removing it. The node may be nil.
func IsDraining(node *corev1.Node) bool {
	return node != nil && (node.Spec.Unschedulable ||
		slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return slices.Contains(autoscalerTaints, taint.Key) }))
}

// IsLeftToDrainHelper tells whether any of a workload's pods blocks a drain that ReplacePodsOnDrainingNodes would unblock.
// A probe would keep that plugin from the whole workload.
func (e *Environment) IsLeftToDrainHelper(pods []*corev1.Pod) bool {
	return e.HasDrainHelper && slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return IsDraining(e.Node(pod.Spec.NodeName)) && e.Surge.ExhaustedBudget(pod) != nil
	})
}
