package topologyscheduling

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// waitingPod is a pod that has no node in the API server. It need not match a policy: a policy may yet come.
type waitingPod struct {
	pod *corev1.Pod
	// since is when it was created, or lost its last scheduling gate.
	since  time.Time
	policy *placement.Policy // nil if it matches none
	// counted tells that it is in its policy's counts, under domain: the one it is assigned to, or else Unplaced.
	counted bool
	domain  int
	// tried tells that PreFilter has seen it. Only such pods are activated, which also keeps
	// Activate from being called before the scheduler is built, or on a standby replica.
	tried bool
	// bindingTo is set while a failed bind to that node may yet have been stored. The pod counts there meanwhile.
	bindingTo *corev1.Node
}

func waits(pod *corev1.Pod) bool {
	return pod != nil && pod.Spec.NodeName == "" && placement.HoldsSlot(pod)
}

// hasEnded tells whether a pod can no longer hold a slot. latest is the pod that now has its name, or nil.
func hasEnded(pod, latest *corev1.Pod) bool {
	return latest == nil || latest.UID != pod.UID || !placement.HoldsSlot(latest)
}

// Observe follows the pod informer. It returns the policy in which the event may have opened a slot, if any.
func (c *podCache) Observe(before, after *corev1.Pod, now time.Time) (opened *placement.Policy) {
	ended := before != nil && hasEnded(before, after)
	if !ended && !waits(before) && !waits(after) {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if before != nil && (ended || !waits(after)) {
		if w := c.waiting[before.UID]; w != nil && (ended || w.bindingTo == nil) {
			if w.bindingTo != nil || (placement.IsAssigned(w.pod) && (after == nil || after.Spec.NodeName == "")) {
				opened = w.policy // The pod has left a slot in which the snapshot never had it.
			}
			c.remove(w)
		}
	}
	if !waits(after) {
		return opened
	}
	policy, _ := c.policies.Of(after)
	size := c.size(policy)
	c.match(c.entryFor(after, now), after)
	if c.size(policy) > size {
		return policy
	}
	return opened
}

// MarkTried records that PreFilter is trying a pod, which may be ahead of the informer's handlers.
// It returns since when the pod has waited. Any change after this call activates the pod.
func (c *podCache) MarkTried(pod *corev1.Pod, pods corelisters.PodLister, now time.Time) (since time.Time, bindInDoubt bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !stillWaits(pod, pods) {
		w := c.waiting[pod.UID]
		return now, w != nil && w.bindingTo != nil
	}
	w := c.entryFor(pod, now)
	c.match(w, pod)
	w.tried = true
	return w.since, w.bindingTo != nil
}

// stillWaits asks the informer's store, which is ahead of its handlers. If the pod waits there, Observe has yet to see it stop.
func stillWaits(pod *corev1.Pod, pods corelisters.PodLister) bool {
	stored, err := pods.Pods(pod.Namespace).Get(pod.Name)
	return err == nil && stored.UID == pod.UID && waits(stored)
}

// HoldSlot counts a pod on a node until ReleaseSlot or the pod's end, whether or not the snapshot has it there.
func (c *podCache) HoldSlot(pod *corev1.Pod, node *corev1.Node, pods corelisters.PodLister, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A bind also fails because its pod was deleted. The pod's replacement then needs the slot at once.
	if stored, _ := pods.Pods(pod.Namespace).Get(pod.Name); hasEnded(pod, stored) {
		return
	}
	w := c.entryFor(pod, now)
	// The scheduler retries the pod after its back-off, which activating it would cut short.
	w.bindingTo, w.tried = node, false
	c.match(w, w.pod)
}

// ReleaseSlot undoes HoldSlot.
func (c *podCache) ReleaseSlot(pod *corev1.Pod, pods corelisters.PodLister) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch w := c.waiting[pod.UID]; {
	case w == nil:
	case stillWaits(pod, pods):
		w.bindingTo = nil
		c.match(w, w.pod)
	default:
		c.remove(w)
	}
}

func (c *podCache) remove(w *waitingPod) {
	c.setCounted(w, false)
	delete(c.waiting, w.pod.UID)
}

// UnschedulablePods returns the pods that a trigger stands for.
func (c *podCache) UnschedulablePods(_ context.Context, t trigger) framework.PodSet {
	c.mu.Lock()
	defer c.mu.Unlock()
	pods := framework.PodSet{}
	for _, w := range c.waiting {
		if w.tried && (t == trigger{Namespace: w.pod.Namespace} || (w.policy != nil && (t == w.policy.Key() || t == w.policy.Key().Root()))) {
			pods.Add(w.pod)
		}
	}
	return pods
}

func (c *podCache) entryFor(pod *corev1.Pod, now time.Time) *waitingPod {
	w := c.waiting[pod.UID]
	if w == nil {
		// Creation times are cut to whole seconds. Our own clock supplies the rest of the second.
		w = &waitingPod{pod: pod, since: pod.CreationTimestamp.Add(time.Second)}
		// One whose spec has changed may have had a gate until now.
		if now.Before(w.since) || pod.Generation > 1 {
			w.since = now
		}
		c.waiting[pod.UID] = w
	}
	if len(w.pod.Spec.SchedulingGates) > 0 {
		w.since = now
	}
	return w
}

func (c *podCache) rematchWaiting(namespaces sets.Set[string]) {
	for _, w := range c.waiting {
		if namespaces.Has(w.pod.Namespace) {
			c.match(w, w.pod)
		}
	}
}

// match gives an entry a state of its pod, and counts it under the policy that this matches, if any.
func (c *podCache) match(w *waitingPod, pod *corev1.Pod) {
	c.setCounted(w, false)
	w.pod = pod
	w.policy, _ = c.policies.Of(pod)
	c.recountWaiting(w)
}

func (c *podCache) recountWaiting(w *waitingPod) {
	c.setCounted(w, w.policy != nil && c.placed[w.pod.UID] == 0)
}

func (c *podCache) setCounted(w *waitingPod, counted bool) {
	if counted == w.counted {
		return
	}
	delta := -1
	if counted {
		delta, w.domain = 1, w.policy.AssignedDomain(w.pod)
		if w.bindingTo != nil {
			w.domain = w.policy.DomainOf(w.bindingTo)
		}
	}
	c.count(w.policy, placement.OwnerOf(w.pod), w.domain, delta)
	w.counted = counted
}

func (c *podCache) size(policy *placement.Policy) int {
	if policy == nil {
		return 0
	}
	return policy.Distribution(c.counts[policy], c.workloads).Size
}
