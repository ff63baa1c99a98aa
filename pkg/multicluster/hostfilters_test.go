package multicluster

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func TestHostFiltersUseOnlyLabelsThatAVirtualNodeHas(t *testing.T) {
	node := pt.ReadyNode("virtual", "a", 1)
	for key, want := range map[string]bool{corev1.LabelTopologyZone: true, corev1.LabelHostname: false, "rack": false} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: key}, Spec: corev1.PodSpec{
			Affinity:                  &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: key}}}},
			TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{TopologyKey: key, WhenUnsatisfiable: corev1.DoNotSchedule}, {TopologyKey: "row", WhenUnsatisfiable: corev1.ScheduleAnyway}},
		}}
		for filter, want := range map[string]bool{names.InterPodAffinity: want, names.PodTopologySpread: want, names.NodePorts: false} {
			if got := appliesToVirtualNode(filter, pod, node); got != want {
				t.Errorf("%s by %s: got %t", filter, key, got)
			}
		}
	}
}
