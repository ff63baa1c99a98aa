package assignment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/podcache"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

const catchUpTimeout = 5 * time.Second

// syncPolicy assigns a policy's gated pods, and reviews the assigned ones that find no node.
func (c *Controller) syncPolicy(ctx context.Context, k key) error {
	if c.capacity == nil {
		return nil
	}
	// Mark the policy before reading the caches, so that any change after the read starts another sync.
	lastReplacement := c.setWaiting(k, true)
	if err := c.checkPoliciesOfNewWorkloads(ctx, k.Namespace); err != nil {
		return err
	}
	groups := c.cache.Placement.Policies().Groups(k, c.Pods(k))
	if len(groups) == 0 || groups[0].Policy.Err != nil {
		c.setWaiting(k, false)
		// syncNamespace takes over the policy's pods. Each write is conditional, so it is safe to decide again.
		c.writes.forget(k)
		c.queue.Add(key{Namespace: k.Namespace})
		return nil //nolint:nilerr // The policy's status reports the error, and no retry helps.
	}
	var decisions []decision
	now, hasWaitingPods := time.Now(), false
	for _, group := range groups {
		p := &planner{
			policy: group.Policy, sources: c.cache.Placement, now: now, lastReplacement: lastReplacement, gatedSince: c.gates.since,
			unboundPVC: c.capacity.unboundPVC, unknownOwners: c.unknownOwners(ctx, group.Pods), probed: probedDomains(group.Pods),
		}
		// A policy's workloads share its outages, and only one plan runs at a time.
		c.capacity.use(func(s *simulation) {
			p.simulation, p.outages = s, c.outages.Get(p.policy)
			decisions = append(decisions, p.plan(ctx, p.policy.PodDistribution(group.Pods, s.cluster.Node, p.sources))...)
			if c.outages.Set(p.outages) && k.IsPart {
				c.capacityMayHaveGrown() // The other workloads' pods need no longer wait.
			}
		})
		if p.hasWaitingPods {
			hasWaitingPods = true
			c.queue.AddAfter(k, min(cmp.Or(p.nextDeadline, resyncInterval), resyncInterval))
		}
	}
	c.setWaiting(k, hasWaitingPods)

	// A successor's domain depends on the outages, so no pod is evicted until they are stored and would survive a restart.
	saveErr := c.outages.Save(ctx, groups[0].Policy)
	isReplacement := func(d decision) bool { return d.action == replace }
	if saveErr != nil {
		decisions = slices.DeleteFunc(decisions, isReplacement)
	}
	if slices.ContainsFunc(decisions, isReplacement) {
		c.mu.Lock()
		c.waiting[k] = now
		c.mu.Unlock()
	}
	return errors.Join(saveErr, c.apply(ctx, k, decisions))
}

// unknownOwners returns the ReplicaSets of gated pods that have not reached the cache, with how long to wait for each.
func (c *Controller) unknownOwners(ctx context.Context, pods []*corev1.Pod) map[placement.Owner]time.Duration {
	unknown := map[placement.Owner]time.Duration{}
	for _, pod := range pods {
		owner := placement.OwnerOf(pod)
		if placement.IsGated(pod) && unknown[owner] == 0 {
			unknown[owner] = c.owners.DueIn(ctx, pod.Namespace, owner, time.Since(pod.CreationTimestamp.Time))
		}
	}
	return unknown
}

// checkPoliciesOfNewWorkloads waits until the cache has the namespace's policies as they are now, if a workload has its first
// gated pod. A policy and its workload are usually applied together, and their watches are independent.
func (c *Controller) checkPoliciesOfNewWorkloads(ctx context.Context, namespace string) error {
	var unchecked []placement.Owner
	for _, pod := range podcache.ByIndex(c.pods, trackedIndex, namespace) {
		owner := placement.OwnerOf(pod)
		if _, checked := c.checkedOwners.Get(owner); !checked && owner != (placement.Owner{}) && placement.IsGated(pod) {
			unchecked = append(unchecked, owner)
		}
	}
	if len(unchecked) == 0 {
		return nil
	}
	if err := c.cache.Placement.CatchUp(ctx, namespace, catchUpTimeout); err != nil {
		return fmt.Errorf("reading the policies of namespace %s: %w", namespace, err)
	}
	for _, owner := range unchecked {
		c.checkedOwners.Add(owner, nil)
	}
	return nil
}

// syncNamespace handles the tracked pods that have no valid policy, and enqueues the policies of the others.
func (c *Controller) syncNamespace(ctx context.Context, k key) error {
	pods := c.writes.overlay(func() []*corev1.Pod { return podcache.ByIndex(c.pods, trackedIndex, k.Namespace) })
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !isTracked(pod) })
	// Admission may have seen a policy that has not reached our cache yet.
	lacksPolicy := func(pod *corev1.Pod) bool {
		policy, _ := c.cache.Placement.Policies().Of(pod)
		return policy == nil
	}
	if c.enabled && slices.ContainsFunc(pods, lacksPolicy) {
		if err := c.cache.Placement.CatchUp(ctx, k.Namespace, catchUpTimeout); err != nil {
			return fmt.Errorf("reading the policies of namespace %s: %w", k.Namespace, err)
		}
	}
	policies := c.cache.Placement.Policies()
	var decisions []decision
	for _, pod := range pods {
		policy, err := policies.Of(pod)
		if policy != nil && policy.Err != nil {
			err = fmt.Errorf("policy %s is invalid: %w", policy.Name(), policy.Err)
		}
		switch gated := placement.IsGated(pod); {
		case hasStaleLabel(pod):
			decisions = append(decisions, ungateFor(pod, "someone else removed the gate, and left its label"))
		case gated && !c.enabled:
			decisions = append(decisions, ungateFor(pod, "the routing method is Scheduler"))
		case gated && policy == nil && err == nil:
			decisions = append(decisions, ungateFor(pod, "the pod has no policy"))
		case !c.enabled:
		case gated && err != nil:
			decisions = append(decisions, holdFor(pod, v1alpha1.WaitingForPolicy, err.Error()))
			c.queue.AddAfter(k, eventRepeatInterval)
		case policy != nil && err == nil:
			c.queue.Add(policy.Key())
		case err == nil && placement.IsUnschedulable(pod) && isReplaceable(pod, c.cache.Placement):
			decisions = append(decisions, replaceFor(pod, policyChanged, "the pod no longer has a policy"))
		}
	}
	return c.apply(ctx, k, decisions)
}

// apply sends the writes of the decisions, and repeats those for which an earlier sync of the key got no response.
func (c *Controller) apply(ctx context.Context, k key, decisions []decision) error {
	for _, d := range decisions {
		if d.updated != nil {
			c.writes.expect(k, d)
		} else {
			d.log(klog.FromContext(ctx))
			c.reporter.report(d)
		}
	}
	return c.writes.send(ctx, k, func(d decision, err error) {
		if err != nil {
			c.reporter.reportFailure(d, err)
			return
		}
		d.log(klog.FromContext(ctx))
		recordMetrics(d)
		c.reporter.report(d)
	})
}
