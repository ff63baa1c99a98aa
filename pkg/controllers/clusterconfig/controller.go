// Package clusterconfig is the controller of the cluster's Scheduler object. It taints and untaints the control-plane
// nodes, and writes the conditions that tell which settings are in force.
package clusterconfig

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
	"github.com/super-scheduling/super-scheduling/internal/clusterconfig"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/controllers"
	"github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

const (
	// resyncInterval is how often a sync runs without an event: to retry, and to notice admission policies and schedulers that stopped reporting.
	resyncInterval = 10 * time.Second
	syncTimeout    = time.Minute
)

// Controller applies the Scheduler object. It implements [app.Loop].
type Controller struct {
	kube     kubernetes.Interface
	client   versioned.Interface
	metadata metadata.Interface
	// A label selector has no "or", so each control-plane role has a factory.
	factories []informers.SharedInformerFactory

	object   atomic.Pointer[v1alpha1.Scheduler]
	queue    *controllers.Reconciler[string]
	renewals renewals
}

// New returns the controller. The object is optional, so it needs neither the CRD nor a permission on it to start.
func New(connection *rest.Config) (*Controller, error) {
	c := &Controller{}
	c.queue = controllers.NewReconciler("clusterconfig", c.reconcile)
	var kubeErr, clientErr, metadataErr error
	c.kube, kubeErr = kubernetes.NewForConfig(connection)
	c.client, clientErr = placementcache.NewClient(connection)
	c.metadata, metadataErr = metadata.NewForConfig(connection)
	if err := cmp.Or(kubeErr, clientErr, metadataErr); err != nil {
		return nil, err
	}
	for _, role := range controlPlaneRoles {
		factory := informers.NewSharedInformerFactoryWithOptions(c.kube, 0, informers.WithTweakListOptions(func(o *metav1.ListOptions) { o.LabelSelector = role }))
		c.factories = append(c.factories, factory)
		if _, err := informer.Handle(factory.Core().V1().Nodes().Informer(), func(_, _ *corev1.Node) { c.queue.Add(v1alpha1.SchedulerObjectName) }); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Permissions implements [app.Loop]. Any other missing permission shows in a condition or in the log.
func (*Controller) Permissions() []preflight.Permission { return preflight.Watching("nodes") }

// Healthy implements [app.Loop].
func (c *Controller) Healthy() error { return c.queue.Healthy() }

// Run implements [app.Loop].
func (c *Controller) Run(ctx context.Context) error {
	for _, factory := range c.factories {
		factory.Start(ctx.Done())
		defer factory.Shutdown()
		factory.WaitForCacheSync(ctx.Done())
	}
	go clusterconfig.Follow(ctx, c.client, func(object *v1alpha1.Scheduler) {
		c.object.Store(object)
		c.queue.Add(v1alpha1.SchedulerObjectName)
	})
	return c.queue.Run(ctx)
}

// reconcile returns no error, so that a failed sync is retried at the next resync and not with a back-off.
func (c *Controller) reconcile(ctx context.Context, name string) error {
	c.queue.AddAfter(name, resyncInterval)
	// After a conflict, the watch brings the newer object.
	if err := c.sync(ctx); err != nil && !informer.IsOutdated(err) {
		utilruntime.HandleErrorWithContext(ctx, err, "Cannot write the Scheduler's status; will retry")
	}
	return nil
}

func (c *Controller) sync(ctx context.Context) error {
	object := c.object.Load()
	if object == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	updated := object.DeepCopy()
	updated.Status.Schedulers = c.renewals.dropExpired(updated.Status.Schedulers, time.Now())
	setConditions(updated,
		profileCondition(updated),
		c.selectorCondition(ctx, object.Spec.DefaultNodeSelector),
		c.applyMasters(ctx, object.Spec.MastersSchedulable))
	if equality.Semantic.DeepEqual(object.Status, updated.Status) {
		return nil
	}
	_, err := c.client.SchedulingV1alpha1().Schedulers().UpdateStatus(ctx, updated, metav1.UpdateOptions{})
	return err
}
