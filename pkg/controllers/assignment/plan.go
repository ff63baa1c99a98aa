package assignment

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// maxBatch bounds the assignments of one sync, so that a large workload does not hold up other policies.
const maxBatch = 500

// planner makes one sync's decisions for a policy. It sends no request.
type planner struct {
	policy     *placement.Policy
	sources    placement.Sources
	simulation *simulation
	// outages is updated while planning.
	outages              *placement.Outages
	now, lastReplacement time.Time
	// gatedSince returns when ours became a pod's only gate.
	gatedSince func(*corev1.Pod) time.Time
	// unboundPVC returns a PVC that must be bound before a pod's domain can be chosen, if there is one.
	unboundPVC func(*corev1.Pod) string
	// unknownOwners are the ReplicaSets that have not reached the cache, with how long to wait for each.
	unknownOwners map[placement.Owner]time.Duration
	// probed has the probes whose replacement has not been found yet.
	probed map[placement.Owner]v1alpha1.DomainName

	// distribution counts assigned pods in their domains, and is updated with each decision.
	distribution *placement.PodDistribution
	// hasWaitingPods tells that a pod is gated or has no node.
	hasWaitingPods bool
	// nextDeadline is the time until a pod's wait ends, or 0.
	nextDeadline time.Duration
}

// plan decides what to do with each pod that has no node. The distribution that it is given must count bound pods only.
func (p *planner) plan(ctx context.Context, bound *placement.PodDistribution) []decision {
	p.outages = bound.CurrentOutages(p.outages.List, p.now)
	p.outages.Nodes = p.simulation.cluster.Nodes()
	p.outages.Review(bound, p.now)

	p.distribution = bound.WithAssignments(p.sources)
	var gated, assigned []*placement.MatchingPod
	for i := range p.distribution.Pods {
		switch m := &p.distribution.Pods[i]; {
		case placement.IsGated(m.Pod):
			gated = append(gated, m)
		case m.Pod.Spec.NodeName == "" && m.Domain != placement.Unplaced:
			assigned = append(assigned, m)
		}
	}
	p.hasWaitingPods = len(gated)+len(assigned) > 0
	for _, pods := range [][]*placement.MatchingPod{gated, assigned} {
		slices.SortStableFunc(pods, func(a, b *placement.MatchingPod) int {
			return cmp.Compare(corehelpers.PodPriority(b.Pod), corehelpers.PodPriority(a.Pod))
		})
	}

	// 1. Pods that are already assigned get free capacity first.
	probes := sets.New[types.UID]()
	for _, m := range assigned {
		if p.takeProbe(m.Owner, m.Domain) {
			probes.Insert(m.Pod.UID)
		}
	}
	waiting := p.bookAssigned(ctx, assigned)
	// 2. Gated pods get theirs next. Some may be the successors of pods that were replaced for it.
	decisions := p.assignGated(ctx, gated)
	p.addCosts(decisions)
	// 3. Unschedulable pods may be replaced, if their successors could use the capacity that is left.
	var replaceable []waitingPod
	for _, w := range waiting {
		if probes.Has(w.Pod.UID) {
			decisions = append(decisions, p.keepForProbe(w))
		} else {
			replaceable = append(replaceable, w)
		}
	}
	return append(decisions, p.reviewWaiting(ctx, replaceable)...)
}

func (p *planner) assignGated(ctx context.Context, gated []*placement.MatchingPod) []decision {
	var decisions []decision
	assignments := 0
	for _, m := range gated {
		if wait := p.unknownOwners[m.Owner]; wait > 0 {
			klog.FromContext(ctx).V(4).Info("Pod stays gated until its ReplicaSet is in the cache", "pod", klog.KObj(m.Pod), "atMost", wait)
			p.requeueAfter(wait)
			continue
		}
		if assignments == maxBatch {
			klog.FromContext(ctx).V(4).Info("Batch is full, so this pod and later ones wait for the next sync", "pod", klog.KObj(m.Pod))
			p.requeueAfter(gatedDelay)
			break
		}
		d := p.decide(ctx, m)
		if d.action == assign {
			assignments++
		}
		decisions = append(decisions, d)
	}
	return decisions
}

// decide assigns a gated pod, or says why not.
func (p *planner) decide(ctx context.Context, m *placement.MatchingPod) decision {
	pod, prefix := m.Pod, "policy "+p.policy.Name()+": "
	p.simulation.cancel(pod) // An earlier assignment may have failed.
	if !hasOnlyOurGate(pod) {
		return holdFor(pod, v1alpha1.WaitingForOtherGates, prefix+"the pod is assigned a domain once its other scheduling gates are removed")
	}
	if pvc := p.unboundPVC(pod); pvc != "" {
		return holdFor(pod, v1alpha1.WaitingForVolume, prefix+"the pod is assigned a domain once PersistentVolumeClaim "+pvc+" is bound")
	}

	// A pod without an owner cannot be replaced, so its assignment is final. It stays gated during the fallback's wait.
	waitsAtGate := p.policy.Object.Spec.Fallback != nil && placement.OwnerOf(pod) == placement.Owner{} && !p.policy.ForbidsFallback(pod, p.sources)
	waitLeft := p.policy.FallbackAfter()
	if waitsAtGate {
		waitLeft -= p.now.Sub(p.gatedSince(pod))
	}
	open := p.candidatesFor(pod, m.Owner, waitLeft <= 0)
	if i := slices.IndexFunc(open.wanted, func(domain int) bool { return p.takeProbe(m.Owner, domain) }); i >= 0 {
		open.options, open.isProbe = []placement.Option{{Domain: open.wanted[i], Step: placement.BelowTarget}}, true
	}
	c := p.choose(ctx, pod, m.Owner, open)
	switch {
	case c.outcome == noOpenDomain:
		return holdFor(pod, v1alpha1.WaitingForSlot, prefix+p.whyNoSlot(c))
	case c.outcome == unassigned || c.Domain == placement.Outside:
		p.occupy(m, c)
		return decision{action: ungate, pod: pod, updated: placement.WithoutGate(pod), eventReason: reasonOffTarget, message: c.distribution.WhyEnter(c.Option)}
	case c.outcome != fitsOnNode && waitsAtGate && !c.mayFallBack:
		p.requeueAfter(waitLeft)
		return holdFor(pod, v1alpha1.WaitingForCapacity, fmt.Sprintf("%sno node in %s fits the pod. It cannot be replaced once it is assigned, so it stays gated until one does, for at most %s",
			prefix, placement.List(c.wanted, p.policy.Describe), p.policy.FallbackAfter()))
	}

	p.occupy(m, c)
	// A fallback shows that the wanted domains cannot grow, unless the pod waited while gated, which autoscalers ignore.
	if c.Step == placement.Fallback && c.outcome == fitsOnNode && !waitsAtGate {
		for _, domain := range c.wanted {
			klog.FromContext(ctx).V(3).Info("Recording an outage, because a pod falls back", "pod", klog.KObj(pod), "domain", p.policy.Domains[domain].Name)
			p.outages.RecordFallback(domain, m.Owner, p.now)
		}
	}
	d := decision{
		action: assign, pod: pod, cause: c.Step.String(), node: c.node, gatedSince: p.gatedSince(pod), message: c.distribution.WhyEnter(c.Option),
		updated: placement.Assign(pod, placement.Assignment{Domain: p.policy.Domains[c.Domain].Name, Affinity: c.affinity, Time: p.now}),
	}
	if c.Step != placement.BelowTarget {
		d.eventReason = reasonOffTarget
	}
	return d
}

// occupy counts a pod in the chosen domain, and books the chosen node if there is one.
func (p *planner) occupy(m *placement.MatchingPod, c choice) {
	p.distribution.CountsByOwner.Move(p.policy, m.Owner, placement.Unplaced, c.Domain)
	m.Domain = c.Domain
	if c.outcome == fitsOnNode {
		p.simulation.book(m.Pod, c.node)
	}
}

// addCosts puts the deletion costs into the assignments, so that each pod is written once.
func (p *planner) addCosts(decisions []decision) {
	updated := map[*corev1.Pod]*corev1.Pod{}
	for _, d := range decisions {
		if d.action == assign {
			updated[d.pod] = d.updated
		}
	}
	if len(updated) == 0 || p.policy.Object.Spec.ScaleIn == v1alpha1.ScaleInUnmanaged {
		return
	}
	for _, change := range p.distribution.CostChanges() {
		if pod := updated[change.Pod]; pod != nil {
			pod.Annotations[corev1.PodDeletionCost] = fmt.Sprint(change.Cost)
			pod.Annotations[v1alpha1.ManagedCostAnnotation] = fmt.Sprint(change.Cost)
		}
	}
}

func (p *planner) requeueAfter(wait time.Duration) {
	if wait > 0 && (p.nextDeadline == 0 || wait < p.nextDeadline) {
		p.nextDeadline = wait
	}
}

// whyNoSlot explains the outcome noOpenDomain.
func (p *planner) whyNoSlot(c choice) string {
	if len(c.ruledOut) > 0 {
		return "the pod's own node selector or affinity, or an earlier domain's nodeSelector, rules out every domain that has an open slot: " +
			placement.List(c.ruledOut, p.policy.Describe)
	}
	return c.distribution.WhyNoTarget(c.volumeDomains, false, true)
}
