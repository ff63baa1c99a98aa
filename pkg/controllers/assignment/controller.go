// Package assignment is the controller that writes a pod's domain into the pod, where node autoscalers and any scheduler see it.
//
// An admission policy gives each new pod of a policy a scheduling gate. The controller chooses the domain as the
// scheduler plugin would, and in one patch adds node affinity for it, sets the deletion cost and removes the gate.
// That affinity can never be changed, so a pod that finds no node may be evicted, and its successor gets a new assignment.
//
// plan.go and replace.go decide, capacity.go tells where a pod fits, and writes.go carries the decisions out.
package assignment

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
	"github.com/super-scheduling/super-scheduling/internal/podcache"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/controllers"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

// key names a policy, or one workload's part of it. A key with an empty Name stands for the namespace's pods that have no valid policy.
type key = placement.Key

// Controller assigns domains to gated pods. It implements [podcache.Controller].
type Controller struct {
	cache *podcache.Cache
	// enabled is false with --routing-method=Scheduler. The controller then only removes gates.
	enabled bool
	pods    cache.Indexer
	queue   *controllers.Reconciler[key]

	capacity *capacity // nil unless pods are assigned
	writes   *writes
	reporter *reporter
	gates    *gateTimes
	outages  *placementcache.OutageStore
	owners   *placementcache.OwnerWaiter
	// checkedOwners are the workloads for which checkPoliciesOfNewWorkloads has already run.
	checkedOwners *lru.Cache

	// mu guards waiting, which has the policies with pods that have no node. A change of capacity matters only to them.
	// Each value is when the policy last had pods replaced, or zero.
	mu      sync.Mutex
	waiting map[key]time.Time
}

// Permissions returns the API permissions that the controller needs.
func Permissions(enabled bool) []preflight.Permission {
	permissions := append(preflight.Watching("pods"), preflight.Permission{Verb: "patch", Resource: "pods"})
	if !enabled {
		return permissions
	}
	return slices.Concat(permissions, preflight.Watching(simulator.Resources...), placementcache.StatusPermissions("patch"), []preflight.Permission{
		{Verb: "create", Resource: "pods/eviction"},
		{Verb: "create", Resource: "events.events.k8s.io"},
	})
}

// New returns a controller. If it is not enabled, it only removes gates.
func New(ctx context.Context, shared *podcache.Cache, enabled bool) (*Controller, error) {
	// Assignments have their own client, so that deletion costs and events do not use up their rate limit.
	podClient, err := kubernetes.NewForConfig(shared.Connection)
	if err != nil {
		return nil, err
	}
	c := &Controller{
		cache: shared, enabled: enabled,
		pods:          shared.Factory.Core().V1().Pods().Informer().GetIndexer(),
		writes:        newWrites(podClient),
		gates:         &gateTimes{byPod: map[types.UID]time.Time{}},
		outages:       placementcache.NewOutageStore(shared.Factory, shared.Client),
		owners:        shared.Placement.NewOwnerWaiter(podClient, clock.RealClock{}),
		checkedOwners: lru.New(10_000),
		waiting:       map[key]time.Time{},
	}
	c.queue = controllers.NewReconciler("assignment", func(ctx context.Context, k key) error {
		if k.Name == "" {
			return c.syncNamespace(ctx, k)
		}
		return c.syncPolicy(ctx, k)
	})
	c.reporter, err = newReporter(ctx, shared.Connection)
	if err != nil {
		return nil, err
	}
	if enabled && shared.AllPods {
		c.capacity, err = newCapacity(ctx, shared, c.capacityMayHaveGrown)
		if err != nil {
			return nil, err
		}
	}
	return c, c.watch()
}

// Run implements [podcache.Controller].
func (c *Controller) Run(ctx context.Context) error {
	registerMetrics()
	published.Store(c)
	defer published.Store(nil)
	if c.capacity != nil {
		// Keep the simulated cluster current, so that the first pod after an idle hour does not wait for an hour's changes to be applied.
		go wait.UntilWithContext(ctx, func(context.Context) { c.capacity.use(func(*simulation) {}) }, time.Second)
	}
	return c.queue.Run(ctx)
}

// Healthy implements [podcache.Controller].
func (c *Controller) Healthy() error { return c.queue.Healthy() }

// Pods returns the pods that may belong to a key, as they will be once the cache shows the writes that have been sent.
func (c *Controller) Pods(k placement.Key) []*corev1.Pod {
	return c.writes.overlay(func() []*corev1.Pod { return c.cache.Pods(k) })
}
