package plugin

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// loans is what other queues hold above their shares, and a waiting gang may take back.
type loans struct {
	claim batch.Claim
	// spare has every pod that its gang could spare, if not all at once. fixed has one choice of those, and the gangs' minimums.
	spare, fixed []unit
}

// loansFor returns the zero value if a group has no claim for some of its pods.
func loansFor(index *batch.Index, claimant *batch.Group, pods []*corev1.Pod) loans {
	l := loans{claim: index.ClaimFor(claimant, pods)}
	for name, borrower := range l.claim {
		for g := range index.Queue(name).Groups() {
			// A gang that holds nothing of what is borrowed cannot help.
			if g.Count(batch.Bound) > 0 && borrower.Borrows(g.Allocated) {
				l.spare, l.fixed = append(l.spare, unitsOf(g, borrower.Priority, true)...), append(l.fixed, unitsOf(g, borrower.Priority, false)...)
			}
		}
	}
	return l
}

// chooseReclaimed returns pods of other queues whose eviction lets a gang start, with the plan after that, or none.
//
// It first looks at all pods, so that the choice can follow the nodes, and then checks it. If that
// takes too much of a gang or a queue, it looks only at the first pods that could all be taken.
func (p planner) chooseReclaimed(ctx context.Context, r request, cluster *simulator.Cluster, l loans) ([]*corev1.Pod, plan) {
	sortUnits(l.spare)
	sortUnits(l.fixed)
	for _, units := range [][]unit{l.spare, l.firstAllowed(l.spare), l.fixed, l.firstAllowed(l.fixed)} {
		if needed, after := p.fewestUnits(ctx, r, cluster, units); len(needed) > 0 && l.allows(needed) {
			return podsIn(needed), after
		}
	}
	return nil, plan{}
}

func requestOf(pods []*corev1.Pod) batch.Resources {
	total := batch.Resources{}
	for _, pod := range pods {
		total.Add(batch.Request(pod), 1)
	}
	return total
}

// firstAllowed goes through sorted units, and returns those that may still be taken after the ones before.
func (l loans) firstAllowed(units []unit) (allowed []unit) {
	claim, drawn, keepsPods := l.claim.Clone(), map[*allowance]int{}, sets.New[batch.Key]()
	for _, u := range units {
		isOverdrawn := slices.ContainsFunc(u.limits, func(limit *allowance) bool { return drawn[limit] >= limit.pods })
		if isOverdrawn || (u.isMinimum && keepsPods.Has(u.group)) || !claim.Take(u.queue, requestOf(u.pods)) {
			keepsPods.Insert(u.group)
			continue
		}
		allowed = append(allowed, u)
		for _, limit := range u.limits {
			drawn[limit]++
		}
	}
	return allowed
}

// allows tells whether some sorted units may all be taken. A gang that goes whole counts as one, with its spare pods.
func (l loans) allows(units []unit) bool {
	minimums := map[batch.Key]int{}
	var merged []unit
	for _, u := range slices.Backward(units) {
		if i, isWhole := minimums[u.group]; isWhole {
			merged[i].pods = slices.Concat(merged[i].pods, u.pods)
			continue
		}
		if u.isMinimum {
			minimums[u.group] = len(merged)
		}
		merged = append(merged, u)
	}
	slices.Reverse(merged)
	return len(l.firstAllowed(merged)) == len(merged)
}

// reclaim is chooseReclaimed for an attempt.
func (pl *Gang) reclaim(ctx context.Context, a *attempt, cluster *simulator.Cluster) ([]*corev1.Pod, plan) {
	if slices.ContainsFunc(a.pods, neverPreempts) {
		return nil, plan{}
	}
	l := pl.machine.LoansFor(a)
	if len(l.fixed) == 0 {
		return nil, plan{}
	}
	pl.markBudgets(l.spare)
	pl.markBudgets(l.fixed)
	// The claim is for these pods. Others of the gang could be larger.
	r := a.request
	r.pods = r.pods[:r.need]
	return pl.planner.chooseReclaimed(ctx, r, cluster, l)
}

// LoansFor returns what an attempt may take back.
func (m *machine) LoansFor(a *attempt) loans {
	m.mu.Lock()
	defer m.mu.Unlock()
	g, pods := m.index.GroupOf(a.pod), a.pods[:a.need]
	if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return g.Member(pod.UID).State() != batch.Waiting }) {
		return loans{}
	}
	return loansFor(m.index, g, pods)
}

func whyReclaimed(claimant string) string {
	return "its queue is above its share, and the capacity is reclaimed for " + claimant
}

// reclaimForPod is for a member that needs no plan. It returns the node that the pod will have once others are gone, if there is one.
func (pl *Gang) reclaimForPod(ctx context.Context, pod *corev1.Pod) string {
	a, leaving := pl.machine.AttemptToReclaim(pod)
	if a == nil {
		return ""
	}
	nodes, err := pl.handle.SnapshotSharedLister().NodeInfos().List()
	if err != nil {
		return ""
	}
	a.prepare(nodes)
	// Other pods that have evicted for themselves are nominated, and the capacity that is about to be free is theirs.
	var nominated []*corev1.Pod
	for _, node := range nodes {
		for _, info := range pl.handle.NominatedPodsForNode(node.Node().Name) {
			if info.GetPod().UID != pod.UID {
				nominated = append(nominated, onNode(info.GetPod(), node.Node().Name))
			}
		}
	}
	soon := withoutTerminating(a.withReserved, pl.machine.clock.Now()).WithoutAll(leaving.Has).WithAll(nominated)
	if node := pod.Status.NominatedNodeName; node != "" && a.cluster.Node(node) != nil && pl.planner.FitsOn(ctx, soon, pod, node) {
		return node
	}
	victims, after := pl.reclaim(ctx, a, soon)
	if len(victims) == 0 {
		return ""
	}
	pl.machine.EvictForPod(ctx, victims, evictedForQueue, whyReclaimed("pod "+klog.KObj(pod).String()))
	return after.pods[0].Spec.NodeName
}

// AttemptToReclaim returns an attempt for one pod, or nil if it has neither a claim nor a nomination. It
// also returns the members that we have just evicted, which the snapshot may not show as terminating.
func (m *machine) AttemptToReclaim(pod *corev1.Pod) (*attempt, framework.PodSet) {
	m.mu.Lock()
	defer m.mu.Unlock()
	members, pods := m.index.GroupOf(pod), []*corev1.Pod{pod}
	if !m.index.Reclaims || m.index.QueueOf(members) == nil {
		return nil, nil
	}
	m.claimants.Add(pod)
	if pod.Status.NominatedNodeName == "" && len(m.index.ClaimFor(members, pods)) == 0 {
		return nil, nil
	}
	leaving := framework.PodSet{}
	for g := range m.index.Groups() {
		if g.Count(batch.Leaving) > 0 {
			leaving.Add(slices.DeleteFunc(g.Pods(batch.Leaving), func(other *corev1.Pod) bool { return hasOverstayed(other, m.clock.Now()) })...)
		}
	}
	rank := rankOfPod(pod)
	return &attempt{request: request{pods: pods, need: 1, domains: m.confinementOf(pod)}, rank: rank, pod: pod, reservations: m.reservationsAgainst(rank)}, leaving
}

// retryClaims retries what an edit of a Queue may have given a claim.
func (m *machine) retryClaims(activate framework.PodSet) {
	if !m.index.Reclaims {
		return
	}
	activate.Take(m.claimants)
	for _, g := range m.groups {
		if r := g.rejection; r != nil && (r.cause == doesNotFit || r.cause == blocked) {
			m.requestPlan(g, 0)
		}
	}
}

// mayPreemptIn tells whether a group's pods may preempt another's by priority. Either may be nil. With reclaim, shares
// alone decide between queues. Otherwise one queue would preempt, and the other take its share back, for ever.
func (m *machine) mayPreemptIn(preemptor, victim *batch.Group) bool {
	own, other := m.index.QueueOf(preemptor), m.index.QueueOf(victim)
	return !m.index.Reclaims || own == nil || other == nil || own == other
}
