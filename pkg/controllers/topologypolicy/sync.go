package topologypolicy

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// statusInterval is the least time between two writes of a policy's status, unless its spec changed.
const statusInterval = time.Second

// syncNamespace runs after a namespace's policies change, since any of them may have gained or lost pods. The namespace "" has the cluster policies.
func (c *Controller) syncNamespace(ctx context.Context, k key) error {
	policies := c.cache.Placement.Policies()
	c.mu.Lock()
	maps.DeleteFunc(c.states, func(other key, _ *syncState) bool {
		return other.Namespace == k.Namespace && policies.Root(other) == nil
	})
	maps.DeleteFunc(c.fleets, func(other key, _ *fleet) bool { return policies.Root(other) == nil })
	c.mu.Unlock()
	if k.Namespace == "" {
		for _, policy := range policies.Cluster() {
			c.queue.Add(policy.Key())
		}
		return nil
	}
	for _, policy := range policies.In(k.Namespace) {
		c.queue.Add(policy.Key())
	}
	for _, pod := range c.pods(k) {
		for _, concerned := range policies.Concerned(pod) {
			c.queue.Add(concerned)
		}
	}
	c.enqueueWorkloads(0, func(part key, _ *summary) bool { return part.Namespace == k.Namespace })
	return c.removeStaleCosts(ctx, k.Namespace)
}

// syncPolicy writes costs before status, so that whoever waits for Satisfied can scale in at once.
func (c *Controller) syncPolicy(ctx context.Context, k key) error {
	policies := c.cache.Placement.Policies()
	policy := policies.Root(k)
	if policy == nil {
		return nil
	}
	object := c.objects.Latest(policy)
	if object == nil {
		return nil // A change is on its way to the queue.
	}
	state, now := c.stateOf(k), time.Now()
	var observed *observation
	var costErr error
	if policy.CountsByWorkload() && policy.Err == nil {
		observed = c.addUp(policies, policy)
	} else {
		observed, costErr = c.observeAndWriteCosts(ctx, policies, k, object.Status.ObservedGeneration != object.Generation)
	}
	if observed == nil {
		return nil // The last workload to be counted brings another sync.
	}
	observed.outages = observed.distribution.CurrentOutages(object.Status.Outages, now).List
	status := observed.status(object.Status.Conditions, now)
	// The descheduler and the assignment controller write these two fields, and the resource version protects them. Only expired outages are dropped here.
	status.Moves, status.Outages = object.Status.Moves, observed.outages
	status.Discovered = policy.Discovered(object, observed.nodes, now)
	if len(status.Outages) > 0 || (policy.Discovers() && len(policy.EmptyDomains(observed.nodes)) > 0) {
		c.queue.AddAfter(k, time.Minute) // Both are forgotten with time.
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

func (c *Controller) allNodes() []*corev1.Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.nodeList == nil {
		c.nodeList, _ = c.nodes.List(labels.Everything()) // A lister's List does not fail.
	}
	return c.nodeList
}

// observeAndWriteCosts counts the pods of a key, and gives them their deletion costs. The distribution is nil for a workload that has no pod under the policy.
func (c *Controller) observeAndWriteCosts(ctx context.Context, policies *placement.Policies, k key, edited bool) (*observation, error) {
	root, state := policies.Root(k), c.stateOf(k)
	observed := &observation{nodes: c.allNodes(), overlaps: map[string]overlap{}, volumes: c.cache.Placement.BoundVolumes}
	pods := slices.DeleteFunc(c.pods(k), func(pod *corev1.Pod) bool { return !root.Selects(pod.Labels) || !placement.IsActive(pod) })
	state.written.overlay(pods)
	for _, pod := range pods {
		matching := policies.Matching(pod)
		observed.noteOverlaps(root, matching)
		observed.ignored = observed.ignored || (len(matching) > 0 && matching[0] == root && root.For(pod) == nil)
	}
	node := func(name string) *corev1.Node {
		node, _ := c.nodes.Get(name)
		return node
	}
	var changes []placement.CostChange
	for _, group := range policies.Groups(k, pods) {
		distribution := group.Policy.PodDistribution(group.Pods, node, c.cache.Placement)
		// If revisions can run in different domains, the status is that of the newest.
		if observed.distribution == nil || distribution.Total() > 0 {
			observed.distribution = distribution
		}
		observed.released += len(group.Pods) - len(distribution.Pods)
		if managesCosts(group.Policy) {
			changes = append(changes, c.costChanges(distribution)...)
		}
	}
	return observed, c.writeCosts(ctx, k, state, changes, edited)
}

func (c *Controller) writeStatus(ctx context.Context, k key, state *syncState, object *v1alpha1.TopologySchedulingPolicy, status v1alpha1.TopologySchedulingPolicyStatus) error {
	if equality.Semantic.DeepEqual(status, object.Status) {
		return nil
	}
	if wait := statusInterval - time.Since(state.statusUpdate); wait > 0 && status.ObservedGeneration == object.Status.ObservedGeneration {
		c.queue.AddAfter(k, wait)
		return nil
	}
	err := c.objects.UpdateStatus(ctx, object, status)
	state.statusUpdate = time.Now()
	return informer.IgnoreOutdated(err) // If our copy was behind, the event that updates it brings another sync.
}
