package placement

import (
	"cmp"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// The Deployment controller keeps these annotations on its ReplicaSets.
const (
	RevisionAnnotation        = "deployment.kubernetes.io/revision"
	DesiredReplicasAnnotation = "deployment.kubernetes.io/desired-replicas"
)

// Argo Rollouts uses these annotations instead.
const (
	argoRevisionAnnotation        = "rollout.argoproj.io/revision"
	argoDesiredReplicasAnnotation = "rollout.argoproj.io/desired-replicas"
)

// The kinds of Owner.
const (
	KindReplicaSet  = "ReplicaSet"
	KindStatefulSet = "StatefulSet"
)

// KindDeployment is the kind of a released pod's controller.
const KindDeployment = "Deployment"

// Owner is the ReplicaSet or StatefulSet that controls a pod. All other pods share the zero Owner.
type Owner struct {
	Kind string
	Name string
	UID  types.UID
}

func (o Owner) String() string {
	if o == (Owner{}) {
		return ""
	}
	return o.Kind + "/" + o.Name
}

// OwnerOf returns the pod's Owner.
func OwnerOf(pod *corev1.Pod) Owner {
	ref := metav1.GetControllerOfNoCopy(pod)
	if ref == nil || !strings.HasPrefix(ref.APIVersion, "apps/") || (ref.Kind != KindReplicaSet && ref.Kind != KindStatefulSet) {
		return Owner{}
	}
	return Owner{Kind: ref.Kind, Name: ref.Name, UID: ref.UID}
}

// Workloads looks up the objects behind Owners.
type Workloads interface {
	// ReplicaSet returns nil if the owner is not a ReplicaSet or is not known.
	ReplicaSet(namespace string, owner Owner) *appsv1.ReplicaSet
	// StatefulSet returns nil if the owner is not a StatefulSet or is not known.
	StatefulSet(namespace string, owner Owner) *appsv1.StatefulSet
	// Revisions returns the ReplicaSets that have this controller.
	Revisions(controller types.UID) []*appsv1.ReplicaSet
}

// RevisionRank is what decides which of a workload's revisions is counted.
type RevisionRank struct {
	// Wanted is 0 for a revision that is scaled to 0, as the newest is after an aborted rollout, and otherwise 1.
	Wanted int
	Number int
}

// RankOf returns a ReplicaSet's rank.
func RankOf(rs *appsv1.ReplicaSet) RevisionRank {
	number, _ := strconv.Atoi(cmp.Or(rs.Annotations[RevisionAnnotation], rs.Annotations[argoRevisionAnnotation]))
	return RevisionRank{Wanted: int(min(ptr.Deref(rs.Spec.Replicas, 1), 1)), Number: number}
}

// compareRevisions sorts the revision that the workload is rolling out to last. A rollback makes an old
// ReplicaSet the newest revision, so age only decides between ReplicaSets without a revision number.
func compareRevisions(a, b *appsv1.ReplicaSet) int {
	x, y := RankOf(a), RankOf(b)
	return cmp.Or(cmp.Compare(x.Wanted, y.Wanted), cmp.Compare(x.Number, y.Number), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}

// DesiredReplicas returns the desired replicas of a ReplicaSet's workload. For a Deployment, that stays constant during a rollout.
func DesiredReplicas(rs *appsv1.ReplicaSet) int {
	if metav1.GetControllerOfNoCopy(rs) != nil {
		if desired, err := strconv.ParseInt(cmp.Or(rs.Annotations[DesiredReplicasAnnotation], rs.Annotations[argoDesiredReplicasAnnotation]), 10, 32); err == nil {
			return int(desired)
		}
	}
	return int(ptr.Deref(rs.Spec.Replicas, 1))
}

// Ordinal returns the position of a StatefulSet's pod among its siblings, counting from zero.
func Ordinal(pod *corev1.Pod, workloads Workloads) (int, bool) {
	owner := OwnerOf(pod)
	if owner.Kind != KindStatefulSet {
		return 0, false
	}
	ordinal, err := strconv.ParseInt(strings.TrimPrefix(pod.Name, owner.Name+"-"), 10, 32)
	if set := workloads.StatefulSet(pod.Namespace, owner); set != nil && set.Spec.Ordinals != nil {
		ordinal -= int64(set.Spec.Ordinals.Start)
	}
	return int(ordinal), err == nil && ordinal >= 0
}
