package topologyscheduling

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

// The nodes that reach scoring are all in one domain, so the plugin has no preference among them.
// It is a score plugin because existing configurations enable it at that point.

// PreScore skips scoring.
func (*TopologyScheduling) PreScore(context.Context, fwk.CycleState, *corev1.Pod, []fwk.NodeInfo) *fwk.Status {
	return fwk.NewStatus(fwk.Skip)
}

// Score rates all nodes alike.
func (*TopologyScheduling) Score(context.Context, fwk.CycleState, *corev1.Pod, fwk.NodeInfo) (int64, *fwk.Status) {
	return fwk.MinScore, nil
}

// ScoreExtensions implements [fwk.ScorePlugin].
func (*TopologyScheduling) ScoreExtensions() fwk.ScoreExtensions { return nil }
