package kube

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	cosched "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"
)

// GroupKind is one of the two kinds of PodGroup.
type GroupKind string

// The kinds.
const (
	Volcano      GroupKind = "Volcano"
	Coscheduling GroupKind = "Coscheduling"
)

// PodGroup returns one of the kind.
func (k GroupKind) PodGroup(namespace, name string, minMember int) client.Object {
	meta := metav1.ObjectMeta{Namespace: namespace, Name: name}
	if k == Volcano {
		return &volcano.PodGroup{ObjectMeta: meta, Spec: volcano.PodGroupSpec{MinMember: int32(minMember)}}
	}
	return &cosched.PodGroup{ObjectMeta: meta, Spec: cosched.PodGroupSpec{MinMember: int32(minMember)}}
}

// Join makes a pod a member of a group of the kind, and returns it.
func (k GroupKind) Join(pod *corev1.Pod, group string) *corev1.Pod {
	if k == Volcano {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, volcano.KubeGroupNameAnnotationKey, group)
	} else {
		metav1.SetMetaDataLabel(&pod.ObjectMeta, cosched.PodGroupLabel, group)
	}
	return pod
}
