// Package cache keeps a [batch.Index] up to date from informers.
package cache

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	cosched "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
	coschedinformers "sigs.k8s.io/scheduler-plugins/pkg/generated/informers/externalversions/scheduling/v1alpha1"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"
	volcanoinformers "volcano.sh/apis/pkg/client/informers/externalversions/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// Feed applies informers' events to an index.
type Feed struct {
	update        func(change func(*batch.Index))
	registrations []cache.ResourceEventHandlerRegistration
}

// NewFeed adds the informers that it needs to the factory, which the caller then starts.
// The index's owner gives the function that applies a change under its lock.
func NewFeed(factory informers.SharedInformerFactory, clients Clients, update func(change func(*batch.Index))) (*Feed, error) {
	f := &Feed{update: update}
	coschedGroups := informer.Informer(factory, &cosched.PodGroup{}, func() cache.SharedIndexInformer {
		return coschedinformers.NewPodGroupInformer(clients.Coscheduling, metav1.NamespaceAll, 0, cache.Indexers{})
	})
	queues := informer.Informer(factory, &volcano.Queue{}, func() cache.SharedIndexInformer {
		return volcanoinformers.NewQueueInformer(clients.Volcano, 0, cache.Indexers{})
	})
	return f, errors.Join(
		follow(f, factory.Core().V1().Pods().Informer(), (*batch.Index).SetPod),
		follow(f, factory.Core().V1().Nodes().Informer(), (*batch.Index).SetNode),
		follow(f, factory.Core().V1().Namespaces().Informer(), (*batch.Index).SetNamespace),
		follow(f, VolcanoGroups(factory, clients), groupSetter(batch.FromVolcano)),
		follow(f, coschedGroups, groupSetter(batch.FromCoscheduling)),
		follow(f, queues, func(index *batch.Index, before, after *volcano.Queue) {
			index.SetQueue(informer.Latest(before, after).Name, after)
		}),
		follow(f, factory.Scheduling().V1().PriorityClasses().Informer(), func(index *batch.Index, before, after *schedulingv1.PriorityClass) {
			if after == nil {
				index.SetPriorityClass(before.Name, nil)
			} else {
				index.SetPriorityClass(after.Name, &after.Value)
			}
		}))
}

// succeededPod is the key of a second pod informer in one factory.
type succeededPod struct{ corev1.Pod }

// WatchSucceededPods is for a scheduler, whose own pod informer omits the pods that have ended.
func (f *Feed) WatchSucceededPods(factory informers.SharedInformerFactory, client kubernetes.Interface) error {
	succeeded := informer.Informer(factory, &succeededPod{}, func() cache.SharedIndexInformer {
		return coreinformers.NewFilteredPodInformer(client, metav1.NamespaceAll, 0, cache.Indexers{},
			func(o *metav1.ListOptions) { o.FieldSelector = "status.phase=Succeeded" })
	})
	return errors.Join(succeeded.SetTransform(Slim), follow(f, succeeded, (*batch.Index).SetSucceededPod))
}

// VolcanoGroups returns the informer of Volcano's PodGroups.
func VolcanoGroups(factory informers.SharedInformerFactory, clients Clients) cache.SharedIndexInformer {
	return informer.Informer(factory, &volcano.PodGroup{}, func() cache.SharedIndexInformer {
		return volcanoinformers.NewPodGroupInformer(clients.Volcano, metav1.NamespaceAll, 0, cache.Indexers{})
	})
}

func groupSetter[T any](read func(*T) *batch.PodGroup) func(index *batch.Index, before, after *T) {
	return func(index *batch.Index, before, after *T) {
		if spec := read(informer.Latest(before, after)); after == nil {
			index.SetPodGroup(spec.Key, nil)
		} else {
			index.SetPodGroup(spec.Key, spec)
		}
	}
}

func follow[T any](f *Feed, objects cache.SharedInformer, set func(index *batch.Index, before, after *T)) error {
	registration, err := informer.Handle(objects, func(before, after *T) {
		f.update(func(index *batch.Index) { set(index, before, after) })
	})
	f.registrations = append(f.registrations, registration)
	return err
}

// WaitForSync returns when the index has all that the informers listed at first.
func (f *Feed) WaitForSync(ctx context.Context) error {
	for _, registration := range f.registrations {
		if err := informer.WaitFor(ctx, registration); err != nil {
			return err
		}
	}
	return nil
}

// Slim is an informer's transform that keeps of a pod what an Index and the controllers read.
func Slim(object any) (any, error) {
	switch o := object.(type) {
	case *corev1.Pod:
		if _, member := batch.KeyOf(o); !member {
			return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
				Namespace: o.Namespace, Name: o.Name, UID: o.UID, ResourceVersion: o.ResourceVersion,
			}}, nil
		}
		for _, containers := range [][]corev1.Container{o.Spec.InitContainers, o.Spec.Containers} {
			for i, c := range containers {
				containers[i] = corev1.Container{Name: c.Name, Resources: c.Resources, RestartPolicy: c.RestartPolicy}
			}
		}
		o.Spec.Volumes = nil
	case *corev1.Node:
		o.Annotations, o.Status = nil, corev1.NodeStatus{Allocatable: o.Status.Allocatable}
	}
	return informer.DropManagedFields(object)
}
