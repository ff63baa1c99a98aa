// Package balance keeps upstream's balance plugins from fighting a policy. They compare all nodes, but
// the replacement of a policy's pod goes to one domain. So they may evict it only for a better node there.
package balance

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	"sigs.k8s.io/descheduler/pkg/descheduler/evictions"
	"sigs.k8s.io/descheduler/pkg/framework/pluginregistry"
	frameworktypes "sigs.k8s.io/descheduler/pkg/framework/types"

	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// Guard makes upstream's balance plugins in a registry obey policies.
func Guard(registry pluginregistry.Registry, env *moves.Environment) {
	for name, better := range preferences {
		plugin := registry[name]
		build := plugin.PluginBuilder
		plugin.PluginBuilder = func(ctx context.Context, args runtime.Object, handle frameworktypes.Handle) (frameworktypes.Plugin, error) {
			return build(ctx, args, guardedHandle{handle, &guard{Evictor: handle.Evictor(), env: env, better: better, podsBefore: cache.NewExpiring()}})
		}
		registry[name] = plugin
	}
}

type guardedHandle struct {
	frameworktypes.Handle
	guard *guard
}

func (h guardedHandle) Evictor() frameworktypes.Evictor { return h.guard }

// guard wraps the eviction and is not a filter, because the plugins count only the pods that pass their filters.
type guard struct {
	frameworktypes.Evictor
	env    *moves.Environment
	better preference
	// podsBefore maps an origin to the pods that were on its node before the workload's first eviction from there.
	podsBefore *cache.Expiring
}

type origin struct {
	workload types.UID
	node     string
}

// comebackMemory is how long a replacement that has returned to the same node is protected from eviction.
const comebackMemory = 24 * time.Hour

// Evict implements [frameworktypes.Evictor].
func (g *guard) Evict(ctx context.Context, pod *corev1.Pod, options evictions.EvictOptions) error {
	policy, err := g.env.Placement.Policies().Of(pod)
	if err != nil {
		return fmt.Errorf("pod %s stays, because a replacement would wait: %w", klog.KObj(pod), err)
	}
	if policy == nil || !g.env.Obeys(pod) {
		return g.Evictor.Evict(ctx, pod, options)
	}
	// The scheduler's scores may not agree with the plugin on what is better.
	from := origin{moves.ControllerOf(pod), pod.Spec.NodeName}
	before, evictedBefore := g.podsBefore.Get(from)
	if evictedBefore && !before.(sets.Set[types.UID]).Has(pod.UID) {
		return fmt.Errorf("pod %s stays: it came to its node after a sibling was evicted from there", klog.KObj(pod))
	}
	node, blocked := g.betterNode(ctx, policy, pod)
	if blocked := cmp.Or(blocked, g.env.CheckController(ctx, pod)); blocked != nil {
		return fmt.Errorf("pod %s stays: %s", klog.KObj(pod), blocked.Text)
	}
	if err := g.Evictor.Evict(ctx, pod, options); err != nil {
		return err
	}
	if !evictedBefore {
		present := sets.New[types.UID]()
		for other := range g.env.Simulation().Cluster.PodsOn(from.node) {
			present.Insert(other.UID)
		}
		g.podsBefore.Set(from, present, comebackMemory)
	}
	g.env.Simulation().Vacate(pod)
	g.env.Simulation().Book(pod, node)
	return nil
}

func (g *guard) betterNode(ctx context.Context, policy *placement.Policy, pod *corev1.Pod) (string, *moves.BlockReason) {
	simulation := g.env.Simulation()
	source := simulation.Cluster.Node(pod.Spec.NodeName)
	if source == nil {
		return "", moves.Block("its node is gone")
	}
	distribution, blocked := g.env.PodDistribution(policy, g.env.PodsIn(pod.Namespace))
	if blocked != nil {
		return "", blocked
	}
	// The plugins evict many pods at once. Whichever replacement takes which slot, each domain that is not above its target gets its pods back.
	domain := policy.DomainOf(source)
	if policy.DistributionFor(pod, distribution.CountsByOwner, g.env.Placement).Misplaced(domain) {
		domain, blocked = g.env.ReplacementDomain(ctx, simulation, distribution, pod)
		if blocked != nil {
			return "", blocked
		}
	}
	isBetter := g.better(simulation.Cluster, pod)
	result, err := simulation.FindIn(ctx, pod, policy, domain, func(node *corev1.Node) bool {
		return node != source && !loadwatcher.IsTainted(node) && isBetter(node)
	})
	switch {
	case err != nil:
		return "", moves.Block("%v", err)
	case result.Node == nil:
		return "", moves.Block("policy %s would send its replacement to %s, which has no better node for it", policy.Name(), policy.Describe(domain))
	}
	return result.Node.Name, nil
}
