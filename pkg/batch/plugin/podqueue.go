package plugin

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// sortedPods has each pod once, in the order of [batch.ComparePods].
type sortedPods []*corev1.Pod

func (s sortedPods) with(pod *corev1.Pod) sortedPods {
	if i, found := slices.BinarySearchFunc(s, pod, batch.ComparePods); !found {
		return slices.Insert(s, i, pod)
	}
	return s
}

func (s sortedPods) without(pod *corev1.Pod) sortedPods {
	switch i, found := slices.BinarySearchFunc(s, pod, batch.ComparePods); {
	case found && i == 0:
		return s[1:]
	case found:
		return slices.Delete(s, i, i+1)
	}
	return s
}

// podQueue has those of a group's pods that FairQueue holds back. Each is ready, deferred or rejected.
type podQueue struct {
	queuedSince time.Time
	// ready pods might find a node.
	ready sortedPods
	// deferred pods lacked free capacity, and no node has freed enough since. The first has waited since deferredSince.
	deferred      sortedPods
	deferredSince time.Time
	// rejected pods were not allowed by their Queue, as of rejectedAt.
	rejected   map[types.UID]*corev1.Pod
	rejectedAt versions
	// reported is the Queue's rejection that each pod has in its status. A pod need not be tried to get the same again.
	reported map[types.UID]string
	// unfit has the pods that lacked free capacity when they were last tried, whether or not they are back in the queue.
	unfit map[types.UID]*unfitPod
}

type versions struct{ group, queue int }

func newPodQueue() podQueue {
	return podQueue{rejected: map[types.UID]*corev1.Pod{}, reported: map[types.UID]string{}, unfit: map[types.UID]*unfitPod{}}
}

func (q *podQueue) isEmpty() bool { return len(q.ready)+len(q.deferred)+len(q.rejected) == 0 }

func (q *podQueue) add(pod *corev1.Pod) {
	delete(q.rejected, pod.UID)
	q.ready, q.deferred = q.ready.with(pod), q.deferred.without(pod)
}

func (q *podQueue) deferPod(pod *corev1.Pod, now time.Time) {
	q.remove(pod)
	if len(q.deferred) == 0 {
		q.deferredSince = now
	}
	q.deferred = q.deferred.with(pod)
}

// undefer makes the first deferred pod ready.
func (q *podQueue) undefer(now time.Time) {
	delete(q.unfit, q.deferred[0].UID)
	q.add(q.deferred[0])
	q.deferredSince = now
}

func (q *podQueue) reject(pod *corev1.Pod, why string) {
	q.remove(pod)
	q.rejected[pod.UID], q.reported[pod.UID] = pod, why
}

func (q *podQueue) remove(pod *corev1.Pod) {
	delete(q.rejected, pod.UID)
	q.ready, q.deferred = q.ready.without(pod), q.deferred.without(pod)
}

func (q *podQueue) forget(pod *corev1.Pod) {
	q.remove(pod)
	delete(q.reported, pod.UID)
}
