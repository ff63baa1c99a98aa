package framework

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"
	"k8s.io/utils/clock"
)

// PodSet has pods by UID, which is the form that Activate takes.
type PodSet map[string]*corev1.Pod

// NewPodSet returns a set of some pods.
func NewPodSet(pods ...*corev1.Pod) PodSet {
	s := make(PodSet, len(pods))
	s.Add(pods...)
	return s
}

// Add inserts pods, or replaces older states of them.
func (s PodSet) Add(pods ...*corev1.Pod) {
	for _, pod := range pods {
		s[string(pod.UID)] = pod
	}
}

// Has tells whether the set has a pod.
func (s PodSet) Has(pod *corev1.Pod) bool { return s[string(pod.UID)] != nil }

// Delete removes a pod.
func (s PodSet) Delete(pod *corev1.Pod) { delete(s, string(pod.UID)) }

// Take moves all pods of another set to this one.
func (s PodSet) Take(other PodSet) {
	maps.Copy(s, other)
	clear(other)
}

// Activator retries unschedulable pods after changes that the scheduling queue has no event for. A key, given to Add or
// AddAfter, says what has changed. Of two delays for one key, the shorter is kept.
//
// Activate takes the queue's lock, which the scheduler holds while it calls PreEnqueue and queueing hints. So it must not be
// called from those, or under a lock that they take. Add and AddAfter are safe anywhere.
type Activator[K comparable] struct {
	workqueue.TypedDelayingInterface[K]
}

// NewActivator returns an activator that accepts keys until the context ends.
func NewActivator[K comparable](ctx context.Context, clock clock.WithTicker) Activator[K] {
	keys := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[K]{Clock: clock})
	context.AfterFunc(ctx, keys.ShutDown)
	return Activator[K]{keys}
}

// Run activates the pods that podsFor returns for each key. A handle has no queue until the scheduler
// is built, so podsFor must return only pods that the scheduler has already shown to the plugin.
func (a Activator[K]) Run(ctx context.Context, queue fwk.PodActivator, podsFor func(context.Context, K) PodSet) {
	for {
		key, shutDown := a.Get()
		if shutDown {
			return
		}
		if pods := podsFor(ctx, key); len(pods) > 0 {
			queue.Activate(klog.FromContext(ctx), pods)
		}
		a.Done(key)
	}
}

// WaitForRequeue returns once the scheduler has finished with the cluster event that it is handling, if any: it has run all
// queueing hints for it, and PreEnqueue for the pods that they let through. It does that under the lock that Activate takes.
func WaitForRequeue(ctx context.Context, queue fwk.PodActivator) {
	queue.Activate(klog.FromContext(ctx), nil)
}

// Hint returns a queueing hint that retries a pod if a change to an object of type T can help it.
// For a new object before is nil, and for a deleted one after is.
func Hint[T any](helps func(pod *corev1.Pod, before, after *T) bool) fwk.QueueingHintFn {
	return func(_ klog.Logger, pod *corev1.Pod, oldObject, newObject any) (fwk.QueueingHint, error) {
		before, after, err := schedulerutil.As[*T](oldObject, newObject)
		if err != nil || helps(pod, before, after) {
			return fwk.Queue, err
		}
		return fwk.QueueSkip, nil
	}
}
