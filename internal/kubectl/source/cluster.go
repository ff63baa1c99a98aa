package source

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins/topologypolicy"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

// Cluster caches the objects that were read, in the form that the scheduler's and the descheduler's code takes.
type Cluster struct {
	*placementcache.Cache
	factory informers.SharedInformerFactory
	allowed map[string]access
	source  *Source
	// home is the user's namespace. It is read only if namespaces may not be listed.
	home *corev1.Namespace
	// failed is cancelled when a list or a watch fails.
	failed context.Context
	fail   context.CancelCauseFunc

	// These are set only if the whole cluster was read, which simulation requires.
	checker    *simulator.Checker
	forecaster *topologypolicy.Forecaster
	// evictFrom selects the nodes that the descheduler evicts from.
	evictFrom labels.Selector
}

// Local reads what is needed to count the namespace's pods. It fails if policies cannot be read.
func (s *Source) Local(ctx context.Context) (_ *Cluster, err error) {
	if s.local == nil {
		s.local, err = s.read(ctx, false)
	}
	return s.local, err
}

// Whole also reads the other namespaces' pods, and everything else that the filters need. If the user may not, it returns Local.
func (s *Source) Whole(ctx context.Context) (_ *Cluster, err error) {
	if s.whole == nil {
		s.whole, err = s.read(ctx, true)
		if err == nil && s.local == nil {
			s.local = s.whole
		}
	}
	return s.whole, err
}

func (s *Source) read(ctx context.Context, whole bool) (*Cluster, error) {
	kinds := s.kinds()
	allowed, err := s.probeAllAccess(ctx, kinds, whole)
	if err != nil {
		return nil, err
	}
	if whole && (allowed[Nodes].none || allowed[Pods].narrowed) {
		if !allowed[Nodes].none {
			s.Note("You may not list the pods of all namespaces, so whether a pod fits is not checked.")
		}
		return s.Local(ctx)
	}
	c := &Cluster{factory: informers.NewSharedInformerFactory(s.Kube, 0), allowed: allowed, source: s}
	if allowed[namespaces].none {
		c.home = s.readHome(ctx, !allowed[clusterPolicies].none)
	}
	c.failed, c.fail = context.WithCancelCause(ctx)
	for _, k := range kinds {
		// The factory keeps the first informer of a type, so every later caller gets ours.
		objects := informer.Informer(c.factory, k.example, func() cache.SharedIndexInformer {
			return cache.NewSharedIndexInformer(k.listWatch(allowed[k.resource], s.OnChange != nil), k.example, 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
		})
		err = errors.Join(err, objects.SetTransform(moves.ForPlanning), objects.SetWatchErrorHandler(func(_ *cache.Reflector, err error) {
			if !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
				c.fail(fmt.Errorf("reading %s: %w", k.resource, err))
			}
		}))
		if s.OnChange != nil {
			_, handleErr := objects.AddEventHandler(cache.ResourceEventHandlerFuncs{
				AddFunc: func(any) { s.OnChange() }, UpdateFunc: func(_, _ any) { s.OnChange() }, DeleteFunc: func(any) { s.OnChange() },
			})
			err = errors.Join(err, handleErr)
		}
	}
	if err == nil {
		c.Cache, err = placementcache.New(c.factory, placementcache.Config{})
	}
	if err == nil && whole {
		err = s.setUpSimulation(ctx, c)
	}
	if err != nil {
		c.fail(err)
		return nil, err
	}
	c.factory.Start(c.failed.Done())
	c.factory.WaitForCacheSync(c.failed.Done())
	return c, context.Cause(c.failed)
}

// Check returns an error if the caches are no longer kept up to date.
func (s *Source) Check(ctx context.Context) error {
	for _, c := range []*Cluster{s.local, s.whole} {
		if c != nil && c.failed.Err() != nil {
			return context.Cause(c.failed)
		}
	}
	// An informer silently retries a refused connection, so send a request too.
	return s.kinds()[0].probe(ctx, s.local.allowed[Policies].namespace)
}

// CanCount reports whether the user may list pods and nodes. If not, the only counts are in each policy's status.
func (c *Cluster) CanCount() bool { return !c.allowed[Pods].none && !c.allowed[Nodes].none }

// SeesAllNamespaces reports whether every namespace was read, with its pods and policies. The totals of a cluster policy need that.
func (c *Cluster) SeesAllNamespaces() bool {
	return c.allowed[Pods] == access{} && c.allowed[Policies] == access{} && c.allowed[namespaces] == access{}
}

// Node returns a node, or nil if it is unknown.
func (c *Cluster) Node(name string) *corev1.Node {
	node, _ := c.factory.Core().V1().Nodes().Lister().Get(name)
	return node
}

// Nodes returns all nodes, in no order.
func (c *Cluster) Nodes() []*corev1.Node {
	nodes, _ := c.factory.Core().V1().Nodes().Lister().List(labels.Everything())
	return nodes
}

// Pods returns the pods of a namespace, or of all.
func (c *Cluster) Pods(namespace string) []*corev1.Pod {
	pods, _ := c.factory.Core().V1().Pods().Lister().Pods(namespace).List(labels.Everything())
	return pods
}
