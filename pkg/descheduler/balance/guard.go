// Package balance keeps upstream's balance plugins from fighting a policy. They compare all nodes, but
// the replacement of a policy's pod goes to one domain. So they may evict it only for a better node there.
package balance

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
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
			pods := handle.SharedInformerFactory().Core().V1().Pods().Lister()
			return build(ctx, args, guardedHandle{handle, &guard{Evictor: handle.Evictor(), env: env, pods: pods, better: better, left: cache.NewExpiring()}})
		}
		registry[name] = plugin
	}
}

type guardedHandle struct {
	frameworktypes.Handle
	guard *guard
}

func (h guardedHandle) Evictor() frameworktypes.Evictor { return h.guard }

// guard steps in at the eviction and not in a filter, because the plugins count only the pods that pass their filters.
type guard struct {
	frameworktypes.Evictor
	env    *moves.Environment
	pods   corelisters.PodLister
	better preference
	// left has a workload's pods on a node as they were before its first eviction from there, by origin.
	left *cache.Expiring
}

type origin struct {
	workload types.UID
	node     string
}

// comebackMemory is how long a replacement that has come back stays.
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
	before, evictedBefore := g.left.Get(from)
	if evictedBefore && !before.(sets.Set[types.UID]).Has(pod.UID) {
		return fmt.Errorf("pod %s stays: it came to its node after a sibling was evicted from there", klog.KObj(pod))
	}
	node, obstacle := g.betterNode(ctx, policy, pod)
	if obstacle := cmp.Or(obstacle, g.env.CheckController(ctx, pod)); obstacle != nil {
		return fmt.Errorf("pod %s stays: %s", klog.KObj(pod), obstacle.Text)
	}
	if err := g.Evictor.Evict(ctx, pod, options); err != nil {
		return err
	}
	if !evictedBefore {
		present := sets.New[types.UID]()
		for other := range g.env.Room().Cluster.PodsOn(from.node) {
			present.Insert(other.UID)
		}
		g.left.Set(from, present, comebackMemory)
	}
	g.env.Room().Vacate(pod)
	g.env.Room().Book(pod, node)
	return nil
}

func (g *guard) betterNode(ctx context.Context, policy *placement.Policy, pod *corev1.Pod) (string, *moves.BlockReason) {
	room := g.env.Room()
	source := room.Cluster.Node(pod.Spec.NodeName)
	if source == nil {
		return "", moves.Block("its node is gone")
	}
	neighbours, _ := g.pods.Pods(pod.Namespace).List(labels.Everything()) // A lister's List does not fail.
	// The plugins evict many pods at once. Whichever replacement takes which slot, each domain that is not above its target gets its pods back.
	domain := policy.DomainOf(source)
	if policy.Err != nil || policy.DistributionFor(pod, g.env.Survey(policy, neighbours).CountsByOwner, g.env.Placement).Misplaced(domain) {
		var obstacle *moves.BlockReason
		domain, obstacle = g.env.ReplacementDomain(ctx, policy, pod, neighbours)
		if obstacle != nil {
			return "", obstacle
		}
	}
	isBetter := g.better(room.Cluster, pod)
	result, err := room.FindIn(ctx, pod, policy, domain, func(node *corev1.Node) bool {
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
