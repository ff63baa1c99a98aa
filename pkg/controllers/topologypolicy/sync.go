package topologypolicy

import (
	"context"
	"errors"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// statusInterval is the least time between two writes of a policy's status, unless its spec changed.
const statusInterval = time.Second

// syncNamespace runs after a namespace's policies change, since any of them may have gained or lost pods.
func (c *Controller) syncNamespace(ctx context.Context, k key) error {
	policies := c.cache.Placement.Policies()
	for _, policy := range policies.In(k.Namespace) {
		c.queue.Add(keyOf(policy))
	}
	c.mu.Lock()
	maps.DeleteFunc(c.states, func(other key, _ *syncState) bool { return policies.Get(other.Namespace, other.Name) == nil })
	c.mu.Unlock()
	return c.removeStaleCosts(ctx, k.Namespace)
}

// syncPolicy writes costs before status, so that whoever waits for Satisfied can scale in at once.
func (c *Controller) syncPolicy(ctx context.Context, k key) error {
	policies := c.cache.Placement.Policies()
	policy := policies.Get(k.Namespace, k.Name)
	object, err := c.objects.TopologySchedulingPolicies(k.Namespace).Get(k.Name)
	if err != nil || policy == nil || policy.Object.UID != object.UID || policy.Object.Generation != object.Generation {
		return nil //nolint:nilerr // It is gone, or a change is on its way to the queue.
	}
	state := c.stateOf(k)

	observed := c.observe(policies, policy, state.written)
	var costErr error
	if managesCosts(policy) {
		edited := object.Status.ObservedGeneration != object.Generation
		costErr = c.writeCosts(ctx, k, state, observed.distribution.WithAssignments(c.cache.Placement).CostChanges(), edited)
	}
	observed.outages = observed.distribution.CurrentOutages(object.Status.Outages, time.Now()).List
	status := observed.status(object.Status.Conditions, time.Now())
	// The descheduler and the assignment controller write these two fields, and the resource version protects them. Only expired outages are dropped here.
	status.Moves, status.Outages = object.Status.Moves, observed.outages
	if len(status.Outages) > 0 {
		c.queue.AddAfter(k, time.Minute)
	}
	return errors.Join(costErr, c.writeStatus(ctx, k, state, object, status))
}

func (c *Controller) stateOf(k key) *syncState {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.states[k] == nil {
		c.states[k] = &syncState{written: writtenPods{}}
	}
	return c.states[k]
}

// observe collects a policy's pods and the nodes from the caches.
func (c *Controller) observe(policies *placement.Policies, policy *placement.Policy, written writtenPods) *observation {
	nodes, _ := c.nodes.List(labels.Everything()) // A lister's List does not fail.
	observed := &observation{nodes: nodes, overlaps: map[string]overlap{}, volumes: c.cache.Placement.BoundVolumes}
	var matching []*corev1.Pod
	for _, pod := range c.pods(policy.Namespace()) {
		if !policy.Selects(pod.Labels) || !placement.IsActive(pod) {
			continue
		}
		observed.noteOverlaps(policy, policies.Matching(pod))
		switch own, _ := policies.Of(pod); {
		case own != policy:
		case placement.IsReleased(pod):
			observed.released++
		default:
			matching = append(matching, pod)
		}
	}
	written.overlay(matching)
	node := func(name string) *corev1.Node {
		node, _ := c.nodes.Get(name)
		return node
	}
	observed.distribution = policy.PodDistribution(matching, node, c.cache.Placement)
	return observed
}

func (c *Controller) writeStatus(ctx context.Context, k key, state *syncState, object *v1alpha1.TopologySchedulingPolicy, status v1alpha1.TopologySchedulingPolicyStatus) error {
	if equality.Semantic.DeepEqual(status, object.Status) {
		return nil
	}
	if wait := statusInterval - time.Since(state.statusUpdate); wait > 0 && status.ObservedGeneration == object.Status.ObservedGeneration {
		c.queue.AddAfter(k, wait)
		return nil
	}
	object = object.DeepCopy()
	object.Status = status
	_, err := c.cache.Client.SchedulingV1alpha1().TopologySchedulingPolicies(k.Namespace).UpdateStatus(ctx, object, metav1.UpdateOptions{})
	state.statusUpdate = time.Now()
	return informer.IgnoreOutdated(err) // If our copy was behind, the event that updates it brings another sync.
}

func keyOf(policy *placement.Policy) key { return cache.MetaObjectToName(policy.Object) }
