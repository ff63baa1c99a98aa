// Package nputopology is the scheduler plugin that chooses the Ascend chips of a pod, from one ring where servers have rings.
//
// A server's free chips are those that its device plugin lists, minus those of the pods on it, because the list lags.
// Reserve chooses the pod's chips, and PreBind names them in the annotation that the device plugin reads.
package nputopology

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/super-scheduling/super-scheduling/apis/config"
	"github.com/super-scheduling/super-scheduling/apis/config/validation"
	"github.com/super-scheduling/super-scheduling/internal/framework"
)

// Name is the plugin's name in a KubeSchedulerConfiguration.
const Name = "NPUTopology"

const (
	stateKey fwk.StateKey = "PreFilter" + Name
	// timeAnnotation tells the device plugin which of a node's new pods is next, in Unix nanoseconds.
	timeAnnotation = "predicate-time"
)

// Factory builds the plugin for each profile of one scheduler. Profiles with the same resource share reservations. The zero value is ready to use.
type Factory struct {
	// ChecksOnly is for a simulator, which runs only PreFilter and Filter.
	ChecksOnly bool
	caches     map[corev1.ResourceName]*chipCache
}

// NPUTopology is the plugin.
type NPUTopology struct{ *chipCache }

var (
	_ fwk.PreFilterPlugin   = NPUTopology{}
	_ fwk.FilterPlugin      = NPUTopology{}
	_ fwk.PostFilterPlugin  = NPUTopology{}
	_ fwk.PreScorePlugin    = NPUTopology{}
	_ fwk.ScorePlugin       = NPUTopology{}
	_ fwk.ReservePlugin     = NPUTopology{}
	_ fwk.PreBindPlugin     = NPUTopology{}
	_ fwk.EnqueueExtensions = NPUTopology{}
	_ fwk.SignPlugin        = NPUTopology{}
)

// Name implements [fwk.Plugin].
func (NPUTopology) Name() string { return Name }

// New builds the plugin.
func (f *Factory) New(ctx context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	args, ok := object.(*config.NPUTopologyArgs)
	if !ok {
		return nil, fmt.Errorf("want args of type NPUTopologyArgs, got %T: import apis/config/scheme", object)
	}
	if err := validation.ValidateNPUTopologyArgs(field.NewPath("args"), args); err != nil {
		return nil, err
	}
	resource := corev1.ResourceName(args.ResourceName)
	if f.caches[resource] == nil {
		cache, err := newChipCache(ctx, args, framework.SchedulerOf(handle), f.ChecksOnly)
		if err != nil {
			return nil, err
		}
		if f.caches == nil {
			f.caches = map[corev1.ResourceName]*chipCache{}
		}
		f.caches[resource] = cache
	}
	if first := f.caches[resource].namespace; first != args.DeviceInfoNamespace {
		return nil, fmt.Errorf("args.deviceInfoNamespace is %q, but an earlier profile has %q for %s: the profiles share the chips, so give them the same", args.DeviceInfoNamespace, first, resource)
	}
	return NPUTopology{f.caches[resource]}, nil
}

// cycleState is shared by all clones of a cycle's state.
type cycleState struct {
	demand
	// unavailable has, by node name, the chips that any run of Filter saw in use, such as by nominated pods or simulated gang members.
	unavailable sync.Map
}

// Clone implements [fwk.StateData].
func (s *cycleState) Clone() fwk.StateData { return s }

// stateOf returns a state with size 0 for a pod that PreFilter has skipped.
func stateOf(state fwk.CycleState) *cycleState {
	if data, err := state.Read(stateKey); err == nil {
		return data.(*cycleState)
	}
	return &cycleState{}
}

// uncontested returns the free chips that no run of Filter saw in use. It needs no lock, because one goroutine makes all runs for a node.
func (s *cycleState) uncontested(node string, free chips) chips {
	if unavailable, ok := s.unavailable.Load(node); ok {
		return free &^ unavailable.(chips)
	}
	return free
}

// PreFilter skips the pods that ask for no chips.
func (pl NPUTopology) PreFilter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	size := pl.requestOf(pod)
	switch {
	case size == 0:
		return nil, fwk.NewStatus(fwk.Skip)
	case size > maxChips:
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, fmt.Sprintf("the pod asks for %d %s, and no server has more than %d", size, pl.resource, maxChips))
	}
	if err := pl.trackPod(ctx, pod); err != nil {
		return nil, fwk.AsStatus(err)
	}
	state.Write(stateKey, &cycleState{demand: demandOf(pod, size)})
	return nil, nil
}

// PreFilterExtensions implements [fwk.PreFilterPlugin]. Filter reads the node's pods itself.
func (NPUTopology) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

// Filter admits a server that has the chips free, in one ring if it has rings.
func (pl NPUTopology) Filter(_ context.Context, state fwk.CycleState, _ *corev1.Pod, info fwk.NodeInfo) *fwk.Status {
	s := stateOf(state)
	free, err := pl.freeOn(info)
	switch {
	case err != nil:
		return framework.Reject(fwk.UnschedulableAndUnresolvable, err.Error())
	case free.fits(s.demand):
		s.unavailable.Store(info.Node().Name, ^s.uncontested(info.Node().Name, free.chips))
		return nil
	case free.hasRings && !fitsRings(s.size):
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) have rings, so a pod must ask for 1, 2, 4 or 8 chips")
	}
	return fwk.NewStatus(fwk.Unschedulable, free.rejection(s.demand))
}

// PostFilter keeps a pod from preempting again while the chips of its victims are not yet listed as free.
func (pl NPUTopology) PostFilter(_ context.Context, _ fwk.CycleState, pod *corev1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	if pl.requestOf(pod) == 0 {
		return nil, fwk.NewStatus(fwk.Unschedulable)
	}
	nodes, err := statuses.NodesForStatusCode(pl.handle.SnapshotSharedLister().NodeInfos(), fwk.Unschedulable)
	if err != nil {
		return nil, fwk.AsStatus(err)
	}
	for _, node := range nodes {
		if name := node.Node().Name; statuses.Get(name).Plugin() == Name && pl.waitsForVictimChips(pod, node) {
			return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "waiting for node "+name+" to list the chips of preempted pods as free")
		}
	}
	return nil, fwk.NewStatus(fwk.Unschedulable)
}

// PreScore skips the pods that ask for no chips.
func (NPUTopology) PreScore(_ context.Context, state fwk.CycleState, _ *corev1.Pod, _ []fwk.NodeInfo) *fwk.Status {
	if stateOf(state).size == 0 {
		return fwk.NewStatus(fwk.Skip)
	}
	return nil
}

// Score treats the node's allocatable chips as its healthy chips.
func (pl NPUTopology) Score(_ context.Context, state fwk.CycleState, _ *corev1.Pod, info fwk.NodeInfo) (int64, *fwk.Status) {
	free, _ := pl.freeOn(info) // A list that has become malformed since Filter has no chips, and Reserve reports it.
	return free.rawScore(int(info.GetAllocatable().GetScalarResources()[pl.resource]), stateOf(state).demand), nil
}

// ScoreExtensions implements [fwk.ScorePlugin].
func (pl NPUTopology) ScoreExtensions() fwk.ScoreExtensions { return pl }

// NormalizeScore maps raw scores to 0 to 100. It puts the best far ahead of the next, so that other plugins only break ties.
func (NPUTopology) NormalizeScore(_ context.Context, _ fwk.CycleState, _ *corev1.Pod, scores fwk.NodeScoreList) *fwk.Status {
	rawScores := make([]int64, len(scores))
	for i, score := range scores {
		rawScores[i] = score.Score
	}
	distinct := slices.Compact(slices.Sorted(slices.Values(rawScores)))
	for i, raw := range rawScores {
		at, _ := slices.BinarySearch(distinct, raw)
		scores[i].Score = 100
		if at < len(distinct)-1 {
			scores[i].Score = int64(50 * (at + 1) / len(distinct))
		}
	}
	return nil
}

// Reserve chooses the chips.
func (pl NPUTopology) Reserve(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) *fwk.Status {
	s := stateOf(state)
	if s.size == 0 {
		return nil
	}
	info, err := pl.handle.SnapshotSharedLister().NodeInfos().Get(node)
	if err != nil {
		return fwk.AsStatus(err)
	}
	free, err := pl.freeOn(info)
	uncontested := free
	uncontested.chips = s.uncontested(node, free.chips)
	if uncontested.fits(s.demand) {
		free = uncontested
	}
	chosen, _ := free.choose(s.demand)
	if err != nil || chosen == 0 {
		return fwk.AsStatus(fmt.Errorf("the free chips of node %s have changed", node))
	}
	framework.ExpectBind(ctx, state)
	list := chipList{chosen, free.prefix}
	pl.reserve(pod, list)
	if logger := klog.FromContext(ctx).V(4); logger.Enabled() {
		logger.Info("Reserved chips", "pod", klog.KObj(pod), "node", klog.KObj(info.Node()), "chips", list.String(), "chosenFrom", free.String(),
			"networkUnhealthy", chipList{free.offline, free.prefix}.String(), "hasRings", free.hasRings, "inGang", s.inGang)
	}
	return nil
}

// Unreserve frees the chips, unless the pod turns out to be bound.
func (pl NPUTopology) Unreserve(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, _ string) {
	if stateOf(state).size > 0 && !framework.SettleBind(ctx, pl.handle, state, pod) {
		pl.unreserve(pod)
	}
}

// PreBindPreFlight implements [fwk.PreBindPlugin].
func (NPUTopology) PreBindPreFlight(_ context.Context, state fwk.CycleState, _ *corev1.Pod, _ string) (*fwk.PreBindPreFlightResult, *fwk.Status) {
	if stateOf(state).size == 0 {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	return &fwk.PreBindPreFlightResult{AllowParallel: true}, nil
}

// PreBind writes the chips to the pod's annotation. It patches the status subresource, whose permission cannot change what the pod runs.
func (pl NPUTopology) PreBind(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, _ string) *fwk.Status {
	if stateOf(state).size == 0 {
		return nil
	}
	list, reserved := pl.reservationOf(pod)
	if !reserved {
		return fwk.AsStatus(fmt.Errorf("the pod has no chips reserved: it is gone, or %s is not enabled at reserve", Name))
	}
	data, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": {UID: pod.UID, Annotations: map[string]string{
		string(pl.resource): list.String(), timeAnnotation: strconv.FormatInt(time.Now().UnixNano(), 10),
	}}})
	if err == nil {
		_, err = pl.handle.ClientSet().CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, data, metav1.PatchOptions{}, "status")
	}
	return fwk.AsStatus(err)
}

// EventsToRegister covers changes in the snapshot. After a change to a ConfigMap, deviceInfoChanged activates the pods.
func (NPUTopology) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		{Event: fwk.ClusterEvent{Resource: fwk.Pod, ActionType: fwk.Delete}},
		{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add | fwk.UpdateNodeAllocatable | fwk.UpdateNodeAnnotation}},
	}, nil
}

// SignPod lets the scheduler batch the pods that ask for no chips.
func (pl NPUTopology) SignPod(_ context.Context, pod *corev1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	if pl.requestOf(pod) > 0 {
		return nil, fwk.NewStatus(fwk.Unschedulable, "pods that ask for chips are not signable")
	}
	return nil, nil
}
