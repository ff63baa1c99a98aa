package topologypolicy

import (
	"errors"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

// These delays gather a burst of events into one sync. A change of nodes concerns every policy.
const (
	eventDelay     = 100 * time.Millisecond
	nodeEventDelay = time.Second
)

func (c *Controller) watch() error {
	c.inventory.OnPolicyChange(func(namespace string) { c.enqueue(key{namespace: namespace}) })
	core := c.factory.Core().V1()
	_, policyErr := informer.Handle(placementcache.PolicyInformer(c.factory, c.client), func(_, after *v1alpha1.TopologySchedulingPolicy) {
		if after != nil {
			c.enqueue(key{after.Namespace, after.Name})
		}
	})
	_, podErr := informer.Handle(core.Pods().Informer(), c.podChanged)
	_, nodeErr := informer.Handle(core.Nodes().Informer(), c.nodeChanged)
	_, claimErr := informer.Handle(core.PersistentVolumeClaims().Informer(), func(before, after *corev1.PersistentVolumeClaim) {
		if before != nil && after != nil && before.Spec.VolumeName != after.Spec.VolumeName {
			for _, policy := range c.inventory.Policies().In(after.Namespace) {
				c.enqueue(keyOf(policy))
			}
		}
	})
	workloadErr := c.inventory.OnWorkloadChange(c.factory, func(policy *placement.Policy) { c.enqueue(keyOf(policy)) })
	return errors.Join(policyErr, podErr, nodeErr, claimErr, workloadErr)
}

func (c *Controller) enqueue(k key) { c.queue.AddAfter(k, eventDelay) }

func (c *Controller) podChanged(before, after *corev1.Pod) {
	policies := c.inventory.Policies()
	for _, pod := range []*corev1.Pod{before, after} {
		if pod != nil {
			for _, policy := range policies.Concerned(pod) {
				c.enqueue(keyOf(policy))
			}
		}
	}
	if after != nil && needsRelease(after, policies) {
		c.enqueue(key{namespace: after.Namespace})
	}
}

func (c *Controller) nodeChanged(before, after *corev1.Node) {
	if before != nil && after != nil && maps.Equal(before.Labels, after.Labels) && placement.IsNodeReady(before) == placement.IsNodeReady(after) {
		return
	}
	objects, _ := c.objects.List(labels.Everything()) // A lister's List does not fail.
	for _, object := range objects {
		c.queue.AddAfter(key{object.Namespace, object.Name}, nodeEventDelay)
	}
}
