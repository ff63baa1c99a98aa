// Package topologyscheduling is the scheduler plugin that places pods as their
// TopologySchedulingPolicy says.
//
// PreFilter makes the whole decision: it counts the policy's matching pods, asks package placement
// for the domains that the pod may enter, and picks the first in which a node passes the
// profile's other filters. Filter only enforces that choice. A pod that the controller has already
// assigned a domain is counted there, and is otherwise left to its node affinity.
package topologyscheduling

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	"github.com/super-scheduling/super-scheduling/apis/config"
	"github.com/super-scheduling/super-scheduling/apis/config/validation"
	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

// Name is the plugin's name in a KubeSchedulerConfiguration.
const Name = "TopologyScheduling"

// TopologyScheduling is the plugin for one profile, or for a simulation of one.
type TopologyScheduling struct {
	profile kubeframework.Framework
	*shared
}

// shared is the state that all instances in one scheduler have in common.
type shared struct {
	scheduler fwk.PodActivator
	clock     clock.PassiveClock
	policies  *placementcache.Cache
	podLister corelisters.PodLister
	podEvents cache.ResourceEventHandlerRegistration
	pods      *podCache
	outages   *placementcache.OutageStore
	// unsaved are the policies whose outages are yet to be written to their status.
	unsaved      workqueue.TypedRateLimitingInterface[*placement.Policy]
	newWorkloads newWorkloads
	owners       *placementcache.OwnerWaiter
	activator    framework.Activator[trigger]
}

var (
	_ fwk.PreEnqueuePlugin    = &TopologyScheduling{}
	_ fwk.PreFilterPlugin     = &TopologyScheduling{}
	_ fwk.PreFilterExtensions = &TopologyScheduling{}
	_ fwk.FilterPlugin        = &TopologyScheduling{}
	_ fwk.PostFilterPlugin    = &TopologyScheduling{}
	_ fwk.PreScorePlugin      = &TopologyScheduling{}
	_ fwk.ScorePlugin         = &TopologyScheduling{}
	_ fwk.ReservePlugin       = &TopologyScheduling{}
	_ fwk.EnqueueExtensions   = &TopologyScheduling{}
	_ fwk.SignPlugin          = &TopologyScheduling{}
)

// Name implements [fwk.Plugin].
func (*TopologyScheduling) Name() string { return Name }

// New builds the plugin with state of its own. It fails if policies cannot be read.
func New(ctx context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	return new(Factory).New(ctx, object, handle)
}

// Factory builds the plugin for each profile of one scheduler, so that they share their state. Its zero value is ready.
type Factory struct {
	shared *shared
	args   config.TopologySchedulingArgs
}

// New builds the plugin for one profile. The first call fails if policies cannot be read.
func (f *Factory) New(ctx context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	args, ok := object.(*config.TopologySchedulingArgs)
	if !ok {
		return nil, fmt.Errorf("want args of type TopologySchedulingArgs, got %T: import apis/config/scheme", object)
	}
	if err := validation.ValidateTopologySchedulingArgs(field.NewPath("args"), args); err != nil {
		return nil, err
	}
	if f.shared != nil {
		if args.KubeConfigPath != f.args.KubeConfigPath || args.KubeMaster != f.args.KubeMaster {
			klog.FromContext(ctx).Info("The profiles share one watch of policies, so the first profile's args apply", "plugin", Name, "profile", handle.ProfileName())
		}
		profile, err := framework.ProfileOf(handle)
		return &TopologyScheduling{profile, f.shared}, err
	}
	connection, err := policyConnection(args, handle.KubeConfig())
	if err != nil {
		return nil, err
	}
	if err := preflight.Check(ctx, connection, preflight.Watching(placementcache.CustomResources...)...); err != nil {
		return nil, err
	}
	client, err := placementcache.NewClient(connection)
	if err != nil {
		return nil, err
	}
	pl, err := NewWithClient(ctx, handle, client, clock.RealClock{})
	if err != nil {
		return nil, err
	}
	f.shared, f.args = pl.shared, *args
	return pl, nil
}

// NewWithClient builds the plugin on a given source of policies and of time.
func NewWithClient(ctx context.Context, handle fwk.Handle, client versioned.Interface, clock clock.WithTicker) (*TopologyScheduling, error) {
	profile, err := framework.ProfileOf(handle)
	if err != nil {
		return nil, err
	}
	informers := handle.SharedInformerFactory()
	policies, err := placementcache.New(informers, placementcache.Config{Client: client, Kube: handle.ClientSet()})
	if err != nil {
		return nil, err
	}
	s := &shared{
		scheduler:    framework.SchedulerOf(handle),
		clock:        clock,
		policies:     policies,
		podLister:    informers.Core().V1().Pods().Lister(),
		pods:         newPodCache(policies),
		outages:      placementcache.NewOutageStore(informers, client),
		unsaved:      workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[*placement.Policy]()),
		newWorkloads: newWorkloads{checked: lru.New(rememberedOwners), gated: map[string]framework.PodSet{}},
		owners:       policies.NewOwnerWaiter(handle.ClientSet(), clock),
		activator:    framework.NewActivator[trigger](ctx, clock),
	}
	context.AfterFunc(ctx, s.unsaved.ShutDown)
	go s.activator.Run(ctx, s.scheduler, s.pods.UnschedulablePods)
	go s.saveOutages(ctx)
	return &TopologyScheduling{profile, s}, s.watch(informers)
}

func policyConnection(args *config.TopologySchedulingArgs, own *rest.Config) (*rest.Config, error) {
	if args.KubeConfigPath == "" {
		connection := rest.CopyConfig(own)
		connection.Host = cmp.Or(args.KubeMaster, own.Host)
		return connection, nil
	}
	connection, err := clientcmd.BuildConfigFromFlags(args.KubeMaster, args.KubeConfigPath)
	if err != nil {
		return nil, fmt.Errorf("args.kubeConfigPath: %w", err)
	}
	connection.QPS, connection.Burst = own.QPS, own.Burst
	return connection, nil
}
