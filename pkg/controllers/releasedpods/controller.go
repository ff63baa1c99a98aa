// Package releasedpods is the controller that gives released pods back to their ReplicaSets when no descheduler does.
// So a descheduler that dies during a surge leaves nothing behind.
package releasedpods

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/internal/surge"
	"github.com/super-scheduling/super-scheduling/pkg/controllers"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// recheck is how often the Deployment of a released pod is read. Released pods are few, so that costs less than watching every Deployment.
const recheck = 3 * time.Second

// Controller implements [app.Loop]. It has a cache of its own, because pods are also released in a cluster that has no policy.
type Controller struct {
	connection *rest.Config
	recorder   events.EventRecorder
	client     kubernetes.Interface
	factory    informers.SharedInformerFactory
	pods       corelisters.PodLister
	queue      *controllers.Reconciler[cache.ObjectName]
}

// New returns the controller.
func New(connection *rest.Config) (*Controller, error) {
	client, err := kubernetes.NewForConfig(connection)
	if err != nil {
		return nil, err
	}
	onlyReleased := informers.WithTweakListOptions(func(options *metav1.ListOptions) { options.LabelSelector = v1alpha1.ReleasedLabel })
	c := &Controller{connection: connection, client: client, factory: informers.NewSharedInformerFactoryWithOptions(client, 0, onlyReleased)}
	c.pods, c.queue = c.factory.Core().V1().Pods().Lister(), controllers.NewReconciler("released-pod", c.sync)
	_, err = informer.Handle(c.factory.Core().V1().Pods().Informer(), func(_, after *corev1.Pod) {
		if after != nil {
			c.queue.Add(cache.MetaObjectToName(after))
		}
	})
	return c, err
}

// Permissions implements [app.Loop].
func (*Controller) Permissions() []preflight.Permission {
	return append(preflight.Watching("pods"), surge.Permissions...)
}

// Run implements [app.Loop].
func (c *Controller) Run(ctx context.Context) (err error) {
	c.recorder, err = controllers.NewRecorder(ctx, c.connection)
	if err != nil {
		return err
	}
	c.factory.Start(ctx.Done())
	defer c.factory.Shutdown()
	registerMetrics()
	go wait.UntilWithContext(ctx, c.count, recheck)
	return c.queue.Run(ctx)
}

// Healthy implements [app.Loop].
func (c *Controller) Healthy() error { return c.queue.Healthy() }

func (c *Controller) sync(ctx context.Context, name cache.ObjectName) error {
	pod, err := c.pods.Pods(name.Namespace).Get(name.Name)
	if err == nil && surge.WasDeletedNotEvicted(pod) {
		_, err = surge.Restore(ctx, c.client, pod)
		return informer.IgnoreOutdated(err)
	}
	if err != nil || !isReleased(pod) {
		return ctrlclient.IgnoreNotFound(err)
	}
	release, err := surge.Of(pod)
	if err != nil {
		return err
	}
	deployment, err := c.client.AppsV1().Deployments(pod.Namespace).Get(ctx, release.Deployment.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		deployment = nil
	} else if err != nil {
		return err
	}
	why := release.WhyAbandoned(deployment, time.Now())
	if why == "" {
		c.queue.AddAfter(name, recheck)
		return nil
	}
	klog.FromContext(ctx).V(2).Info("Giving a released pod back to its ReplicaSet", "pod", klog.KObj(pod), "reason", why)
	_, err = surge.RestoreFor(ctx, c.client, pod, deployment)
	if err == nil {
		c.recorder.Eventf(pod, nil, corev1.EventTypeNormal, "MoveUndone", "Restoring", "the pod is back with its ReplicaSet, because %s", why)
	}
	return informer.IgnoreOutdated(err) // If our copy was behind, the event that updates it brings another sync.
}

func isReleased(pod *corev1.Pod) bool {
	return placement.IsReleased(pod) && pod.DeletionTimestamp == nil
}

var releasedPods = metrics.NewGaugeVec(&metrics.GaugeOpts{
	Namespace:      "super_scheduling",
	Name:           "released_pods",
	Help:           "The pods that are released from their ReplicaSets, by state: moving, or overdue if the move is past its deadline.",
	StabilityLevel: metrics.ALPHA,
}, []string{"state"})

var registerMetrics = sync.OnceFunc(func() { legacyregistry.MustRegister(releasedPods) })

func (c *Controller) count(context.Context) {
	pods, _ := c.pods.List(labels.Everything()) // A lister's List does not fail.
	var moving, overdue float64
	for _, pod := range pods {
		switch release, err := surge.Of(pod); {
		case !isReleased(pod):
		case err != nil || release.IsOverdue(time.Now()):
			overdue++
		default:
			moving++
		}
	}
	releasedPods.WithLabelValues("moving").Set(moving)
	releasedPods.WithLabelValues("overdue").Set(overdue)
}
