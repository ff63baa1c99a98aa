package gang

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/kubernetes/pkg/apis/scheduling"

	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// protected tells whether a pod is never preempted.
func protected(pod *corev1.Pod) bool {
	return pod.Namespace == metav1.NamespaceSystem || corehelpers.PodPriority(pod) >= scheduling.SystemCriticalPriority
}

// lasting tells whether a pod will be on its node for as long as the node is.
func lasting(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return protected(pod) || (owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node"))
}

// inTheWay tells whether a pod is other work, which will end some day. A ghost is no work yet.
func (a *attempt) inTheWay(pod *corev1.Pod) bool {
	key, member := batch.KeyOf(pod)
	return !lasting(pod) && (!member || key != a.key) && a.ghosts[string(pod.UID)] == nil
}

// stopping tells whether a pod's room is about to be free. One that overstays its grace period, as on a dead node, is not waited for.
func stopping(pod *corev1.Pod, now time.Time) bool {
	return pod.DeletionTimestamp != nil && now.Sub(pod.DeletionTimestamp.Time) < time.Minute
}

// aid is what is done for a gang that does not fit.
type aid struct {
	hopeless bool
	victims  []*corev1.Pod
	// keep is room for it, if any, that those whom it precedes must leave.
	keep []*corev1.Pod
	// patient tells that this room is free only once other work has ended by itself.
	patient bool
}

// help preempts for a gang or keeps room for it, if either would let it start. It returns what the gang's pods should be told.
func (pl *Gang) help(ctx context.Context, a *attempt) string {
	began := pl.clock.Now()
	awaiting := pl.awaitsVictims(a)
	h := pl.findAid(ctx, a, !awaiting)

	pl.roster.Lock()
	defer pl.roster.Unlock()
	p := pl.progressOf(a.key)
	if p.verdict == nil || p.verdict.cycle != ctx.Done() {
		return ""
	}
	p.verdict.hopeless, p.verdict.cost = h.hopeless, p.verdict.cost+pl.clock.Since(began)
	if len(h.victims) > 0 {
		p.eviction, awaiting = pl.evict(ctx, h.victims, fmt.Sprintf("preempted for gang %s/%s", a.key.Namespace, a.key.Name)), true
	}
	// Room that has just been freed may not show yet, as with chips that their device plugin has not listed again.
	// So a claim outlasts for a while the plan that it came from.
	if len(h.keep) > 0 || pl.claims[a.key] == nil {
		p.unhelped = time.Time{}
	} else if p.unhelped.IsZero() {
		p.unhelped = began
	}
	lingers := !p.unhelped.IsZero() && began.Sub(p.unhelped) < settling
	if awaiting || lingers {
		p.verdict.hopeless = false
		pl.retry(a.key, p.verdict, settling)
	}
	a.senior = a.short || awaiting
	switch {
	case len(h.keep) > 0:
		c := newClaim(a.rank, h.keep)
		c.preempted, c.patient = awaiting, h.patient && !awaiting
		pl.setClaim(a.key, c)
	case !awaiting && !lingers:
		pl.setClaim(a.key, nil)
	}
	switch {
	case p.verdict.hopeless:
		return "It would not fit even if all other work ended"
	case awaiting:
		return "It has preempted pods, and waits for their room"
	case len(h.keep) > 0 || lingers:
		return "Room is kept for it as other work ends"
	}
	return ""
}

func (pl *Gang) findAid(ctx context.Context, a *attempt, mayEvict bool) aid {
	// replan continues a plan on a cluster with fewer pods. What fits already stays, and so do the nodes that
	// are kept for the gang. Otherwise its room would move with each plan, and never be free all at once.
	replan := func(before *simulator.Cluster, known plan, cluster *simulator.Cluster) plan {
		if cluster == before {
			return known
		}
		return pl.place(ctx, cluster, a.request, known.ghosts, a.held)
	}
	// 1. Could it ever fit?
	if bare := a.cluster.WithoutAll(a.inTheWay); (bare == a.cluster && len(a.claims) == 0) || !pl.place(ctx, bare, a.request, nil, a.held).complete {
		return aid{hopeless: true}
	}
	// 2. Will it fit once the pods that are stopping are gone?
	now := pl.clock.Now()
	soon := a.crowded.WithoutAll(func(pod *corev1.Pod) bool { return stopping(pod, now) })
	p := replan(a.crowded, a.plan, soon)
	if p.complete {
		return aid{keep: p.ghosts}
	}
	// 3. Would evictions let it start?
	if mayEvict {
		if victims, after := pl.chooseVictims(ctx, a, soon, p); len(victims) > 0 {
			return aid{victims: victims, keep: after.ghosts}
		}
	}
	// 4. Will it fit once the work that it precedes has ended?
	p = replan(soon, p, soon.WithoutAll(func(pod *corev1.Pod) bool {
		return a.inTheWay(pod) && a.precedes(rank{priority: corehelpers.PodPriority(pod)})
	}))
	if p.complete {
		return aid{keep: p.ghosts, patient: true}
	}
	return aid{}
}
