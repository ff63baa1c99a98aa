package topologypolicy

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/descheduler/pkg/descheduler/evictions"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
)

// Forecaster tells what the plugin would do, with the plugin's own planner and checks. It evicts nothing.
type Forecaster struct {
	// Environment needs only Clock, Inventory, Schedulers, Routing and EvictorLog.
	*moves.Environment
	// Args is nil if the plugin is off.
	Args    *Args
	Filters moves.Filters
	// Sources are the nodes that pods may be evicted from.
	Sources sets.Set[string]
	// Refusal stands in for the Eviction API.
	Refusal func(*corev1.Pod) *moves.BlockReason
}

// Run returns the moves in their order, and what keeps the other misplaced pods in place. The planner's
// survey may be imagined, so the checks go by the members as they are. It waits for no node to be stable.
func (f *Forecaster) Run(ctx context.Context, planner *Planner, members []*corev1.Pod) ([]moves.Move, []*moves.BlockReason) {
	g := &forecastGate{refusal: f.Refusal}
	switch policy := planner.Survey.Policy; {
	case policy.Object.Spec.Rebalance == v1alpha1.RebalanceNever:
		g.closed = moves.Block("the policy has rebalance: Never")
	case f.Args == nil || !f.Args.Namespaces.Has(policy.Namespace()):
		g.closed = moves.Block("the descheduler does not run %s for this namespace", Name)
	default:
		selector, _ := f.Args.Selector() // It is validated.
		plugin := &Plugin{
			Environment: &Environment{Environment: f.Environment, Journal: NewJournal(nil)},
			args:        f.Args, selector: selector, mover: moves.Mover{Evictor: unarmed{f.Filters}},
		}
		c := &policyCase{Plugin: plugin, survey: planner.Survey, byController: byController(members)}
		g.gate = &gate{policyCase: c, sources: f.Sources, workloads: map[types.UID]*moves.Workload{}}
	}
	planner.LookAhead, planner.StableSince = true, f.Clock.Now().Add(time.Hour)
	obstacles := planner.Run(ctx, g)
	return g.planned, obstacles
}

type forecastGate struct {
	// Either gate or closed is set.
	gate    *gate
	closed  *moves.BlockReason
	refusal func(*corev1.Pod) *moves.BlockReason
	planned []moves.Move
}

// Check implements [Gate].
func (g *forecastGate) Check(pod *corev1.Pod) *moves.BlockReason {
	if g.closed != nil {
		return g.closed
	}
	if obstacle := g.gate.Check(pod); obstacle != silent {
		return obstacle
	}
	return moves.Block("the descheduler's labelSelector or nodeSelector leaves pods out")
}

// CarryOut implements [Gate].
func (g *forecastGate) CarryOut(_ context.Context, move moves.Move) *moves.BlockReason {
	obstacle := g.refusal(move.Pod)
	if obstacle == nil {
		g.planned = append(g.planned, move)
	}
	return obstacle
}

type unarmed struct{ moves.Filters }

func (unarmed) Evict(context.Context, *corev1.Pod, evictions.EvictOptions) error {
	return errors.New("a forecast evicts nothing")
}
