// Package topologypolicy is the controller of TopologySchedulingPolicies. It gives their pods
// deletion costs, so that scale-in keeps the shape, and writes their status.
package topologypolicy

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
	"github.com/super-scheduling/super-scheduling/internal/podcache"
	"github.com/super-scheduling/super-scheduling/pkg/controllers"
	policylisters "github.com/super-scheduling/super-scheduling/pkg/generated/listers/scheduling/v1alpha1"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

// key names a policy. A key with an empty Name means that the namespace's policies have changed.
type key = cache.ObjectName

// Controller writes deletion costs and policy status. It implements [podcache.Controller].
type Controller struct {
	cache   *podcache.Cache
	objects policylisters.TopologySchedulingPolicyLister
	pods    PodSource
	nodes   corelisters.NodeLister
	queue   *controllers.Reconciler[key]

	// mu guards the map. Each value is used only by the sync of its key.
	mu     sync.Mutex
	states map[key]*syncState
}

// syncState is kept in memory between the syncs of a policy. Losing it costs at most a few writes.
type syncState struct {
	written      writtenPods
	holesSince   time.Time
	statusUpdate time.Time
}

// PodSource returns the pods of a namespace. It shows the assignments that are in flight, whose slots are taken.
type PodSource func(namespace string) []*corev1.Pod

// New returns the controller.
func New(shared *podcache.Cache, pods PodSource) (*Controller, error) {
	c := &Controller{
		cache:   shared,
		objects: policylisters.NewTopologySchedulingPolicyLister(placementcache.PolicyInformer(shared.Factory, shared.Client).GetIndexer()),
		pods:    pods,
		nodes:   shared.Factory.Core().V1().Nodes().Lister(),
		states:  map[key]*syncState{},
	}
	c.queue = controllers.NewReconciler("policy", func(ctx context.Context, k key) error {
		if k.Name == "" {
			return c.syncNamespace(ctx, k)
		}
		return c.syncPolicy(ctx, k)
	})
	return c, c.watch()
}

// Permissions returns the API permissions that the controller needs.
func Permissions() []preflight.Permission {
	return append(
		preflight.Watching("pods", "nodes", "persistentvolumes", "persistentvolumeclaims", "replicasets.apps", "statefulsets.apps"),
		preflight.Permission{Verb: "patch", Resource: "pods"},
		preflight.Permission{Verb: "update", Resource: v1alpha1.PolicyResource.GroupResource().String() + "/status"},
	)
}

// Run implements [podcache.Controller].
func (c *Controller) Run(ctx context.Context) error {
	if !c.cache.AllPods {
		// There is no policy. The last one may have been deleted while no controller ran, and have left its costs.
		if _, err := podcache.Sweep(ctx, c.cache.Kube, "", Unmark); err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Cannot remove the deletion costs of policies that are gone")
		}
		<-ctx.Done()
		c.queue.ShutDown()
		return nil
	}
	registeredCollector().objects.Store(&c.objects)
	defer registeredCollector().objects.Store(nil)
	return c.queue.Run(ctx)
}

// Healthy implements [podcache.Controller].
func (c *Controller) Healthy() error { return c.queue.Healthy() }
