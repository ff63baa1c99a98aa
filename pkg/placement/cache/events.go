package cache

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"

	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// OnWorkloadChange calls changed when a ReplicaSet or StatefulSet is added, deleted, or updated in a way
// that can affect a Distribution. It calls it once for each policy that matches the pod template.
func (c *Cache) OnWorkloadChange(factory informers.SharedInformerFactory, changed func(placement.Key)) error {
	notify := func(kind string, workload metav1.Object, template *corev1.PodTemplateSpec) {
		pod := &corev1.Pod{}
		pod.Namespace, pod.Labels = workload.GetNamespace(), template.Labels
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(workload, appsv1.SchemeGroupVersion.WithKind(kind))}
		for _, k := range c.Policies().Concerned(pod) {
			changed(k)
		}
	}
	_, err := informer.Handle(factory.Apps().V1().ReplicaSets().Informer(), func(before, after *appsv1.ReplicaSet) {
		if before == nil || after == nil || revisionOf(before) != revisionOf(after) {
			rs := informer.Latest(before, after)
			notify(placement.KindReplicaSet, rs, &rs.Spec.Template)
		}
	})
	if err != nil {
		return err
	}
	_, err = informer.Handle(factory.Apps().V1().StatefulSets().Informer(), func(before, after *appsv1.StatefulSet) {
		if before == nil || after == nil || before.Generation != after.Generation || before.UID != after.UID {
			set := informer.Latest(before, after)
			notify(placement.KindStatefulSet, set, &set.Spec.Template)
		}
	})
	return err
}

// revision has the fields of a ReplicaSet that a Distribution depends on.
type revision struct {
	uid             types.UID
	rank            placement.RevisionRank
	desired, owners int
}

func revisionOf(rs *appsv1.ReplicaSet) revision {
	return revision{rs.UID, placement.RankOf(rs), placement.DesiredReplicas(rs), len(rs.OwnerReferences)}
}
