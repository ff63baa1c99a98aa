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
	corelisters "k8s.io/client-go/listers/core/v1"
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
	Journal *Journal
	// Members are the clusters behind virtual nodes. There may be none.
	Members *multicluster.Members
}

// Plugin can be enabled at balance or at deschedule.
type Plugin struct {
	*Environment
	args     *Args
	selector labels.Selector
	mover    moves.Mover
	pods     corelisters.PodLister
	nodes    corelisters.NodeLister
}

var (
	_ frameworktypes.BalancePlugin    = &Plugin{}
	_ frameworktypes.DeschedulePlugin = &Plugin{}
)

// Register adds the plugin to a registry. The environment may be filled in later, until a profile is built.
func Register(registry pluginregistry.Registry, env *Environment) {
	build := func(_ context.Context, object runtime.Object, handle frameworktypes.Handle) (frameworktypes.Plugin, error) {
		core := handle.SharedInformerFactory().Core().V1()
		pl := &Plugin{
			Environment: env, args: object.(*Args),
			mover: moves.Mover{Plugin: Name, Evictor: handle.Evictor(), Denials: env.Denials}, pods: core.Pods().Lister(), nodes: core.Nodes().Lister(),
		}
		var err error
		pl.selector, err = pl.args.Selector()
		return pl, err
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
	// 1. Count every policy's members.
	cases, err := pl.survey()
	if err != nil {
		return &frameworktypes.Status{Err: err}
	}
	// 2. Judge the moves in flight.
	var errs []error
	for _, c := range cases {
		errs = append(errs, c.follow(ctx))
	}
	// 3. Plan, check and evict. A policy with moves in flight waits, so that each verdict has one cause.
	sources := sets.New[string]()
	for _, node := range nodes {
		sources.Insert(node.Name)
	}
	for _, c := range cases {
		stuck := c.stuckMembers()
		switch rest := c.whyRest(); {
		case len(stuck)+len(misplacedMembers(c.survey, c.Placement)) == 0:
		case rest == "":
			c.rebalance(ctx, sources, stuck)
		case c.DryRun:
			c.Reporter.Report(ctx, c.reference(), moves.Delayed, rest)
		}
	}
	return &frameworktypes.Status{Err: errors.Join(errs...)}
}

// policyCase is one policy during one pass.
type policyCase struct {
	*Plugin
	survey *placement.PodDistribution
	// byController has the pods of the survey.
	byController map[types.UID][]*corev1.Pod
}

func (pl *Plugin) survey() ([]*policyCase, error) {
	policies := pl.Placement.Policies()
	pods, err := pl.pods.List(labels.Everything())
	if err != nil {
		return nil, err
	}
	members := map[*placement.Policy][]*corev1.Pod{}
	for _, pod := range pods {
		if policy, _ := policies.Of(pod); policy != nil && pl.Stays(pod) {
			members[policy] = append(members[policy], pod)
		}
	}
	all := policies.All()
	pl.Journal.keepOnly(all)
	var cases []*policyCase
	for _, policy := range all {
		if policy.Err != nil || !pl.args.Namespaces.Has(policy.Namespace()) {
			continue
		}
		cases = append(cases, &policyCase{Plugin: pl, survey: policy.PodDistribution(members[policy], pl.node, pl.Placement), byController: byController(members[policy])})
	}
	return cases, nil
}

func byController(pods []*corev1.Pod) map[types.UID][]*corev1.Pod {
	grouped := map[types.UID][]*corev1.Pod{}
	for _, pod := range pods {
		grouped[moves.ControllerOf(pod)] = append(grouped[moves.ControllerOf(pod)], pod)
	}
	return grouped
}

// node returns nil for one that is gone.
func (pl *Plugin) node(name string) *corev1.Node {
	node, _ := pl.nodes.Get(name)
	return node
}

// whyRest says why no move is planned for the policy, if that is so.
func (c *policyCase) whyRest() string {
	switch policy := c.survey.Policy; {
	case policy.Object.Spec.Rebalance == v1alpha1.RebalanceNever:
		return "the policy has rebalance: Never"
	case slices.ContainsFunc(c.Journal.of(policy), func(r v1alpha1.WorkloadMoves) bool { return len(r.InFlight) > 0 }):
		return "a running descheduler has moves in flight"
	case slices.ContainsFunc(c.survey.Pods, c.outranItsOwner):
		return "the ReplicaSet of a new pod is not known yet"
	}
	return ""
}

// outranItsOwner tells whether a member may be of a new revision that would be taken for a workload of its own.
// A watch can be a minute behind after an outage. If the pod is older, its ReplicaSet is gone.
func (c *policyCase) outranItsOwner(m placement.MatchingPod) bool {
	return m.Owner.Kind == placement.KindReplicaSet && c.Clock.Since(m.Pod.CreationTimestamp.Time) < 2*time.Minute &&
		c.Placement.ReplicaSet(m.Pod.Namespace, m.Owner) == nil
}

func (c *policyCase) rebalance(ctx context.Context, sources sets.Set[string], stuck []placement.MatchingPod) {
	g := &gate{policyCase: c, sources: sources, workloads: map[types.UID]*moves.Workload{}, refused: map[string]*moves.BlockReason{}}
	planner := &Planner{
		Survey: c.survey, Sources: c.Placement, Room: c.Room(), Stuck: stuck, Members: c.Members,
		StableSince: c.Clock.Now().Add(-c.args.NodeStableFor.Duration), LookAhead: c.DryRun,
	}
	g.planner = planner
	obstacles := planner.Run(ctx, g)
	c.Unsettled(0)
	for _, obstacle := range obstacles {
		c.Unsettled(obstacle.RetryIn)
	}
	event, note := moves.Summarize(obstacles)
	if note == "" || g.moving != nil {
		return
	}
	if short := c.survey.BelowTarget(); event == moves.Blocked && len(short) > 0 {
		note = c.survey.Explain(short) + "; " + note
	}
	c.Reporter.Report(ctx, c.reference(), event, note)
}

func (c *policyCase) reference() corev1.ObjectReference {
	object := c.survey.Policy.Object
	return corev1.ObjectReference{
		APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: "TopologySchedulingPolicy", Namespace: object.Namespace, Name: object.Name, UID: object.UID,
		ResourceVersion: object.ResourceVersion,
	}
}
