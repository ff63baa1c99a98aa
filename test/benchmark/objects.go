package main

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

const zones = 3

func nodeName(i int) string { return fmt.Sprint("node-", i) }

// newNode puts node i in zone i mod 3.
func newNode(i int) *corev1.Node {
	return localcluster.Node(nodeName(i), map[string]string{corev1.LabelTopologyZone: pt.Zone(i % zones)})
}

// app is a Deployment's one ReplicaSet, and a policy that spreads its pods evenly.
type app struct {
	rs     *appsv1.ReplicaSet
	policy *v1alpha1.TopologySchedulingPolicy
}

func newApp(namespace, name string, replicas int) app {
	a := app{pt.Revision(name, 1, replicas), pt.Policy(name, "1/1/1").Obj()}
	a.rs.Namespace, a.policy.Namespace, a.policy.UID = namespace, namespace, a.rs.UID
	labels := map[string]string{"app": name}
	a.rs.Spec = appsv1.ReplicaSetSpec{Replicas: new(int32(replicas)), Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "example.com/app", Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("100Mi")},
		}}}},
	}}
	return a
}

// pod returns one of the app's pods. The node may be empty.
func (a app) pod(name, node string) *corev1.Pod {
	pod := pt.Pod(name, node, nil)
	pod.Namespace, pod.Labels, pod.Spec.Containers = a.rs.Namespace, a.rs.Spec.Template.Labels, a.rs.Spec.Template.Spec.Containers
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(a.rs, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
	if node != "" {
		pod.Status.Conditions = scheduled
	}
	return pod
}

// scheduled is what the API server gives a pod as it binds it.
var scheduled = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}}

// spread gives a pod Kubernetes' own rule for the policy's shape.
func spread(pod *corev1.Pod) *corev1.Pod {
	pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels},
	}}
	return pod
}
