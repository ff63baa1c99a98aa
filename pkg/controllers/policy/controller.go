// Package policy is the controller of TopologySchedulingPolicies. It gives their pods
// deletion costs, so that scale-in keeps the shape, and writes their status.
package policy

import (
	"context"
	"fmt"
	"sync"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/component"
	"github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned"
	policylisters "github.com/super-scheduling/super-scheduling/pkg/generated/listers/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement/inventory"
)

const (
	workers = 4
	// syncTimeout ends a sync whose requests hang. The next one goes on from what was written.
	syncTimeout = 2 * time.Minute
)

// key names a policy. Without a name it stands for the namespace's policies having changed.
type key struct{ namespace, name string }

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
	queue     workqueue.TypedRateLimitingInterface[key]

	mu       sync.Mutex
	memories map[key]*memory
	syncing  map[key]time.Time // since when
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
		queue: workqueue.NewTypedRateLimitingQueueWithConfig(
			workqueue.NewTypedItemExponentialFailureRateLimiter[key](50*time.Millisecond, time.Minute),
			workqueue.TypedRateLimitingQueueConfig[key]{Name: "policy", Clock: clock}),
		memories: map[key]*memory{},
		syncing:  map[key]time.Time{},
	}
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
	context.AfterFunc(ctx, c.queue.ShutDown)
	c.factory.Start(ctx.Done())
	defer c.factory.Shutdown()
	c.factory.WaitForCacheSync(ctx.Done())
	// Before this, every pod would seem to have lost its policy, and with it its cost.
	if c.inventory.WaitForPolicies(ctx) == nil {
		klog.FromContext(ctx).Info("Watching policies")
		var running sync.WaitGroup
		for range workers {
			running.Go(func() {
				for c.syncNext(ctx) {
				}
			})
		}
		running.Wait()
	}
	return nil
}

// Healthy implements [component.Loop].
func (c *Controller) Healthy() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for k, since := range c.syncing {
		if c.clock.Since(since) > 2*syncTimeout {
			return fmt.Errorf("the sync of policy %s/%s has been stuck since %s", k.namespace, k.name, since.Format(time.RFC3339))
		}
	}
	return nil
}

func (c *Controller) syncNext(ctx context.Context) bool {
	k, shutDown := c.queue.Get()
	if shutDown || ctx.Err() != nil {
		return false
	}
	defer c.queue.Done(k)
	c.mu.Lock()
	c.syncing[k] = c.clock.Now()
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.syncing, k)
	}()

	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	run := c.syncPolicy
	if k.name == "" {
		run = c.syncNamespace
	}
	if err := run(ctx, k); err != nil {
		utilruntime.HandleErrorWithContext(ctx, err, "Sync failed; will retry", "policy", klog.KRef(k.namespace, k.name))
		c.queue.AddRateLimited(k)
	} else {
		c.queue.Forget(k)
	}
	return true
}
