package loadwatcher

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

type podEdit func(*corev1.Pod)

// guaranteedJobPod returns a pod that scores 0 before the edits.
func guaranteedJobPod(name string, edits ...podEdit) *corev1.Pod {
	size := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("1Gi")}
	pod := pt.Pod(name, "a", nil)
	pod.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: size, Limits: size}}}
	for _, edit := range append([]podEdit{ownedBy("Job")}, edits...) {
		edit(pod)
	}
	return pod
}

func ownedBy(kind string) podEdit {
	return func(pod *corev1.Pod) { pod.OwnerReferences = pt.ControlledBy("apps/v1", kind, "owner") }
}

func ofClass(name string) podEdit {
	return func(pod *corev1.Pod) { pod.Spec.PriorityClassName = name }
}

func withPriority(priority int32) podEdit {
	return func(pod *corev1.Pod) { pod.Spec.Priority = &priority }
}

func bestEffort(pod *corev1.Pod)   { pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{} }
func burstable(pod *corev1.Pod)    { pod.Spec.Containers[0].Resources.Limits = nil }
func bare(pod *corev1.Pod)         { pod.OwnerReferences = nil }
func inKubeSystem(pod *corev1.Pod) { pod.Namespace = metav1.NamespaceSystem }
func critical(pod *corev1.Pod)     { metav1.SetMetaDataAnnotation(&pod.ObjectMeta, criticalAnnotation, "") }

func TestScore(t *testing.T) {
	for name, tc := range map[string]struct {
		edits []podEdit
		want  int
	}{
		"BestEffort":               {[]podEdit{bestEffort}, 200},
		"Burstable":                {[]podEdit{burstable}, 100},
		"Guaranteed":               {nil, 0},
		"owned by a ReplicaSet":    {[]podEdit{ownedBy("ReplicaSet")}, 100},
		"no owner":                 {[]podEdit{bare}, -1000},
		"owned by a StatefulSet":   {[]podEdit{ownedBy("StatefulSet")}, -1000},
		"owned by a DaemonSet":     {[]podEdit{ownedBy("DaemonSet")}, -1000},
		"in kube-system":           {[]podEdit{inKubeSystem}, -1000},
		"system-cluster-critical":  {[]podEdit{ofClass("system-cluster-critical")}, -1000},
		"system-node-critical":     {[]podEdit{ofClass("system-node-critical")}, -1000},
		"another priority class":   {[]podEdit{ofClass("important")}, 0},
		"annotated as critical":    {[]podEdit{critical}, -1000},
		"the most expendable":      {[]podEdit{bestEffort, ownedBy("ReplicaSet")}, 300},
		"each protection is added": {[]podEdit{bestEffort, ownedBy("DaemonSet"), inKubeSystem, ofClass("system-node-critical"), critical}, -3800},
	} {
		t.Run(name, func(t *testing.T) {
			if got := Score(guaranteedJobPod("pod", tc.edits...)); got != tc.want {
				t.Errorf("got %d, want %d", got, tc.want)
			}
		})
	}
}

func TestRank(t *testing.T) {
	pods := []*corev1.Pod{
		guaranteedJobPod("protected", bestEffort, critical),
		guaranteedJobPod("unmeasured"),
		guaranteedJobPod("busy"),
		guaranteedJobPod("large"),
		guaranteedJobPod("low-priority", withPriority(-1)),
		guaranteedJobPod("best-effort", bestEffort, withPriority(1000)),
	}
	usage := PodUsage{}
	for name, used := range map[string]Usage{"busy": {CPU: 2, Memory: 1}, "large": {CPU: 0.1, Memory: 2 << 30}, "low-priority": {}} {
		usage[types.NamespacedName{Namespace: pt.Namespace, Name: name}] = used
	}
	for cause, want := range map[Measure][]string{
		Load:           {"best-effort", "low-priority", "busy", "unmeasured", "large"},
		MemoryPressure: {"best-effort", "low-priority", "large", "unmeasured", "busy"},
	} {
		var got []string
		for _, pod := range Rank(pods, usage, cause) {
			got = append(got, pod.Name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("for %s: got %v, want %v", cause, got, want)
		}
	}
}
