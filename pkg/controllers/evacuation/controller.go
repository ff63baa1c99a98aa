// Package evacuation is the controller that writes the status of each TopologyEvacuation.
// It moves nothing: an evacuation changes the policies' slots, and the descheduler follows those.
package evacuation

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/internal/podcache"
	"github.com/super-scheduling/super-scheduling/pkg/controllers"
	policylisters "github.com/super-scheduling/super-scheduling/pkg/generated/listers/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

// syncDelay gathers changes into one sync, which counts every pod on the evacuated nodes.
const syncDelay = time.Second

// Controller implements [podcache.Controller]. Its queue has the names of evacuations.
type Controller struct {
	cache   *podcache.Cache
	objects policylisters.TopologyEvacuationLister
	nodes   corelisters.NodeLister
	queue   *controllers.Reconciler[string]
}

// Permissions returns what the controller needs beyond the cache's own.
func Permissions() []preflight.Permission {
	return []preflight.Permission{{Verb: "update", Resource: v1alpha1.EvacuationResource.GroupResource().String() + "/status"}}
}

// New returns the controller.
func New(shared *podcache.Cache) (*Controller, error) {
	core, evacuations := shared.Factory.Core().V1(), placementcache.EvacuationInformer(shared.Factory, shared.Client)
	c := &Controller{cache: shared, objects: policylisters.NewTopologyEvacuationLister(evacuations.GetIndexer()), nodes: core.Nodes().Lister()}
	c.queue = controllers.NewReconciler("evacuation", c.sync)
	shared.Placement.OnPolicyChange(func(string) { c.enqueueAll(syncDelay / 10) })
	_, evacuationErr := informer.Handle(evacuations, func(_, _ *v1alpha1.TopologyEvacuation) { c.enqueueAll(syncDelay) })
	_, podErr := informer.Handle(core.Pods().Informer(), func(_, _ *corev1.Pod) { c.enqueueAll(syncDelay) })
	_, nodeErr := informer.Handle(core.Nodes().Informer(), func(before, after *corev1.Node) {
		if before == nil || after == nil || !maps.Equal(before.Labels, after.Labels) {
			c.enqueueAll(syncDelay)
		}
	})
	return c, errors.Join(evacuationErr, podErr, nodeErr)
}

// Run implements [podcache.Controller].
func (c *Controller) Run(ctx context.Context) error { return c.queue.Run(ctx) }

// Healthy implements [podcache.Controller].
func (c *Controller) Healthy() error { return c.queue.Healthy() }

func (c *Controller) enqueueAll(delay time.Duration) {
	for _, e := range c.cache.Placement.Policies().Evacuations {
		c.queue.AddAfter(e.Object.Name, delay)
	}
}

func (c *Controller) sync(ctx context.Context, name string) error {
	policies, now := c.cache.Placement.Policies(), time.Now()
	i := slices.IndexFunc(policies.Evacuations, func(e placement.Evacuation) bool { return e.Object.Name == name })
	object, err := c.objects.Get(name)
	if !c.cache.AllPods || i < 0 || err != nil || policies.Evacuations[i].Object.UID != object.UID || policies.Evacuations[i].Object.Generation != object.Generation {
		return nil //nolint:nilerr // It is gone, or a change is on its way to the queue.
	}
	evacuation := policies.Evacuations[i]
	nodes, _ := c.nodes.List(labels.Everything()) // A lister's List does not fail.
	review := placement.EvacuationReview{Policies: policies, Sources: c.cache.Placement, Nodes: nodes, PodsOf: c.cache.Pods, PodsOn: c.cache.PodsOn, Now: now}
	status := review.Status(evacuation, object.Status)
	if until := object.Spec.Until; until != nil && evacuation.IsInForce(now) {
		c.queue.AddAfter(name, until.Sub(now))
	}
	if status.Leaving > 0 {
		c.queue.AddAfter(name, 10*syncDelay) // A pod on a dead node stops counting with time alone.
	}
	if equality.Semantic.DeepEqual(status, object.Status) {
		return nil
	}
	klog.FromContext(ctx).V(3).Info("Counted the pods of an evacuation", "leaving", status.Leaving, "staying", status.Staying, "withoutPolicy", status.WithoutPolicy)
	_, err = c.cache.Client.SchedulingV1alpha1().TopologyEvacuations().UpdateStatus(ctx, &v1alpha1.TopologyEvacuation{ObjectMeta: object.ObjectMeta, Status: status}, metav1.UpdateOptions{})
	return informer.IgnoreOutdated(err) // If our copy was behind, the event that updates it brings another sync.
}
