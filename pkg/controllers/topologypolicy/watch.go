package topologypolicy

import (
	"errors"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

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
	c.cache.Placement.OnPolicyChange(func(namespace string) { c.enqueue(key{Namespace: namespace}) })
	core := c.cache.Factory.Core().V1()
	_, policyErr := informer.Handle(placementcache.PolicyInformer(c.cache.Factory, c.cache.Client), func(_, after *v1alpha1.TopologySchedulingPolicy) {
		if after != nil {
			c.enqueue(cache.MetaObjectToName(after))
		}
	})
	_, podErr := informer.Handle(core.Pods().Informer(), c.podChanged)
	_, nodeErr := informer.Handle(core.Nodes().Informer(), c.nodeChanged)
	_, pvcErr := informer.Handle(core.PersistentVolumeClaims().Informer(), func(before, after *corev1.PersistentVolumeClaim) {
		if before != nil && after != nil && before.Spec.VolumeName != after.Spec.VolumeName {
			for _, policy := range c.cache.Placement.Policies().In(after.Namespace) {
				c.enqueue(keyOf(policy))
			}
		}
	})
	workloadErr := c.cache.Placement.OnWorkloadChange(c.cache.Factory, func(policy *placement.Policy) { c.enqueue(keyOf(policy)) })
	return errors.Join(policyErr, podErr, nodeErr, pvcErr, workloadErr)
}

func (c *Controller) enqueue(k key) { c.queue.AddAfter(k, eventDelay) }

func (c *Controller) podChanged(before, after *corev1.Pod) {
	policies := c.cache.Placement.Policies()
	for _, pod := range []*corev1.Pod{before, after} {
		if pod != nil {
			for _, policy := range policies.Concerned(pod) {
				c.enqueue(keyOf(policy))
			}
		}
	}
	if after != nil && hasStaleCost(after, policies) {
		c.enqueue(key{Namespace: after.Namespace})
	}
}

func (c *Controller) nodeChanged(before, after *corev1.Node) {
	if before != nil && after != nil && maps.Equal(before.Labels, after.Labels) && placement.IsNodeReady(before) == placement.IsNodeReady(after) {
		return
	}
	objects, _ := c.objects.List(labels.Everything()) // A lister's List does not fail.
	for _, object := range objects {
		c.queue.AddAfter(cache.MetaObjectToName(object), nodeEventDelay)
	}
}
