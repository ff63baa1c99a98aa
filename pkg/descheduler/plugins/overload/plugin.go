// Package overload is the descheduler plugin that taints hot nodes, and moves a pod off each overloaded one to a node that can take it.
package overload

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/descheduler/pkg/framework/pluginregistry"
	frameworktypes "sigs.k8s.io/descheduler/pkg/framework/types"

	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher"
)

// Name is the plugin's name in a DeschedulerPolicy.
const Name = "RelieveOverloadedNodes"

// Environment is what the plugin needs beyond upstream's handle.
type Environment struct {
	*moves.Environment
	// Watcher is polled by the loop, at least once before the first pass.
	Watcher *loadwatcher.Watcher
	Store   *ConfigMapStore
}

// Plugin is enabled at balance, in one profile.
type Plugin struct {
	*Environment
	args     *Args
	selector labels.Selector
	handle   frameworktypes.Handle
	checker  *moves.Checker
	tracker  *moves.MoveTracker
	// actedOn is the last snapshot that led to taints and plans. Passes come more often than polls.
	actedOn *loadwatcher.Snapshot
}

var _ frameworktypes.BalancePlugin = &Plugin{}

// Register adds the plugin to a registry. The environment may be filled in later, until a profile is built.
func Register(registry pluginregistry.Registry, env *Environment) {
	build := func(_ context.Context, object runtime.Object, handle frameworktypes.Handle) (frameworktypes.Plugin, error) {
		args := object.(*Args)
		selector, err := args.Selector()
		return &Plugin{
			Environment: env, args: args, selector: selector, handle: handle, checker: env.Checker(&args.Limits, handle.Evictor()),
			tracker: &moves.MoveTracker{Env: env.Environment, Limits: &args.Limits, Plugin: Name, Evictor: handle.Evictor()},
		}, err
	}
	pluginregistry.Register(Name, build, &Plugin{}, &Args{}, Validate, SetDefaults, registry)
}

// Name implements [frameworktypes.Plugin].
func (*Plugin) Name() string { return Name }

// pass is one call of Balance. It is also the plugin's [moves.Store].
type pass struct {
	*Plugin
	load *loadwatcher.Snapshot
	now  time.Time
	// arriving is the usage that recent moves add to each node, which the node's averages do not fully show yet.
	arriving map[string]loadwatcher.Usage
	// byController caches podsByController, by namespace.
	byController map[string]map[types.UID][]*corev1.Pod
	// moving are the workloads that this pass has released or evicted a pod of. A dry run does not store them.
	moving sets.Set[types.UID]
}

// Balance makes one pass. The watcher has already left out the nodes that the policy's nodeSelector does.
func (pl *Plugin) Balance(ctx context.Context, _ []*corev1.Node) *frameworktypes.Status {
	p := &pass{
		Plugin: pl, load: pl.Watcher.Latest(), now: pl.Clock.Now(),
		arriving: map[string]loadwatcher.Usage{}, byController: map[string]map[types.UID][]*corev1.Pod{}, moving: sets.New[types.UID](),
	}
	// 1. Follow the moves in flight.
	storeErr := pl.Store.refresh(ctx)
	if storeErr == nil {
		storeErr = pl.tracker.Follow(ctx, p, pl.Store.Records()...)
	}
	restoreErr := pl.tracker.RestoreUntracked(ctx, pl.args.Namespaces, pl.Store.Records())
	if p.load == pl.actedOn {
		return &frameworktypes.Status{Err: errors.Join(storeErr, restoreErr)}
	}
	pl.actedOn = p.load
	// 2. Taint every hot node before any pod is evicted, so that no replacement goes to one.
	overloaded, taintErr := p.taint(ctx)
	// 3. Plan, check and act.
	if storeErr == nil {
		p.relieveAll(ctx, overloaded)
	}
	return &frameworktypes.Status{Err: errors.Join(storeErr, restoreErr, taintErr)}
}

// taint adds the load taint to hot nodes and removes it from others. It returns the overloaded nodes that have it.
func (p *pass) taint(ctx context.Context) ([]*corev1.Node, error) {
	nodes, err := p.Nodes.List(labels.Everything())
	errs := []error{err}
	var overloaded []*corev1.Node
	for _, node := range nodes {
		status := p.load.Nodes[node.Name]
		if hot := status.IsHot(); hot != loadwatcher.IsTainted(node) {
			if !p.DryRun {
				if err := loadwatcher.SetTaint(ctx, p.handle.ClientSet(), node.Name, hot); err != nil {
					errs = append(errs, err)
					continue
				}
			}
			switch note := fmt.Sprintf("the node is %s: %s", status.State, status.Why); {
			case hot:
				p.Reporter.Report(ctx, moves.NodeReference(node), moves.Tainted, note)
			case status.State == "":
				p.Reporter.Report(ctx, moves.NodeReference(node), moves.Untainted, "the node's load is not watched")
			default:
				p.Reporter.Report(ctx, moves.NodeReference(node), moves.Untainted, note)
			}
		}
		if status.State == loadwatcher.Overloaded {
			overloaded = append(overloaded, node)
		}
	}
	return overloaded, errors.Join(errs...)
}

// podsByController returns a namespace's pods that hold a slot, by controller.
func (p *pass) podsByController(namespace string) map[types.UID][]*corev1.Pod {
	if p.byController[namespace] == nil {
		p.byController[namespace] = p.StayingByController(namespace)
	}
	return p.byController[namespace]
}
