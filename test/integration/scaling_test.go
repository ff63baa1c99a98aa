package integration

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
)

func TestUnmarkLeavesOthersCosts(t *testing.T) {
	w, server := installWorld(t)
	costs := map[string]map[string]string{
		"ours":    {corev1.PodDeletionCost: "7", v1alpha1.ManagedCostAnnotation: "7"},
		"changed": {corev1.PodDeletionCost: "8", v1alpha1.ManagedCostAnnotation: "7"},
		"theirs":  {corev1.PodDeletionCost: "9"},
	}
	for name, annotations := range costs {
		pod := barePod(name, "web")
		pod.Namespace, pod.Annotations = metav1.NamespaceDefault, annotations
		w.must(server.Create(t.Context(), pod))
	}
	process := w.run("controller", "unmark", "--kubeconfig="+server.Kubeconfig)
	_, err := process.Wait(patience)
	w.must(errors.Join(err, containsAll(process.Output(), "pods unmarked: 2")))
	pods, err := server.Pods(t.Context(), metav1.NamespaceDefault, "")
	w.must(err)
	for _, pod := range pods {
		costs[pod.Name] = pod.Annotations
	}
	if diff := cmp.Diff(map[string]map[string]string{"ours": nil, "changed": {corev1.PodDeletionCost: "8"}, "theirs": {corev1.PodDeletionCost: "9"}}, costs); diff != "" {
		t.Error(diff)
	}
}

func TestScaleInKeepsTheShape(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		w.start(policy(), deployment("web", 9), "6/1/2")
		w.scaleThrough("3/1/1", "2/0/1", "12/2/4", "6/1/2")
	})
}

func TestFillTakesDomainsInOrder(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		w.start(policy().Fill(), deployment("web", 5), "5/0/0")
		w.scaleThrough("6/1/0", "6/1/2", "6/0/0")
	})
}

func TestFloorsSurviveScaleIn(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		w.start(pt.Policy("web", "1/1/1").Weights("6/1/2"), deployment("web", 12), "7/2/3")
		w.scaleThrough("1/1/1")
	})
}

func TestFirstOnDemandThenSpot(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.emptyWorld(t)
		w.domains = kube.Domains{Key: "example.com/capacity", Values: []string{"on-demand", "spot"}}
		p := pt.Policy("web", "3/0").Weights("0/1")
		p.Spec.TopologyKey = w.domains.Key
		for i, value := range w.domains.Values {
			w.addNodes(value, 2, map[string]string{w.domains.Key: value})
			p.Spec.DeployPlacement[i].Name = v1alpha1.DomainName(value)
		}
		w.start(p, deployment("web", 2), "2/0")
		w.scaleThrough("3/7", "3/1")
	})
}

func TestStatefulSetScalesInByOrdinal(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		set := statefulSet(9)
		set.Spec.Ordinals = &appsv1.StatefulSetOrdinals{Start: 10}
		w.create(policy().Obj(), set)
		w.expect(web, "6/1/2")
		edit(w, "web", func(s *appsv1.StatefulSet) { s.Spec.Replicas = new(int32(5)) })
		w.expect(web, "3/1/1")
	})
}

func TestForeignDeletionCostIsKept(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		w.create(policy().Obj(), deployment("web", 8), deployment("own-cost", 1, annotated(corev1.PodDeletionCost, "-7")))
		w.settle("6/1/2", "web", "own-cost")
		overridden := w.pods("workload=web")[0].Name
		edit(w, overridden, func(pod *corev1.Pod) { pod.Annotations[corev1.PodDeletionCost] = "42" })

		// An edit renumbers every pod of ours, and the policy's end takes our costs away.
		edit(w, "web", func(p *v1alpha1.TopologySchedulingPolicy) { p.Spec.ScheduleStrategy = v1alpha1.StrategyFill })
		w.settle("6/1/2", "web", "own-cost")
		w.delete(w.policy("web"))
		w.expectCosts(map[string]string{overridden: "42", w.pods("workload=own-cost")[0].Name: "-7"})
	})
}

// costs returns the deletion cost of each pod that has one.
func (w *world) costs() map[string]string {
	w.Helper()
	costs := map[string]string{}
	for _, pod := range w.pods(web) {
		if cost, ok := pod.Annotations[corev1.PodDeletionCost]; ok {
			costs[pod.Name] = cost
		}
	}
	return costs
}

// expectCosts waits for just these costs, and for our mark to be on no pod.
func (w *world) expectCosts(want map[string]string) {
	w.Helper()
	w.eventually(func() error {
		if slices.ContainsFunc(w.pods(web), func(pod corev1.Pod) bool { return pod.Annotations[v1alpha1.ManagedCostAnnotation] != "" }) {
			return errors.New("a pod still has our mark")
		}
		if diff := cmp.Diff(want, w.costs()); diff != "" {
			return errors.New(diff)
		}
		return nil
	})
}

func TestUnmanagedRemovesOurCosts(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		w.start(policy(), deployment("web", 9), "6/1/2")
		if costs := w.costs(); len(costs) != 9 {
			t.Fatalf("got the costs %v, want nine", costs)
		}
		edit(w, "web", func(p *v1alpha1.TopologySchedulingPolicy) { p.Spec.ScaleIn = v1alpha1.ScaleInUnmanaged })
		w.expectCosts(map[string]string{})
	})
}

func TestEachPodGetsOneCost(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		first := map[string]string{}
		stop := w.always(func(pods podsByName) error {
			for name, pod := range pods {
				cost := pod.Annotations[corev1.PodDeletionCost]
				if first[name] != "" && first[name] != cost {
					return fmt.Errorf("the cost of %s went from %s to %s", name, first[name], cost)
				}
				first[name] = cost
			}
			return nil
		})
		w.start(policy(), deployment("web", 9), "6/1/2")
		w.scaleThrough("60/10/20")
		w.delete(w.podWithCost("200000"))
		w.podWithCost("200000")
		w.scaleThrough("6/1/2")
		stop()
	})
}

func (w *world) podWithCost(cost string) (found *corev1.Pod) {
	w.Helper()
	w.eventually(func() error {
		for _, pod := range w.pods(web) {
			if pod.Annotations[corev1.PodDeletionCost] == cost {
				found = &pod
				return nil
			}
		}
		return fmt.Errorf("no pod has the cost %s: %v", cost, w.costs())
	})
	return found
}

func TestAHoleThatStaysIsClosed(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		w.start(policy(), deployment("web", 9), "6/1/2")
		w.cordon("a", true)
		w.delete(w.podWithCost("200000"))
		w.expect(web, "5/1/2 +1 pending")
		w.podWithCost("200000")
		w.scaleThrough("3/1/1")
	})
}
