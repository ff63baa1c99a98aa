// Package podcache runs the controllers that read pods on one set of informers.
//
// While the cluster has no policy and no evacuation, only the pods without a node are cached. The informers and the
// controllers are built anew when the first policy is created, and a minute after the last is deleted.
package podcache

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

// keepPodsFor is how long all pods stay cached after the last policy is deleted, for cleanup and in case a policy is recreated.
const keepPodsFor = time.Minute

// Cache is what the controllers share. They add their informers to Factory before it starts.
type Cache struct {
	Connection *rest.Config
	Kube       kubernetes.Interface
	Client     versioned.Interface
	Factory    informers.SharedInformerFactory
	Placement  *placementcache.Cache
	// AllPods is false if only the pods without a node are cached. A policy's pods cannot be counted then.
	AllPods bool
	// OwnNamespace is where the controller runs.
	OwnNamespace string
	pods         cache.Indexer
}

// Controller works on a Cache that has synced, until the context ends.
type Controller interface {
	Run(context.Context) error
	// Healthy fails when Run is stuck.
	Healthy() error
}

// Builder returns the controllers for a Cache. The context ends when the Cache is dropped.
type Builder func(context.Context, *Cache) ([]Controller, error)

// Loop builds the cache and runs the controllers on it. It implements [app.Loop].
type Loop struct {
	clients     Cache
	permissions []preflight.Permission
	build       Builder
	running     atomic.Pointer[[]Controller]
}

// New returns a loop. The permissions are those that its controllers need.
func New(connection *rest.Config, ownNamespace string, permissions []preflight.Permission, build Builder) (*Loop, error) {
	kube, kubeErr := kubernetes.NewForConfig(connection)
	client, clientErr := placementcache.NewClient(connection)
	if err := errors.Join(kubeErr, clientErr); err != nil {
		return nil, err
	}
	permissions = slices.Concat(preflight.Watching(placementcache.CustomResources...), preflight.Watching("nodes", "namespaces"), permissions)
	return &Loop{clients: Cache{Connection: connection, Kube: kube, Client: client, OwnNamespace: ownNamespace}, permissions: permissions, build: build}, nil
}

// Permissions implements [app.Loop].
func (l *Loop) Permissions() []preflight.Permission { return l.permissions }

// Healthy implements [app.Loop].
func (l *Loop) Healthy() error {
	var errs []error
	if running := l.running.Load(); running != nil {
		for _, controller := range *running {
			errs = append(errs, controller.Healthy())
		}
	}
	return errors.Join(errs...)
}

// Run implements [app.Loop].
func (l *Loop) Run(ctx context.Context) error {
	// If a list fails, the informer of policies retries, and the cache is rebuilt once it has one.
	api := l.clients.Client.SchedulingV1alpha1()
	policies, err := api.TopologySchedulingPolicies(metav1.NamespaceAll).List(ctx, metav1.ListOptions{Limit: 1})
	clusterPolicies, clusterErr := api.ClusterTopologySchedulingPolicies().List(ctx, metav1.ListOptions{Limit: 1})
	allPods := (err == nil && len(policies.Items) > 0) || (clusterErr == nil && len(clusterPolicies.Items) > 0)
	for ctx.Err() == nil {
		if err := l.runWith(ctx, allPods); err != nil {
			return err
		}
		allPods = !allPods // The first policy has come, or the last has gone.
	}
	return nil
}

// runWith runs the controllers until the cache must be rebuilt with the opposite value of allPods.
func (l *Loop) runWith(ctx context.Context, allPods bool) (err error) {
	c := l.clients
	c.AllPods, c.Factory = allPods, informers.NewSharedInformerFactoryWithOptions(c.Kube, 0, informers.WithTransform(informer.SharingTemplates(trim)))
	ctx, stop := context.WithCancel(ctx)
	var running errgroup.Group
	defer func() {
		stop()
		err = errors.Join(err, running.Wait())
		c.Factory.Shutdown()
	}()
	if !allPods {
		// The factory keeps the first informer of a type, so the controllers get this one.
		informer.Informer(c.Factory, &corev1.Pod{}, func() cache.SharedIndexInformer {
			return coreinformers.NewFilteredPodInformer(c.Kube, metav1.NamespaceAll, 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc},
				func(options *metav1.ListOptions) { options.FieldSelector = "spec.nodeName=" })
		})
	}
	c.Placement, err = placementcache.New(c.Factory, placementcache.Config{Client: c.Client, Kube: c.Kube, OwnNamespace: c.OwnNamespace})
	if err != nil {
		return err
	}
	c.pods = c.Factory.Core().V1().Pods().Informer().GetIndexer()
	if err := c.Factory.Core().V1().Pods().Informer().AddIndexers(cache.Indexers{byWorkloadIndex: indexByWorkload, byNodeIndex: indexByNode}); err != nil {
		return err
	}
	policiesChanged := informer.NewSignal()
	c.Placement.OnPolicyChange(func(string) { policiesChanged.Raise() })
	controllers, err := l.build(ctx, &c)
	if err != nil {
		return err
	}
	c.Factory.Start(ctx.Done())
	c.Factory.WaitForCacheSync(ctx.Done())
	// Before this, every pod would seem to have lost its policy.
	if c.Placement.WaitForPolicies(ctx) != nil {
		return nil // The context has ended.
	}
	klog.FromContext(ctx).Info("Watching policies", "cachesAllPods", allPods)
	l.running.Store(&controllers)
	for _, controller := range controllers {
		running.Go(func() error { return controller.Run(ctx) })
	}
	c.waitUntilRebuildIsDue(ctx, policiesChanged)
	return nil
}

// waitUntilRebuildIsDue returns when a policy exists and only unbound pods are cached, or all pods are cached and no policy has existed for keepPodsFor.
func (c *Cache) waitUntilRebuildIsDue(ctx context.Context, policiesChanged informer.Signal) {
	for {
		var unused <-chan time.Time
		switch hasPolicies := c.Placement.Policies().Any(); {
		case hasPolicies && !c.AllPods:
			return
		case !hasPolicies && c.AllPods:
			unused = time.After(keepPodsFor)
		}
		select {
		case <-policiesChanged:
		case <-unused:
			return
		case <-ctx.Done():
			return
		}
	}
}
