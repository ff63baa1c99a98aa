// Package topologyscheduling is the scheduler plugin that places pods as their
// TopologySchedulingPolicy says.
//
// PreFilter makes the whole decision: it counts the policy's members, asks package placement
// for the domains that the pod may enter, and picks the first in which a node passes the
// profile's other filters. Filter only enforces that choice. A pod that the controller has already
// assigned a domain is counted there, and is otherwise left to its node affinity.
package topologyscheduling

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/workqueue"
	fwk "k8s.io/kube-scheduler/framework"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	"github.com/super-scheduling/super-scheduling/apis/config"
	"github.com/super-scheduling/super-scheduling/apis/config/validation"
	"github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

// Name is the plugin's name in a KubeSchedulerConfiguration.
const Name = "TopologyScheduling"

// TopologyScheduling is the plugin. Each profile has its own; all count from the same snapshot.
type TopologyScheduling struct {
	framework kubeframework.Framework
	clock     clock.PassiveClock
	inventory *placementcache.Cache
	pods      corelisters.PodLister
	podEvents cache.ResourceEventHandlerRegistration
	ledger    *ledger
	outages   *placementcache.OutageStore
	// unsaved are the policies whose outages are yet to be written to their status.
	unsaved   workqueue.TypedRateLimitingInterface[*placement.Policy]
	newcomers newcomers
	owners    *placementcache.OwnerWaiter
	wakeUps   workqueue.TypedDelayingInterface[wakeUp]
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

// New builds the plugin. It fails if policies cannot be read.
func New(ctx context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	args, ok := object.(*config.TopologySchedulingArgs)
	if !ok {
		return nil, fmt.Errorf("want args of type TopologySchedulingArgs, got %T: import apis/config/scheme", object)
	}
	if err := validation.ValidateTopologySchedulingArgs(field.NewPath("args"), args); err != nil {
		return nil, err
	}
	client, err := policyClient(args, handle.KubeConfig())
	if err != nil {
		return nil, err
	}
	if err := error(nil); err != nil {
		return nil, err
	}
	return NewWithClient(ctx, handle, client, clock.RealClock{})
}

// NewWithClient builds the plugin on a given source of policies and of time.
func NewWithClient(ctx context.Context, handle fwk.Handle, client versioned.Interface, clock clock.WithTicker) (*TopologyScheduling, error) {
	// The probe runs the profile's PreFilter plugins, which fwk.Handle does not offer.
	profile, ok := handle.(kubeframework.Framework)
	if !ok {
		return nil, fmt.Errorf("want a handle that is a kubeframework.Framework, got %T", handle)
	}
	inv, err := placementcache.New(handle.SharedInformerFactory(), client)
	if err != nil {
		return nil, err
	}
	pl := &TopologyScheduling{
		framework: profile,
		clock:     clock,
		inventory: inv,
		pods:      handle.SharedInformerFactory().Core().V1().Pods().Lister(),
		ledger:    newLedger(inv),
		outages:   placementcache.NewOutageStore(handle.SharedInformerFactory(), client),
		unsaved:   workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[*placement.Policy]()),
		newcomers: newcomers{cleared: lru.New(rememberedOwners), held: map[string]map[string]*corev1.Pod{}},
		owners:    inv.NewOwnerWaiter(handle.ClientSet(), clock),
		wakeUps:   workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[wakeUp]{Clock: clock}),
	}
	context.AfterFunc(ctx, pl.wakeUps.ShutDown)
	context.AfterFunc(ctx, pl.unsaved.ShutDown)
	if err := pl.watch(); err != nil {
		return nil, err
	}
	go pl.wakePods(ctx)
	go pl.saveOutages(ctx)
	return pl, nil
}

func policyClient(args *config.TopologySchedulingArgs, own *rest.Config) (versioned.Interface, error) {
	connection := rest.CopyConfig(own)
	if args.KubeConfigPath != "" {
		var err error
		connection, err = clientcmd.BuildConfigFromFlags(args.KubeMaster, args.KubeConfigPath)
		if err != nil {
			return nil, fmt.Errorf("args.kubeConfigPath: %w", err)
		}
		connection.QPS, connection.Burst = own.QPS, own.Burst
	} else if args.KubeMaster != "" {
		connection.Host = args.KubeMaster
	}
	return placementcache.NewClient(connection)
}

// Factory builds it.
type Factory struct{}

// New builds it.
func (*Factory) New(ctx context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	return New(ctx, object, handle)
}
