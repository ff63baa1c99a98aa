package plugin

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// FairQueue is the plugin for one profile.
//
// The scheduling queue is a heap, which does not sort again when shares change. So PreEnqueue holds the pods of Volcano's
// PodGroups outside it, in the waiting queue of queue.go, and lets in only the head of that. A pod that finds no node is
// then unschedulable like any other. When a change may help it, the scheduler calls PreEnqueue, and it joins the queue again.
type FairQueue struct {
	machine *machine
	profile kubeframework.Framework
}

var (
	_ fwk.PreEnqueuePlugin  = &FairQueue{}
	_ fwk.EnqueueExtensions = &FairQueue{}
	_ fwk.PreFilterPlugin   = &FairQueue{}
	_ fwk.PostFilterPlugin  = &FairQueue{}
	_ fwk.ReservePlugin     = &FairQueue{}
	_ fwk.SignPlugin        = &FairQueue{}
)

// Name implements [fwk.Plugin].
func (*FairQueue) Name() string { return FairQueueName }

// queuedGroupOf returns a pod's group, if that is of the kind that has a Queue.
func queuedGroupOf(pod *corev1.Pod) (batch.Key, bool) {
	key, member := batch.KeyOf(pod)
	return key, member && key.Kind == batch.Volcano
}

// PreEnqueue puts a pod in the waiting queue, unless it is the head or its gang is starting.
func (pl *FairQueue) PreEnqueue(ctx context.Context, pod *corev1.Pod) *fwk.Status {
	key, ok := queuedGroupOf(pod)
	if !ok {
		return nil
	}
	gatedElsewhere := slices.ContainsFunc(pl.profile.PreEnqueuePlugins(), func(other fwk.PreEnqueuePlugin) bool {
		switch other.(type) {
		case *FairQueue, *Gang:
			return false
		}
		return !other.PreEnqueue(ctx, pod).IsSuccess()
	})
	return pl.machine.JoinQueue(key, pod, gatedElsewhere)
}

// EventsToRegister has none. The pods that we hold or reject are activated by changes to the index.
func (*FairQueue) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return nil, nil
}

// PreFilter rejects a pod that its Queue does not allow, or that is not the head. Another plugin may run it a second time in a cycle.
func (pl *FairQueue) PreFilter(ctx context.Context, _ fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	key, ok := queuedGroupOf(pod)
	if !ok {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	if err := pl.machine.feed.WaitForSync(ctx); err != nil {
		return nil, fwk.AsStatus(err)
	}
	framework.WaitForRequeue(ctx, pl.profile)
	pl.activate(ctx, pl.machine.RecallUnfit(nodes))
	if why := pl.machine.CheckHead(ctx, key, pod); why != "" {
		return nil, framework.Reject(fwk.UnschedulableAndUnresolvable, why) // Preemption would not help.
	}
	return nil, fwk.NewStatus(fwk.Skip)
}

// PreFilterExtensions implements [fwk.PreFilterPlugin].
func (*FairQueue) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

// PostFilter notes that a pod has found no node.
func (pl *FairQueue) PostFilter(_ context.Context, _ fwk.CycleState, pod *corev1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	key, ok := queuedGroupOf(pod)
	if !ok {
		return nil, fwk.NewStatus(fwk.Unschedulable)
	}
	pl.machine.FoundNoNode(key, pod, statuses)
	if framework.PreFilterRejection(statuses).Message() == notTheHead && pl.machine.NeedsNoPlan(pod) {
		// This ends the phase. Preemption would clear the pod's nomination, and others would take its victims' capacity.
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable)
	}
	return nil, fwk.NewStatus(fwk.Unschedulable)
}

// Reserve charges a pod to its Queue. It activates the next head at once, so that this is in the heap
// before the scheduler looks, and competes there by priority with the pods of no queue.
func (pl *FairQueue) Reserve(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, _ string) *fwk.Status {
	if key, ok := queuedGroupOf(pod); ok {
		framework.ExpectBind(ctx, state)
		pl.activate(ctx, pl.machine.Charge(key, pod))
	}
	return nil
}

// Unreserve takes the charge back, once it is sure that the pod is not bound.
func (pl *FairQueue) Unreserve(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, _ string) {
	if key, ok := queuedGroupOf(pod); ok && !framework.SettleBind(ctx, pl.profile, state, pod) {
		pl.machine.Refund(key, pod)
	}
}

// SignPod adds nothing: the plugin rules out no node.
func (*FairQueue) SignPod(context.Context, *corev1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	return nil, nil
}

func (pl *FairQueue) activate(ctx context.Context, pods []*corev1.Pod) {
	if len(pods) > 0 {
		pl.profile.Activate(klog.FromContext(ctx), framework.NewPodSet(pods...))
	}
}
