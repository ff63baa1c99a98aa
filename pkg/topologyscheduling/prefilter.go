package topologyscheduling

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// attempt is what one scheduling cycle knows about a member.
type attempt struct {
	pod       *corev1.Pod
	since     time.Time
	census    *placement.Distribution
	domains   nodesByDomain
	applicant placement.Applicant
	nominated fwk.NodeInfo // nil unless the pod has preempted there
}

// PreFilter chooses the pod's domain.
func (pl *TopologyScheduling) PreFilter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if isProbe(state) {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	// The scheduler has waited for the informers, but not for our handlers.
	if err := errors.Join(pl.inventory.WaitForPolicies(ctx), informer.WaitFor(ctx, pl.podEvents)); err != nil {
		return nil, fwk.AsStatus(err)
	}
	if pl.ignores(pod) {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	a, status := pl.begin(ctx, pod, nodes)
	if a == nil {
		return nil, status
	}

	options := a.census.Options(a.applicant)
	if wait := pl.victimsGoneIn(a, options); wait > 0 {
		// Going off target now would waste the evictions.
		options = slices.DeleteFunc(options, func(o placement.Option) bool { return o.Step != placement.BelowTarget })
		pl.wakePolicy(a.census.Policy, wait)
	}
	probe := pl.newProbe(ctx, pod)
	var fallbackIn time.Duration
	mayFallBack := func() bool {
		fallbackIn = pl.fallbackIn(a)
		return fallbackIn <= 0
	}
	if option, found := placement.Choose(options, mayFallBack, func(o placement.Option) bool { return probe.fits(ctx, a.domains[o.Domain]) }); found {
		pl.recordOutages(a, option)
		state.Write(stateKey, chosen(a, option))
		return &fwk.PreFilterResult{NodeNames: a.domains[option.Domain].names}, nil
	}
	if fallbackIn > 0 {
		pl.wakePolicy(a.census.Policy, fallbackIn)
		options = slices.DeleteFunc(options, func(o placement.Option) bool { return o.Step == placement.Fallback })
	}

	// No node fits. The real filters still run on the open domains: they give the reasons,
	// have the pod woken when those pass, and tell preemption where it may help.
	reason := whyWaiting(a, options, fallbackIn > 0)
	if !slices.ContainsFunc(options, func(o placement.Option) bool { return a.domains[o.Domain] != nil }) {
		return nil, refuse(reason)
	}
	state.Write(stateKey, waiting(a, options, pl.preemptionDomains(a, options), reason))
	return nil, nil
}

// ignores tells whether a pod has nothing to do with policies, or has its domain in its node affinity.
func (pl *TopologyScheduling) ignores(pod *corev1.Pod) bool {
	if placement.IsAssigned(pod) {
		return true
	}
	policy, err := pl.inventory.Policies().Of(pod)
	return policy == nil && err == nil
}

// begin gathers the facts about a pod, or returns the status that ends PreFilter without them.
func (pl *TopologyScheduling) begin(ctx context.Context, pod *corev1.Pod, nodes []fwk.NodeInfo) (*attempt, *fwk.Status) {
	// Enrolling comes before reading anything, or a change in between would wake nobody.
	now := pl.clock.Now()
	a := &attempt{pod: pod, since: pl.ledger.Enroll(pod, pl.pods, now)}
	policies := pl.inventory.Policies()
	policy, err := policies.Of(pod)
	switch {
	case err != nil:
		return nil, refuse(err.Error())
	case policy == nil:
		return nil, fwk.NewStatus(fwk.Skip)
	case policy.Err != nil:
		return nil, refuse(fmt.Sprintf("policy %s is invalid: %v", policy.Name(), policy.Err))
	}
	pl.ledger.Sync(policies, nodes)

	owner := placement.OwnerOf(pod)
	if left := pl.owners.DueIn(ctx, pod.Namespace, owner, now.Sub(a.since)); left > 0 {
		pl.wakePolicy(policy, left)
		return nil, refuse(fmt.Sprintf("policy %s: waiting to see ReplicaSet %s", policy.Name(), owner.Name))
	}

	a.census, a.domains = pl.ledger.CensusFor(pod, policy)
	a.applicant = policy.Applicant(pod, pl.inventory, func(yield func(*corev1.Node) bool) {
		for _, info := range nodes {
			if !yield(info.Node()) {
				return
			}
		}
	})
	if name := pod.Status.NominatedNodeName; name != "" {
		if info, err := pl.framework.SnapshotSharedLister().NodeInfos().Get(name); err == nil {
			a.nominated, a.applicant.Nominated = info, new(policy.DomainOf(info.Node()))
		}
	}
	return a, nil
}
