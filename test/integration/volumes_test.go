package integration

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubectl/pkg/util/podutils"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

// withVolumes gives a StatefulSet's pods bound volumes, one for each of the zones given. "a,b" is a volume for both.
func (w *world) withVolumes(set *appsv1.StatefulSet, zones ...string) *appsv1.StatefulSet {
	w.Helper()
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	spec := corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: size},
	}
	set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: spec}}
	for i, zone := range zones {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("data-web-%d", i)}, Spec: spec}
		volume := pt.ZonalVolume(w.namespace+"-"+claim.Name, strings.Split(zone, ",")...)
		volume.Spec.Capacity, volume.Spec.AccessModes = size, spec.AccessModes
		volume.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: "disks.example.com", VolumeHandle: volume.Name}
		volume.Spec.ClaimRef = &corev1.ObjectReference{Namespace: w.namespace, Name: claim.Name}
		w.create(volume)
		// The volume controller retries only every 15 s if it sees the claim first.
		w.eventually(func() error {
			w.must(cluster.Get(w.Context(), client.ObjectKeyFromObject(volume), volume))
			if volume.Status.Phase != corev1.VolumeAvailable {
				return errors.New("the volume is not available")
			}
			return nil
		})
		w.create(claim)
	}
	return set
}

// expectZones waits for the StatefulSet's pods to run in the zones given, in the order of their ordinals.
func (w *world) expectZones(want ...string) {
	w.Helper()
	zoneOf := w.domainOfNodes()
	w.eventually(func() error {
		var got []string
		for _, pod := range w.pods(web) {
			if podutils.IsPodReady(&pod) {
				got = append(got, zoneOf[pod.Spec.NodeName])
			}
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("the Ready pods are in %v, want %v", got, want)
		}
		return nil
	})
}

func TestVolumesPinTheirPods(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		// The slots are a b c a b, so no volume is where its pod's ordinal would go.
		zones := []string{"b", "a", "b", "c", "a"}
		w.create(pt.Policy("web", "2/2/1").Obj(), w.withVolumes(statefulSet(5), zones...))
		w.expectZones(zones...)
		w.deletePods("apps.kubernetes.io/pod-index in (0, 3)")
		w.expectZones(zones...)
		w.eventually(func() error { return cluster.Satisfied(t.Context(), w.namespace, "web", 5) })
	})
}

func TestAdoptedVolumesAreNotStranded(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		zones := []string{"a", "b", "c", "a", "b", "c", "a", "b", "c"}
		for name, tc := range map[string]struct {
			policy pt.PolicyBuilder
			want   []string
		}{
			"above target":   {policy(), []string{"zone b has 2 pods too many (2 pinned by volumes)", "zone c has 1 pod too many (1 pinned by volumes)"}},
			"in a left zone": {pt.Policy("web", "6/3"), []string{"3 pods in no domain of the policy (3 pinned by volumes)"}},
		} {
			t.Run(name, func(t *testing.T) {
				w := m.newWorld(t)
				w.create(w.withVolumes(statefulSet(9), zones...))
				w.expectZones(zones...)
				w.create(tc.policy.Obj())
				w.expectCondition("web", v1alpha1.ConditionSatisfied, v1alpha1.ReasonPinned, tc.want...)

				edit(w, "web", func(s *appsv1.StatefulSet) { labelled("version", "2")(&s.Spec.Template) })
				w.expect("version=2", "3/3/3")
				w.expectZones(zones...)
				w.expectEvent("PlacedOffTarget", "where its volumes are")
				w.expectCondition("web", v1alpha1.ConditionSatisfied, v1alpha1.ReasonPinned, tc.want...)
			})
		}
	})
}
