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
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

const catchUpTimeout = 5 * time.Second

// syncPolicy assigns a policy's gated pods, and reviews the assigned ones that find no node.
func (c *Controller) syncPolicy(ctx context.Context, k key) error {
	if c.capacity == nil {
		return nil
	}
	// This comes before reading anything, or a change in between would start no further sync.
	c.setWaiting(k, true)
	if err := c.checkPoliciesOfNewWorkloads(ctx, k.namespace); err != nil {
		return err
	}
	policies := c.cache.Placement.Policies()
	policy := policies.Get(k.namespace, k.name)
	if policy == nil || policy.Err != nil {
		c.setWaiting(k, false)
		// Its pods are the namespace's concern now. Each write is conditional, so it is safe to decide again.
		c.writes.forget(k)
		c.queue.Add(key{namespace: k.namespace})
		return nil //nolint:nilerr // The policy's status tells its error, and no retry helps.
	}
	members := slices.DeleteFunc(c.Pods(k.namespace), func(pod *corev1.Pod) bool {
		if !policy.Selects(pod.Labels) {
			return true
		}
		own, _ := policies.Of(pod)
		return own != policy
	})

	p := &planner{
		policy: policy, outages: c.outages.Get(policy), sources: c.cache.Placement,
		now: c.clock.Now(), lastReplacement: c.lastReplacement(k), gatedSince: c.gates.since,
		unboundClaim: c.capacity.unboundClaim, unknownOwners: c.unknownOwners(ctx, members),
	}
	var decisions []decision
	c.capacity.use(func(s *simulation) {
		p.simulation = s
		decisions = p.plan(ctx, policy.PodDistribution(members, s.cluster.Node, p.sources))
	})
	if p.hasWaitingPods {
		c.queue.AddAfter(k, min(cmp.Or(p.nextDeadline, resyncInterval), resyncInterval))
	}
	c.setWaiting(k, p.hasWaitingPods)

	// A successor is assigned by the outages, so no pod is evicted before they are safe from a restart.
	c.outages.Set(p.outages)
	saveErr := c.outages.Save(ctx, policy)
	if saveErr != nil {
		decisions = slices.DeleteFunc(decisions, func(d decision) bool { return d.action == replace })
	}
	if slices.ContainsFunc(decisions, func(d decision) bool { return d.action == replace }) {
		c.mu.Lock()
		c.replacedAt[k] = p.now
		c.mu.Unlock()
	}
	return errors.Join(saveErr, c.carryOut(ctx, k, decisions))
}

func (c *Controller) lastReplacement(k key) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.replacedAt[k]
}

// unknownOwners returns the ReplicaSets of gated pods that have not reached the cache, with how long to wait for each.
func (c *Controller) unknownOwners(ctx context.Context, pods []*corev1.Pod) map[placement.Owner]time.Duration {
	unknown := map[placement.Owner]time.Duration{}
	for _, pod := range pods {
		owner := placement.OwnerOf(pod)
		if placement.IsGated(pod) && unknown[owner] == 0 {
			unknown[owner] = c.owners.DueIn(ctx, pod.Namespace, owner, c.clock.Since(pod.CreationTimestamp.Time))
		}
	}
	return unknown
}

// checkPoliciesOfNewWorkloads waits until the cache has the namespace's policies as they are now, if a workload has its first
// gated pod. A policy and its workload are usually applied together, and their watches are independent.
func (c *Controller) checkPoliciesOfNewWorkloads(ctx context.Context, namespace string) error {
	var unchecked []placement.Owner
	for _, pod := range podsByIndex(c.pods, inOurCareIndex, namespace) {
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

// syncNamespace sees to the pods that no usable policy has, and passes the others on to their policies.
func (c *Controller) syncNamespace(ctx context.Context, k key) error {
	pods := c.writes.overlay(func() []*corev1.Pod { return podsByIndex(c.pods, inOurCareIndex, k.namespace) })
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !inOurCare(pod) })
	// Admission may have seen a policy that has not reached our cache yet.
	lacksPolicy := func(pod *corev1.Pod) bool {
		policy, _ := c.cache.Placement.Policies().Of(pod)
		return policy == nil
	}
	if c.enabled && slices.ContainsFunc(pods, lacksPolicy) {
		if err := c.cache.Placement.CatchUp(ctx, k.namespace, catchUpTimeout); err != nil {
			return fmt.Errorf("reading the policies of namespace %s: %w", k.namespace, err)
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
		case hasStaleLabel(pod), gated && !c.enabled, gated && policy == nil && err == nil:
			decisions = append(decisions, decision{action: lift, pod: pod, updated: placement.WithoutGate(pod)})
		case !c.enabled:
		case gated && err != nil:
			decisions = append(decisions, holdFor(pod, v1alpha1.WaitingForPolicy, err.Error()))
			c.queue.AddAfter(k, eventRenewal)
		case policy != nil && err == nil:
			c.queue.Add(keyOf(policy))
		case err == nil && placement.IsUnschedulable(pod) && isReplaceable(pod, c.cache.Placement):
			decisions = append(decisions, replaceFor(pod, policyChanged, "the pod no longer has a policy"))
		}
	}
	return c.carryOut(ctx, k, decisions)
}

// carryOut makes the writes of some decisions, and those that an earlier sync of the key could not confirm.
func (c *Controller) carryOut(ctx context.Context, k key, decisions []decision) error {
	for _, d := range decisions {
		if d.updated != nil {
			c.writes.expect(k, d)
		} else {
			c.reporter.report(d)
		}
	}
	return c.writes.send(ctx, k, func(d decision, err error) {
		if err != nil {
			c.reporter.reportFailure(d, err)
			return
		}
		klog.FromContext(ctx).V(d.action.verbosity()).Info("Decided", "pod", klog.KObj(d.pod), "action", d.action, "reason", d.message)
		count(d, c.clock.Now())
		c.reporter.report(d)
	})
}
