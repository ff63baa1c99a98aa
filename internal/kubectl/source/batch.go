package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	cosched "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
	batchcache "github.com/super-scheduling/super-scheduling/pkg/batch/cache"
)

// The resources of batch.
const (
	Queues          = "queues"
	PodGroups       = "podgroups"
	priorityClasses = "priorityclasses"
)

// Batch is the scheduler's index of gangs and queues, filled by the scheduler's own feed from what the user may list.
type Batch struct {
	*batch.Index
	// QueueNames has, in order, those of the Queues and those that PodGroups name.
	QueueNames []string
	// Forbidden has the resources that the user may not list in the whole cluster. Of pods and PodGroups, those of their own namespace may have been read.
	Forbidden []string
	// Priorities has the value of each PriorityClass.
	Priorities map[string]int32
}

// Sees reports whether all objects of some resources were read.
func (b *Batch) Sees(resources ...string) bool {
	return !slices.ContainsFunc(b.Forbidden, func(resource string) bool { return slices.Contains(resources, resource) })
}

// Batch reads the queues and the gangs in them. It fails if the user may list neither.
func (s *Source) Batch(ctx context.Context) (*Batch, error) {
	clients, err := batchcache.NewClients(s.Config)
	if err != nil {
		return nil, err
	}
	factory := informers.NewSharedInformerFactory(s.Kube, 0)
	if s.whole != nil && s.whole.allowed[Pods] == (access{}) {
		factory = s.whole.factory // It has the pods already.
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	b := &Batch{Index: batch.NewIndex(), Priorities: map[string]int32{}}
	core, scheduling := s.Kube.CoreV1().RESTClient(), clients.Volcano.SchedulingV1beta1().RESTClient()
	allowed, stores := map[string]access{}, map[string]cache.Store{}
	for _, k := range []kind{
		{resource: Queues, example: &volcano.Queue{}, client: scheduling},
		{resource: Pods, example: &corev1.Pod{}, client: core, scope: everyNamespace},
		{resource: PodGroups, example: &volcano.PodGroup{}, client: scheduling, scope: everyNamespace},
		{resource: Nodes, example: &corev1.Node{}, client: core},
		{resource: namespaces, example: &corev1.Namespace{}, client: core},
		{resource: priorityClasses, example: &schedulingv1.PriorityClass{}, client: s.Kube.SchedulingV1().RESTClient()},
	} {
		a, err := s.probeAccess(ctx, k, true)
		switch {
		case err != nil:
			return nil, err
		case a.absent:
			return nil, fmt.Errorf("the cluster has no CRD for %s: turn batch on, with the chart's value batch.enabled", k.resource)
		case a.narrowed:
			b.Forbidden = append(b.Forbidden, k.resource)
		}
		if k.resource == PodGroups && !a.none && allowed[Pods].narrowed {
			a = allowed[Pods] // A group whose pods cannot be read would seem to lack them.
		}
		allowed[k.resource], stores[k.resource] = a, k.listOnce(factory, a, fail).GetStore()
	}
	if allowed[Queues].none && allowed[PodGroups].none {
		return nil, fmt.Errorf("you may not list %s, nor both %s and %s in namespace %s", Queues, Pods, PodGroups, s.Home)
	}
	// The groups of scheduler-plugins are in no queue, and their pods count without them.
	kind{resource: PodGroups, example: &cosched.PodGroup{}, client: clients.Coscheduling.SchedulingV1alpha1().RESTClient()}.listOnce(factory, access{none: true}, fail)
	if err := b.fill(ctx, factory, clients); err != nil {
		return nil, err
	}
	for _, object := range stores[Queues].List() {
		b.QueueNames = append(b.QueueNames, object.(*volcano.Queue).Name)
	}
	for _, object := range stores[PodGroups].List() {
		b.QueueNames = append(b.QueueNames, batch.FromVolcano(object.(*volcano.PodGroup)).Queue)
	}
	b.QueueNames = slices.Compact(slices.Sorted(slices.Values(b.QueueNames)))
	classes, err := factory.Scheduling().V1().PriorityClasses().Lister().List(labels.Everything())
	for _, class := range classes {
		b.Priorities[class.Name] = class.Value
	}
	return b, err
}

// listOnce gives a factory an informer that lists and does not watch, unless it has one for the kind.
func (k kind) listOnce(factory informers.SharedInformerFactory, a access, fail context.CancelCauseFunc) cache.SharedIndexInformer {
	return informer.Informer(factory, k.example, func() cache.SharedIndexInformer {
		objects := cache.NewSharedIndexInformer(k.listWatch(a, false), k.example, 0, cache.Indexers{})
		err := errors.Join(objects.SetTransform(informer.DropManagedFields), objects.SetWatchErrorHandler(func(_ *cache.Reflector, err error) {
			fail(fmt.Errorf("reading %s: %w", k.resource, err))
		}))
		if err != nil {
			fail(err)
		}
		return objects
	})
}

// fill returns when the index has all that was listed. No informer watches, so nothing changes the index afterwards.
func (b *Batch) fill(ctx context.Context, factory informers.SharedInformerFactory, clients batchcache.Clients) error {
	var mu sync.Mutex
	feed, err := batchcache.NewFeed(factory, clients, func(change func(*batch.Index)) {
		mu.Lock()
		defer mu.Unlock()
		change(b.Index)
	})
	if err != nil {
		return err
	}
	factory.Start(ctx.Done())
	if feed.WaitForSync(ctx) != nil {
		return context.Cause(ctx)
	}
	return nil
}
