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

	// inOurCareIndex has the pods of inOurCare, by namespace.
	inOurCareIndex = "assignment/inOurCare"
)

// inOurCare tells whether a pod is gated, or assigned and without a node. It also holds for one whose
// gate someone else has removed, until we have removed the label that came with the gate.
func inOurCare(pod *corev1.Pod) bool {
	return pod != nil && placement.HoldsSlot(pod) && (placement.IsGated(pod) || hasStaleLabel(pod) || (pod.Spec.NodeName == "" && placement.IsAssigned(pod)))
}

func hasStaleLabel(pod *corev1.Pod) bool {
	return metav1.HasLabel(pod.ObjectMeta, v1alpha1.WaitingForLabel) && !placement.IsGated(pod)
}

func (c *Controller) watch() error {
	inv, pods := c.cache.Placement, c.cache.Factory.Core().V1().Pods().Informer()
	indexErr := pods.AddIndexers(cache.Indexers{inOurCareIndex: func(object any) ([]string, error) {
		if pod := object.(*corev1.Pod); inOurCare(pod) {
			return []string{pod.Namespace}, nil
		}
		return nil, nil
	}})
	// Any of the namespace's policies may have gained or lost pods.
	inv.OnPolicyChange(func(namespace string) { c.queue.AddAfter(key{namespace: namespace}, gatedDelay) })
	workloadErr := inv.OnWorkloadChange(c.cache.Factory, func(policy *placement.Policy) { c.enqueueIfWaiting(keyOf(policy), gatedDelay) })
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
	if inOurCare(after) {
		policy, _ := policies.Of(after)
		switch {
		case policy == nil || !c.enabled || hasStaleLabel(after):
			c.queue.AddAfter(key{namespace: after.Namespace}, gatedDelay)
		case placement.IsGated(after):
			c.queue.AddAfter(keyOf(policy), gatedDelay)
		case placement.IsUnschedulable(after):
			c.queue.AddAfter(keyOf(policy), eventDelay)
		}
	}
	// A pod that comes, goes or is bound can open a slot for a gated pod, or end an outage.
	if before == nil || after == nil || before.Spec.NodeName != after.Spec.NodeName ||
		placement.HoldsSlot(before) != placement.HoldsSlot(after) || !maps.Equal(before.Labels, after.Labels) {
		for _, pod := range []*corev1.Pod{before, after} {
			if pod != nil {
				if policy, _ := policies.Of(pod); policy != nil {
					c.enqueueIfWaiting(keyOf(policy), eventDelay)
				}
			}
		}
	}
}

func (c *Controller) enqueueIfWaiting(k key, delay time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting.Has(k) {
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

func (c *Controller) setWaiting(k key, waiting bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if waiting {
		c.waiting.Insert(k)
	} else {
		c.waiting.Delete(k)
		delete(c.replacedAt, k)
	}
}
