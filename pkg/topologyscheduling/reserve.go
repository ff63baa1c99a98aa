package topologyscheduling

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// ReasonOffTarget is the reason of the event on a pod that is placed above a domain's target.
const ReasonOffTarget = "PlacedOffTarget"

// snapshotAge is how long a scheduling cycle may go on counting from a snapshot that lacks a pod which is now bound.
const snapshotAge = 5 * time.Second

// Reserve says why, if a pod goes off target. It records no count: the next snapshot has the assumed pod.
func (pl *TopologyScheduling) Reserve(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodeName string) *fwk.Status {
	s := readState(state)
	if s == nil {
		return nil
	}
	framework.ExpectBind(ctx, state)
	info, err := pl.profile.SnapshotSharedLister().NodeInfos().Get(nodeName)
	if err != nil {
		return fwk.AsStatus(err)
	}
	s.node = info.Node()
	if option, ok := s.optionFor(info.Node()); ok && option.Step != placement.BelowTarget {
		pl.profile.EventRecorder().Eventf(pod, nil, corev1.EventTypeNormal, ReasonOffTarget, "Scheduling", "%s", s.distribution.WhyEnter(option))
	}
	return nil
}

// Unreserve keeps the pod's slot taken while a failed bind may yet have been stored. It finds that out in the background.
func (pl *TopologyScheduling) Unreserve(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, _ string) {
	s := readState(state)
	if s == nil || s.node == nil || !framework.BindIsInDoubt(ctx, state) {
		return
	}
	pl.pods.HoldSlot(pod, s.node, pl.podLister, pl.clock.Now())
	go func() {
		if framework.WaitForBindOutcome(context.WithoutCancel(ctx), pl.profile, pod) {
			time.Sleep(snapshotAge)
		}
		pl.pods.ReleaseSlot(pod, pl.podLister)
		pl.activator.Add(trigger{Namespace: pod.Namespace})
	}()
}
