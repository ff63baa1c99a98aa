package descheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	promapi "github.com/prometheus/client_golang/api"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	metricsclient "k8s.io/metrics/pkg/client/clientset/versioned"
	"sigs.k8s.io/descheduler/metrics"
	"sigs.k8s.io/descheduler/pkg/api"
	"sigs.k8s.io/descheduler/pkg/descheduler/evictions"
	"sigs.k8s.io/descheduler/pkg/descheduler/metricscollector"
	podutil "sigs.k8s.io/descheduler/pkg/descheduler/pod"
	"sigs.k8s.io/descheduler/pkg/features"
	"sigs.k8s.io/descheduler/pkg/framework/profile"
	frameworktypes "sigs.k8s.io/descheduler/pkg/framework/types"
	"sigs.k8s.io/descheduler/pkg/utils"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/internal/simulator/registry"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/balance"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/eviction"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins/topologypolicy"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
	"github.com/super-scheduling/super-scheduling/pkg/topologyscheduling"
)

// runnableProfile is what upstream's NewProfile returns.
type runnableProfile interface {
	RunDeschedulePlugins(context.Context, []*corev1.Node) *frameworktypes.Status
	RunBalancePlugins(context.Context, []*corev1.Node) *frameworktypes.Status
}

// setUp builds everything that asks for an informer. The factory starts after it.
func (d *Descheduler) setUp(ctx context.Context) (err error) {
	metrics.Register()
	d.trigger = newTrigger(d.options.Clock)
	d.factory = informers.NewSharedInformerFactoryWithOptions(d.kube, 0, informers.WithTransform(informer.SharingTemplates(moves.ForPlanning)))
	d.podsOn, err = podutil.BuildGetPodsAssignedToNodeFunc(d.factory.Core().V1().Pods().Informer())
	if err != nil {
		return err
	}
	nodes := d.factory.Core().V1().Nodes().Lister()
	if d.usesMetricsServer() {
		client, err := metricsclient.NewForConfig(d.connection)
		if err != nil {
			return err
		}
		d.collector = metricscollector.NewMetricsCollector(nodes, client, d.nodeSelector)
	}
	if err := d.setUpEvictor(ctx); err != nil {
		return err
	}
	if d.plans() {
		if err := d.setUpEnvironment(ctx); err != nil {
			return err
		}
		balance.Guard(d.registry, d.env)
	}
	if err := d.setUpLoad(ctx); err != nil {
		return err
	}
	return d.setUpProfiles(ctx)
}

func (d *Descheduler) setUpEvictor(ctx context.Context) (err error) {
	for _, args := range d.evictorArgs() {
		// DefaultEvictor asks for these informers only at its first pod, when it is too late.
		if needsBudgets(args) {
			d.factory.Policy().V1().PodDisruptionBudgets().Informer()
		}
		if needsPVCs(args) {
			d.factory.Core().V1().PersistentVolumeClaims().Informer()
		}
		threshold, err := utils.GetPriorityValueFromPriorityThreshold(ctx, d.kube, args.PriorityThreshold)
		if err != nil {
			return fmt.Errorf("DefaultEvictor's priorityThreshold: %w", err)
		}
		args.PriorityThreshold = &api.PriorityThreshold{Value: &threshold}
	}

	broadcaster := events.NewBroadcaster(&events.EventSinkImpl{Interface: d.kube.EventsV1()})
	context.AfterFunc(ctx, broadcaster.Shutdown)
	if !d.options.DryRun {
		if err := broadcaster.StartRecordingToSinkWithContext(ctx); err != nil {
			return err
		}
	}
	pods := d.factory.Core().V1().Pods()
	d.evictions = eviction.NewClient(d.kube, pods.Lister(), d.dryRun)
	d.evictions.Limits = eviction.Limits{PerNode: d.policy.MaxNoOfPodsToEvictPerNode, PerNamespace: d.policy.MaxNoOfPodsToEvictPerNamespace, Total: d.policy.MaxNoOfPodsToEvictTotal}
	d.evictor, err = evictions.NewPodEvictor(ctx, d.evictions, broadcaster.NewRecorder(scheme.Scheme, "sigs.k8s.io.descheduler"),
		pods.Informer(), features.DefaultMutableFeatureGate, evictions.NewOptions().
			WithPolicyGroupVersion(policyv1.SchemeGroupVersion.String()).
			WithMaxPodsToEvictPerNode(d.policy.MaxNoOfPodsToEvictPerNode).
			WithMaxPodsToEvictPerNamespace(d.policy.MaxNoOfPodsToEvictPerNamespace).
			WithMaxPodsToEvictTotal(d.policy.MaxNoOfPodsToEvictTotal).
			WithEvictionFailureEventNotification(d.policy.EvictionFailureEventNotification).
			WithGracePeriodSeconds(d.policy.GracePeriodSeconds).
			WithDryRun(d.options.DryRun).
			WithMetricsEnabled(!d.options.DisableMetrics))
	return err
}

func (d *Descheduler) setUpEnvironment(ctx context.Context) error {
	d.env = &moves.Environment{
		Clock:    d.options.Clock,
		Pods:     d.factory.Core().V1().Pods().Lister(),
		Nodes:    d.factory.Core().V1().Nodes().Lister(),
		Reporter: moves.NewReporter(d.kube.EventsV1(), d.options.Clock, d.dryRun),
		Denials:  moves.NewDenials(d.options.Clock),
		Requeue:  d.trigger.requeue,
		Routing:  d.options.Routing,
		DryRun:   d.options.DryRun,

		Evictions:        d.evictions,
		SingleRun:        d.options.Interval == 0,
		ControllerIsDown: d.controllerIsDown,
	}
	var objects *placementcache.Objects
	if d.client != nil {
		objects = placementcache.NewObjects(d.factory, d.client)
	}
	d.plugins.Drain.Environment = d.env
	d.plugins.Topology = topologypolicy.Environment{Environment: d.env, Store: topologypolicy.NewStatusStore(objects), Members: &d.members}
	var filters simulator.Options
	if d.scheduler != nil {
		filters = simulator.Options{Profiles: d.scheduler.Profiles, Plugins: registry.ForSimulator(&d.members)}
		d.env.Schedulers = sets.New(d.scheduler.SchedulersWith(topologyscheduling.Name)...)
		for _, warning := range d.scheduler.SimulationWarnings() {
			klog.Warning(warning)
		}
	}
	checker, err := simulator.New(ctx, d.kube, d.factory, filters)
	if err != nil {
		return err
	}
	for _, member := range d.members.All() {
		member.OnChange(d.trigger.fireIfRequeued)
	}
	d.cluster, err = simulator.NewClusterCache(d.factory, func(node string) []*corev1.Pod {
		pods, _ := d.podsOn(node, nil) // It fails only without its index.
		return pods
	})
	if err != nil {
		return err
	}
	d.env.Simulation = func() *simulator.Simulation { return d.simulationOfPass(checker) }
	d.env.Placement, err = placementcache.New(d.factory, placementcache.Config{Client: d.client, Kube: d.kube, OwnNamespace: d.options.Namespace})
	if err != nil {
		return err
	}
	d.env.Released, err = moves.NewReleasedPods(d.kube, d.factory.Core().V1().Pods().Informer())
	if err == nil && d.surges() {
		d.env.Surge = moves.NewSurgeSources(d.factory)
		err = d.trigger.watchSurgeSources(d.factory)
	}
	_, nodeErr := informer.Handle(d.factory.Core().V1().Nodes().Informer(), d.env.ObserveNode)
	return errors.Join(err, nodeErr, d.trigger.watch(d.factory, d.env.Placement, d.plugins.Topology.MarkChanged))
}

// records returns the records of moves of all our plugins.
func (d *Descheduler) records() []v1alpha1.WorkloadMoves {
	records := slices.Concat(d.plugins.Topology.Store.Records(d.env.Placement.Policies().All()...), d.plugins.Drain.Store.Records())
	if d.loadArgs != nil {
		records = append(records, d.plugins.Load.Store.Records()...)
	}
	return records
}

// simulationOfPass builds the current pass's simulation when a plugin first asks for it.
func (d *Descheduler) simulationOfPass(checker *simulator.Checker) *simulator.Simulation {
	if d.simulation == nil {
		d.simulation = &simulator.Simulation{Checker: checker, Routing: d.options.Routing, Cluster: d.cluster.Current()}
		moves.BookInFlight(d.simulation, func() []*corev1.Pod { return d.env.PodsIn(corev1.NamespaceAll) }, d.records(), d.options.Clock.Now())
	}
	return d.simulation
}

// setUpProfiles splits each profile in two, because our plugins run more often than upstream's.
func (d *Descheduler) setUpProfiles(ctx context.Context) error {
	// One plugin must not count a pod that another has just evicted, least of all in a dry run. Nor may it evict one that is released.
	stillOnNode := func(node string, filter podutil.FilterFunc) ([]*corev1.Pod, error) {
		pods, err := d.podsOn(node, filter)
		return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
			return d.evictions.Evicted(pod) || (d.env != nil && d.env.Released.Has(pod))
		}), err
	}
	prometheus, err := d.prometheusClient()
	if err != nil {
		return err
	}
	for i, original := range d.policy.Profiles {
		for own, profiles := range map[bool]*[]runnableProfile{true: &d.ours, false: &d.upstream} {
			part := original
			part.Plugins.Deschedule.Enabled, part.Plugins.Balance.Enabled = only(own, original.Plugins.Deschedule), only(own, original.Plugins.Balance)
			if len(part.Plugins.Deschedule.Enabled)+len(part.Plugins.Balance.Enabled) == 0 {
				continue
			}
			building := ctx
			if own {
				building = d.env.EvictorLog.Context(ctx)
			}
			built, err := profile.NewProfile(building, part, d.registry,
				profile.WithClientSet(d.kube),
				profile.WithSharedInformerFactory(d.factory),
				profile.WithPodEvictor(d.evictor),
				profile.WithGetPodsAssignedToNodeFnc(stillOnNode),
				profile.WithMetricsCollector(d.collector),
				profile.WithPrometheusClient(func() promapi.Client { return prometheus }),
				profile.WithProfileInstanceID(strconv.Itoa(i)))
			if err != nil {
				return fmt.Errorf("profile %s: %w", original.Name, err)
			}
			*profiles = append(*profiles, built)
		}
	}
	return nil
}

// only returns either our plugins of a set or upstream's.
func only(own bool, set api.PluginSet) []string {
	return slices.DeleteFunc(slices.Clone(set.Enabled), func(name string) bool { return slices.Contains(ours, name) != own })
}
