package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	policylisters "k8s.io/client-go/listers/policy/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// Gang is the plugin for one profile.
type Gang struct {
	machine           *machine
	handle            fwk.Handle
	planner           planner
	defaultPreemption *defaultpreemption.DefaultPreemption
	disruptionBudgets policylisters.PodDisruptionBudgetLister
	// preemptsWholeGangs is the argument preemptWholeGangs.
	preemptsWholeGangs bool
}

var (
	_ fwk.QueueSortPlugin   = &Gang{}
	_ fwk.PreEnqueuePlugin  = &Gang{}
	_ fwk.EnqueueExtensions = &Gang{}
	_ fwk.PreFilterPlugin   = &Gang{}
	_ fwk.FilterPlugin      = &Gang{}
	_ fwk.PostFilterPlugin  = &Gang{}
	_ fwk.ReservePlugin     = &Gang{}
	_ fwk.PermitPlugin      = &Gang{}
	_ fwk.SignPlugin        = &Gang{}
)

// Name implements [fwk.Plugin].
func (*Gang) Name() string { return GangName }

// Less sorts by priority and then by time, as PrioritySort does. A gang's members take the
// time of its PodGroup, so that they come together, and in the order of its plan.
func (pl *Gang) Less(a, b fwk.QueuedPodInfo) bool {
	podA, podB := a.GetPodInfo().GetPod(), b.GetPodInfo().GetPod()
	if priorityA, priorityB := corehelpers.PodPriority(podA), corehelpers.PodPriority(podB); priorityA != priorityB {
		return priorityA > priorityB
	}
	keyA, timeA := pl.arrival(a)
	keyB, timeB := pl.arrival(b)
	if order := cmp.Or(timeA.Compare(timeB), keyA.Compare(keyB)); order != 0 {
		return order < 0
	}
	return batch.ComparePods(podA, podB) < 0
}

func (pl *Gang) arrival(info fwk.QueuedPodInfo) (batch.Key, time.Time) {
	if key, member := batch.KeyOf(info.GetPodInfo().GetPod()); member {
		if created, ok := pl.machine.created.get(key); ok {
			return key, created
		}
	}
	return batch.Key{}, info.GetTimestamp()
}

// PreEnqueue holds back the members of a gang that is still being created, or that is gated until its next plan.
func (pl *Gang) PreEnqueue(_ context.Context, pod *corev1.Pod) *fwk.Status {
	if !isMember(pod) {
		return nil
	}
	return pl.machine.GateMember(pod)
}

// EventsToRegister has all that the built-in filters depend on, since a plan runs them all.
// Changes to the gang itself come through the index, and binds through PodChanged.
func (pl *Gang) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	events := []fwk.ClusterEventWithHint{{
		Event:          fwk.ClusterEvent{Resource: fwk.Pod, ActionType: fwk.UpdatePodLabel | fwk.UpdatePodScaleDown | fwk.UpdatePodGeneratedResourceClaim | fwk.Delete},
		QueueingHintFn: pl.machine.Hint,
	}}
	for _, resource := range []fwk.EventResource{
		fwk.Node, fwk.PersistentVolume, fwk.PersistentVolumeClaim, fwk.StorageClass, fwk.CSINode, fwk.CSIDriver, fwk.CSIStorageCapacity,
		fwk.VolumeAttachment, fwk.ResourceClaim, fwk.ResourceSlice, fwk.DeviceClass,
	} {
		events = append(events, fwk.ClusterEventWithHint{Event: fwk.ClusterEvent{Resource: resource, ActionType: fwk.All}, QueueingHintFn: pl.machine.Hint})
	}
	return events, nil
}

const stateKey fwk.StateKey = "PreFilter" + GangName

// decision is what PreFilter does with a pod. It is also the state for Filter, and nobody changes it.
type decision struct {
	// attempt is a plan to make first.
	attempt   *attempt
	rejection string
	// node is a member's in its gang's plan.
	node string
	// reservations are those that the pod must respect, and domains those that it must keep to.
	reservations []*reservation
	domains      domains
}

// Clone implements [fwk.StateData].
func (d *decision) Clone() fwk.StateData { return d }

// PreFilter plans a gang, or answers from its last plan. Another plugin may run it a second time in a cycle.
func (pl *Gang) PreFilter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if err := pl.machine.feed.WaitForSync(ctx); err != nil {
		return nil, fwk.AsStatus(err)
	}
	d := pl.machine.Decide(ctx, pod)
	if d.attempt != nil {
		pl.plan(ctx, d.attempt, nodes)
		d = pl.machine.Decide(ctx, pod)
	}
	switch {
	case d.attempt != nil:
		return nil, fwk.AsStatus(fmt.Errorf("gang %s changed while it was planned", d.attempt.key.Name))
	case d.rejection != "":
		// It is not unresolvable, so that the other PreFilter plugins run too, and may reject the pod outright.
		return nil, framework.Reject(fwk.Unschedulable, d.rejection)
	case d.node != "":
		state.Write(stateKey, new(d))
		return &fwk.PreFilterResult{NodeNames: sets.New(d.node)}, nil
	case len(d.reservations) > 0 || d.domains.Label != "":
		state.Write(stateKey, new(d))
		return nil, nil
	}
	return nil, fwk.NewStatus(fwk.Skip)
}

// plan leaves the gang starting or rejected.
func (pl *Gang) plan(ctx context.Context, a *attempt, nodes []fwk.NodeInfo) {
	for _, pod := range a.pods {
		// A start that was cut off leaves its members nominated, and so in their own way.
		if pod.Status.NominatedNodeName != "" {
			pl.handle.DeleteNominatedPodIfExists(pod)
		}
	}
	a.prepare(nodes)
	a.plan = pl.planner.place(ctx, a.withReserved, a.request, nil, a.ownNodes)
	pl.machine.RecordPlan(a)
	if a.plan.complete {
		others := framework.NewPodSet(a.plan.pods...)
		others.Delete(a.pod)
		pl.handle.Activate(klog.FromContext(ctx), others)
	}
}

// PreFilterExtensions implements [fwk.PreFilterPlugin].
func (*Gang) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

// Filter keeps a member to its planned node, which a nomination would bypass.
// On a node with reservations, it lets a pod in if the filters would with the gangs' pods there too.
func (pl *Gang) Filter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, info fwk.NodeInfo) *fwk.Status {
	data, err := state.Read(stateKey)
	if err != nil {
		return fwk.AsStatus(err)
	}
	d, node := data.(*decision), info.Node().Name
	if d.node != "" && d.node != node {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) are not in the gang's plan")
	}
	if !d.domains.admits(info.Node()) {
		return framework.Reject(fwk.UnschedulableAndUnresolvable, fmt.Sprintf("node(s) are outside the gang's value of %.320s", d.domains.Label))
	}
	var first *reservation
	for _, r := range d.reservations {
		for _, simulated := range r.pods[node] {
			// A single pod is nominated too, and then may be on the node already.
			if !r.expires.IsZero() && slices.ContainsFunc(info.GetPods(), func(other fwk.PodInfo) bool { return other.GetPod().UID == simulated.UID }) {
				continue
			}
			if first == nil {
				first, info, state = r, info.Snapshot(), state.Clone()
				state.Write(stateKey, &decision{})
			}
			added, _ := kubeframework.NewPodInfo(simulated) // Terms that do not parse are left out, as in the scheduler's cache.
			info.AddPodInfo(added)
			if status := pl.handle.RunPreFilterExtensionAddPod(ctx, state, pod, added, info); !status.IsSuccess() {
				return status
			}
		}
	}
	if first == nil {
		return nil
	}
	if status := pl.handle.RunFilterPlugins(ctx, state, pod, info); !status.IsRejected() {
		return status
	}
	return framework.Reject(fwk.Unschedulable, "node(s) have capacity reserved for gang "+first.key.Namespace+"/"+first.key.Name)
}

// PostFilter preempts or reserves capacity for a gang that does not fit. For other pods it takes the place of DefaultPreemption.
func (pl *Gang) PostFilter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	if pl.machine.NeedsNoPlan(pod) {
		return pl.preemptForPod(ctx, state, pod, statuses)
	}
	note, activate := "", framework.PodSet{}
	if a := pl.machine.MemberFailed(ctx, pod, statuses, activate); a != nil {
		note = pl.remedy(ctx, a)
	}
	activate.Add(pl.machine.Report(ctx, pod, note)...)
	pl.handle.Activate(klog.FromContext(ctx), activate)
	// The reservation stands in for a nomination, which would also keep out pods of the same priority.
	cleared := kubeframework.NewPostFilterResultWithNominatedNode("")
	if note == "" {
		return cleared, fwk.NewStatus(fwk.Unschedulable)
	}
	return cleared, framework.Reject(fwk.Unschedulable, note)
}

// Reserve counts a member as placed.
func (pl *Gang) Reserve(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, _ string) *fwk.Status {
	if isMember(pod) {
		framework.ExpectBind(ctx, state)
	}
	pl.machine.Reserve(pod)
	return nil
}

// Permit holds each member until the last that the gang needs is reserved.
func (pl *Gang) Permit(_ context.Context, _ fwk.CycleState, pod *corev1.Pod, _ string) (*fwk.Status, time.Duration) {
	if !isMember(pod) {
		return nil, 0
	}
	// This is the framework's limit. A shorter timeout of our own ends a start for all members
	// at once. With a longer one, the first member to reach the limit aborts the start.
	const longestWait = 15 * time.Minute
	return pl.machine.Permit(pod), longestWait
}

// Unreserve aborts the gang's start if that has not got past Permit. After Permit, the member keeps its node for another try.
func (pl *Gang) Unreserve(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) {
	switch {
	case !isMember(pod):
	case pl.machine.UnreserveBeforeBind(pod):
		framework.CancelBind(state)
	case !framework.SettleBind(ctx, pl.handle, state, pod):
		pl.machine.BindFailed(pod, node)
	}
}

// SignPod lets the scheduler batch the pods of no gang.
func (*Gang) SignPod(_ context.Context, pod *corev1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	if isMember(pod) {
		return nil, fwk.NewStatus(fwk.Unschedulable, "a gang's pods are not signable")
	}
	return nil, nil
}
