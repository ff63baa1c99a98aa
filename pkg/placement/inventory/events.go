package inventory

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// Handle calls changed for every event of an informer of T.
// For a new object before is nil, and for a deleted one after is.
func Handle[T any](informer cache.SharedInformer, changed func(before, after *T)) (cache.ResourceEventHandlerRegistration, error) {
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { changed(nil, object.(*T)) },
		UpdateFunc: func(before, after any) { changed(before.(*T), after.(*T)) },
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			if last, ok := object.(*T); ok {
				changed(last, nil)
			}
		},
	})
	if err != nil {
		return nil, fmt.Errorf("watching %T: %w", new(T), err)
	}
	return registration, nil
}

// Latest returns the last known state of the object of an event.
func Latest[T any](before, after *T) *T {
	if after != nil {
		return after
	}
	return before
}

// WaitFor returns when a handler has seen its informer's first list.
func WaitFor(ctx context.Context, registration cache.ResourceEventHandlerRegistration) error {
	select {
	case <-registration.HasSyncedChecker().Done():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// OnWorkloadChange calls changed when a ReplicaSet or StatefulSet comes, goes, or changes
// in a way that a census may see, for each policy that its pod template concerns.
func (inv *Inventory) OnWorkloadChange(factory informers.SharedInformerFactory, changed func(*placement.Policy)) error {
	notify := func(namespace string, template *corev1.PodTemplateSpec) {
		pod := &corev1.Pod{}
		pod.Namespace, pod.Labels = namespace, template.Labels
		for _, policy := range inv.Policies().Concerned(pod) {
			changed(policy)
		}
	}
	_, err := Handle(factory.Apps().V1().ReplicaSets().Informer(), func(before, after *appsv1.ReplicaSet) {
		if before == nil || after == nil || revisionOf(before) != revisionOf(after) {
			rs := Latest(before, after)
			notify(rs.Namespace, &rs.Spec.Template)
		}
	})
	if err != nil {
		return err
	}
	_, err = Handle(factory.Apps().V1().StatefulSets().Informer(), func(before, after *appsv1.StatefulSet) {
		if before == nil || after == nil || before.Generation != after.Generation || before.UID != after.UID {
			set := Latest(before, after)
			notify(set.Namespace, &set.Spec.Template)
		}
	})
	return err
}

// revision is what a census reads of a ReplicaSet.
type revision struct {
	uid             types.UID
	number          string
	asksFor, owners int
}

func revisionOf(rs *appsv1.ReplicaSet) revision {
	return revision{rs.UID, rs.Annotations[placement.RevisionAnnotation], placement.AsksFor(rs), len(rs.OwnerReferences)}
}
