// Package topologypolicy is the controller of both kinds of policy. It gives their pods
// deletion costs, so that scale-in keeps the shape, and writes their status.
//
// A policy that counts by workload has a key for each workload, so that a change to one recounts only that one. Its own key adds them up.
package topologypolicy

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"

	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
	"github.com/super-scheduling/super-scheduling/internal/podcache"
	"github.com/super-scheduling/super-scheduling/pkg/controllers"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

// key names a policy, or one workload's part of it. A key with an empty Name means that the namespace's policies have changed.
type key = placement.Key

// Controller writes deletion costs and policy status. It implements [podcache.Controller].
type Controller struct {
	cache    *podcache.Cache
	objects  *placementcache.Objects
	pods     PodSource
	nodes    corelisters.NodeLister
	recorder events.EventRecorder
	queue    *controllers.Reconciler[key]

	// mu guards the fields below, and all that the fleets hold. Each state is used only by the sync of its key.
	mu     sync.Mutex
	states map[key]*syncState
	fleets map[key]*fleet
	// nodeList is nil after a change to a node, until a sync needs it.
	nodeList []*corev1.Node
}

// syncState is kept in memory between the syncs of a key. Losing it costs at most a few writes.
type syncState struct {
	written      writtenPods
	holesSince   time.Time
	statusUpdate time.Time
	// outOfShapeSince and reportedAt are for the event on a workload.
	outOfShapeSince, reportedAt time.Time
}

// PodSource returns the pods that may belong to a key. It shows the assignments that are in flight, whose slots are taken.
type PodSource func(placement.Key) []*corev1.Pod

// New returns the controller.
func New(ctx context.Context, shared *podcache.Cache, pods PodSource) (*Controller, error) {
	recorder, err := controllers.NewRecorder(ctx, shared.Connection)
	if err != nil {
		return nil, err
	}
	c := &Controller{
		cache: shared, objects: placementcache.NewObjects(shared.Factory, shared.Client), pods: pods, nodes: shared.Factory.Core().V1().Nodes().Lister(),
		recorder: recorder, states: map[key]*syncState{}, fleets: map[key]*fleet{},
	}
	c.queue = controllers.NewReconciler("policy", func(ctx context.Context, k key) error {
		switch {
		case k.Name == "":
			return c.syncNamespace(ctx, k)
		case k.IsPart:
			return c.syncWorkload(ctx, k)
		}
		return c.syncPolicy(ctx, k)
	})
	return c, c.watch()
}

// Permissions returns the API permissions that the controller needs.
func Permissions() []preflight.Permission {
	return slices.Concat(
		preflight.Watching("pods", "nodes", "persistentvolumes", "persistentvolumeclaims", "replicasets.apps", "statefulsets.apps"),
		[]preflight.Permission{{Verb: "patch", Resource: "pods"}, {Verb: "create", Resource: "events.events.k8s.io"}},
		placementcache.StatusPermissions("update"),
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
	registeredCollector().objects.Store(c.objects)
	defer registeredCollector().objects.Store(nil)
	return c.queue.Run(ctx)
}

// Healthy implements [podcache.Controller].
func (c *Controller) Healthy() error { return c.queue.Healthy() }
