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

// setUpSimulation gives a cluster the scheduler's filters and the descheduler's checks.
func (s *Source) setUpSimulation(ctx context.Context, c *Cluster) error {
	settings, err := s.Settings(ctx)
	if err != nil {
		return err
	}
	pods := c.factory.Core().V1().Pods()
	env := &moves.Environment{Clock: clock.RealClock{}, Placement: c.Cache, Pods: pods.Lister(), Surge: moves.NewSurgeSources(c.factory), Routing: settings.Routing}
	env.Released, err = moves.NewReleasedPods(nil, pods.Informer())
	if err != nil {
		return err
	}
	memberClusters := &multicluster.MemberClusters{}
	// Connect to member clusters only if the user named the configuration file.
	filters := simulator.Options{Plugins: registry.ForSimulator(nil)}
	if s.SchedulerConfig != "" {
		filters.Plugins = registry.ForSimulator(memberClusters)
	}
	if settings.Scheduler != nil {
		filters.Profiles, env.Schedulers = settings.Scheduler.Profiles, sets.New(settings.Scheduler.SchedulersWith(topologyscheduling.Name)...)
		for _, warning := range settings.Scheduler.SimulationWarnings() {
			s.Note("%s.", warning)
		}
	}
	c.checker, err = simulator.New(ctx, s.Kube, c.factory, filters)
	if err != nil {
		return err
	}
	memberClusters.WaitForFirstAttempt(ctx, time.Minute)

	profile := settings.Profile(topologypolicy.Name)
	c.forecaster = &topologypolicy.Forecaster{Environment: env, Args: ArgsOf[*topologypolicy.Args](profile)}
	c.evictFrom, err = labels.Parse(ptr.Deref(settings.Descheduler.NodeSelector, ""))
	if err != nil || profile == nil {
		return err
	}
	onNode, indexErr := podutil.BuildGetPodsAssignedToNodeFunc(pods.Informer())
	// Upstream's fake handle is a plain struct of what DefaultEvictor needs. The real one exists only in a running profile.
	handle := &frameworkfake.HandleImpl{ClientsetImpl: s.Kube, SharedInformerFactoryImpl: c.factory, GetPodsAssignedToNodeFuncImpl: onNode, PluginInstanceIDImpl: "0"}
	evictor, err := defaultevictor.New(env.EvictorLog.Context(ctx), ArgsOf[*defaultevictor.DefaultEvictorArgs](profile), handle)
	c.forecaster.Filters, _ = evictor.(frameworktypes.EvictorPlugin)
	return errors.Join(indexErr, err)
}

// NewSimulation returns a simulated copy of the cluster, or nil if the whole cluster could not be read.
func (s *Source) NewSimulation(c *Cluster) *simulator.Simulation {
	if c.checker == nil {
		return nil
	}
	nodes, pods := c.Nodes(), c.Pods(metav1.NamespaceAll)
	if s.SchedulerConfig == "" && slices.ContainsFunc(nodes, multicluster.IsVirtual) {
		s.Note("Member clusters are not asked whether they have free capacity, unless --scheduler-config names their kubeconfigs.")
	}
	c.forecaster.Sources = sets.New[string]()
	for _, node := range nodes {
		if c.evictFrom.Matches(labels.Set(node.Labels)) {
			c.forecaster.Sources.Insert(node.Name)
		}
	}
	// If the installed routing method is not known, the pods may show it.
	usesAffinity := func(pod *corev1.Pod) bool { return placement.IsGated(pod) || placement.IsAssigned(pod) }
	if c.forecaster.Routing == "" && slices.ContainsFunc(pods, usesAffinity) {
		c.forecaster.Routing = placement.RouteByNodeAffinity
	}
	return &simulator.Simulation{Checker: c.checker, Routing: c.forecaster.Routing, Cluster: simulator.NewCluster(nodes, pods)}
}

// Forecast returns what the descheduler would do. The planner's simulation must come from NewSimulation.
func (s *Source) Forecast(ctx context.Context, c *Cluster, planner *topologypolicy.Planner, matching []*corev1.Pod) ([]moves.Move, []*moves.BlockReason) {
	planned, blocked := c.forecaster.Run(ctx, planner, matching)
	if s.settings.Assumed && len(planned)+len(blocked) > 0 {
		s.Note("No descheduler's settings can be read in namespace %s. The answer assumes that one runs with the defaults.", s.InstallNamespace)
	}
	return planned, blocked
}

// Obeys is false only if a pod like this one is known to ignore its policy.
func (c *Cluster) Obeys(pod *corev1.Pod) bool {
	return c.forecaster == nil || c.forecaster.Obeys(pod)
}
