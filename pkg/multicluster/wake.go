package multicluster

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"
	"k8s.io/utils/clock"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/pkg/multicluster/member"
)

// Changes in the upper cluster wake pods through queueing hints. The queue knows nothing of members, so for those we call Activate.

// wakeDelay gathers a burst of a member's changes into one look at its waiting pods.
const wakeDelay = 200 * time.Millisecond

// waiters are the pods that members have refused. Only a scheduling cycle adds
// one, which keeps Activate from being called before the scheduler is built.
type waiters struct {
	changed framework.Activator[*link]

	mu      sync.Mutex
	refused map[*link]map[types.UID]waiter
}

type waiter struct {
	pod *corev1.Pod
	// state is the member's when it refused. If it is empty, the pod is woken whatever the member says.
	state member.State
}

func newWaiters(ctx context.Context, handle fwk.Handle, links []*link) (*waiters, error) {
	w := &waiters{changed: framework.NewActivator[*link](ctx, clock.RealClock{}), refused: map[*link]map[types.UID]waiter{}}
	for _, l := range links {
		w.refused[l] = map[types.UID]waiter{}
		l.OnChange(func() { w.changed.AddAfter(l, wakeDelay) })
	}
	go w.changed.Run(ctx, handle, w.podsToRetry)
	// The filter turns a pod that is bound into a deletion.
	_, err := handle.SharedInformerFactory().Core().V1().Pods().Informer().AddEventHandler(cache.FilteringResourceEventHandler{
		FilterFunc: func(object any) bool {
			pod, ok := object.(*corev1.Pod)
			return !ok || pod.Spec.NodeName == ""
		},
		Handler: cache.ResourceEventHandlerFuncs{DeleteFunc: func(object any) {
			if pod, _, err := schedulerutil.As[*corev1.Pod](object, nil); err == nil && pod != nil {
				w.forget(pod.UID)
			}
		}},
	})
	return w, err
}

func (w *waiters) add(pod *corev1.Pod, l *link, view *member.View, retry bool) {
	entry := waiter{pod: pod}
	if !retry {
		entry.state = view.State()
	}
	w.mu.Lock()
	w.refused[l][pod.UID] = entry
	w.mu.Unlock()
	// A change since the view was taken has found no waiter.
	if retry || view.Outdated() {
		w.changed.AddAfter(l, wakeDelay)
	}
}

func (w *waiters) forget(pod types.UID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, refused := range w.refused {
		delete(refused, pod)
	}
}

// podsToRetry returns the pods that now fit in a member, held room aside, and all of them if its state has changed.
// A busy member changes all the time, and each retry asks every member and holds up other pods.
func (w *waiters) podsToRetry(ctx context.Context, l *link) framework.PodSet {
	w.mu.Lock()
	refused := slices.Collect(maps.Values(w.refused[l]))
	w.mu.Unlock()
	if len(refused) == 0 {
		return nil
	}
	view, fits, pods := l.View(ctx, l.provider, slices.Values([]*corev1.Pod{}), nil), map[types.UID]bool{}, framework.PodSet{}
	for _, r := range refused {
		like := member.Likeness(r.pod)
		if _, known := fits[like]; !known {
			translated, _ := l.provider.Translate(r.pod) // A malformed pod is refused before any member is asked.
			fits[like] = view.Rejection(ctx, translated) == ""
		}
		if fits[like] || r.state != view.State() {
			w.forget(r.pod.UID)
			pods.Add(r.pod)
		}
	}
	return pods
}

// EventsToRegister implements [fwk.EnqueueExtensions]. The host filters' refusals count as ours, so their events do too.
func (pl *Plugin) EventsToRegister(ctx context.Context) ([]fwk.ClusterEventWithHint, error) {
	events := []fwk.ClusterEventWithHint{
		// Setting deletionTimestamp is only a generic Update.
		{Event: fwk.ClusterEvent{Resource: fwk.Pod, ActionType: fwk.Update | fwk.Delete}, QueueingHintFn: pl.afterPodChange},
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

func (pl *Plugin) afterPodChange(_ klog.Logger, pod *corev1.Pod, oldObject, newObject any) (fwk.QueueingHint, error) {
	before, after, err := schedulerutil.As[*corev1.Pod](oldObject, newObject)
	if err != nil || pl.podChangeHelps(pod, before, after) {
		return fwk.Queue, err
	}
	return fwk.QueueSkip, nil
}

func (pl *Plugin) podChangeHelps(pod, before, after *corev1.Pod) bool {
	switch {
	case before == nil:
		return false
	case before.UID == pod.UID:
		return after != nil && (selectorOf(before) != selectorOf(after) || !maps.Equal(before.Labels, after.Labels) || before.Generation != after.Generation)
	case before.Status.Phase == corev1.PodRunning:
		return false // It holds no room, and the member will tell when it frees some.
	case after != nil && after.Status.Phase != corev1.PodRunning && after.DeletionTimestamp.Equal(before.DeletionTimestamp):
		return false
	}
	node, err := pl.nodes.Get(before.Spec.NodeName)
	return err == nil && pl.linkOf(node) != nil
}
