package assignment

import (
	"errors"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

const (
	// These delays gather a burst of events into one sync. A new gated pod gets the shortest.
	gatedDelay    = 5 * time.Millisecond
	eventDelay    = 100 * time.Millisecond
	capacityDelay = 500 * time.Millisecond
	// resyncInterval bounds the wait for what is not watched: devices, storage capacity, and the renewal of events.
	resyncInterval = 30 * time.Second

	// trackedIndex indexes the tracked pods by namespace.
	trackedIndex = "assignment/tracked"
)

// isTracked tells whether the controller still has work to do for a pod: it is gated, or assigned but without
// a node, or someone else removed its gate and left the label that goes with it.
func isTracked(pod *corev1.Pod) bool {
	return pod != nil && placement.HoldsSlot(pod) && (placement.IsGated(pod) || hasStaleLabel(pod) || (pod.Spec.NodeName == "" && placement.IsAssigned(pod)))
}

func hasStaleLabel(pod *corev1.Pod) bool {
	return metav1.HasLabel(pod.ObjectMeta, v1alpha1.WaitingForLabel) && !placement.IsGated(pod)
}

func (c *Controller) watch() error {
	placementCache, pods := c.cache.Placement, c.cache.Factory.Core().V1().Pods().Informer()
	indexErr := pods.AddIndexers(cache.Indexers{trackedIndex: func(object any) ([]string, error) {
		if pod := object.(*corev1.Pod); isTracked(pod) {
			return []string{pod.Namespace}, nil
		}
		return nil, nil
	}})
	// Any of the namespace's policies may have gained or lost pods.
	placementCache.OnPolicyChange(func(namespace string) { c.queue.AddAfter(key{Namespace: namespace}, gatedDelay) })
	workloadErr := placementCache.OnWorkloadChange(c.cache.Factory, func(k key) { c.enqueueIfWaiting(k, gatedDelay) })
	_, podErr := informer.Handle(pods, c.podChanged)
	return errors.Join(indexErr, workloadErr, podErr)
}

func (c *Controller) podChanged(before, after *corev1.Pod) {
	if before != nil {
		c.writes.observe(before, after)
	}
	c.reporter.observe(before, after)
	c.gates.observe(before, after)
	policies := c.cache.Placement.Policies()
	if isTracked(after) {
		policy, _ := policies.Of(after)
		switch {
		case policy == nil || !c.enabled || hasStaleLabel(after):
			c.queue.AddAfter(key{Namespace: after.Namespace}, gatedDelay)
		case placement.IsGated(after):
			c.queue.AddAfter(policy.Key(), gatedDelay)
		case placement.IsUnschedulable(after):
			c.queue.AddAfter(policy.Key(), eventDelay)
		}
	}
	// Creating, deleting, relabelling or binding a pod can open a slot for a gated pod, or end an outage.
	if before == nil || after == nil || before.Spec.NodeName != after.Spec.NodeName ||
		placement.HoldsSlot(before) != placement.HoldsSlot(after) || !maps.Equal(before.Labels, after.Labels) {
		for _, pod := range []*corev1.Pod{before, after} {
			if pod != nil {
				if policy, _ := policies.Of(pod); policy != nil {
					c.enqueueIfWaiting(policy.Key(), eventDelay)
				}
			}
		}
	}
}

func (c *Controller) enqueueIfWaiting(k key, delay time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, waiting := c.waiting[k]; waiting {
		c.queue.AddAfter(k, delay)
	}
}

func (c *Controller) capacityMayHaveGrown() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for k := range c.waiting {
		c.queue.AddAfter(k, capacityDelay)
	}
}

// setWaiting records whether a policy has pods without a node, and returns when it last had pods replaced.
func (c *Controller) setWaiting(k key, waiting bool) (lastReplacement time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	lastReplacement = c.waiting[k]
	if waiting {
		c.waiting[k] = lastReplacement
	} else {
		delete(c.waiting, k)
	}
	return lastReplacement
}
