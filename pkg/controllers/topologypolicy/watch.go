package topologypolicy

import (
	"errors"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"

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
			c.enqueue(key{Namespace: after.Namespace, Name: after.Name})
		}
	})
	_, clusterPolicyErr := informer.Handle(placementcache.ClusterPolicyInformer(c.cache.Factory, c.cache.Client), func(_, after *v1alpha1.ClusterTopologySchedulingPolicy) {
		if after != nil {
			c.enqueue(key{Name: after.Name, Cluster: true})
		}
	})
	_, podErr := informer.Handle(core.Pods().Informer(), c.podChanged)
	_, nodeErr := informer.Handle(core.Nodes().Informer(), c.nodeChanged)
	_, pvcErr := informer.Handle(core.PersistentVolumeClaims().Informer(), func(before, after *corev1.PersistentVolumeClaim) {
		if before != nil && after != nil && before.Spec.VolumeName != after.Spec.VolumeName {
			for _, policy := range c.cache.Placement.Policies().In(after.Namespace) {
				c.enqueue(policy.Key())
			}
			c.enqueueWorkloads(eventDelay, func(k key, s *summary) bool { return k.Namespace == after.Namespace && s.isOutOfShape() })
		}
	})
	workloadErr := c.cache.Placement.OnWorkloadChange(c.cache.Factory, c.enqueue)
	return errors.Join(policyErr, clusterPolicyErr, podErr, nodeErr, pvcErr, workloadErr)
}

func (c *Controller) enqueue(k key) { c.queue.AddAfter(k, eventDelay) }

func (c *Controller) podChanged(before, after *corev1.Pod) {
	policies := c.cache.Placement.Policies()
	for _, pod := range []*corev1.Pod{before, after} {
		if pod != nil {
			for _, k := range policies.Concerned(pod) {
				c.enqueue(k)
			}
		}
	}
	if after != nil && hasStaleCost(after, policies) {
		c.enqueue(key{Namespace: after.Namespace})
	}
}

func (c *Controller) nodeChanged(before, after *corev1.Node) {
	relabelled := before != nil && after != nil && !maps.Equal(before.Labels, after.Labels)
	if before != nil && after != nil && !relabelled && placement.IsNodeReady(before) == placement.IsNodeReady(after) {
		return
	}
	c.mu.Lock()
	c.nodeList = nil
	c.mu.Unlock()
	policies := c.cache.Placement.Policies()
	for _, policy := range policies.All() {
		c.queue.AddAfter(policy.Key(), nodeEventDelay)
	}
	// A workload that is in shape stays so, unless the node has its pods.
	c.enqueueWorkloads(nodeEventDelay, func(_ key, s *summary) bool { return s.isOutOfShape() })
	if relabelled || after == nil {
		for _, pod := range c.cache.PodsOn(before.Name) {
			for _, k := range policies.Concerned(pod) {
				c.queue.AddAfter(k, nodeEventDelay)
			}
		}
	}
}
