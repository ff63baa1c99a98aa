package topologyscheduling

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// ReasonOffTarget is the reason of the event on a pod that is placed above a domain's target.
const ReasonOffTarget = "PlacedOffTarget"

// Reserve says why, if a pod goes off target. It books nothing: the next snapshot has the assumed pod.
func (pl *TopologyScheduling) Reserve(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodeName string) *fwk.Status {
	s := readState(state)
	if s == nil {
		return nil
	}
	framework.ExpectBind(ctx, state)
	info, err := pl.framework.SnapshotSharedLister().NodeInfos().Get(nodeName)
	if err != nil {
		return fwk.AsStatus(err)
	}
	if option, ok := s.optionFor(info.Node()); ok && option.Step != placement.BelowTarget {
		pl.framework.EventRecorder().Eventf(pod, nil, corev1.EventTypeNormal, ReasonOffTarget, "Scheduling", "%s", s.census.WhyEnter(option))
	}
	return nil
}

// Unreserve keeps the pod in the snapshot, and so its slot taken, while a failed bind may yet have gone through.
func (pl *TopologyScheduling) Unreserve(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, _ string) {
	framework.SettleBind(ctx, pl.framework, state, pod)
}
