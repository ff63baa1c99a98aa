package topologypolicy

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// statusInterval is the least time between two writes of a policy's status, unless its spec changed.
const statusInterval = time.Second

// syncNamespace follows a change of policies. Any of them may have gained or lost pods.
func (c *Controller) syncNamespace(ctx context.Context, k key) error {
	policies := c.inventory.Policies()
	for _, policy := range policies.In(k.namespace) {
		c.queue.Add(keyOf(policy))
	}
	c.mu.Lock()
	for other := range c.memories {
		if policies.Get(other.namespace, other.name) == nil {
			delete(c.memories, other)
		}
	}
	c.mu.Unlock()
	return c.releasePods(ctx, k.namespace)
}

// syncPolicy writes costs before status, so that whoever waits for Satisfied can scale in at once.
func (c *Controller) syncPolicy(ctx context.Context, k key) error {
	policies := c.inventory.Policies()
	policy := policies.Get(k.namespace, k.name)
	object, err := c.objects.TopologySchedulingPolicies(k.namespace).Get(k.name)
	if err != nil || policy == nil || policy.Object.UID != object.UID || policy.Object.Generation != object.Generation {
		return nil //nolint:nilerr // It is gone, or a change is on its way to the queue.
	}
	mem := c.memoryOf(k)

	seen, err := c.observe(policies, policy, mem.written)
	if err != nil {
		return err
	}
	var costErr error
	if keepsShape(policy) {
		edited := object.Status.ObservedGeneration != object.Generation
		costErr = c.writeCosts(ctx, k, mem, seen.survey.WithAssignments(c.inventory).CostChanges(), edited)
	}
	seen.outages = seen.survey.CurrentOutages(object.Status.Outages, c.clock.Now()).List
	status := seen.status(object.Status.Conditions, c.clock.Now())
	// Others write these two fields, and the resource version protects them. We only drop the outages that are over.
	status.Moves, status.Outages = object.Status.Moves, seen.outages
	if len(status.Outages) > 0 {
		c.queue.AddAfter(k, time.Minute)
	}
	return errors.Join(costErr, c.writeStatus(ctx, k, mem, object, status))
}

func (c *Controller) memoryOf(k key) *memory {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.memories[k] == nil {
		c.memories[k] = &memory{written: writtenPods{}}
	}
	return c.memories[k]
}

// observe reads what the caches have on a policy.
func (c *Controller) observe(policies *placement.Policies, policy *placement.Policy, written writtenPods) (*observation, error) {
	nodes, err := c.nodes.List(labels.Everything())
	if err != nil {
		return nil, err
	}
	seen := &observation{nodes: nodes, overlaps: map[string]overlap{}, volumes: c.inventory.BoundVolumes}
	var members []*corev1.Pod
	for _, pod := range c.pods(policy.Namespace()) {
		if !policy.Selects(pod.Labels) || !placement.HoldsSlot(pod) {
			continue
		}
		seen.noteOverlaps(policy, policies.Matching(pod))
		if own, _ := policies.Of(pod); own == policy {
			members = append(members, pod)
		}
	}
	written.overlay(members)
	node := func(name string) *corev1.Node {
		node, _ := c.nodes.Get(name)
		return node
	}
	seen.survey = policy.PodDistribution(members, node, c.inventory)
	return seen, nil
}

func (c *Controller) writeStatus(ctx context.Context, k key, mem *memory, object *v1alpha1.TopologySchedulingPolicy, status v1alpha1.TopologySchedulingPolicyStatus) error {
	if equality.Semantic.DeepEqual(status, object.Status) {
		return nil
	}
	if wait := statusInterval - c.clock.Since(mem.statusUpdate); wait > 0 && status.ObservedGeneration == object.Status.ObservedGeneration {
		c.queue.AddAfter(k, wait)
		return nil
	}
	object = object.DeepCopy()
	object.Status = status
	_, err := c.client.SchedulingV1alpha1().TopologySchedulingPolicies(k.namespace).UpdateStatus(ctx, object, metav1.UpdateOptions{})
	mem.statusUpdate = c.clock.Now()
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil // Our copy was behind, and the event that updates it brings another sync.
	}
	return err
}

func keyOf(policy *placement.Policy) key { return key{policy.Namespace(), policy.Name()} }
