package integration

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func podTemplate(app string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}, Annotations: map[string]string{}},
		Spec: corev1.PodSpec{
			SchedulerName: "super-scheduler",
			Containers: []corev1.Container{{
				Name: "main", Image: "example.com/app",
				Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}},
			}},
		},
	}
}

func barePod(name, app string) *corev1.Pod {
	template := podTemplate(app)
	template.Name = name
	return &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
}

type templateEdit func(*corev1.PodTemplateSpec)

// deployment returns one whose pods have the labels app=web and workload=name.
func deployment(name string, replicas int, edits ...templateEdit) *appsv1.Deployment {
	template := podTemplate("web")
	template.Labels["workload"] = name
	for _, edit := range edits {
		edit(&template)
	}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(replicas)),
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"workload": name}},
			Template: template,
		},
	}
}

// surgeOnly makes a rollout add one pod before it removes one.
func surgeOnly(d *appsv1.Deployment) *appsv1.Deployment {
	d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(1)), MaxUnavailable: new(intstr.FromInt32(0))}
	return d
}

// statefulSet returns one named web whose pods start all at once.
func statefulSet(replicas int, edits ...templateEdit) *appsv1.StatefulSet {
	d := deployment("web", replicas, edits...)
	return &appsv1.StatefulSet{ObjectMeta: d.ObjectMeta, Spec: appsv1.StatefulSetSpec{
		Replicas: d.Spec.Replicas, Selector: d.Spec.Selector, Template: d.Spec.Template, PodManagementPolicy: appsv1.ParallelPodManagement,
	}}
}

func scheduledBy(name string) templateEdit {
	return func(t *corev1.PodTemplateSpec) { t.Spec.SchedulerName = name }
}

func labelled(key, value string) templateEdit {
	return func(t *corev1.PodTemplateSpec) { t.Labels[key] = value }
}

func annotated(key, value string) templateEdit {
	return func(t *corev1.PodTemplateSpec) { metav1.SetMetaDataAnnotation(&t.ObjectMeta, key, value) }
}

// policy is the usual one: 6/1/2 for app=web.
func policy() pt.PolicyBuilder { return pt.Policy("web", "6/1/2") }

// start creates a policy and the Deployment web, and waits for a shape.
func (w *world) start(policy pt.PolicyBuilder, d *appsv1.Deployment, shape string) {
	w.Helper()
	w.create(policy.Obj(), d)
	w.settle(shape)
}
