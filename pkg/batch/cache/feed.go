// Package cache feeds package batch from informers.
package cache

import (
	"context"
	"errors"
	"sync"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	cosched "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
	coschedinformers "sigs.k8s.io/scheduler-plugins/pkg/generated/informers/externalversions/scheduling/v1alpha1"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"
	volcanoinformers "volcano.sh/apis/pkg/client/informers/externalversions/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// Roster is a [batch.Roster] that follows a cluster. Hold the lock to use it, or anything that it returns.
type Roster struct {
	sync.Mutex
	*batch.Index
	// Enforcer is the name of the scheduler plugin that refuses pods as [batch.Roster.Refusal] says, if there is one.
	Enforcer string

	registrations []cache.ResourceEventHandlerRegistration
}

// New adds the informers that it needs to the factory, which the caller then starts.
func New(factory informers.SharedInformerFactory, clients Clients) (*Roster, error) {
	r := &Roster{Index: batch.NewIndex()}
	coschedGroups := informer.Informer(factory, &cosched.PodGroup{}, func() cache.SharedIndexInformer {
		return coschedinformers.NewPodGroupInformer(clients.Coscheduling, metav1.NamespaceAll, 0, cache.Indexers{})
	})
	queues := informer.Informer(factory, &volcano.Queue{}, func() cache.SharedIndexInformer {
		return volcanoinformers.NewQueueInformer(clients.Volcano, 0, cache.Indexers{})
	})
	return r, errors.Join(
		follow(r, factory.Core().V1().Pods().Informer(), r.SetPod),
		follow(r, factory.Core().V1().Nodes().Informer(), r.SetNode),
		follow(r, VolcanoGroups(factory, clients), groupSetter(r, batch.FromVolcano)),
		follow(r, coschedGroups, groupSetter(r, batch.FromCoscheduling)),
		follow(r, queues, func(before, after *volcano.Queue) { r.SetQueue(informer.Latest(before, after).Name, after) }),
		follow(r, factory.Scheduling().V1().PriorityClasses().Informer(), func(before, after *schedulingv1.PriorityClass) {
			if after == nil {
				r.SetPriorityClass(before.Name, nil)
			} else {
				r.SetPriorityClass(after.Name, &after.Value)
			}
		}))
}

// VolcanoGroups returns the informer of Volcano's PodGroups.
func VolcanoGroups(factory informers.SharedInformerFactory, clients Clients) cache.SharedIndexInformer {
	return informer.Informer(factory, &volcano.PodGroup{}, func() cache.SharedIndexInformer {
		return volcanoinformers.NewPodGroupInformer(clients.Volcano, metav1.NamespaceAll, 0, cache.Indexers{})
	})
}

func groupSetter[T any](r *Roster, read func(*T) *batch.PodGroup) func(before, after *T) {
	return func(before, after *T) {
		if spec := read(informer.Latest(before, after)); after == nil {
			r.SetPodGroup(spec.Key, nil)
		} else {
			r.SetPodGroup(spec.Key, spec)
		}
	}
}

func follow[T any](r *Roster, objects cache.SharedInformer, set func(before, after *T)) error {
	registration, err := informer.Handle(objects, func(before, after *T) {
		r.Lock()
		defer r.Unlock()
		set(before, after)
	})
	r.registrations = append(r.registrations, registration)
	return err
}

// OnChange adds a listener, before the informers start. It is called with the lock held, with a group or else a queue.
func (r *Roster) OnChange(listener func(group batch.Key, queue string)) {
	others := r.Changed
	r.Changed = func(group batch.Key, queue string) {
		others(group, queue)
		listener(group, queue)
	}
}

// WaitForSync returns when the roster has all that the informers listed at first.
func (r *Roster) WaitForSync(ctx context.Context) error {
	for _, registration := range r.registrations {
		if err := informer.WaitFor(ctx, registration); err != nil {
			return err
		}
	}
	return nil
}

// Slim is an informer's transform that keeps of a pod what a Roster and the controllers read.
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
		o.Spec.Volumes, o.Spec.Tolerations = nil, nil
	case *corev1.Node:
		o.Annotations, o.Status = nil, corev1.NodeStatus{Allocatable: o.Status.Allocatable}
	}
	return informer.DropManagedFields(object)
}
