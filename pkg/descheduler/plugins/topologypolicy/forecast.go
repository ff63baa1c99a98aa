package topologypolicy

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
)

// Forecaster tells what the plugin would do, with the plugin's own planner and checks. It evicts nothing.
type Forecaster struct {
	// Environment needs only Clock, Placement, Pods, Released, Surge, Schedulers, Routing and EvictorLog.
	*moves.Environment
	// Args is nil if the plugin is off.
	Args    *Args
	Filters moves.Filters
	// Sources are the nodes that pods may be evicted from.
	Sources sets.Set[string]
}

// Run returns the moves in their order, and why the other misplaced pods stay. The planner's distribution
// may have simulated pods, so the checks use the real matching pods. Run ignores nodeStableFor.
func (f *Forecaster) Run(ctx context.Context, planner *Planner, matching []*corev1.Pod) ([]moves.Move, []*moves.BlockReason) {
	g := &forecastMover{}
	switch policy := planner.PodDistribution.Policy; {
	case policy.Object.Spec.Rebalance == v1alpha1.RebalanceNever:
		g.closed = moves.Block("the policy has rebalance: Never")
	case f.Args == nil || !f.Args.Namespaces.Has(policy.Namespace()):
		g.closed = moves.Block("the descheduler does not run %s for this namespace", Name)
	default:
		selector, _ := f.Args.Selector() // Validate has checked the selector.
		plugin := &Plugin{
			Environment: &Environment{Environment: f.Environment, Store: NewStatusStore(nil)},
			args:        f.Args, selector: selector, checker: f.Checker(&f.Args.Limits, f.Filters),
		}
		planner.ProbeTimeout = f.Args.ProbeTimeout.Duration
		c := &policyPass{Plugin: plugin, distribution: planner.PodDistribution, byController: moves.ByController(matching)}
		g.mover = &mover{policyPass: c, sources: f.Sources, workloads: map[types.UID]*moves.Workload{}}
	}
	planner.LookAhead, planner.StableSince = true, f.Clock.Now().Add(time.Hour)
	blockReasons := planner.Run(ctx, g)
	return g.planned, blockReasons
}

type forecastMover struct {
	// Either mover or closed is set.
	*mover
	closed  *moves.BlockReason
	planned []moves.Move
}

// Check implements [Mover].
func (g *forecastMover) Check(pod *corev1.Pod) (moves.Permit, *moves.BlockReason) {
	if g.closed != nil {
		return moves.Permit{}, g.closed
	}
	permit, blocked := g.mover.Check(pod)
	if blocked == outOfScope {
		blocked = moves.Block("the descheduler's labelSelector or nodeSelector leaves pods out")
	}
	return permit, blocked
}

// CarryOut implements [Mover]. A budget that allows one eviction is assumed to allow the next, once the replacement is Ready.
func (g *forecastMover) CarryOut(_ context.Context, move moves.Move) *moves.BlockReason {
	if budget := g.Surge.ExhaustedBudget(move.Pod); budget != nil && move.Release == nil {
		return moves.Permit{NoSurge: move.NoSurge, NoEviction: moves.Block("the disruption budget %s allows no eviction now", budget.Name)}.Blocked()
	}
	g.planned = append(g.planned, move)
	return nil
}
