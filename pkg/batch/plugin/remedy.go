package plugin

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/apis/scheduling"

	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// remedy is what would let a gang start that does not fit. The zero value is nothing.
type remedy struct {
	// unresolvable tells that the gang would not fit if all other work ended.
	unresolvable bool
	victims      []*corev1.Pod
	// reserve has the gang's members as simulated pods, on capacity that will be free as kind says.
	reserve []*corev1.Pod
	kind    reservationKind
}

// remedy preempts or reserves capacity for a gang, if either would let it start. It returns a note for the gang's message.
func (pl *Gang) remedy(ctx context.Context, a *attempt) string {
	began := pl.machine.clock.Now()
	awaitsVictims := pl.machine.AwaitsVictims(a)
	r := pl.planner.findRemedy(ctx, a, began, func(cluster *simulator.Cluster, partial plan) remedy {
		if awaitsVictims {
			return remedy{}
		}
		return pl.chooseEvictions(ctx, a, cluster, partial)
	})
	return pl.machine.ApplyRemedy(ctx, a, r, began, awaitsVictims)
}

// chooseEvictions takes back what other queues have borrowed before it preempts, and preempts single pods before whole gangs.
func (pl *Gang) chooseEvictions(ctx context.Context, a *attempt, cluster *simulator.Cluster, partial plan) remedy {
	if victims, after := pl.reclaim(ctx, a, cluster); len(victims) > 0 {
		return remedy{victims: victims, reserve: after.pods, kind: forReclaimed}
	}
	candidates := pl.candidates(a, cluster)
	victims, after := pl.planner.chooseVictims(ctx, a.request, cluster, partial, candidates)
	if len(victims) == 0 && pl.preemptsWholeGangs && a.mayPreempt() {
		victims, after = pl.preemptWholeGangs(ctx, a, cluster, candidates)
	}
	return remedy{victims: victims, reserve: after.pods, kind: forPreempted}
}

// findRemedy takes a function that chooses victims on a cluster, given the plan without them.
func (p planner) findRemedy(ctx context.Context, a *attempt, now time.Time, evictions func(*simulator.Cluster, plan) remedy) remedy {
	// extend continues a plan on a cluster with fewer pods. What fits already stays, and so do the nodes that are
	// reserved for the gang. Otherwise its reservation would move with each plan, and never be free all at once.
	extend := func(known plan, before, cluster *simulator.Cluster) plan {
		if cluster == before {
			return known
		}
		return p.place(ctx, cluster, a.request, known.pods, a.ownNodes)
	}
	// 1. Could it ever fit?
	if bare := a.cluster.WithoutAll(a.isOtherWork); (bare == a.cluster && len(a.reservations) == 0) || !p.place(ctx, bare, a.request, nil, a.ownNodes).complete {
		return remedy{unresolvable: true}
	}
	// 2. Will it fit once the terminating pods are gone?
	soon := withoutTerminating(a.withReserved, now)
	planned := extend(a.plan, a.withReserved, soon)
	if planned.complete {
		return remedy{reserve: planned.pods, kind: forFreeCapacity}
	}
	// 3. Would evictions let it start?
	if r := evictions(soon, planned); len(r.victims) > 0 {
		return r
	}
	// 4. Will it fit once the work that it precedes has finished?
	planned = extend(planned, soon, soon.WithoutAll(func(pod *corev1.Pod) bool { return a.isOtherWork(pod) && a.precedes(rankOfPod(pod)) }))
	if planned.complete {
		return remedy{reserve: planned.pods, kind: forRunningWork}
	}
	return remedy{}
}

// ApplyRemedy evicts and reserves, and returns a note for the gang's message.
func (m *machine) ApplyRemedy(ctx context.Context, a *attempt, r remedy, began time.Time, awaitsVictims bool) (note string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	g := m.group(a.key)
	if g.rejection == nil || g.rejection.cycle != a.cycle {
		return ""
	}
	g.rejection.cost += m.clock.Since(began)
	if len(r.victims) > 0 {
		reason, message := evictedForGang, "preempted for gang "+g.ref().String()
		if r.kind == forReclaimed {
			reason, message = evictedForQueue, whyReclaimed("gang "+g.ref().String())
		}
		g.eviction, awaitsVictims = m.evict(ctx, r.victims, reason, message), true
		g.eviction.kind = r.kind
	}
	// Capacity that has just been freed may not show yet, as with chips that their device plugin
	// has not listed again. So a reservation outlasts for a while the plan that it came from.
	lingers := false
	if old := m.reservations[a.key]; old != nil && len(r.reserve) == 0 {
		old.unneededSince = cmp.Or(old.unneededSince, began)
		lingers = began.Sub(old.unneededSince) < settlingTime
	}
	switch {
	case len(r.reserve) > 0:
		a.senior = a.partiallyBound || awaitsVictims
		if awaitsVictims && g.eviction != nil {
			r.kind = g.eviction.kind
		}
		m.setReservation(a.key, newReservation(r.kind, a.rank, r.reserve))
	case !awaitsVictims && !lingers:
		m.setReservation(a.key, nil)
	}
	switch {
	case awaitsVictims:
		note = "It has preempted pods, and waits for them to stop"
	case len(r.reserve) > 0 && r.kind == forFreeCapacity:
		note = "Capacity is reserved until terminating pods are gone"
	case len(r.reserve) > 0 || lingers:
		note = "Capacity is reserved until lower-priority pods finish"
	case r.unresolvable:
		g.rejection.cause, note = unresolvable, "It would not fit even if all other work ended"
	}
	if awaitsVictims || lingers {
		m.requestPlan(g, settlingTime)
	}
	m.logger.V(4).Info("Looked for capacity for a gang", "gang", g.ref(), "victims", klog.KObjSlice(r.victims), "reservedPods", len(r.reserve), "outcome", note)
	return note
}

// protected tells whether a pod is never preempted.
func protected(pod *corev1.Pod) bool {
	return pod.Namespace == metav1.NamespaceSystem || corehelpers.PodPriority(pod) >= scheduling.SystemCriticalPriority
}

// isOtherWork tells whether a pod will end some day, and is not the gang's own or only simulated.
// Protected, DaemonSet and static pods are taken to stay for as long as their node does.
func (a *attempt) isOtherWork(pod *corev1.Pod) bool {
	if owner := metav1.GetControllerOfNoCopy(pod); protected(pod) || (owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node")) {
		return false
	}
	key, member := batch.KeyOf(pod)
	return (!member || key != a.key) && !a.reservedPods.Has(pod)
}

// withoutTerminating removes the pods that are about to be gone. One that overstays its grace period, as on a dead node, stays.
func withoutTerminating(cluster *simulator.Cluster, now time.Time) *simulator.Cluster {
	return cluster.WithoutAll(func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp != nil && !hasOverstayed(pod, now)
	})
}

func hasOverstayed(pod *corev1.Pod, now time.Time) bool {
	return pod.DeletionTimestamp != nil && now.Sub(pod.DeletionTimestamp.Time) >= time.Minute
}
