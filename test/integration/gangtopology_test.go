package integration

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/test/kube"
)

// gangInZone creates a gang with one of the two topology annotations.
func (w *batchWorld) gangInZone(kind kube.GroupKind, annotation, name string, minMember, pods int, edits ...templateEdit) {
	w.Helper()
	group := kind.PodGroup(w.namespace, name, minMember)
	group.SetAnnotations(map[string]string{annotation: corev1.LabelTopologyZone})
	w.create(group)
	w.members(kind, name, pods, edits...)
}

// expectZones takes the bound pods of a name by zone: "a:2 b:1".
func (w *batchWorld) expectZones(name, want string) {
	w.Helper()
	w.eventually(func() error {
		counts := map[string]int{}
		for _, pod := range w.pods("app=" + name) {
			if node := pod.Spec.NodeName; node != "" {
				counts[node[len(w.namespace)+1:][:1]]++
			}
		}
		if got := fmt.Sprint(counts); got != "map["+want+"]" {
			return fmt.Errorf("the pods of %s are in %s, want %s", name, got, want)
		}
		return nil
	})
}

func TestAGangStaysInOneDomain(t *testing.T) {
	eachKind(t, func(w *batchWorld, kind kube.GroupKind) {
		for name, slots := range map[string]int{"a1": 3, "b1": 2, "b2": 3, "c1": 4, "c2": 4} {
			w.addNode(name, slots)
		}
		w.gangInZone(kind, v1alpha1.RequiredTopologyAnnotation, "train", 4, 4)
		w.expectZones("train", "b:4")

		// Further pods and replacements go there too, or wait.
		w.create(kind.Join(w.batchPod("train", 4), "train"), kind.Join(w.batchPod("train", 5), "train"))
		w.expectZones("train", "b:5")
		w.expectMessage("train", "outside the gang's value of topology.kubernetes.io/zone")
		w.kubectl("cordon", w.nodeName("b2", 0))
		w.kubectl("delete", "pods", "--field-selector=spec.nodeName="+w.nodeName("b2", 0))
		w.create(kind.Join(w.batchPod("train", 6), "train"), kind.Join(w.batchPod("train", 7), "train"))
		w.expectMessage("train", "beside the gang's other pods, on nodes with topology.kubernetes.io/zone=b")
		w.expectZones("train", "b:2")

		w.gangInZone(kind, v1alpha1.RequiredTopologyAnnotation, "wide", 9, 9)
		w.expectMessage("wide", "8 of 9 pods fit on nodes with one value of topology.kubernetes.io/zone")
	})
}

func TestAGangUsesFewDomains(t *testing.T) {
	w := newBatchWorld(t)
	for name, slots := range map[string]int{"a1": 2, "b1": 2, "b2": 2, "c1": 3, "c2": 3, "d1": 1} {
		w.addNode(name, slots)
	}
	w.gangInZone(kube.Volcano, v1alpha1.PreferredTopologyAnnotation, "wide", 9, 9)
	w.expectZones("wide", "b:3 c:6")
	w.create(kube.Volcano.Join(w.batchPod("wide", 9), "wide"))
	w.expectZones("wide", "b:4 c:6")
	w.gangInZone(kube.Volcano, v1alpha1.PreferredTopologyAnnotation, "small", 2, 2)
	w.expectZones("small", "a:2")
	w.create(kube.Volcano.Join(w.batchPod("wide", 10), "wide"))
	w.expectZones("wide", "b:4 c:6 d:1")
}

func TestEvictionsFreeOneDomain(t *testing.T) {
	for _, by := range []string{"preemption", "reclaim"} {
		t.Run(by, func(t *testing.T) {
			w := twoTeams(t, volcano.QueueSpec{})
			for _, name := range []string{"a1", "a2", "b1", "b2", "c1", "c2"} {
				w.addNode(name, 1)
			}
			low, high := inQueue("b"), inQueue("default")
			if by == "preemption" {
				low, high = inQueue("default"), w.priority(10, corev1.PreemptLowerPriority)
			}
			// The youngest pods are in different zones.
			for i, zone := range []string{"a", "b", "c", "a", "b", "c"} {
				w.create(w.batchPod("low", i, low, selectingNodes(corev1.LabelTopologyZone, zone)))
			}
			w.expectBound("low:6")
			w.gangInZone(kube.Volcano, v1alpha1.RequiredTopologyAnnotation, "claimant", 2, 2, high)
			w.expectBound("claimant:2 low:4")
			if pods := w.pods("app=claimant"); pods[0].Spec.NodeName[:len(w.namespace)+2] != pods[1].Spec.NodeName[:len(w.namespace)+2] {
				t.Errorf("the gang is on %s and %s", pods[0].Spec.NodeName, pods[1].Spec.NodeName)
			}
		})
	}
}
