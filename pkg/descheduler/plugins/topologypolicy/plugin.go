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
	Members  *multicluster.MemberClusters
	recounts []*recount
}

// Plugin can be enabled at balance or at deschedule.
type Plugin struct {
	*Environment
	args     *Args
	selector labels.Selector
	tracker  *moves.MoveTracker
	checker  *moves.Checker
	recount  *recount
	// eventsLeft is how many more events about blocked moves the current pass may write.
	eventsLeft int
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
		own := &recount{}
		env.recounts = append(env.recounts, own)
		return &Plugin{
			Environment: env, recount: own, args: args, selector: selector, checker: env.Checker(&args.Limits, handle.Evictor()),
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
	// 1. Count the policies' matching pods.
	policies := pl.Placement.Policies()
	passes := pl.countPods(policies)
	// 2. Follow the moves in flight. Each record is written separately, so that one failed write holds up no other.
	var errs []error
	for _, c := range passes {
		for _, record := range c.records() {
			errs = append(errs, pl.tracker.Follow(ctx, c, record))
		}
	}
	errs = append(errs, pl.tracker.RestoreUntracked(ctx, pl.args.Namespaces, pl.Store.Records(policies.All()...)))

	// 3. Plan, check and act. Slots with moves in flight wait, so that each change in their counts has one cause.
	sources := sets.New[string]()
	for _, node := range nodes {
		sources.Insert(node.Name)
	}
	pl.eventsLeft = maxEventsPerPass
	nodeLabels := labelValues{}
	for _, c := range passes {
		stuck := c.stuckPods()
		var crowded []placement.Crowding
		if len(stuck)+len(misplacedPods(c.distribution, c.Placement)) == 0 {
			crowded = c.crowdedPods(nodeLabels)
			if len(crowded) == 0 {
				continue
			}
		}
		pl.countAgain(c.distribution.Policy.Namespace()) // Under a cluster policy, that of the workload.
		switch paused := c.whyPaused(); {
		case paused == "":
			c.rebalance(ctx, sources, stuck, crowded)
		case c.DryRun:
			c.Reporter.Report(ctx, c.reference(), moves.Delayed, paused)
		default:
			klog.FromContext(ctx).V(4).Info("Planning no moves", "policy", c.distribution.Policy.Key(), "reason", paused)
		}
	}
	return &frameworktypes.Status{Err: errors.Join(errs...)}
}

// maxEventsPerPass keeps thousands of blocked workloads from holding up the moves of the others. The rest are reported by later passes.
const maxEventsPerPass = 100

// whyPaused says why no move is planned for the policy now, or returns "".
func (c *policyPass) whyPaused() string {
	switch policy := c.distribution.Policy; {
	case policy.Object.Spec.Rebalance == v1alpha1.RebalanceNever:
		return "the policy has rebalance: Never"
	case slices.ContainsFunc(c.records(), func(r v1alpha1.WorkloadMoves) bool { return len(r.InFlight) > 0 }):
		return "a running descheduler has moves in flight"
	case c.isAtClusterLimit():
		return "as many moves are in flight as maxConcurrentMoves allows"
	case slices.ContainsFunc(c.distribution.Pods, c.hasUnknownReplicaSet):
		return "the ReplicaSet of a new pod is not known yet"
	}
	return ""
}

func (pl *Plugin) isAtClusterLimit() bool {
	inFlight, _ := pl.Store.inFlight(pl.Clock.Now())
	return inFlight >= *pl.args.MaxConcurrentMoves
}

// hasUnknownReplicaSet tells whether a new pod's ReplicaSet is missing from the cache, so that a new revision would look like
// a workload of its own. A watch can be a minute behind after an outage. If the pod is older, its ReplicaSet is gone.
func (c *policyPass) hasUnknownReplicaSet(m placement.MatchingPod) bool {
	return m.Owner.Kind == placement.KindReplicaSet && c.Clock.Since(m.Pod.CreationTimestamp.Time) < 2*time.Minute &&
		c.Placement.ReplicaSet(m.Pod.Namespace, m.Owner) == nil
}

func (c *policyPass) rebalance(ctx context.Context, sources sets.Set[string], stuck []placement.MatchingPod, crowded []placement.Crowding) {
	g := &mover{policyPass: c, sources: sources, workloads: map[types.UID]*moves.Workload{}, rejected: map[string]*moves.BlockReason{}}
	c.planner = &Planner{
		PodDistribution: c.distribution, Sources: c.Placement, Simulation: c.Simulation(), Stuck: stuck, Crowded: crowded, Members: c.Members,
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
	if c.eventsLeft == 0 {
		c.Requeue(time.Second)
	} else if c.Reporter.Report(ctx, c.reference(), event, c.subject()+note) {
		c.eventsLeft--
	}
}

func (pl *Plugin) stableSince() time.Time { return pl.Clock.Now().Add(-pl.args.NodeStableFor.Duration) }
