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
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// gate takes one policy's planned moves through the check and the eviction.
type gate struct {
	*policyCase
	planner   *Planner
	sources   sets.Set[string]
	workloads map[types.UID]*moves.Workload
	refused   map[string]*moves.BlockReason // by budgetKey
	// moving is the one workload whose pods this pass has evicted.
	moving *moves.Workload
	// starting counts the members that are starting, once it has been asked for.
	starting *int
}

var silent = &moves.BlockReason{}

// Check implements [Gate].
func (g *gate) Check(pod *corev1.Pod) *moves.BlockReason {
	// A pod whose node is gone is about to be deleted anyway.
	if !g.sources.Has(pod.Spec.NodeName) || !g.selector.Matches(labels.Set(pod.Labels)) {
		return silent
	}
	if obstacle := g.CheckScheduler(pod); obstacle != nil {
		return obstacle
	}
	w := g.workloadOf(pod)
	record := g.recordOf(w)
	if g.moving != nil && (w != g.moving || moves.Spent(record)) {
		return silent
	}
	return cmp.Or(g.args.Check(pod, w, record, g.Protections(g.mover.Evictor), g.Clock.Now()), g.checkOtherWorkloads(pod), g.refused[budgetKey(pod)])
}

// CarryOut implements [Gate].
func (g *gate) CarryOut(ctx context.Context, move moves.Move) *moves.BlockReason {
	policy, w := g.survey.Policy, g.workloadOf(move.Pod)
	before := g.recordOf(w)
	if len(before.InFlight) > 0 && before.InFlight[0].StuckIn != move.StuckIn {
		return silent // One count judges all the moves in flight.
	}
	if obstacle := g.CheckController(ctx, move.Pod); obstacle != nil {
		return obstacle
	}
	move.Reason = "policy " + policy.Name() + ": " + move.Reason
	obstacle := g.mover.Evict(ctx, move,
		func(ctx context.Context) error { return g.Journal.put(ctx, policy, g.begin(before, move)) },
		func(ctx context.Context) error { return g.Journal.put(ctx, policy, before) })

	// An eviction of unknown outcome stays in flight, and counts as made.
	if len(g.recordOf(w).InFlight) > len(before.InFlight) {
		g.moving = w
		if podutils.IsPodReady(move.Pod) {
			w.Ready--
		}
		g.Unsettled(g.args.ReplacementTimeout.Duration)
	}
	switch {
	case obstacle == nil && !g.DryRun:
		g.Reporter.Report(ctx, g.reference(), moves.Moving, fmt.Sprintf("evicted pod %s; %s", move.Pod.Name, move.Reason))
	case obstacle != nil && obstacle.ByBudget:
		g.refused[budgetKey(move.Pod)] = obstacle
	}
	return obstacle
}

// begin returns the record with one more move, and the count that will judge it.
func (g *gate) begin(before v1alpha1.WorkloadMoves, move moves.Move) v1alpha1.WorkloadMoves {
	policy, start, openAfter := g.survey.Policy, g.Clock.Now(), 0
	if move.StuckIn == "" {
		// The planner's tallies already have this pod as waiting, and every earlier move as landed.
		openAfter = g.planner.openSlots(move.Pod) - 1
	} else {
		start = start.Add(policy.FallbackAfter()) // The scheduler may let the replacement wait for its own domain first.
	}
	record := g.args.Begin(before, move, openAfter, start)
	last := &record.InFlight[len(before.InFlight)]
	if move.StuckIn != "" {
		last.ElsewhereAfter = int32(g.boundOutside(move.StuckIn, record.UID) + len(record.InFlight))
	}
	if placement.OwnerOf(move.Pod) == (placement.Owner{}) {
		last.Pods = int32(countBound(g.byController[record.UID]))
	}
	return record
}

// startingFor is how long after its creation a pod that is not Ready is taken to be starting, and not broken.
const startingFor = 10 * time.Minute

// checkOtherWorkloads holds maxUnavailable for the policy as a whole. Its workloads
// often serve the same clients, and a move ends when the replacement has a node.
func (g *gate) checkOtherWorkloads(pod *corev1.Pod) *moves.BlockReason {
	if len(g.byController) < 2 || !podutils.IsPodReady(pod) {
		return nil
	}
	if g.starting == nil {
		g.starting = new(0)
		for _, m := range g.survey.Pods {
			if m.Pod.Spec.NodeName != "" && !podutils.IsPodReady(m.Pod) && g.Clock.Since(m.Pod.CreationTimestamp.Time) < startingFor {
				*g.starting++
			}
		}
	}
	if *g.starting < g.args.Allowance(len(g.survey.Pods)) {
		return nil
	}
	obstacle := moves.Delay("the policy has as many pods starting as maxUnavailable allows")
	obstacle.RetryIn = time.Minute
	return obstacle
}

func budgetKey(pod *corev1.Pod) string { return fmt.Sprint(pod.Labels, podutils.IsPodReady(pod)) }

func (g *gate) workloadOf(pod *corev1.Pod) *moves.Workload {
	controller := moves.ControllerOf(pod)
	if g.workloads[controller] == nil {
		g.workloads[controller] = moves.WorkloadOf(g.byController[controller], g.Placement)
	}
	return g.workloads[controller]
}

// recordOf returns the journal's record of a workload, or a new one if that is about another version.
func (g *gate) recordOf(w *moves.Workload) v1alpha1.WorkloadMoves {
	if w == nil {
		return v1alpha1.WorkloadMoves{}
	}
	version := g.versionOf(w)
	for _, record := range g.Journal.of(g.survey.Policy) {
		if record.UID == w.UID && record.Version == version {
			return record
		}
	}
	return v1alpha1.WorkloadMoves{UID: w.UID, Workload: w.Name, Version: version}
}
