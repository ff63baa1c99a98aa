package integration

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

func (w *world) cordon(zone string, cordoned bool) {
	w.Helper()
	for i := range 2 {
		edit(w, w.nodeName(zone, i), func(node *corev1.Node) { node.Spec.Unschedulable = cordoned })
	}
}

func TestFullZoneBlocksNobodyElse(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		fillers := w.fill("b")
		w.create(policy().Obj(), deployment("web", 9))
		w.expect(web, "6/0/2 +1 pending")
		w.expectWaiting(1, m.pick("policy web: zone b has 0 of 1 (a 6/6, c 2/2)", "policy web assigned the pod to zone b"), "2 Insufficient cpu")
		w.expectCondition("web", v1alpha1.ConditionSatisfied, v1alpha1.ReasonPodsPending, "zone b has 0 of 1 (a 6/6, c 2/2)", "Insufficient cpu")
		w.within(promptly, func() { w.delete(fillers[0]) }, func() { w.expect(web, "6/1/2") })
	})
}

func TestOpenFixedSlotIsUsedAtOnce(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		w.fill("b")
		w.create(policy().Obj(), deployment("web", 5))
		w.expect(web, "4/0/1")
		w.expectEvent("PlacedOffTarget", "goes to zone a, which has an open fixed slot")
	})
}

func TestFallbackAfterTheWait(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		const after = 5 * time.Second
		w := m.newWorld(t)
		w.fill("c")
		w.create(policy().Fallback(after).Obj())
		start := time.Now()
		w.create(deployment("web", 9))
		w.expectWaiting(2, m.pick("zone c has 0 of 2", "assigned the pod to zone c"), "falls back after 5s")
		w.expect(web, "8/1/0")
		if waited := time.Since(start); waited < after || waited > after+time.Second+promptly {
			t.Errorf("the pods waited %s, want %s", waited, after)
		}
		status := w.expectCondition("web", v1alpha1.ConditionSatisfied, v1alpha1.ReasonMisplaced, "zone c has 0 of 2", "zone a has 2 pods too many")
		if diff := cmp.Diff(v1alpha1.DomainStatus{Name: "c", Desired: 2}, status.Placement[2]); diff != "" {
			t.Error(diff)
		}

		// The outage goes on, so later pods do not wait again.
		w.within(after-time.Second, func() { w.scale("web", 18) }, func() { w.expect(web, "15/3/0") })
	})
}

func TestFallbackToADomainThatIsNotListed(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		w.fill("b")
		w.create(pt.Policy("web", "2/2").Fallback(0, "c").Obj(), deployment("web", 4))
		w.expect(web, "2/0/2")
	})
}

func TestPolicyArrivesLate(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		w.create(deployment("web", 9, labelled(v1alpha1.PolicyLabel, "web")))
		w.expectWaiting(9, "policy web does not exist")
		w.within(promptly, func() { w.create(policy().Obj()) }, func() { w.expect(web, "6/1/2") })
	})
}

func TestWaitingPodsWakePromptly(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		// In each case the policy is 1/1 with caps, zone b has no node, and the second pod waits.
		for name, tc := range map[string]struct {
			change func(w *world)
			want   string
		}{
			"a node joins": {func(w *world) { w.addNodes("b", 1, map[string]string{corev1.LabelTopologyZone: "b"}) }, "1/1/0"},
			"a node is relabelled": {func(w *world) {
				edit(w, w.nodeName("c", 0), func(node *corev1.Node) { node.Labels[corev1.LabelTopologyZone] = "b" })
			}, "1/1/0"},
			"the policy is edited": {func(w *world) {
				edit(w, "web", func(p *v1alpha1.TopologySchedulingPolicy) { p.Spec.DeployPlacement[1].Name = "c" })
			}, "1/0/1"},
			"the policy is deleted": {func(w *world) {
				edit(w, w.nodeName("a", 0), func(node *corev1.Node) { node.Spec.Unschedulable = true })
				w.delete(w.policy("web"))
			}, "1/0/1"},
			"a member starts to terminate": {func(w *world) { w.delete(&w.podsIn("a")[0]) }, "1/0/0"},
			"a member leaves": {func(w *world) {
				edit(w, "first", func(pod *corev1.Pod) { pod.Labels["app"] = "other" })
			}, "1/0/0"},
		} {
			if m == byNodeAffinity && !strings.HasPrefix(name, "a node") {
				continue // A bare pod's assignment is for good. TestEditFreesAWaitingPod has these changes for a Deployment.
			}
			t.Run(name, func(t *testing.T) {
				w := m.emptyWorld(t)
				for _, zone := range []string{"a", "c"} {
					w.addNodes(zone, 1, map[string]string{corev1.LabelTopologyZone: zone})
				}
				w.create(pt.Policy("web", "1/1").Capped().Obj())
				w.expectCondition("web", v1alpha1.ConditionSatisfied, v1alpha1.ReasonNoMembers)
				first := barePod("first", "web")
				first.Annotations[localcluster.StopAfter] = "1h"
				w.createPods(first)
				w.expect(web, "1/0/0")
				w.createPods(barePod("second", "web"))
				w.expectWaiting(1, m.pick("zone b has 0 of 1 (a 1/1); no node is in zone b", "assigned the pod to zone b, and it waits for a node there: no nodes"))
				w.within(promptly, func() { tc.change(w) }, func() { w.expect(web, tc.want) })
			})
		}
	})
}

func TestANewPendingPodOpensASlotForAnOlderOne(t *testing.T) {
	w := newWorld(t)
	w.fill("a")
	w.create(pt.Policy("web", "0/0").Weights("1/1").Obj())
	w.expectCondition("web", v1alpha1.ConditionSatisfied, v1alpha1.ReasonNoMembers)
	w.createPods(barePod("first", "web"))
	w.expectWaiting(1, "zone a has 0 of 1")
	gated := barePod("gated", "web")
	gated.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/hold"}}
	w.within(promptly, func() { w.createPods(gated) }, func() { w.expect(web, "0/1/0 +1 pending") })
}

func TestPodsBeyondTheCapsWait(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		w.create(policy().Capped().Fallback(0).Obj(), deployment("web", 11))
		w.expect(web, "6/1/2 +2 pending")
		w.expectWaiting(2, "every slot is taken (a 6/6, b 1/1, c 2/2)")
		w.expectCondition("web", v1alpha1.ConditionSatisfied, v1alpha1.ReasonNoSlot, "11 pods", "slots for 9")
	})
}

// urgent gives pods a priority above the fillers'.
func (w *world) urgent() templateEdit {
	w.Helper()
	w.create(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: w.namespace}, Value: 1000})
	return func(t *corev1.PodTemplateSpec) { t.Spec.PriorityClassName = w.namespace }
}

func TestPreemptsOnlyInTheWantedDomain(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		for name, p := range map[string]pt.PolicyBuilder{"without fallback": policy(), "with an open fallback": policy().Fallback(0)} {
			t.Run(name, func(t *testing.T) {
				w := m.newWorld(t)
				w.cordon("b", true)
				w.create(p.Obj(), deployment("web", 8, w.urgent()))
				w.eventually(func() error { return cluster.RolledOut(t.Context(), w.namespace, "web") })
				for _, zone := range w.domains.Values {
					w.fill(zone)
				}
				w.cordon("b", false)
				w.expect("app=filler", "2/2/2")
				w.scale("web", 9)
				w.settle("6/1/2")
				w.must(w.hasShape("app=filler", "2/1/2"))
			})
		}
	})
}

func TestOpenDomainsComeBeforePreemption(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		w.fill("b")
		w.create(policy().Obj(), deployment("web", 5, w.urgent()))
		w.expect(web, "4/0/1")
		w.must(w.hasShape("app=filler", "0/2/0"))
	})
}

func TestTwoPodsDoNotPreemptForOneSlot(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		w.cordon("a", true)
		for _, filler := range w.fill("b") {
			edit(w, filler.GetName(), func(pod *corev1.Pod) { metav1.SetMetaDataAnnotation(&pod.ObjectMeta, localcluster.StopAfter, "3s") })
		}
		// Each pod needs a whole node, so the first victim's node has no capacity for the second.
		large := func(t *corev1.PodTemplateSpec) {
			t.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = *resource.NewQuantity(localcluster.NodeCPUs, resource.DecimalSI)
		}
		w.create(pt.Policy("web", "1/1").Obj(), deployment("web", 2, w.urgent(), large))
		w.expect(web, "0/1/0 +1 pending")
		w.must(w.hasShape("app=filler", "0/1/0"))
	})
}

func TestAPodThatHasPreemptedDoesNotFallBack(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		for _, filler := range w.fill("b") {
			edit(w, filler.GetName(), func(pod *corev1.Pod) { metav1.SetMetaDataAnnotation(&pod.ObjectMeta, localcluster.StopAfter, "5s") })
		}
		w.start(pt.Policy("web", "0/1").Fallback(3*time.Second, "a"), deployment("web", 1, w.urgent()), "0/1/0")
	})
}
