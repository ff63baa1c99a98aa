package multicluster

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/clock"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/multicluster/member"
)

// Changes in the host cluster retry pods through queueing hints. The scheduling queue has no events for member clusters, so for those we call Activate.

// activationDelay batches a burst of changes in a member cluster into one check of its rejected pods.
const activationDelay = 200 * time.Millisecond

// unschedulablePods are the pods that member clusters have rejected. Only a scheduling
// cycle adds a pod, so Activate is never called before the scheduler is built.
type unschedulablePods struct {
	changed framework.Activator[*memberCluster]

	mu       sync.Mutex // guards rejected
	rejected map[*memberCluster]map[types.UID]rejectedPod
}

type rejectedPod struct {
	pod *corev1.Pod
	// state is the member cluster's state when it rejected the pod. If it is empty, the pod is activated even if it does not fit.
	state member.State
}

func newUnschedulablePods(ctx context.Context, handle fwk.Handle, clusters []*memberCluster) (*unschedulablePods, error) {
	u := &unschedulablePods{changed: framework.NewActivator[*memberCluster](ctx, clock.RealClock{}), rejected: map[*memberCluster]map[types.UID]rejectedPod{}}
	for _, mc := range clusters {
		u.rejected[mc] = map[types.UID]rejectedPod{}
		mc.OnChange(func() { u.changed.AddAfter(mc, activationDelay) })
	}
	go u.changed.Run(ctx, handle, u.podsToRetry)
	_, err := informer.Handle(handle.SharedInformerFactory().Core().V1().Pods().Informer(), func(before, after *corev1.Pod) {
		if before != nil && before.Spec.NodeName == "" && (after == nil || after.Spec.NodeName != "") {
			u.forget(before.UID)
		}
	})
	return u, err
}

func (u *unschedulablePods) add(pod *corev1.Pod, mc *memberCluster, view *member.View, retry bool) {
	entry := rejectedPod{pod: pod}
	if !retry {
		entry.state = view.State()
	}
	u.mu.Lock()
	u.rejected[mc][pod.UID] = entry
	u.mu.Unlock()
	// If the member cluster changed after the view was taken, that change may have been handled before the pod was added.
	if retry || view.Outdated() {
		u.changed.AddAfter(mc, activationDelay)
	}
}

func (u *unschedulablePods) forget(pod types.UID) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, rejected := range u.rejected {
		delete(rejected, pod)
	}
}

// podsToRetry returns the pods that now fit in a member cluster, ignoring reservations, or all of them if its state has changed.
// It does not retry the others, because a busy cluster changes constantly, and each retry checks every cluster and delays other pods.
func (u *unschedulablePods) podsToRetry(ctx context.Context, mc *memberCluster) framework.PodSet {
	u.mu.Lock()
	rejected := slices.Collect(maps.Values(u.rejected[mc]))
	u.mu.Unlock()
	if len(rejected) == 0 {
		return nil
	}
	view, fits, pods := mc.View(ctx, mc.provider, slices.Values([]*corev1.Pod{}), nil), map[types.UID]bool{}, framework.PodSet{}
	for _, r := range rejected {
		key := member.EquivalenceKey(r.pod)
		if _, known := fits[key]; !known {
			translated, _ := mc.provider.Translate(r.pod) // A malformed pod is rejected before any member cluster is checked.
			fits[key] = view.Rejection(ctx, translated) == ""
		}
		if fits[key] || r.state != view.State() {
			u.forget(r.pod.UID)
			pods.Add(r.pod)
			if logger := klog.FromContext(ctx).V(4); logger.Enabled() {
				logger.Info("Retrying a pod that a member cluster rejected", "pod", klog.KObj(r.pod), "memberCluster", mc.Name(), "state", view.State(), "fits", fits[key])
			}
		}
	}
	return pods
}

// EventsToRegister implements [fwk.EnqueueExtensions]. Rejections by the host filters are attributed to this plugin, so it registers their events too.
func (pl *Plugin) EventsToRegister(ctx context.Context) ([]fwk.ClusterEventWithHint, error) {
	events := []fwk.ClusterEventWithHint{
		// Setting deletionTimestamp is only a generic Update.
		{Event: fwk.ClusterEvent{Resource: fwk.Pod, ActionType: fwk.Update | fwk.Delete}, QueueingHintFn: framework.Hint(pl.podChangeHelps)},
		{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add | fwk.UpdateNodeLabel | fwk.UpdateNodeTaint | fwk.Delete}},
	}
	for _, filter := range pl.hostFilters {
		theirs, err := filter.EventsToRegister(ctx)
		if err != nil {
			return nil, err
		}
		events = append(events, theirs...)
	}
	return events, nil
}

func (pl *Plugin) podChangeHelps(pod, before, after *corev1.Pod) bool {
	switch {
	case before == nil:
		return false
	case before.UID == pod.UID:
		return after != nil && (selectorOf(before) != selectorOf(after) || !maps.Equal(before.Labels, after.Labels) || before.Generation != after.Generation)
	case before.Status.Phase == corev1.PodRunning:
		return false // A running pod has no reservation, and the member cluster's watch reports the capacity that it frees.
	case after != nil && after.Status.Phase != corev1.PodRunning && after.DeletionTimestamp.Equal(before.DeletionTimestamp):
		return false
	}
	node, err := pl.nodes.Get(before.Spec.NodeName)
	return err == nil && pl.clusterOf(node) != nil
}
