// Package topologypolicy is the controller of TopologySchedulingPolicies. It gives their pods
// deletion costs, so that scale-in keeps the shape, and writes their status.
package topologypolicy

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
	"github.com/super-scheduling/super-scheduling/internal/podcache"
	"github.com/super-scheduling/super-scheduling/pkg/controllers"
	"github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned"
	policylisters "github.com/super-scheduling/super-scheduling/pkg/generated/listers/scheduling/v1alpha1"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

// key names a policy. Without a name it stands for the namespace's policies having changed.
type key struct{ namespace, name string }

func (k key) String() string { return k.namespace + "/" + k.name }

// Controller is a [podcache.Controller].
type Controller struct {
	kube      kubernetes.Interface
	client    versioned.Interface
	clock     clock.PassiveClock
	factory   informers.SharedInformerFactory
	inventory *placementcache.Cache
	objects   policylisters.TopologySchedulingPolicyLister
	// allPods is false while the cache lacks the pods that have a node.
	allPods bool
	pods    PodSource
	nodes   corelisters.NodeLister
	queue   *controllers.Reconciler[key]

	mu       sync.Mutex
	memories map[key]*memory
}

// memory is what one sync of a policy leaves for the next. Losing it costs at most a few writes.
type memory struct {
	written      writtenPods
	holesSince   time.Time
	statusUpdate time.Time
}

// PodSource returns the pods of a namespace. It shows the assignments that are in flight, whose slots are taken.
type PodSource func(namespace string) []*corev1.Pod

// New returns the controller.
func New(shared *podcache.Cache, pods PodSource) (*Controller, error) {
	c := &Controller{
		kube:      shared.Kube,
		client:    shared.Client,
		clock:     clock.RealClock{},
		factory:   shared.Factory,
		inventory: shared.Placement,
		objects:   policylisters.NewTopologySchedulingPolicyLister(placementcache.PolicyInformer(shared.Factory, shared.Client).GetIndexer()),
		allPods:   shared.AllPods,
		pods:      pods,
		nodes:     shared.Factory.Core().V1().Nodes().Lister(),
		memories:  map[key]*memory{},
	}
	c.queue = controllers.NewReconciler("policy", func(ctx context.Context, k key) error {
		if k.name == "" {
			return c.syncNamespace(ctx, k)
		}
		return c.syncPolicy(ctx, k)
	})
	return c, c.watch()
}

// Permissions returns those that the controller needs.
func Permissions() []preflight.Permission {
	return append(
		preflight.Watching("pods", "nodes", "persistentvolumes", "persistentvolumeclaims", "replicasets.apps", "statefulsets.apps"),
		preflight.Permission{Verb: "patch", Resource: "pods"},
		preflight.Permission{Verb: "update", Resource: v1alpha1.PolicyResource.GroupResource().String() + "/status"},
	)
}

// Run implements [podcache.Controller].
func (c *Controller) Run(ctx context.Context) error {
	if !c.allPods {
		// There is no policy. The last one may have been deleted while no controller ran, and have left its costs.
		if _, err := podcache.Sweep(ctx, c.kube, "", Unmark); err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Cannot remove the deletion costs of policies that are gone")
		}
		<-ctx.Done()
		c.queue.ShutDown()
		return nil
	}
	defer publishMetrics(c.objects)()
	return c.queue.Run(ctx)
}

// Healthy implements [podcache.Controller].
func (c *Controller) Healthy() error { return c.queue.Healthy() }
