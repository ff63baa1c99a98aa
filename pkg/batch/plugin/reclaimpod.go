package plugin

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// This file has reclaim for a member that needs no plan, and the retries of all that may have gained a claim.

// claimInterval spaces the looks at whether the shares have changed.
const claimInterval = time.Second

// reservationKeyOf returns the key of what one pod has reclaimed. No group has it.
func reservationKeyOf(pod *corev1.Pod) batch.Key {
	return batch.Key{Kind: batch.Kind(pod.UID), Namespace: pod.Namespace, Name: pod.Name}
}

// reclaimForPod returns the node that a pod will have once others are gone, if there is one.
func (pl *Gang) reclaimForPod(ctx context.Context, pod *corev1.Pod) string {
	a, leaving := pl.machine.AttemptToReclaim(pod)
	if a == nil || !pl.prepareOnSnapshot(a) {
		return ""
	}
	soon := withoutTerminating(a.withReserved, pl.machine.clock.Now()).WithoutAll(leaving.Has)
	if len(a.ownNodes) > 0 && a.cluster.Node(a.ownNodes[0]) != nil && pl.planner.FitsOn(ctx, soon, pod, a.ownNodes[0]) {
		return a.ownNodes[0]
	}
	victims, after := pl.reclaim(ctx, a, soon)
	pl.machine.ReclaimForPod(ctx, pod, victims, after.pods)
	if len(victims) == 0 {
		return ""
	}
	return after.pods[0].Spec.NodeName
}

// AttemptToReclaim returns an attempt for one pod, or nil if it has neither a claim nor a reservation. It
// also returns the members that we have just evicted, which the snapshot may not show as terminating.
func (m *machine) AttemptToReclaim(pod *corev1.Pod) (*attempt, framework.PodSet) {
	m.mu.Lock()
	defer m.mu.Unlock()
	members, pods, own := m.index.GroupOf(pod), []*corev1.Pod{pod}, m.reservations[reservationKeyOf(pod)]
	if !m.index.Reclaims || m.index.QueueOf(members) == nil {
		return nil, nil
	}
	m.claimants.Add(pod)
	if own == nil && len(m.index.ClaimFor(members, pods)) == 0 {
		return nil, nil
	}
	leaving := framework.PodSet{}
	for g := range m.index.Groups() {
		if g.Count(batch.Leaving) > 0 {
			leaving.Add(slices.DeleteFunc(g.Pods(batch.Leaving), func(other *corev1.Pod) bool { return hasOverstayed(other, m.clock.Now()) })...)
		}
	}
	return &attempt{
		request: request{pods: pods, need: 1, domains: m.confinementOf(pod)}, rank: rankOfPod(pod), pod: pod,
		reservations: m.reservationsAgainstPod(pod), ownNodes: own.nodes(),
	}, leaving
}

// ReclaimForPod evicts for a pod, and reserves the capacity: a nomination would not hold against victims of a higher priority.
// Without victims, it ends the pod's reservation.
func (m *machine) ReclaimForPod(ctx context.Context, pod *corev1.Pod, victims, simulated []*corev1.Pod) {
	m.mu.Lock()
	defer m.mu.Unlock()
	key := reservationKeyOf(pod)
	if len(victims) == 0 {
		m.setReservation(key, nil)
		return
	}
	m.evict(ctx, victims, evictedForQueue, whyReclaimed("pod "+klog.KObj(pod).String()))
	r, lasts := newReservation(forReclaimed, rank{key: key}, simulated), longestGrace(victims)+time.Minute
	r.expires = m.clock.Now().Add(lasts)
	m.setReservation(key, r)
	m.work.AddAfter(workItem{expireReservation, key}, lasts)
}

// expireReservation ends that of a pod which has not come for it.
func (m *machine) expireReservation(key batch.Key) {
	if r := m.reservations[key]; r != nil && m.clock.Now().Before(r.expires) {
		m.work.AddAfter(workItem{expireReservation, key}, r.expires.Sub(m.clock.Now()))
		return
	}
	m.setReservation(key, nil)
}

// forgetClaim is for a pod that has a node, or is gone.
func (m *machine) forgetClaim(pod *corev1.Pod) {
	if m.index.Reclaims {
		m.claimants.Delete(pod)
		m.setReservation(reservationKeyOf(pod), nil)
	}
}

func (m *machine) sharesMayHaveChanged() {
	if m.index.Reclaims {
		m.work.AddAfter(workItem{kind: retryClaims}, claimInterval)
	}
}

// retryClaims retries the waiting pods and gangs of the queues that are below their shares, if another is above and the shares have changed.
func (m *machine) retryClaims(activate framework.PodSet) {
	shares, ratios := m.index.Shares(), m.index.ShareRatios()
	if maps.EqualFunc(shares, m.lastShares, maps.Equal) {
		return
	}
	m.lastShares = shares
	if !slices.ContainsFunc(slices.Collect(maps.Values(ratios)), func(ratio float64) bool { return ratio > 1 }) {
		return
	}
	isBelowShare := func(g *batch.Group) bool { return ratios[m.index.QueueOf(g)] < 1 }
	for _, pod := range m.claimants {
		if isBelowShare(m.index.GroupOf(pod)) {
			activate.Add(pod)
			m.claimants.Delete(pod)
		}
	}
	for key, g := range m.groups {
		if r := g.rejection; r != nil && (r.cause == doesNotFit || r.cause == blocked) && isBelowShare(m.index.Group(key)) {
			m.requestPlan(g, 0)
		}
	}
}
