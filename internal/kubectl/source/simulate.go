package source

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubectl/pkg/util/podutils"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	podutil "sigs.k8s.io/descheduler/pkg/descheduler/pod"
	frameworkfake "sigs.k8s.io/descheduler/pkg/framework/fake"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/defaultevictor"
	frameworktypes "sigs.k8s.io/descheduler/pkg/framework/types"

	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/internal/simulator/registry"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins/topologypolicy"
	"github.com/super-scheduling/super-scheduling/pkg/multicluster"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	"github.com/super-scheduling/super-scheduling/pkg/topologyscheduling"
)

// equip gives a cluster the scheduler's filters and the descheduler's checks.
func (s *Source) equip(ctx context.Context, c *Cluster) error {
	settings, err := s.Settings(ctx)
	if err != nil {
		return err
	}
	env := &moves.Environment{Clock: clock.RealClock{}, Placement: c.Cache, Routing: settings.Routing}
	memberClusters := &multicluster.Members{}
	// Only a file that the user names may send us to another cluster.
	filters := simulator.Options{Plugins: registry.ForSimulator(nil)}
	if s.SchedulerConfig != "" {
		filters.Plugins = registry.ForSimulator(memberClusters)
	}
	if settings.Scheduler != nil {
		filters.Profiles, env.Schedulers = settings.Scheduler.Profiles, sets.New(settings.Scheduler.SchedulersWith(topologyscheduling.Name)...)
	}
	c.checker, err = simulator.New(ctx, s.Kube, c.factory, filters)
	if err != nil {
		return err
	}
	memberClusters.AwaitFirstTry(ctx, time.Minute)

	profile := settings.Profile(topologypolicy.Name)
	c.forecaster = &topologypolicy.Forecaster{Environment: env, Args: ArgsOf[*topologypolicy.Args](profile), Refusal: c.budgetRefusal}
	c.sources, err = labels.Parse(ptr.Deref(settings.Descheduler.NodeSelector, ""))
	if err != nil || profile == nil {
		return err
	}
	onNode, indexErr := podutil.BuildGetPodsAssignedToNodeFunc(c.factory.Core().V1().Pods().Informer())
	// Upstream's fake handle is a plain struct of what DefaultEvictor needs. The real one exists only in a running profile.
	handle := &frameworkfake.HandleImpl{ClientsetImpl: s.Kube, SharedInformerFactoryImpl: c.factory, GetPodsAssignedToNodeFuncImpl: onNode, PluginInstanceIDImpl: "0"}
	evictor, err := defaultevictor.New(env.EvictorLog.Context(ctx), ArgsOf[*defaultevictor.DefaultEvictorArgs](profile), handle)
	c.forecaster.Filters, _ = evictor.(frameworktypes.EvictorPlugin)
	return errors.Join(indexErr, err)
}

// budgetRefusal takes a budget that allows one disruption to allow the next once the replacement is Ready.
func (c *Cluster) budgetRefusal(pod *corev1.Pod) *moves.BlockReason {
	budgets, _ := c.factory.Policy().V1().PodDisruptionBudgets().Lister().PodDisruptionBudgets(pod.Namespace).List(labels.Everything())
	for _, budget := range budgets {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err == nil && selector.Matches(labels.Set(pod.Labels)) && budget.Status.DisruptionsAllowed <= 0 && podutils.IsPodReady(pod) {
			return moves.Block("the disruption budget %s allows no eviction now", budget.Name)
		}
	}
	return nil
}

// Room returns the cluster as the filters see it, or nil if too little has been read.
func (s *Source) Room(c *Cluster) *moves.Room {
	if c.checker == nil {
		return nil
	}
	nodes := c.Nodes()
	if s.SchedulerConfig == "" && slices.ContainsFunc(nodes, multicluster.IsVirtual) {
		s.Note("Member clusters are not asked whether they have room, unless --scheduler-config names their kubeconfigs.")
	}
	return &moves.Room{Checker: c.checker, Routing: c.Routing(), Cluster: simulator.NewCluster(nodes, c.Pods(metav1.NamespaceAll))}
}

// Forecast returns what the descheduler would do. The cluster must have a Room.
func (s *Source) Forecast(ctx context.Context, c *Cluster, planner *topologypolicy.Planner, members []*corev1.Pod) ([]moves.Move, []*moves.BlockReason) {
	c.forecaster.Sources = sets.New[string]()
	for _, node := range c.Nodes() {
		if c.sources.Matches(labels.Set(node.Labels)) {
			c.forecaster.Sources.Insert(node.Name)
		}
	}
	planned, obstacles := c.forecaster.Run(ctx, planner, members)
	if s.settings.Assumed && len(planned)+len(obstacles) > 0 {
		s.Note("No descheduler's settings can be read in namespace %s. The answer takes it that one runs with the defaults.", s.InstallNamespace)
	}
	return planned, obstacles
}

// Routing returns the installed routing method, or else the one that the pods show. It is empty if neither tells.
func (c *Cluster) Routing() placement.RoutingMethod {
	if c.forecaster == nil {
		return ""
	}
	shows := func(pod *corev1.Pod) bool { return placement.IsGated(pod) || placement.IsAssigned(pod) }
	if c.forecaster.Routing == "" && slices.ContainsFunc(c.Pods(metav1.NamespaceAll), shows) {
		c.forecaster.Routing = placement.RouteByNodeAffinity
	}
	return c.forecaster.Routing
}

// Obeys is false only if a pod like this one is known to ignore its policy.
func (c *Cluster) Obeys(pod *corev1.Pod) bool {
	return c.forecaster == nil || c.forecaster.Obeys(pod)
}
