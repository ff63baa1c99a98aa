package integration

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

func even() pt.PolicyBuilder { return pt.Policy("web", "1").Unnamed() }

func TestEachWorkloadHasItsOwnShape(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		expect := func(small, large string, pods int) {
			t.Helper()
			for _, name := range []string{"small", "large"} {
				w.eventually(func() error { return cluster.RolledOut(t.Context(), w.namespace, name) })
			}
			w.must(errors.Join(w.hasShape("workload=small", small), w.hasShape("workload=large", large)))
			w.eventually(func() error { return cluster.Satisfied(t.Context(), w.namespace, "web", pods) })
		}
		w.create(pt.Policy("web", "0/0").Weights("70/30").ByWorkload().Obj(), deployment("small", 10), deployment("large", 20))
		expect("7/3/0", "14/6/0", 30)
		w.restart("small")
		w.restart("large")
		expect("7/3/0", "14/6/0", 30)
		w.scale("small", 3)
		w.scale("large", 10)
		expect("2/1/0", "7/3/0", 13)
		if status := w.policy("web").Status; status.Shape != "a 9/9, b 4/4" || status.Workloads.InShape != 2 {
			t.Errorf("the status is %+v", status)
		}

		edit(w, "web", func(p *v1alpha1.TopologySchedulingPolicy) { p.Spec.CountBy = v1alpha1.CountByPolicy })
		w.expectCondition("web", v1alpha1.ConditionSatisfied, v1alpha1.ReasonOnTarget, "2 workloads share the slots", "countBy: Workload")
	})
}

func TestClusterPolicyCoversNamespaces(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		w.clusterPolicy(pt.Policy("web", "2/0/1"))
		selected, outside := []*world{w, m.worldWithoutScheduler(t), m.worldWithoutScheduler(t)}, m.worldWithoutScheduler(t)
		for _, namespace := range selected {
			w.cover(namespace)
			w.awaitGate(namespace)
			namespace.deployMany("web", 10, 3)
		}
		outside.create(deployment("web", 6))
		w.create(deployment("opted-out", 6, labelled(v1alpha1.IgnoreClusterPoliciesLabel, "true"), func(t *corev1.PodTemplateSpec) { t.Labels["app"] = "other" }))
		if status := w.expectInShape(30, 90); status.Shape != "a 60/60, b 0/0, c 30/30" {
			t.Errorf("the status is %+v", status)
		}
		outside.expectReady(6)
		w.eventually(func() error { return cluster.RolledOut(t.Context(), w.namespace, "opted-out") })
		for _, pod := range slices.Concat(outside.pods(""), w.pods("app=other")) {
			if len(pod.Annotations) > 0 || pod.Spec.Affinity != nil {
				t.Errorf("the pod %s has been changed: %v", pod.Name, pod.Annotations)
			}
		}
		w.kubectl("delete", "deployment", "opted-out", "--cascade=foreground")
		for _, namespace := range selected {
			namespace.expectShapes(10, "2/0/1")
		}

		// A namespace that loses the label leaves the policy, and its pods lose their costs.
		edit(selected[2], selected[2].namespace, func(namespace *corev1.Namespace) { delete(namespace.Labels, coveredLabel) })
		w.expectInShape(20, 60)
		selected[2].expectCosts(map[string]string{})
	})
}

func TestNamespacedPolicyWins(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		w.clusterPolicy(even())
		w.start(policy(), deployment("web", 9), "6/1/2")
		w.expectInShape(0, 0)
		w.deschedule()
		stop := w.always(atLeastReady(9))
		w.delete(w.policy("web"))
		w.expectInShape(1, 9)
		stop()
		w.expectShapes(1, "3/3/3")
		w.must(w.hasEvent(w.namespace, "reason=Moving,involvedObject.kind=Deployment,involvedObject.name=web", "policy "+w.namespace+": from zone a"))
	})
}

func TestSingleReplicasDoNotPileUp(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		w.clusterPolicy(pt.Policy("web", "0/0/0").Weights("1/1/1"))
		w.deployMany("web", 300, 1)
		w.expectInShape(300, 300)
		for _, zone := range w.domains.Values {
			if pods := len(w.podsIn(zone)); pods < 70 || pods > 130 {
				t.Errorf("zone %s has %d pods", zone, pods)
			}
		}
	})
}

func TestClusterPolicyStrandsNobody(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		w.addNodes("gpu", 1, map[string]string{"gpu": "yes"})
		w.taint("c", []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}})
		w.clusterPolicy(pt.Policy("web", "0/0/0").Weights("1/1/1").Fallback(time.Hour))
		w.create(
			deployment("only-a", 3, selectingNodes(corev1.LabelTopologyZone, "a")), deployment("no-domain", 3, selectingNodes("gpu", "yes")), deployment("plain", 4),
			deployment("tolerant", 3, func(t *corev1.PodTemplateSpec) {
				t.Spec.Tolerations = []corev1.Toleration{{Key: "dedicated", Operator: corev1.TolerationOpExists}}
			}))
		w.expectReady(13)
		if diff := cmp.Diff(map[string]string{"only-a": "3/0/0", "no-domain": "0/0/0", "plain": "2/2/0", "tolerant": "1/1/1"}, w.shapes()); diff != "" {
			t.Error(diff)
		}
		w.expectInShape(3, 10)
		w.eventually(func() error {
			return containsAll(meta.FindStatusCondition(w.clusterStatus().Conditions, v1alpha1.ConditionSatisfied).Message, "run without the policy, for accepting no node of any domain or for a spread constraint: 1")
		})
	})
}

func TestAClusterPolicyHoldsNoPodBackForGood(t *testing.T) {
	for name, tc := range map[string]struct {
		policy  pt.PolicyBuilder
		prepare func(*world)
	}{
		"its slots run out":    {pt.Policy("web", "1/1").Capped(), func(*world) {}},
		"its key is misspelt":  {pt.Policy("web", "1/1").Edit(func(spec *v1alpha1.TopologySchedulingPolicySpec) { spec.TopologyKey = "zome" }), func(*world) {}},
		"its domains are full": {pt.Policy("web", "1/1").Fallback(time.Second), func(w *world) { w.fill("a"); w.fill("b") }},
	} {
		t.Run(name, func(t *testing.T) {
			underBothMethods(t, func(t *testing.T, m method) {
				w := m.newWorld(t)
				tc.prepare(w)
				w.clusterPolicy(tc.policy)
				w.create(deployment("web", 4))
				w.expectReady(4)
			})
		})
	}
}

func TestAnOutageIsWaitedForOnce(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		w.cordon("b", true)
		w.clusterPolicy(even().Fallback(2 * time.Second))
		w.create(deployment("first", 3))
		w.expectReady(3)
		w.eventually(func() error {
			if outages := w.clusterStatus().Outages; len(outages) != 1 || outages[0].Domain != "b" || outages[0].Workload != "" {
				return fmt.Errorf("the outages are %+v", outages)
			}
			return nil
		})
		stop := w.always(func(pods podsByName) error {
			for _, pod := range pods {
				if placement.IsUnschedulable(pod) {
					return fmt.Errorf("the pod %s has waited", pod.Name)
				}
			}
			return nil
		})
		w.deployMany("later", 5, 3)
		w.expectReady(18)
		stop()
	})
}

func TestAWorkloadThatIsOutOfShapeIsNamed(t *testing.T) {
	w := newWorld(t)
	w.cordon("b", true)
	w.deployMany("web", 12, 3)
	w.expectReady(36)
	w.clusterPolicy(even())
	w.eventually(func() error {
		status := w.clusterStatus()
		if status.Workloads == nil || status.Workloads.Total != 12 || status.Workloads.InShape != 0 || len(status.Workloads.OutOfShape) != v1alpha1.MaxOutOfShape {
			return fmt.Errorf("the workloads are %+v", status.Workloads)
		}
		first := status.Workloads.OutOfShape[0]
		return containsAll(fmt.Sprint(first), w.namespace, "Deployment/web0", v1alpha1.ReasonMisplaced, "zone b has 0 of 1")
	})
	w.eventually(func() error {
		return w.hasEvent(w.namespace, "reason=OutOfShape,involvedObject.kind=Deployment,involvedObject.name=web9", "cluster policy "+w.namespace, "zone b has 0 of 1")
	})
}

func TestZonesNeedNotBeNamed(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		w.domains.Values = []string{"a", "b", "c", "d"}
		w.start(even(), deployment("web", 6), "2/2/2/0")
		expectTarget := func(want string) {
			t.Helper()
			w.eventually(func() error {
				var got []string
				for _, domain := range w.policy("web").Status.Placement {
					got = append(got, fmt.Sprint(domain.Name, domain.Desired))
				}
				return containsAll("["+strings.Join(got, " ")+"]", "["+want+"]")
			})
		}
		emptyFor := func(duration time.Duration) {
			t.Helper()
			w.eventually(func() error {
				policy := w.policy("web")
				if c := &policy.Status.Discovered.Domains[2]; c.EmptySince != nil {
					c.EmptySince = new(metav1.NewTime(time.Now().Add(-duration)))
					return cluster.Status().Update(t.Context(), policy)
				}
				return errors.New("zone c is not known to be empty")
			})
		}

		lost := w.podsIn("c")
		w.must(cluster.DeleteAllOf(t.Context(), &corev1.Node{}, client.MatchingLabels{corev1.LabelTopologyZone: "c"}))
		emptyFor(time.Hour)
		for _, pod := range lost {
			w.must(client.IgnoreNotFound(cluster.Delete(t.Context(), &pod, client.GracePeriodSeconds(0))))
		}
		w.expectWaiting(2, "zone c")
		expectTarget("a2 b2 c2")

		w.addNodes("d", 1, map[string]string{corev1.LabelTopologyZone: "d"})
		expectTarget("a2 b2 c1 d1")
		emptyFor(24 * time.Hour)
		expectTarget("a2 b2 d2")
		w.settle("2/2/0/2")
	})
}

func TestTwoLevelsSurviveScaleIn(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.emptyWorld(t)
		w.byCapacityType()
		w.domains = kube.Domains{Key: capacityType, Values: []string{"spot", "on-demand"}}
		expect := func(spot, onDemand string) {
			t.Helper()
			if got, want := w.zonesOn("spot", web)+" "+w.zonesOn("on-demand", web), spot+" "+onDemand; got != want {
				t.Fatalf("the zones have %s, want %s", got, want)
			}
		}
		w.start(spotSplit("web", "2/1"), deployment("web", 18, spreadByZone), "12/6")
		expect("4/4/4", "2/2/2")
		w.scaleThrough("6/3")
		expect("2/2/2", "1/1/1")

		w.deschedule()
		w.reshape(spotSplit("web", "1/2"))
		w.rest("3/6")
		expect("1/1/1", "2/2/2")
	})
}

func TestFleetMovesAtABoundedPace(t *testing.T) {
	const limit = 10
	w := byNodeAffinity.emptyWorld(t)
	w.addNodes("a", 2, map[string]string{corev1.LabelTopologyZone: "a"})
	w.deployMany("web", 100, 1)
	w.expectReady(100)
	w.addNodes("b", 2, map[string]string{corev1.LabelTopologyZone: "b"})
	most, evicted := 0, w.countEvictions()
	stop := w.always(all(atLeastReady(100), releasing(limit), func(pods podsByName) error {
		most = max(most, len(pods)-100)
		return nil
	}))
	first := w.deschedule()
	w.clusterPolicy(pt.Policy("web", "0/1"))
	// Each wait is for one round of moves, since all of them can take longer than a wait lasts.
	for moved := limit; moved <= 100; moved += limit {
		evicted.reach(moved)
		if moved == 40 {
			first.Kill()
			w.deschedule()
		}
	}
	w.expectInShape(100, 100)
	stop()
	w.expectShapes(100, "0/1/0")
	evicted.are(100)
	if most < 2 {
		t.Errorf("at most %d workloads moved at once", most)
	}
}

func TestPodsThatAreEvictedFirstCountAgainstTheLimitUntilTheyAreReady(t *testing.T) {
	w := emptyWorld(t)
	w.addNodes("a", 1, map[string]string{corev1.LabelTopologyZone: "a"})
	w.deployMany("web", 6, 1, expendable, annotated(localcluster.StartAfter, "2s"))
	w.expectReady(6)
	w.addNodes("b", 1, map[string]string{corev1.LabelTopologyZone: "b"})
	stop := w.always(atLeastReady(4))
	w.deschedule(w.policyFlag(ourProfile(evictFirst + ", maxConcurrentMoves: 2")))
	w.clusterPolicy(pt.Policy("web", "0/1"))
	w.expectInShape(6, 6)
	stop()
}
