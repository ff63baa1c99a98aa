// Package policy is the controller of TopologySchedulingPolicies. It gives their pods
// deletion costs, so that scale-in keeps the shape, and writes their status.
package policy

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/component"
	"github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned"
	policylisters "github.com/super-scheduling/super-scheduling/pkg/generated/listers/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement/inventory"
)

// key names a policy. Without a name it stands for the namespace's policies having changed.
type key struct{ namespace, name string }

func (k key) String() string { return k.namespace + "/" + k.name }

// Controller is a [component.Loop].
type Controller struct {
	kube      kubernetes.Interface
	client    versioned.Interface
	clock     clock.PassiveClock
	factory   informers.SharedInformerFactory
	inventory *inventory.Inventory
	objects   policylisters.TopologySchedulingPolicyLister
	pods      corelisters.PodLister
	nodes     corelisters.NodeLister
	queue     *component.Workers[key]

	mu       sync.Mutex
	memories map[key]*memory
}

// memory is what one sync of a policy leaves for the next. Losing it costs at most a few writes.
type memory struct {
	written      writtenPods
	holesSince   time.Time
	statusUpdate time.Time
}

// New returns the controller, and registers its metrics. It fails if policies cannot be read.
func New(ctx context.Context, connection *rest.Config) (*Controller, error) {
	kube, err := kubernetes.NewForConfig(connection)
	if err != nil {
		return nil, err
	}
	client, err := versioned.NewForConfig(connection)
	if err != nil {
		return nil, err
	}
	if err := inventory.CheckPolicyAccess(ctx, client); err != nil {
		return nil, err
	}
	c, err := newController(kube, client, clock.RealClock{})
	if err != nil {
		return nil, err
	}
	return c, legacyregistry.CustomRegister(c.collector())
}

func newController(kube kubernetes.Interface, client versioned.Interface, clock clock.WithTicker) (*Controller, error) {
	factory := informers.NewSharedInformerFactoryWithOptions(kube, 0, informers.WithTransform(trim))
	inv, err := inventory.New(factory, client)
	if err != nil {
		return nil, err
	}
	c := &Controller{
		kube:      kube,
		client:    client,
		clock:     clock,
		factory:   factory,
		inventory: inv,
		objects:   policylisters.NewTopologySchedulingPolicyLister(inventory.PolicyInformer(factory, client).GetIndexer()),
		pods:      factory.Core().V1().Pods().Lister(),
		nodes:     factory.Core().V1().Nodes().Lister(),
		memories:  map[key]*memory{},
	}
	c.queue = component.NewWorkers("policy", clock, func(ctx context.Context, k key) error {
		if k.name == "" {
			return c.syncNamespace(ctx, k)
		}
		return c.syncPolicy(ctx, k)
	})
	return c, c.watch()
}

// Permissions implements [component.Loop].
func (*Controller) Permissions() []component.Permission {
	return append(
		component.Watching("pods", "nodes", "persistentvolumes", "persistentvolumeclaims", "replicasets.apps", "statefulsets.apps"),
		component.Permission{Verb: "patch", Resource: "pods"},
		component.Permission{Verb: "update", Resource: v1alpha1.PolicyResource.GroupResource().String() + "/status"},
	)
}

// Run implements [component.Loop].
func (c *Controller) Run(ctx context.Context) error {
	c.factory.Start(ctx.Done())
	defer c.factory.Shutdown()
	c.factory.WaitForCacheSync(ctx.Done())
	// Before this, every pod would seem to have lost its policy, and with it its cost.
	if c.inventory.WaitForPolicies(ctx) == nil {
		klog.FromContext(ctx).Info("Watching policies")
		c.queue.Run(ctx)
	}
	return nil
}

// Healthy implements [component.Loop].
func (c *Controller) Healthy() error { return c.queue.Healthy() }
