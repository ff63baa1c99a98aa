// Package drain is the descheduler plugin that unblocks a drain. It moves a pod off a draining node by surge
// if a disruption budget rejects its eviction. It never evicts a pod before its replacement is available.
package drain

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/descheduler/pkg/framework/pluginregistry"
	frameworktypes "sigs.k8s.io/descheduler/pkg/framework/types"
	"sigs.k8s.io/descheduler/pkg/utils"

	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
)

// Name is the plugin's name in a DeschedulerPolicy.
const Name = "ReplacePodsOnDrainingNodes"

// Environment is what the plugin needs beyond upstream's handle. Its instances in all profiles share one.
type Environment struct {
	*moves.Environment
	Store Store
}

// Plugin can be enabled at balance or at deschedule.
type Plugin struct {
	*Environment
	args     *Args
	selector labels.Selector
	handle   frameworktypes.Handle
	checker  *moves.Checker
	tracker  *moves.MoveTracker
}

var (
	_ frameworktypes.BalancePlugin    = &Plugin{}
	_ frameworktypes.DeschedulePlugin = &Plugin{}
)

// Register adds the plugin to a registry. The environment may be filled in later, until a profile is built.
func Register(registry pluginregistry.Registry, env *Environment) {
	build := func(_ context.Context, object runtime.Object, handle frameworktypes.Handle) (frameworktypes.Plugin, error) {
		args := object.(*Args)
		selector, err := args.Selector()
		env.HasDrainHelper = true
		return &Plugin{
			Environment: env, args: args, selector: selector, handle: handle, checker: env.Checker(args.limits(), handle.Evictor()),
			// A drain that is blocked stays so until we succeed, and a surge that fails disturbs no pod.
			tracker: &moves.MoveTracker{Env: env.Environment, Limits: args.limits(), Plugin: Name, Evictor: handle.Evictor(), KeepsTrying: true},
		}, err
	}
	pluginregistry.Register(Name, build, &Plugin{}, &Args{}, Validate, SetDefaults, registry)
}

// Name implements [frameworktypes.Plugin].
func (*Plugin) Name() string { return Name }

// Deschedule is Balance.
func (pl *Plugin) Deschedule(ctx context.Context, nodes []*corev1.Node) *frameworktypes.Status {
	return pl.Balance(ctx, nodes)
}

// pass is one call of Balance. It is also the plugin's [moves.Store].
type pass struct {
	*Plugin
	// byController caches podsOf, by namespace.
	byController map[string]map[types.UID][]*corev1.Pod
}

// Balance makes one pass over the draining nodes among those given.
func (pl *Plugin) Balance(ctx context.Context, nodes []*corev1.Node) *frameworktypes.Status {
	p := &pass{Plugin: pl, byController: map[string]map[types.UID][]*corev1.Pod{}}
	pl.Store.resume(pl.Released.All(), pl.args.ReplacementTimeout.Duration)
	errs := []error{pl.tracker.Follow(ctx, p, pl.Store.Records()...)}
	errs = append(errs, pl.tracker.RestoreUntracked(ctx, pl.args.Namespaces, pl.Store.Records()))
	for _, node := range nodes {
		if moves.IsDraining(node) {
			errs = append(errs, p.unblock(ctx, node))
		}
	}
	return &frameworktypes.Status{Err: errors.Join(errs...)}
}

// unblock starts a surge for each pod of a node whose eviction a budget rejects. It leaves the other pods to whoever drains the node.
func (p *pass) unblock(ctx context.Context, node *corev1.Node) error {
	pods, err := p.handle.GetPodsAssignedToNodeFunc()(node.Name, func(pod *corev1.Pod) bool {
		return p.Stays(pod) && !utils.IsDaemonsetPod(pod.OwnerReferences) && p.args.Namespaces.Has(pod.Namespace) && p.selector.Matches(labels.Set(pod.Labels))
	})
	var blockReasons []*moves.BlockReason
	for _, pod := range pods {
		p.Requeue(0) // A budget may run out later.
		if budget := p.Surge.ExhaustedBudget(pod); budget != nil {
			if blocked := p.try(ctx, node, pod, budget.Name); blocked != nil {
				blocked.Log(ctx, pod)
				p.Requeue(blocked.RetryIn)
				blockReasons = append(blockReasons, blocked)
			}
		}
	}
	if event, note := moves.Summarize(blockReasons); note != "" {
		p.Reporter.Report(ctx, moves.NodeReference(node), event, "a disruption budget blocks the drain, and "+note)
	}
	return err
}

func (p *pass) try(ctx context.Context, node *corev1.Node, pod *corev1.Pod, budget string) *moves.BlockReason {
	siblings := p.podsOf(pod.Namespace, moves.ControllerOf(pod))
	if len(siblings) == 0 {
		return moves.CacheChanged
	}
	w := moves.WorkloadOf(siblings, p.Placement)
	record := p.Store.recordOf(w)
	if len(record.InFlight) > 0 {
		return moves.Skip("a pod of the workload is already moving")
	}
	if p.Store.inFlight() >= *p.args.MaxConcurrentMoves {
		return moves.Delay("as many moves are in flight as maxConcurrentMoves allows")
	}
	permit, blocked := p.checker.Check(pod, w, record)
	if permit.NoSurge.Text != "" {
		return moves.Block("pods of %s cannot be moved by surge, because %s", w.Name, permit.NoSurge.Text)
	}
	if blocked := cmp.Or(blocked, p.checkPolicy(ctx, pod)); blocked != nil {
		return blocked
	}
	move := moves.Move{Pod: pod, Cause: moves.Draining, Release: permit.Release,
		Reason: fmt.Sprintf("node %s is draining, and the disruption budget %s allows no eviction", node.Name, budget)}
	if blocked := p.plan(ctx, &move); blocked != nil {
		return blocked
	}
	// The pod's own deadline must leave time for that node, and then for the replacement to start.
	move.Release.Deadline.Time = move.Release.Deadline.Add(p.args.ReplacementTimeout.Duration)
	_, blocked = p.tracker.Start(ctx, p, record, move)
	if blocked == nil {
		p.Simulation().Book(pod, move.Node)
	}
	if blocked == nil && !p.DryRun {
		p.Reporter.ReportMoveOff(ctx, node, move)
	}
	return blocked
}

// plan looks for the replacement's node. Without one the surge goes ahead too, since the waiting replacement
// is what makes an autoscaler add a node. It does not if the pod itself is in the way.
func (p *pass) plan(ctx context.Context, move *moves.Move) *moves.BlockReason {
	isOpen := func(node *corev1.Node) bool { return !moves.IsDraining(node) }
	result, err := p.Simulation().Keeping(move.Release.Applied(move.Pod)).Find(ctx, move.Pod, isOpen)
	switch {
	case err != nil:
		move.Reason += fmt.Sprintf("; it is not known where the replacement fits: %v", err)
	case result.Node != nil:
		move.Node = result.Node.Name
	default:
		if without, err := p.Simulation().Find(ctx, move.Pod, isOpen); err == nil && without.Node != nil {
			return moves.Block("pod %s cannot be moved by surge, because a replacement fits only once it is gone: %s", klog.KObj(move.Pod), result)
		}
		move.Reason += fmt.Sprintf("; the replacement waits for a node (%s)", result)
	}
	return nil
}

// checkPolicy blocks the move of a pod whose replacement would stay gated.
func (p *pass) checkPolicy(ctx context.Context, pod *corev1.Pod) *moves.BlockReason {
	policy, err := p.Placement.Policies().Of(pod)
	switch {
	case err != nil:
		return moves.Block("a replacement would wait: %v", err)
	case policy == nil:
		return nil
	}
	return p.CheckController(ctx, pod)
}

// podsOf returns the pods of a controller that stay.
func (p *pass) podsOf(namespace string, controller types.UID) []*corev1.Pod {
	if p.byController[namespace] == nil {
		p.byController[namespace] = p.StayingByController(namespace)
	}
	return p.byController[namespace][controller]
}
