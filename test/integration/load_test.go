package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

const (
	nodeBackoff = 10 * time.Minute
	backingOff  = "waits for nodeBackoff"
)

func TestRisingLoadTaintsThenEvicts(t *testing.T) {
	w := newLoadWorld(t)
	w.crowd(deployment("web", 3))
	w.addNode("b")
	w.watch("")
	for _, step := range []struct {
		load    float64
		tainted []string
	}{{3, nil}, {5, []string{"a"}}, {10, []string{"a"}}} {
		w.setLoad("a", step.load)
		w.pass(nodeBackoff)
		w.must(w.tainted(step.tainted...)())
		w.evicted.are(0)
	}
	w.must(w.nodeEvent("a", "LoadTaintAdded", "5-minute load is 1.25 per CPU (threshold 1)")())

	w.setLoad("a", 20)
	w.until(time.Minute, w.layout("a 2, b 1"))
	w.must(w.nodeEvent("a", "Moving", "15-minute load is 5.00 per CPU (threshold 4)")())
	w.expectEvent("Moving", "node "+w.node("b")+" can take the pod")
	for i, layout := range []string{"a 1, b 2", "b 3"} {
		w.pass(nodeBackoff - time.Second)
		w.evicted.are(i + 1)
		w.until(time.Second, w.layout(layout))
	}
	w.evicted.are(3)
}

func TestProtectedPodsStay(t *testing.T) {
	w := newLoadWorld(t)
	w.crowd(deployment("annotated", 1, annotated("scheduler.alpha.kubernetes.io/critical-pod", "")),
		deployment("critical", 1, func(t *corev1.PodTemplateSpec) { t.Spec.PriorityClassName = "system-cluster-critical" }))
	daemon := deployment("daemon", 0)
	w.create(statefulSet(1), barePod("bare", "web"),
		&appsv1.DaemonSet{ObjectMeta: daemon.ObjectMeta, Spec: appsv1.DaemonSetSpec{Selector: daemon.Spec.Selector, Template: daemon.Spec.Template}})
	w.eventually(w.layout("a 5"))
	w.addNode("b")
	w.watch("")
	w.until(0, w.nodeEvent("a", "MoveBlocked", "it has no pod that may be evicted"))
	w.evicted.are(0)
}

func TestRealUsageBeatsRequests(t *testing.T) {
	w := newLoadWorld(t)
	w.crowd(deployment("busy", 1, requesting("880m"), expendable), deployment("calm", 1, requesting("880m"), expendable))
	w.addNode("b")
	w.deploy(deployment("idle", 1, requesting("2400m")))
	w.measurePods(map[string]float64{"busy": 2.5, "calm": 1.5, "idle": 0.4})
	w.watch("source: MetricsServer")
	for range 3 {
		w.must(w.tainted()())
		w.clock.Step(time.Minute)
		w.measureNodes(map[string]float64{"a": 4, "b": 0.4})
		w.pass(0)
	}
	w.until(0, w.layout("a 1, b 2"))
	w.must(w.tainted("a")())
	w.must(w.nodeEvent("a", "Moving", "/busy-", "CPU use is 100%")())
	w.evicted.are(1)
}

func TestBlockedCandidateIsSkipped(t *testing.T) {
	w := newLoadWorld(t)
	w.crowd(deployment("next", 1, expendable), deployment("best", 1, bestEffort, expendable, func(t *corev1.PodTemplateSpec) {
		t.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: "a"}
	}))
	w.addNode("b")
	w.watch("")
	w.until(0, w.layout("a 1, b 1"))
	w.must(w.nodeEvent("a", "Moving", "/next-")())
	w.evicted.are(1)
}

func TestRoomIsPromisedOnce(t *testing.T) {
	for name, tc := range map[string]struct{ request, reason string }{
		"capacity for requests": {"2", "Insufficient cpu"},
		"capacity below hot":    {"100m", "no node would stay below hot"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newLoadWorld(t)
			used := map[string]float64{}
			for i := range 10 {
				node := fmt.Sprint("a", i)
				w.addNode(node)
				w.setLoad(node, 30-float64(i))
				w.deploy(deployment(node, 1, requesting(tc.request), expendable, func(t *corev1.PodTemplateSpec) {
					t.Spec.Affinity = preferring(w.node(node))
				}))
				used[node] = 3
			}
			w.addNode("b")
			if tc.request == "2" {
				w.deploy(deployment("resident", 1, requesting("1"), labelled("app", "resident"), func(t *corev1.PodTemplateSpec) { t.Spec.NodeName = w.node("b") }))
				clear(used)
			}
			w.measurePods(used)

			w.watch("", "--dry-run")
			w.pass(0)
			if got := strings.Count(w.printed.String(), "would evict"); got != 1 || w.taintWrites.Load() > 0 {
				t.Errorf("the dry run shows %d evictions, and wrote %d taints", got, w.taintWrites.Load())
			}
			w.watch("")
			w.until(0, w.nodeEvent("a9", "MoveBlocked", tc.reason))
			w.pass(time.Minute)
			w.evicted.are(1)
		})
	}
}

// preferring loses against the load taint, whose weight in the scheduler is higher.
func preferring(node string) *corev1.Affinity {
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{
		Weight: 1, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}}},
	}}}}
}

func TestAllNodesHot(t *testing.T) {
	w := newLoadWorld(t)
	w.crowd(deployment("web", 2))
	w.addNode("b")
	w.setLoad("b", 5)
	w.watch("")
	w.until(0, w.nodeEvent("a", "MoveBlocked", "no other node is Ready and known to be below hot"))
	w.must(w.tainted("a", "b")())
	w.evicted.are(0)
}

func TestIdleNodeIsTainted(t *testing.T) {
	w := newLoadWorld(t)
	w.crowd(deployment("web", 2))
	w.addNode("control-plane", corev1.Taint{Key: "node-role.kubernetes.io/control-plane", Effect: corev1.TaintEffectNoSchedule})
	w.watch("")
	w.until(0, w.nodeEvent("a", "MoveBlocked", "node-role.kubernetes.io/control-plane:NoSchedule"))
	w.evicted.are(0)
}

func TestOneNodeWithoutSamples(t *testing.T) {
	w := newLoadWorld(t)
	w.crowd(deployment("web", 2))
	w.addNode("b")
	w.addNode("c")
	delete(w.agents, "c")
	w.watch("")
	w.until(0, w.nodeEvent("a", "Moving", "node "+w.node("b")+" can take the pod"))
	w.until(0, w.layout("a 1, b 1"))
	w.must(w.tainted("a")())
	w.evicted.are(1)

	// The silent node is no destination, even as the last one.
	w.eventually(func() error { return cluster.RolledOut(t.Context(), w.namespace, "web") })
	w.setLoad("b", 5)
	w.until(nodeBackoff, w.nodeEvent("a", "MoveBlocked", "no other node is Ready and known to be below hot"))
	w.evicted.are(1)
}

func TestStaleSampleEvictsNothing(t *testing.T) {
	w := newLoadWorld(t)
	w.crowd(deployment("web", 2))
	w.watch("")
	w.until(0, w.tainted("a"))
	delete(w.agents, "a")
	w.addNode("b")
	w.until(10*time.Minute, w.nodeEvent("a", "LoadTaintRemoved", "the node is unknown"))
	w.watch("")
	w.pass(0)
	w.must(w.tainted()())
	w.evicted.are(0)
}

func TestHoveringLoadDoesNotFlap(t *testing.T) {
	w := newLoadWorld(t)
	w.addNode("a")
	w.watch("")
	for i := range 40 {
		if i == 20 {
			w.watch("")
		}
		w.setLoad("a", []float64{3.8, 4.2}[i%2])
		w.pass(time.Minute)
	}
	w.must(w.tainted("a")())
	if w.taintWrites.Load() != 1 {
		t.Errorf("the taints were written %d times", w.taintWrites.Load())
	}
}

func TestSingleNodeCluster(t *testing.T) {
	w := newLoadWorld(t)
	w.addNode("a")
	w.deploy(deployment("web", 2))
	w.setLoad("a", 5)
	others := []string{"b", "c"}
	for _, node := range others {
		w.addNode(node)
	}
	w.watch("")
	w.until(0, w.tainted("a"))

	for _, node := range others {
		w.delete(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: w.node(node)}})
	}
	w.setLoad("a", 1)
	w.until(time.Minute, w.tainted())
	w.must(w.descheduler.Healthy())

	for _, node := range others {
		w.addNode(node)
	}
	w.setLoad("a", 20)
	w.until(time.Minute, w.nodeEvent("a", "Moving"))
	w.until(0, func() error { return all(releasing(0), atMost(2))(byName(w.pods(web))) })
	w.evicted.are(1)
}

func TestLoadMoveRespectsThePolicy(t *testing.T) {
	w := newLoadWorld(t)
	for _, node := range []string{"a", "b", "c"} {
		w.addNode(node)
	}
	w.start(policy().Fallback(time.Second), deployment("web", 9), "6/1/2")
	w.setLoad("a", 20)
	w.watch("")
	w.until(0, w.nodeEvent("a", "MoveBlocked", "policy web wants its pods in zone a"))
	w.evicted.are(0)

	w.addNode("a2")
	w.until(0, w.layout("a 5, a2 1, b 1, c 2"))
	w.pass(time.Minute)
	w.evicted.are(1)
}

func TestBackOffsSurviveARestart(t *testing.T) {
	w := newLoadWorld(t)
	w.crowd(deployment("web", 2))
	w.addNode("b")
	w.watch("")
	w.until(0, w.layout("a 1, b 1"))
	w.watch("")
	w.pass(nodeBackoff - time.Second)
	w.must(w.nodeEvent("a", "MoveDelayed", backingOff)())
	w.evicted.are(1)

	// The load has gone with the pod.
	w.setLoad("a", 0)
	w.setLoad("b", 20)
	w.watch("")
	w.until(time.Hour, w.nodeEvent("b", "MoveBlocked", "stay for podBackoff"))
	w.evicted.are(1)
	w.until(24*time.Hour, w.layout("a 2"))
}

func TestReplacementsThatReturnStopTheMoves(t *testing.T) {
	w := newLoadWorld(t)
	w.crowd(deployment("web", 1, expendable, func(t *corev1.PodTemplateSpec) {
		t.Spec.Tolerations, t.Spec.Affinity = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}, preferring(w.node("a"))
	}))
	w.addNode("b")
	for miss := 1; miss <= 3; miss++ {
		w.watch(evictFirst)
		w.until(nodeBackoff, w.nodeEvent("a", "MoveMissed", fmt.Sprintf("failed move %d of 3", miss), "went to a hot node"))
		w.eventually(w.layout("a 1"))
	}
	w.watch("")
	w.until(48*time.Hour, w.nodeEvent("a", "MoveBlocked", "stopped after 3 failed moves"))
	w.evicted.are(3)
}

func TestYoungPodsStay(t *testing.T) {
	w := newLoadWorld(t)
	w.crowd(deployment("web", 1, expendable))
	w.clock.SetTime(w.pods(web)[0].Status.StartTime.Time)
	w.addNode("b")
	w.watch("")
	w.until(5*time.Minute-time.Second, w.nodeEvent("a", "MoveDelayed", "younger than minPodAge"))
	w.evicted.are(0)
	w.until(time.Second, w.layout("b 1"))
}

func TestANodeOptsOut(t *testing.T) {
	w := newLoadWorld(t)
	w.crowd(deployment("web", 1, expendable))
	w.watch("")
	w.until(0, w.tainted("a"))
	edit(w.world, w.node("a"), func(node *corev1.Node) { node.Labels[v1alpha1.IgnoreLoadLabel] = "true" })
	w.until(0, w.tainted())
	w.addNode("b")
	w.watch("")
	w.pass(time.Minute)
	w.evicted.are(0)
}

func TestALoadMoveObeysABudget(t *testing.T) {
	w := newLoadWorld(t)
	w.crowd(deployment("web", 2))
	w.addNode("b")
	w.create(pt.Policy("web", "1/1").Edit(func(spec *v1alpha1.TopologySchedulingPolicySpec) { spec.Rebalance = v1alpha1.RebalanceNever }).Obj())
	w.watch("")
	w.until(0, w.nodeEvent("a", "MoveBlocked", "would put a replacement in zone b, and has rebalance: Never"))
	w.budget("web", map[string]string{"app": "web"}, 0)
	w.delete(w.policy("web"))
	w.until(0, w.nodeEvent("a", "MoveBlocked", "the disruption budget web never allows an eviction"))
	w.evicted.are(0)
	w.kubectl("delete", "pdb", "web")
	w.until(0, w.layout("a 1, b 1"))
}
