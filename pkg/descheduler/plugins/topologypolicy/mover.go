package topologypolicy

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubectl/pkg/util/podutils"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
)

// mover takes one policy's planned moves through the check and act steps.
type mover struct {
	*policyPass
	sources   sets.Set[string]
	workloads map[types.UID]*moves.Workload
	rejected  map[string]*moves.BlockReason // by budgetKey
	// moving is the one workload whose pods this pass has released or evicted. probing is true if that was for a probe.
	moving  *moves.Workload
	probing bool
	// starting caches the number of matching pods that are starting.
	starting *int
}

var outOfScope = moves.Skip("the pod is outside labelSelector or nodeSelector, or its node is gone")

// Check implements [Mover].
func (g *mover) Check(pod *corev1.Pod) (moves.Permit, *moves.BlockReason) {
	// A pod whose node is gone is about to be deleted anyway.
	if !g.sources.Has(pod.Spec.NodeName) || !g.selector.Matches(labels.Set(pod.Labels)) {
		return moves.Permit{}, outOfScope
	}
	if blocked := g.CheckScheduler(pod); blocked != nil {
		return moves.Permit{}, blocked
	}
	w := g.workloadOf(pod)
	record := g.recordOf(w)
	if g.moving != nil && (w != g.moving || moves.AtMoveLimit(record) || g.isAtClusterLimit()) {
		return moves.Permit{}, moves.Skip("the policy waits for its moves in flight")
	}
	permit, blocked := g.checker.Check(pod, w, record)
	if blocked != nil {
		return permit, blocked
	}
	if rejected := g.rejected[budgetKey(pod)]; rejected != nil && permit.Release == nil {
		return permit, rejected
	}
	permit.NoEviction = cmp.Or(permit.NoEviction, g.checkOtherWorkloads(pod))
	return permit, permit.Blocked()
}

// CarryOut implements [Mover].
func (g *mover) CarryOut(ctx context.Context, move moves.Move) *moves.BlockReason {
	w := g.workloadOf(move.Pod)
	before := g.recordOf(w)
	if len(before.InFlight) > 0 && before.InFlight[0].StuckIn != move.StuckIn {
		return moves.Skip("moves with another cause are in flight") // One count decides about all moves in flight.
	}
	if blocked := g.CheckController(ctx, move.Pod); blocked != nil {
		return blocked
	}
	move.Reason = "policy " + g.distribution.Policy.Name() + ": " + move.Reason
	inFlight, blocked := g.tracker.Start(ctx, g.policyPass, before, move)
	if inFlight {
		g.moving, g.probing = w, move.Cause == moves.Probe
		if podutils.IsPodReady(move.Pod) {
			w.Ready--
		}
	}
	switch {
	case blocked == nil && !g.DryRun:
		g.Reporter.Report(ctx, g.reference(), moves.Moving, move.Note(move.Pod.Name))
	case blocked != nil && blocked.ByBudget:
		g.rejected[budgetKey(move.Pod)] = blocked
	}
	return blocked
}

// checkOtherWorkloads applies maxUnavailable to the policy as a whole. Its workloads often serve
// the same clients, and a move by eviction ends when the replacement has a node, before it is Ready.
func (g *mover) checkOtherWorkloads(pod *corev1.Pod) *moves.BlockReason {
	if len(g.byController) < 2 || !podutils.IsPodReady(pod) {
		return nil
	}
	if g.starting == nil {
		g.starting = new(0)
		for _, m := range g.distribution.Pods {
			if g.isStarting(m.Pod) {
				*g.starting++
			}
		}
	}
	if *g.starting < g.args.Allowance(len(g.distribution.Pods)) {
		return nil
	}
	blocked := moves.Delay("the policy has as many pods starting as maxUnavailable allows")
	blocked.RetryIn = time.Minute
	return blocked
}

func (pl *Plugin) isStarting(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" && !podutils.IsPodReady(pod) && pl.Clock.Since(pod.CreationTimestamp.Time) < moves.StartingFor
}

func budgetKey(pod *corev1.Pod) string { return fmt.Sprint(pod.Labels, podutils.IsPodReady(pod)) }

func (g *mover) workloadOf(pod *corev1.Pod) *moves.Workload {
	controller := moves.ControllerOf(pod)
	if g.workloads[controller] == nil {
		g.workloads[controller] = moves.WorkloadOf(g.byController[controller], g.Placement)
	}
	return g.workloads[controller]
}

// recordOf returns the stored record of a workload, or a new one if there is none for its current version.
func (g *mover) recordOf(w *moves.Workload) v1alpha1.WorkloadMoves {
	if w == nil {
		return v1alpha1.WorkloadMoves{}
	}
	version := w.Version(g.distribution.Policy)
	policy := g.distribution.Policy
	for _, record := range g.Store.of(policy) {
		if record.UID == w.UID && record.Version == version {
			return record
		}
	}
	record := v1alpha1.WorkloadMoves{UID: w.UID, Workload: w.Name, Version: version}
	if policy.IsCluster() {
		record.Namespace = policy.Namespace()
	}
	return record
}
