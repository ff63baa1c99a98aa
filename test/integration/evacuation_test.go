package integration

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

// evacuate creates an evacuation of a zone that ends with the scenario.
func (w *world) evacuate(zone string) {
	w.Helper()
	object := pt.Evacuation(corev1.LabelTopologyZone, zone)
	object.Name = w.namespace
	w.createGlobal(object)
}

// expectEvacuation waits for the condition Evacuated to have a reason.
func (w *world) expectEvacuation(reason string) v1alpha1.TopologyEvacuationStatus {
	w.Helper()
	object := &v1alpha1.TopologyEvacuation{}
	w.eventually(func() error {
		w.must(cluster.Get(w.Context(), client.ObjectKey{Name: w.namespace}, object))
		if c := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionEvacuated); c == nil || c.Reason != reason || c.ObservedGeneration != object.Generation {
			return fmt.Errorf("the evacuation's status is %+v, want the reason %s", object.Status, reason)
		}
		return nil
	})
	return object.Status
}

func TestZoneIsEvacuatedAndRefilled(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.emptyWorld(t)
		w.byCapacityType()
		// Ten workloads have a policy of their own by zone, ten the cluster's, and ten share one by capacity type.
		w.clusterPolicy(even().Fallback(time.Hour))
		w.create(spotSplit("spot", "1/1").ByWorkload().Selecting("by", "capacity").Obj())
		for i := range 10 {
			w.create(pt.Policy(fmt.Sprint("own", i), "1/1/1").Selecting("workload", fmt.Sprint("own", i)).Obj())
		}
		w.deployMany("own", 10, 3)
		w.deployMany("fleet", 10, 3)
		for i := range 10 {
			w.create(deployment(fmt.Sprint("spot", i), 6, labelled("by", "capacity"), func(t *corev1.PodTemplateSpec) {
				spreadByZone(t)
				t.Spec.TopologySpreadConstraints[0].LabelSelector.MatchLabels = map[string]string{"workload": t.Labels["workload"]}
				t.Spec.TopologySpreadConstraints[0].WhenUnsatisfiable = corev1.ScheduleAnyway
			}))
		}
		w.expectReady(120)
		before, generations := w.shapes(), w.kubectl("get", "tsp,ctsp", "-o=jsonpath={..metadata.generation}")
		w.deschedule(w.policyFlag(ourProfile("maxConcurrentMoves: 20")))
		stop := w.always(atLeastReady(120))

		w.evacuate("b")
		w.countDown(func() []string { return slices.Collect(maps.Keys(byName(w.podsIn("b")))) })
		w.kubectl("wait", "--for=condition=Evacuated", "topologyevacuation/"+w.namespace, "--timeout=55s")
		if a, b, c := len(w.podsIn("a")), len(w.podsIn("b")), len(w.podsIn("c")); b != 0 || 5*max(a-c, c-a) > max(a, c) {
			t.Errorf("the zones have %d, %d and %d pods", a, b, c)
		}
		if status := w.expectInShape(10, 30); status.Placement[1].Desired != 0 || len(status.Outages) > 0 {
			t.Errorf("the cluster policy's status is %+v", status)
		}
		w.scale("spot0", 12)
		w.expectReady(126)
		if status := w.expectEvacuation(v1alpha1.ReasonComplete); status.Nodes != 2 || len(w.podsIn("b")) > 0 {
			t.Errorf("the status is %+v, and b has %d pods", status, len(w.podsIn("b")))
		}
		w.scale("spot0", 6)

		edit(w, w.namespace, func(e *v1alpha1.TopologyEvacuation) {
			e.Spec.Until = new(metav1.NewTime(time.Now().Add(2 * time.Second)))
		})
		w.expectEvacuation(v1alpha1.ReasonEnded)
		w.countDown(func() (differing []string) {
			now := w.shapes()
			for workload, shape := range before {
				if now[workload] != shape {
					differing = append(differing, fmt.Sprintf("%s is %s and was %s", workload, now[workload], shape))
				}
			}
			return differing
		})
		w.eventually(func() error {
			if diff := cmp.Diff(before, w.shapes()); diff != "" {
				return errors.New(diff)
			}
			return nil
		})
		stop()
		if after := w.kubectl("get", "tsp,ctsp", "-o=jsonpath={..metadata.generation}"); after != generations {
			t.Errorf("the policies' generations went from %s to %s", generations, after)
		}
	})
}

func TestEvacuationStrandsNobody(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.emptyWorld(t)
		w.byCapacityType()
		own := func(b pt.PolicyBuilder) client.Object { return b.Selecting("workload", b.Name).Obj() }
		w.create(
			own(pt.Policy("only-b", "0/1")), deployment("only-b", 2),
			own(pt.Policy("web", "1/1")), w.withVolumes(statefulSet(2), "a", "b"),
			own(pt.Policy("capped", "1/2").Capped()), deployment("capped", 3),
			own(spotSplit("selects-b", "1/1")), deployment("selects-b", 2, selectingNodes(corev1.LabelTopologyZone, "b")),
			deployment("no-policy", 1, selectingNodes(corev1.LabelTopologyZone, "b")))
		w.expectReady(10)
		before, evicted := w.shapes(), w.countEvictions()
		w.deschedule()
		w.evacuate("b")
		status := w.expectEvacuation(v1alpha1.ReasonSomeStay)
		var got []string
		for _, staying := range status.Workloads {
			got = append(got, fmt.Sprint(staying.Name, " ", staying.Reason, " ", staying.Pods))
		}
		want := []string{"Deployment/capped NoOtherDomain 2", "Deployment/only-b NoOtherDomain 2", "Deployment/selects-b Pinned 2", "StatefulSet/web Pinned 1"}
		if !slices.Equal(got, want) || status.Staying != 7 || status.WithoutPolicy != 1 {
			t.Errorf("got %q in %+v", got, status)
		}

		// Their replacements run too.
		w.deletePods(web)
		w.expectReady(10)
		if diff := cmp.Diff(before, w.shapes()); diff != "" {
			t.Error(diff)
		}
		evicted.are(0)
	})
}

func TestAnEvacuationOfEveryNodeMovesNothing(t *testing.T) {
	w := byNodeAffinity.newWorld(t)
	w.start(policy(), deployment("web", 9), "6/1/2")
	w.deschedule()
	stop := w.always(releasing(0))
	w.evacuate("typo")
	w.expectEvacuation(v1alpha1.ReasonNoNodes)
	edit(w, w.namespace, func(e *v1alpha1.TopologyEvacuation) { e.Spec.NodeSelector = v1alpha1.LabelSelector{} })
	w.expectEvacuation(v1alpha1.ReasonEveryNode)
	w.scaleThrough("12/2/4")
	stop()
}

func TestAPodsOwnRulesStrandNobodyInAnEvacuation(t *testing.T) {
	onePerZone := func(t *corev1.PodTemplateSpec) {
		t.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: corev1.LabelTopologyZone, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}},
		}}}
	}
	for name, tc := range map[string]struct {
		rule templateEdit
		size int
	}{"a hard spread": {spreadByZone, 12}, "anti-affinity": {onePerZone, 3}} {
		t.Run(name, func(t *testing.T) {
			underBothMethods(t, func(t *testing.T, m method) {
				w := m.newWorld(t)
				w.start(even(), deployment("web", 3, tc.rule), "1/1/1")
				w.evacuate("b")
				w.expectEvacuation(v1alpha1.ReasonLeaving)
				w.deletePods(web)
				w.scale("web", tc.size)
				w.expectReady(tc.size)
			})
		})
	}
}

func TestAnEvacuationElsewhereEndsNoWait(t *testing.T) {
	for name, closeZone := range map[string]func(*world){
		"no node":  func(w *world) { w.kubectl("delete", "nodes", "--selector", corev1.LabelTopologyZone+"=c") },
		"cordoned": func(w *world) { w.kubectl("cordon", "--selector", corev1.LabelTopologyZone+"=c") },
	} {
		t.Run(name, func(t *testing.T) {
			underBothMethods(t, func(t *testing.T, m method) {
				w := m.newWorld(t)
				closeZone(w)
				w.evacuate("b")
				w.expectEvacuation(v1alpha1.ReasonComplete)
				w.create(pt.Policy("web", "1/1/4").Obj(), deployment("web", 5))
				w.expect(web, "1/0/0 +4 pending")
				w.expectWaiting(4, "zone c")
			})
		})
	}
}

func TestAnAssignedPodKeepsItsSlotWhenANodeIsEvacuated(t *testing.T) {
	w := byNodeAffinity.worldWithoutScheduler(t)
	w.addZones()
	w.create(pt.Policy("web", "1/1/1").Obj(), deployment("web", 2))
	w.expectCondition("web", v1alpha1.ConditionSatisfied, v1alpha1.ReasonPodsPending, "1 assigned to zone a, 1 assigned to zone b")
	object := pt.Evacuation(corev1.LabelHostname, w.nodeName("c", 0))
	object.Name = w.namespace
	w.createGlobal(object)
	w.expectEvacuation(v1alpha1.ReasonComplete)
	w.scale("web", 3)
	w.expectCondition("web", v1alpha1.ConditionSatisfied, v1alpha1.ReasonPodsPending, "1 assigned to zone a, 1 assigned to zone b, 1 assigned to zone c")
}

func TestAWaitingPodMayUseTheNodesOfAnEvacuationThatHasEnded(t *testing.T) {
	for name, hasRoom := range map[string]bool{"one has room": true, "an autoscaler may add one": false} {
		t.Run(name, func(t *testing.T) {
			w := byNodeAffinity.newWorld(t)
			evacuated := w.nodeName("a", 0)
			w.kubectl("cordon", w.nodeName("a", 1))
			if !hasRoom {
				w.kubectl("cordon", evacuated)
			}
			object := pt.Evacuation(corev1.LabelHostname, evacuated)
			object.Name = w.namespace
			w.createGlobal(object)
			w.expectEvacuation(v1alpha1.ReasonComplete)
			w.create(pt.Policy("web", "1/1/1").Obj(), deployment("web", 3))
			w.expectWaiting(1, "zone a")

			w.must(cluster.Delete(w.Context(), object))
			w.expectEvent("ReplacedUnbound", "covers only a part of zone a")
			if !hasRoom {
				w.expectWaiting(1, "zone a")
				w.kubectl("uncordon", evacuated)
			}
			w.settle("1/1/1")
		})
	}
}
