package cache

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"

	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// OnWorkloadChange calls changed when a ReplicaSet or StatefulSet comes, goes, or changes
// in a way that a census may see, for each policy that its pod template concerns.
func (inv *Cache) OnWorkloadChange(factory informers.SharedInformerFactory, changed func(*placement.Policy)) error {
	notify := func(namespace string, template *corev1.PodTemplateSpec) {
		pod := &corev1.Pod{}
		pod.Namespace, pod.Labels = namespace, template.Labels
		for _, policy := range inv.Policies().Concerned(pod) {
			changed(policy)
		}
	}
	_, err := informer.Handle(factory.Apps().V1().ReplicaSets().Informer(), func(before, after *appsv1.ReplicaSet) {
		if before == nil || after == nil || revisionOf(before) != revisionOf(after) {
			rs := informer.Latest(before, after)
			notify(rs.Namespace, &rs.Spec.Template)
		}
	})
	if err != nil {
		return err
	}
	_, err = informer.Handle(factory.Apps().V1().StatefulSets().Informer(), func(before, after *appsv1.StatefulSet) {
		if before == nil || after == nil || before.Generation != after.Generation || before.UID != after.UID {
			set := informer.Latest(before, after)
			notify(set.Namespace, &set.Spec.Template)
		}
	})
	return err
}

// revision is what a census reads of a ReplicaSet.
type revision struct {
	uid             types.UID
	rank            placement.RevisionRank
	asksFor, owners int
}

func revisionOf(rs *appsv1.ReplicaSet) revision {
	return revision{rs.UID, placement.RankOf(rs), placement.AsksFor(rs), len(rs.OwnerReferences)}
}
