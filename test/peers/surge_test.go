package peers

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
)

const (
	topologyPlugin = "RemovePodsViolatingTopologySchedulingPolicy"
	drainPlugin    = "ReplacePodsOnDrainingNodes"
	zoneB          = "test-zone-b"
	// fallbackAfter is shorter than any probeTimeout here, so a probe would have time to fall back.
	fallbackAfter = 3 * time.Second
)

// loseZoneB runs 6/1/2 and then takes b from Karpenter, so that its pod falls back to a. It leaves no descheduler running.
func (w *karpenterWorld) loseZoneB(cpu string) {
	w.Helper()
	w.descheduler.Stop()
	w.deploy(pt.Policy("web", "6/1/2"), cpu)
	w.expect("web", zones, "6/1/2")
	w.must(kube.Edit(w.Context(), w.cluster.Client, namespace, "web", func(p *v1alpha1.TopologySchedulingPolicy) {
		p.Spec.Fallback = pt.Policy("web", "6/1/2").Fallback(fallbackAfter, "test-zone-a").Spec.Fallback
	}))
	w.editNodePool(withoutZones(w.T, zoneB))
	inB := client.MatchingLabels{corev1.LabelTopologyZone: zoneB}
	w.must(w.cluster.DeleteAllOf(w.Context(), &corev1.Node{}, inB))
	w.expect("web", zones, "7/0/2")
	w.eventually(func() error {
		nodes := &corev1.NodeList{}
		if err := w.cluster.List(w.Context(), nodes, inB); err != nil || len(nodes.Items) == 0 {
			return err
		}
		return errors.New("zone b still has a node")
	})
}

// awaitFailedProbes waits until that many have failed and the last is undone.
func (w *karpenterWorld) awaitFailedProbes(want int) {
	w.Helper()
	w.eventually(func() error {
		policy := &v1alpha1.TopologySchedulingPolicy{}
		if err := w.cluster.Get(w.Context(), client.ObjectKey{Namespace: namespace, Name: "web"}, policy); err != nil {
			return err
		}
		if records := policy.Status.Moves; len(records) != 1 || len(records[0].Probes) != 1 || int(records[0].Probes[0].Failures) != want {
			return fmt.Errorf("the record of moves is %+v, want %d failed probes", records, want)
		}
		return nil
	})
	w.expect("web", zones, "7/0/2")
}

func TestProbeBringsAZoneBack(t *testing.T) {
	w := newKarpenterWorld(t)
	w.loseZoneB("10m")
	evictions, err := w.cluster.WatchEvictions(t.Context(), namespace)
	w.must(err)
	history, bought := w.watchPods("web"), w.nodesBought()
	w.deschedule(topologyPlugin, "probeTimeout: 15s, nodeStableFor: 2s")
	// Between probes no pod asks for b, so Karpenter has no reason of its own to return there.
	w.awaitFailedProbes(1)

	w.editNodePool(withoutZones(t))
	w.expect("web", zones, "6/1/2")
	w.expectEvent("reason=Moving", "released pod web-", "to zone "+zoneB+", as a probe", "by surge")
	if lowest := history().LowestReady; lowest != 9 {
		t.Errorf("as few as %d pods were Ready, want 9", lowest)
	}
	if evicted, err := evictions.UpToNow(t.Context()); err != nil || len(evicted) != 1 {
		t.Errorf("%v were evicted, want one pod: %v", evicted, err)
	}
	if more := w.nodesBought() - bought; more != 1 {
		t.Errorf("Karpenter has bought %d nodes, want one", more)
	}
}

func TestFailedProbesBackOff(t *testing.T) {
	const timeout = 6 * time.Second
	pauses := []time.Duration{timeout, 2 * timeout, 4 * timeout}
	// Karpenter would otherwise evict pods to merge the nodes of zone a.
	w := newKarpenterWorld(t, func(object *unstructured.Unstructured) {
		if object.GetKind() == "NodePool" {
			if err := unstructured.SetNestedField(object.Object, "WhenEmpty", "spec", "disruption", "consolidationPolicy"); err != nil {
				t.Fatal(err)
			}
		}
	})
	// No node has capacity left for another of these pods, so a replacement that strayed from b would need a new one.
	w.loseZoneB("1100m")
	history, bought := w.watchPods("web"), w.nodesBought()
	w.deschedule(topologyPlugin, "probeTimeout: "+timeout.String())
	w.awaitFailedProbes(len(pauses) + 1)
	w.descheduler.Stop()

	h := history()
	if h.LowestReady != 9 || len(h.Created) != len(pauses)+1 {
		t.Fatalf("as few as %d pods were Ready and %d were created, want 9, and one for each of %d probes", h.LowestReady, len(h.Created), len(pauses)+1)
	}
	if more := w.nodesBought() - bought; more > 0 {
		t.Errorf("Karpenter has bought %d nodes", more)
	}
	// No new pod ever ran, so the nine that were always Ready are the first nine.
	for _, pod := range h.Created {
		if domain := pod.Annotations[v1alpha1.DomainAnnotation]; pod.Spec.NodeName != "" || !strings.Contains(domain, zoneB) {
			t.Errorf("pod %s was assigned to %q and got the node %q, want it to wait for b", pod.Name, domain, pod.Spec.NodeName)
		}
	}
	w.expectEvent("source=karpenter,reason=FailedScheduling,involvedObject.name="+h.Created[0].Name, corev1.LabelTopologyZone)
	for i, pause := range pauses {
		gap := h.Created[i+1].CreationTimestamp.Sub(h.Created[i].CreationTimestamp.Time)
		t.Logf("probe %d came %s after probe %d", i+2, gap, i+1)
		// The deadline and the end of the pause are each stored in whole seconds.
		if least := timeout + pause - 2*time.Second; gap < least {
			t.Errorf("want at least %s", least)
		}
	}
}

func TestBlockedNodeDeletionFinishes(t *testing.T) {
	w := newKarpenterWorld(t)
	w.descheduler.Stop()
	d := kube.Deployment(namespace, "web", 1, corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "example.com/app"}}})
	d.Spec.Template.Annotations = slowStart
	w.must(errors.Join(w.cluster.Create(t.Context(), d), w.cluster.Create(t.Context(), &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: d.Spec.Selector, MinAvailable: new(intstr.FromInt32(1))},
	})))
	w.eventually(func() error { return w.cluster.RolledOut(t.Context(), namespace, "web") })
	node, history := w.pods("app=web")[0].Spec.NodeName, w.watchPods("web")

	w.must(w.cluster.Delete(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}}))
	w.expectEvent("source=karpenter,reason=FailedDraining,involvedObject.name=" + node)
	w.deschedule(drainPlugin, "")
	w.eventually(func() error {
		nodes, err := w.cluster.NodeLabels(t.Context(), corev1.LabelTopologyZone)
		if _, exists := nodes[node]; exists {
			return fmt.Errorf("node %s is still there", node)
		}
		return errors.Join(err, w.cluster.RolledOut(t.Context(), namespace, "web"))
	})
	w.expectEvent("reason=Moving,involvedObject.name="+node, "the disruption budget web allows no eviction", "by surge")
	if h, pods := history(), w.pods("app=web"); h.LowestReady != 1 || len(h.Created) != 1 || len(pods) != 1 || pods[0].UID != h.Created[0].UID {
		t.Errorf("as few as %d pods were Ready, %d were created and %d are left, want one of each", h.LowestReady, len(h.Created), len(pods))
	}
}

// expectEvent waits for an event of a field selector whose message has some parts.
func (w *world) expectEvent(selector string, parts ...string) {
	w.Helper()
	w.eventually(func() error {
		events, err := w.cluster.Core.CoreV1().Events(namespace).List(w.Context(), metav1.ListOptions{FieldSelector: selector})
		if err != nil {
			return err
		}
		var messages []string
		for _, event := range events.Items {
			if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(event.Message, part) }) {
				return nil
			}
			messages = append(messages, event.Message)
		}
		return fmt.Errorf("no event of %s has %q: %q", selector, parts, messages)
	})
}
