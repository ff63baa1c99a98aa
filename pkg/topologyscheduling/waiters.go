package topologyscheduling

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// waiter is a pod that has no node in the API server. It need not be a member: a policy may yet come.
type waiter struct {
	pod *corev1.Pod
	// since is when it was created, or lost its last scheduling gate.
	since  time.Time
	policy *placement.Policy // nil if it is no member
	// counted tells that it is in its policy's tallies, under domain: the one it is assigned to, or else Unplaced.
	counted bool
	domain  int
	// tried tells that PreFilter has seen it. Only such pods are woken, which also keeps
	// Activate from being called before the scheduler is built, or on a standby replica.
	tried bool
}

func waits(pod *corev1.Pod) bool {
	return pod != nil && pod.Spec.NodeName == "" && placement.HoldsSlot(pod)
}

// Observe follows the pod informer. It returns the policy in which the event may have opened a slot, if any.
func (l *ledger) Observe(before, after *corev1.Pod, now time.Time) (opened *placement.Policy) {
	if !waits(before) && !waits(after) {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if before != nil && (!waits(after) || after.UID != before.UID) {
		if w := l.waiters[before.UID]; w != nil {
			if w.counted && w.domain != placement.Unplaced && (after == nil || after.Spec.NodeName == "") {
				opened = w.policy // An assigned pod has left its slot without ever having a node.
			}
			l.join(w, w.pod, nil)
			delete(l.waiters, before.UID)
		}
	}
	if !waits(after) {
		return opened
	}
	policy, _ := l.policies.Of(after)
	size := l.size(policy)
	l.join(l.waiterFor(after, now), after, policy)
	if l.size(policy) > size {
		return policy
	}
	return opened
}

// Enroll records that PreFilter is trying a pod, which may be ahead of the informer's handlers,
// and returns since when it waits. Any change after this call wakes the pod.
func (l *ledger) Enroll(pod *corev1.Pod, pods corelisters.PodLister, now time.Time) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	// The store is ahead of the handlers: if it still has the pod waiting, its removal is yet to come.
	if stored, err := pods.Pods(pod.Namespace).Get(pod.Name); err != nil || stored.UID != pod.UID || !waits(stored) {
		return now
	}
	w := l.waiterFor(pod, now)
	policy, _ := l.policies.Of(pod)
	l.join(w, pod, policy)
	w.tried = true
	return w.since
}

// Sleepers returns the pods that a wake-up is for, in the form that Activate takes.
func (l *ledger) Sleepers(up wakeUp) map[string]*corev1.Pod {
	l.mu.Lock()
	defer l.mu.Unlock()
	pods := map[string]*corev1.Pod{}
	for uid, w := range l.waiters {
		if w.tried && w.pod.Namespace == up.namespace && (up.policy == "" || (w.policy != nil && w.policy.Name() == up.policy)) {
			pods[string(uid)] = w.pod
		}
	}
	return pods
}

func (l *ledger) waiterFor(pod *corev1.Pod, now time.Time) *waiter {
	w := l.waiters[pod.UID]
	if w == nil {
		// Creation times are cut to whole seconds. Our own clock supplies the rest of the second.
		w = &waiter{pod: pod, since: pod.CreationTimestamp.Add(time.Second)}
		// One whose spec has changed may have had a gate until now.
		if now.Before(w.since) || pod.Generation > 1 {
			w.since = now
		}
		l.waiters[pod.UID] = w
	}
	if len(w.pod.Spec.SchedulingGates) > 0 {
		w.since = now
	}
	return w
}

func (l *ledger) rejoinWaiters(namespaces sets.Set[string]) {
	for _, w := range l.waiters {
		if namespaces.Has(w.pod.Namespace) {
			policy, _ := l.policies.Of(w.pod)
			l.join(w, w.pod, policy)
		}
	}
}

// join gives a waiter a new state of its pod and a new policy, which may be nil.
func (l *ledger) join(w *waiter, pod *corev1.Pod, policy *placement.Policy) {
	l.setCounted(w, false)
	w.pod, w.policy = pod, policy
	l.recountWaiter(w)
}

func (l *ledger) recountWaiter(w *waiter) {
	l.setCounted(w, w.policy != nil && l.placed[w.pod.UID] == 0)
}

func (l *ledger) setCounted(w *waiter, counted bool) {
	if counted == w.counted {
		return
	}
	delta := -1
	if counted {
		delta, w.domain = 1, w.policy.AssignedDomain(w.pod)
	}
	l.count(w.policy, placement.OwnerOf(w.pod), w.domain, delta)
	w.counted = counted
}

func (l *ledger) size(policy *placement.Policy) int {
	if policy == nil {
		return 0
	}
	return policy.Distribution(l.tallies[policy], l.workloads).Size
}
