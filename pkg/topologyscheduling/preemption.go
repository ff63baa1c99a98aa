package topologyscheduling

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// preemptionDomains returns the options that are below target even after the matching pods
// that have already preempted there arrive. Without that, two pods would evict for one slot.
func (pl *TopologyScheduling) preemptionDomains(a *attempt, options []placement.Option) []placement.Option {
	return slices.DeleteFunc(slices.Clone(options), func(o placement.Option) bool {
		return o.Step != placement.BelowTarget || a.domains[o.Domain] == nil ||
			a.distribution.Placed[o.Domain]+pl.nominatedPods(a, a.domains[o.Domain]) >= a.distribution.Target[o.Domain]
	})
}

// nominatedPods counts the other matching pods that are nominated to a domain and would not give way to the pod.
func (pl *TopologyScheduling) nominatedPods(a *attempt, domain *domainNodes) int {
	policies := pl.policies.Policies()
	others := 0
	for name := range domain.names {
		for _, info := range pl.profile.NominatedPodsForNode(name) {
			other := info.GetPod()
			if policy, _ := policies.Of(other); policy == a.distribution.Policy && other.UID != a.pod.UID &&
				!a.distribution.Uncounted.Has(placement.OwnerOf(other)) && corehelpers.PodPriority(other) >= corehelpers.PodPriority(a.pod) {
				others++
			}
		}
	}
	return others
}

// victimsGoneIn returns how much longer the pods that this one has preempted may take to stop.
// One that overstays its grace period, as on a dead node, is not waited for.
func (pl *TopologyScheduling) victimsGoneIn(a *attempt, options []placement.Option) time.Duration {
	if a.nominated == nil || !slices.Contains(options, placement.Option{Domain: *a.applicant.Nominated, Step: placement.BelowTarget}) {
		return 0
	}
	const kubeletLag = 5 * time.Second
	var wait time.Duration
	for _, info := range a.nominated.GetPods() {
		if other := info.GetPod(); other.DeletionTimestamp != nil && corehelpers.PodPriority(other) < corehelpers.PodPriority(a.pod) {
			wait = max(wait, other.DeletionTimestamp.Add(kubeletLag).Sub(pl.clock.Now()))
		}
	}
	return wait
}

// PreFilterExtensions implements [fwk.PreFilterPlugin].
func (pl *TopologyScheduling) PreFilterExtensions() fwk.PreFilterExtensions { return pl }

// AddPod changes nothing. It sees only the pods nominated to one node, so PreFilter counts those of the whole domain.
func (*TopologyScheduling) AddPod(context.Context, fwk.CycleState, *corev1.Pod, fwk.PodInfo, fwk.NodeInfo) *fwk.Status {
	return nil
}

// RemovePod narrows the pod's options to those in which it may evict: only preemption removes
// pods, and on a clone of the state. Evicting a matching pod opens no slot, as that would only move the gap.
func (*TopologyScheduling) RemovePod(_ context.Context, state fwk.CycleState, _ *corev1.Pod, _ fwk.PodInfo, _ fwk.NodeInfo) *fwk.Status {
	s := readState(state)
	if s == nil {
		return missingState()
	}
	s.options, s.chosen = s.preemptable, nil
	return nil
}
