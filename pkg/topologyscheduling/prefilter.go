package topologyscheduling

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// attempt is what one scheduling cycle knows about a matching pod.
type attempt struct {
	pod          *corev1.Pod
	since        time.Time
	distribution *placement.Distribution
	nodes        iter.Seq[*corev1.Node]
	domains      nodesByDomain
	applicant    placement.Applicant
	nominated    fwk.NodeInfo // nil unless the pod has preempted there
}

// PreFilter chooses the pod's domain.
func (pl *TopologyScheduling) PreFilter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if isProbe(state) {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	// The scheduler has waited for the informers, but not for our handlers.
	if err := errors.Join(pl.policies.WaitForPolicies(ctx), informer.WaitFor(ctx, pl.podEvents)); err != nil {
		return nil, fwk.AsStatus(err)
	}
	if pl.ignores(pod) {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	a, status := pl.begin(ctx, pod, nodes)
	if a == nil {
		return nil, status
	}

	options := a.distribution.Options(a.applicant)
	if len(options) == 0 && a.distribution.Policy.IsCluster() {
		return nil, fwk.NewStatus(fwk.Skip) // A cluster policy holds back no pod for which it has no slot.
	}
	if wait := pl.victimsGoneIn(a, options); wait > 0 {
		// Going off target now would waste the evictions.
		options = slices.DeleteFunc(options, func(o placement.Option) bool { return o.Step != placement.BelowTarget })
		pl.activateAfter(a.distribution.Policy, wait)
	}
	probe := pl.newProbe(ctx, pod)
	var fallbackIn time.Duration
	mayFallBack := func() bool {
		fallbackIn = pl.fallbackIn(a)
		return fallbackIn <= 0
	}
	if option, found := placement.Choose(options, mayFallBack, func(o placement.Option) bool { return probe.fits(ctx, a.domains[o.Domain]) }); found {
		if logger := klog.FromContext(ctx).V(4); logger.Enabled() {
			logger.Info("Chose a domain", "pod", klog.KObj(pod), "step", option.Step, "why", a.distribution.WhyEnter(option))
		}
		pl.recordOutages(a, option)
		state.Write(stateKey, chosen(a, option))
		return &fwk.PreFilterResult{NodeNames: pl.nodesInside(ctx, a, option.Domain, probe).names}, nil
	}
	if pl.needsEvacuatedNode(ctx, a, options, probe) {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	if fallbackIn > 0 {
		pl.activateAfter(a.distribution.Policy, fallbackIn)
		options = slices.DeleteFunc(options, func(o placement.Option) bool { return o.Step == placement.Fallback })
	}

	// No node fits. The real filters still run on the open domains: they give the reasons,
	// have the pod requeued when those change, and tell preemption where it may help.
	reason := whyWaiting(a, options, fallbackIn > 0)
	klog.FromContext(ctx).V(4).Info("No open domain has a node for the pod", "pod", klog.KObj(pod), "why", reason)
	if !slices.ContainsFunc(options, func(o placement.Option) bool { return a.domains[o.Domain] != nil }) {
		return nil, reject(reason)
	}
	state.Write(stateKey, waiting(a, options, pl.preemptionDomains(a, options), reason))
	return nil, nil
}

// ignores tells whether a pod has nothing to do with policies, or has its domain in its node affinity.
func (pl *TopologyScheduling) ignores(pod *corev1.Pod) bool {
	if placement.IsAssigned(pod) {
		return true
	}
	policy, err := pl.policies.Policies().Of(pod)
	return policy == nil && err == nil
}

// begin gathers the facts about a pod, or returns the status that ends PreFilter without them.
func (pl *TopologyScheduling) begin(ctx context.Context, pod *corev1.Pod, nodes []fwk.NodeInfo) (*attempt, *fwk.Status) {
	// The pod is marked before anything is read, or a change in between would not activate it.
	now := pl.clock.Now()
	since, bindInDoubt := pl.pods.MarkTried(pod, pl.podLister, now)
	if bindInDoubt {
		return nil, reject("waiting to learn whether the pod's last bind was stored")
	}
	a := &attempt{pod: pod, since: since}
	policies := pl.policies.Policies()
	policy, err := policies.Of(pod)
	switch {
	case err != nil:
		return nil, reject(err.Error())
	case policy == nil:
		return nil, fwk.NewStatus(fwk.Skip)
	case policy.Err != nil:
		return nil, reject(fmt.Sprintf("policy %s is invalid: %v", policy.Name(), policy.Err))
	}
	pl.pods.Sync(policies, nodes)

	owner := placement.OwnerOf(pod)
	if left := pl.owners.DueIn(ctx, pod.Namespace, owner, now.Sub(a.since)); left > 0 {
		pl.activateAfter(policy, left)
		return nil, reject(fmt.Sprintf("policy %s: waiting to see ReplicaSet %s", policy.Name(), owner.Name))
	}

	a.distribution, a.domains = pl.pods.DistributionFor(pod, policy)
	a.nodes = func(yield func(*corev1.Node) bool) {
		for _, info := range nodes {
			if !yield(info.Node()) {
				return
			}
		}
	}
	a.applicant = policy.Applicant(pod, pl.policies, a.nodes)
	if name := pod.Status.NominatedNodeName; name != "" {
		if info, err := pl.profile.SnapshotSharedLister().NodeInfos().Get(name); err == nil {
			a.nominated, a.applicant.Nominated = info, new(policy.DomainOf(info.Node()))
		}
	}
	return a, nil
}
