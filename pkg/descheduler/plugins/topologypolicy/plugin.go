// Package topologypolicy is the descheduler plugin that moves pods to where their TopologySchedulingPolicy wants them.
package topologypolicy

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	"sigs.k8s.io/descheduler/pkg/framework/pluginregistry"
	frameworktypes "sigs.k8s.io/descheduler/pkg/framework/types"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/multicluster"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// Name is the plugin's name in a DeschedulerPolicy.
const Name = "RemovePodsViolatingTopologySchedulingPolicy"

// Environment is what the plugin needs beyond upstream's handle. Its instances in all profiles share one.
type Environment struct {
	*moves.Environment
	Store *StatusStore
	// Members are the clusters behind virtual nodes. There may be none.
	Members *multicluster.MemberClusters
}

// Plugin can be enabled at balance or at deschedule.
type Plugin struct {
	*Environment
	args     *Args
	selector labels.Selector
	tracker  *moves.MoveTracker
	checker  *moves.Checker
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
		return &Plugin{
			Environment: env, args: args, selector: selector, checker: env.Checker(&args.Limits, handle.Evictor()),
			tracker: &moves.MoveTracker{Env: env.Environment, Limits: &args.Limits, Plugin: Name, Evictor: handle.Evictor()},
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

// Balance makes one pass over the policies. It evicts only from the nodes given.
func (pl *Plugin) Balance(ctx context.Context, nodes []*corev1.Node) *frameworktypes.Status {
	// 1. Count every policy's matching pods.
	passes := pl.countPods()
	// 2. Follow the moves in flight. Each record is written separately, so that one failed write holds up no other.
	var errs []error
	var records []v1alpha1.WorkloadMoves
	for _, c := range passes {
		for _, record := range pl.Store.Records(c.distribution.Policy) {
			errs = append(errs, pl.tracker.Follow(ctx, c, record))
		}
		records = append(records, pl.Store.Records(c.distribution.Policy)...)
	}
	errs = append(errs, pl.tracker.RestoreUntracked(ctx, pl.args.Namespaces, records))
	// 3. Plan, check and act. A policy with moves in flight waits, so that each change in its counts has one cause.
	sources := sets.New[string]()
	for _, node := range nodes {
		sources.Insert(node.Name)
	}
	for _, c := range passes {
		stuck := c.stuckPods()
		switch paused := c.whyPaused(); {
		case len(stuck)+len(misplacedPods(c.distribution, c.Placement)) == 0:
		case paused == "":
			c.rebalance(ctx, sources, stuck)
		case c.DryRun:
			c.Reporter.Report(ctx, c.reference(), moves.Delayed, paused)
		default:
			klog.FromContext(ctx).V(4).Info("Planning no moves", "policy", klog.KObj(c.distribution.Policy.Object), "reason", paused)
		}
	}
	return &frameworktypes.Status{Err: errors.Join(errs...)}
}

// policyPass is one policy during one pass. It is also the policy's [moves.Store].
type policyPass struct {
	*Plugin
	distribution *placement.PodDistribution
	// byController groups the pods of the distribution.
	byController map[types.UID][]*corev1.Pod
	planner      *Planner // set by rebalance
}

func (pl *Plugin) countPods() []*policyPass {
	policies := pl.Placement.Policies()
	matching := map[*placement.Policy][]*corev1.Pod{}
	for _, pod := range pl.PodsIn(corev1.NamespaceAll) {
		if policy, _ := policies.Of(pod); policy != nil && pl.Stays(pod) {
			matching[policy] = append(matching[policy], pod)
		}
	}
	all := policies.All()
	pl.Store.keepOnly(all)
	var passes []*policyPass
	for _, policy := range all {
		if policy.Err == nil && pl.args.Namespaces.Has(policy.Namespace()) {
			passes = append(passes, &policyPass{Plugin: pl, distribution: policy.PodDistribution(matching[policy], pl.Node, pl.Placement), byController: moves.ByController(matching[policy])})
		}
	}
	return passes
}

// whyPaused says why no move is planned for the policy now, or returns "".
func (c *policyPass) whyPaused() string {
	switch policy := c.distribution.Policy; {
	case policy.Object.Spec.Rebalance == v1alpha1.RebalanceNever:
		return "the policy has rebalance: Never"
	case slices.ContainsFunc(c.Store.Records(policy), func(r v1alpha1.WorkloadMoves) bool { return len(r.InFlight) > 0 }):
		return "a running descheduler has moves in flight"
	case slices.ContainsFunc(c.distribution.Pods, c.hasUnknownReplicaSet):
		return "the ReplicaSet of a new pod is not known yet"
	}
	return ""
}

// hasUnknownReplicaSet tells whether a new pod's ReplicaSet is missing from the cache, so that a new revision would look like
// a workload of its own. A watch can be a minute behind after an outage. If the pod is older, its ReplicaSet is gone.
func (c *policyPass) hasUnknownReplicaSet(m placement.MatchingPod) bool {
	return m.Owner.Kind == placement.KindReplicaSet && c.Clock.Since(m.Pod.CreationTimestamp.Time) < 2*time.Minute &&
		c.Placement.ReplicaSet(m.Pod.Namespace, m.Owner) == nil
}

func (c *policyPass) rebalance(ctx context.Context, sources sets.Set[string], stuck []placement.MatchingPod) {
	g := &mover{policyPass: c, sources: sources, workloads: map[types.UID]*moves.Workload{}, rejected: map[string]*moves.BlockReason{}}
	c.planner = &Planner{
		PodDistribution: c.distribution, Sources: c.Placement, Simulation: c.Simulation(), Stuck: stuck, Members: c.Members,
		StableSince: c.stableSince(), LookAhead: c.DryRun,
	}
	if !c.SingleRun || c.DryRun { // A single run waits for its surges, and would not end for as long as a probe lasts.
		c.planner.ProbeTimeout = c.args.ProbeTimeout.Duration
	}
	blockReasons := c.planner.Run(ctx, g)
	c.Requeue(0)
	for _, blocked := range blockReasons {
		c.Requeue(blocked.RetryIn)
	}
	event, note := moves.Summarize(blockReasons)
	if note == "" || (g.moving != nil && !g.probing) {
		return
	}
	if short := c.distribution.BelowTarget(); event == moves.Blocked && len(short) > 0 {
		note = c.distribution.Explain(short) + "; " + note
	}
	c.Reporter.Report(ctx, c.reference(), event, note)
}

func (pl *Plugin) stableSince() time.Time { return pl.Clock.Now().Add(-pl.args.NodeStableFor.Duration) }

func (c *policyPass) reference() corev1.ObjectReference {
	object := c.distribution.Policy.Object
	return corev1.ObjectReference{
		APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: "TopologySchedulingPolicy", Namespace: object.Namespace, Name: object.Name, UID: object.UID,
		ResourceVersion: object.ResourceVersion,
	}
}
