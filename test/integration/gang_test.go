package integration

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	cosched "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

func onNode(node *corev1.Node) templateEdit {
	return func(t *corev1.PodTemplateSpec) {
		t.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node.Name}
	}
}

func (w *batchWorld) remove(selector string) {
	w.Helper()
	w.must(cluster.Core.CoreV1().Pods(w.namespace).DeleteCollection(w.Context(), metav1.DeleteOptions{GracePeriodSeconds: new(int64)}, metav1.ListOptions{LabelSelector: selector}))
}

// hastyGang is one of scheduler-plugins' kind with a timeout of two seconds.
func (w *batchWorld) hastyGang(name string, size int) {
	w.Helper()
	group := kube.Coscheduling.PodGroup(w.namespace, name, size).(*cosched.PodGroup)
	group.Spec.ScheduleTimeoutSeconds = new(int32(2))
	w.create(group)
}

func TestGangBindsWholeOrNotAtAll(t *testing.T) {
	w := newBatchWorld(t)
	node := w.addNode("a", 2)
	for round := range 200 {
		kind, name := bothKinds[round%2], fmt.Sprint("gang", round)
		filler := w.batchPod("filler", round)
		filler.Spec.NodeName = node.Name
		w.create(filler)
		w.gang(kind, name, 2)
		w.expectMessage(name, "1 of 2 pods fit", "Insufficient cpu")
		w.must(w.hasBound("filler:1"))
		w.remove("app=filler")
		w.expectBound(name + ":2")
		w.remove("")
	}
}

func TestInterleavedGangsDoNotDeadlock(t *testing.T) {
	eachKind(t, func(w *batchWorld, kind kube.GroupKind) {
		w.addNode("a", 4)
		w.addNode("b", 4)
		w.create(kind.PodGroup(w.namespace, "first", 6), kind.PodGroup(w.namespace, "second", 6))
		for i := range 6 {
			w.create(kind.Join(w.batchPod("first", i), "first"), kind.Join(w.batchPod("second", i), "second"))
		}
		winner, loser := "first", "second"
		w.eventually(func() error {
			if w.bound()[loser] > 0 {
				winner, loser = loser, winner
			}
			return w.hasBound(winner + ":6")
		})
		w.expectMessage(loser, "2 of 6 pods fit")
		w.expectGroup(kind, winner, "Phase:Running", "Running:6")
		for i := range 6 {
			w.end(fmt.Sprint(winner, "-", i), 0)
		}
		w.expectBound(loser + ":6")
		w.expectGroup(kind, winner, map[kube.GroupKind]string{kube.Volcano: "Phase:Completed", kube.Coscheduling: "Phase:Finished"}[kind], "Succeeded:6")
		if w.hasEvent(w.namespace, "reason=FailedScheduling", "did not start") == nil {
			w.Error("a gang was reserved and released")
		}
	})
}

func TestGangOneShortHoldsNothing(t *testing.T) {
	eachKind(t, func(w *batchWorld, kind kube.GroupKind) {
		w.addNode("a", 9)
		w.gang(kind, "big", 10, w.priority(100, corev1.PreemptLowerPriority))
		w.expectMessage("big", "9 of 10 pods fit, and big-9 does not", "would not fit even if all other work ended")
		w.within(promptly, func() { w.plainPods("plain", 1) }, func() { w.expectBound("plain:1") })
		w.expectEvent("NotEnoughResources", "of 10 pods fit")
		if kind == kube.Volcano {
			w.expectGroup(kind, "big", "Phase:Inqueue", "Type:Unschedulable", "of 10 pods fit, and big-")
		}
		w.shows("explain big-3", "Gang: big", "0 placed and 10 waiting, of a minimum of 10", "of 10 pods fit")
		w.addNode("b", 2)
		w.expectBound("big:10 plain:1")
	})
}

func TestHopelessGangEvictsNobody(t *testing.T) {
	eachKind(t, func(w *batchWorld, kind kube.GroupKind) {
		w.addNode("a", 2)
		w.addNode("b", 2)
		w.plainPods("low", 4)
		w.expectBound("low:4")
		urgent := w.priority(100, corev1.PreemptLowerPriority)
		w.gang(kind, "urgent", 3, urgent, requesting("2"))
		w.expectMessage("urgent", "would not fit even if all other work ended")
		w.must(w.hasBound("low:4"))

		// A gang that will then start evicts what it needs, and no more.
		w.gang(kind, "modest", 3, urgent)
		w.expectBound("low:1 modest:3")
		w.expectEvent("Preempted", "for gang "+w.namespace+"/modest")
	})
}

func TestPreemptionKeepsGangsAtTheirMinimum(t *testing.T) {
	w := newBatchWorld(t)
	nodes := []*corev1.Node{w.addNode("a", 1), w.addNode("b", 1), w.addNode("c", 1), w.addNode("d", 1)}
	w.create(kube.Volcano.PodGroup(w.namespace, "elastic", 2))
	w.members(kube.Volcano, "elastic", 4, annotated(localcluster.StopAfter, "500ms"))
	w.expectBound("elastic:4")
	urgent := w.priority(100, corev1.PreemptLowerPriority)

	w.gang(kube.Coscheduling, "three", 3, urgent)
	w.expectMessage("three", "0 of 3 pods fit", "Capacity is reserved until")
	w.must(w.hasBound("elastic:4"))
	w.remove("app=three")

	// Each may take a spare pod wherever it needs one, but there are only two.
	for i, node := range nodes {
		w.create(w.batchPod("single", i, urgent, onNode(node)))
	}
	w.expectBound("elastic:2 single:2")
	w.expectMessage("single", "No preemption victims found")
	w.must(w.hasBound("elastic:2 single:2"))
}

func TestPreemptionSparesTheSystem(t *testing.T) {
	w := newBatchWorld(t)
	node := w.addNode("a", 2)
	system := w.batchPod("system", 0)
	system.Namespace, system.Spec.NodeName, system.Spec.AutomountServiceAccountToken = metav1.NamespaceSystem, node.Name, new(false)
	w.createGlobal(system)
	w.plainPods("critical", 1, func(t *corev1.PodTemplateSpec) { t.Spec.PriorityClassName = "system-cluster-critical" })
	w.expectBound("critical:1")
	highest := func(t *corev1.PodTemplateSpec) { t.Spec.PriorityClassName = "system-node-critical" }
	w.plainPods("single", 1, highest)
	w.gang(kube.Volcano, "gang", 2, highest)
	w.expectMessage("single", "No preemption victims found")
	w.expectMessage("gang", "would not fit even if")
	w.must(cluster.Get(t.Context(), client.ObjectKeyFromObject(system), system))
	if system.DeletionTimestamp != nil {
		t.Error("the pod of kube-system was evicted")
	}
	w.must(w.hasBound("critical:1"))
}

func TestLargeGangIsNotStarved(t *testing.T) {
	eachKind(t, func(w *batchWorld, kind kube.GroupKind) {
		w.addNode("a", 2)
		w.addNode("b", 2)
		small := func(i int) {
			name := fmt.Sprint("job", i)
			w.create(kind.PodGroup(w.namespace, name, 1), kind.Join(w.batchPod("small", i), name))
		}
		for i := range 4 {
			small(i)
		}
		w.expectBound("small:4")
		w.gang(kind, "urgent", 4, w.priority(100, corev1.PreemptLowerPriority))
		w.expectMessage("urgent", "Capacity is reserved until")
		for i := range 3 {
			w.end(fmt.Sprint("small-", i), 0)
			small(4 + i)
			w.expectMessage("urgent", fmt.Sprint(i+1, " of 4 pods fit"))
			w.expectMessage("small", "have capacity reserved for gang "+w.namespace+"/urgent")
			w.must(w.hasBound(fmt.Sprint("small:", 3-i)))
		}
		w.end("small-3", 0)
		w.expectBound("urgent:4")
		w.remove("app=urgent")
		w.expectBound("small:3")
	})
}

func TestAnUrgentGangOfOneIsNotStarved(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 2)
	w.gang(kube.Volcano, "old", 1)
	w.expectBound("old:1")
	w.gang(kube.Volcano, "urgent", 1, w.priority(100, corev1.PreemptLowerPriority), requesting("2"))
	w.expectMessage("urgent", "Capacity is reserved until")
	w.gang(kube.Volcano, "new", 1)
	w.expectMessage("new", "have capacity reserved")
	w.end("old-0", 0)
	w.expectBound("urgent:1")
}

func TestRoomIsFreeAgainWhenItsGangGoes(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 2)
	w.plainPods("old", 1)
	w.expectBound("old:1")
	w.gang(kube.Coscheduling, "polite", 2, w.priority(100, corev1.PreemptNever))
	w.expectMessage("polite", "Capacity is reserved until")
	w.plainPods("new", 1)
	w.expectMessage("new", "have capacity reserved")
	w.remove("app=polite")
	w.expectBound("new:1 old:1")
}

func TestGangFollowsItsPolicy(t *testing.T) {
	eachKind(t, func(w *batchWorld, kind kube.GroupKind) {
		w.addNode("a", 20)
		b := w.addNode("b", 1)
		w.addNode("c", 20)
		w.create(policy().Obj())
		w.gang(kind, "web", 9)
		w.expect(web, "6/1/2")

		w.remove(web)
		w.plainPods("filler", 1, onNode(b))
		w.expectBound("filler:1")
		w.members(kind, "web", 9)
		w.expectMessage("web", "8 of 9 pods fit", "zone b has 0 of 1")
		w.must(w.hasShape(web, "0/0/0 +9 pending"))
		w.remove("app=filler")
		w.expect(web, "6/1/2")
	})
}

func TestWhoCountsForAGang(t *testing.T) {
	eachKind(t, func(w *batchWorld, kind kube.GroupKind) {
		w.addNode("a", 8)
		w.members(kind, "gang", 2, annotated(localcluster.StopAfter, "1h"))
		w.expectMessage("gang", "has no PodGroup \"gang\"")
		w.create(kind.PodGroup(w.namespace, "gang", 3))
		w.expectMessage("gang", "needs 3 pods, and has 2")

		// A group of the same name elsewhere is another.
		elsewhere := kind.Join(w.batchPod("gang", 0), "gang")
		elsewhere.Namespace, elsewhere.Spec.AutomountServiceAccountToken = metav1.NamespaceDefault, new(false)
		w.createGlobal(kind.PodGroup(metav1.NamespaceDefault, "gang", 3), elsewhere)
		w.eventually(func() error {
			w.must(cluster.Get(w.Context(), client.ObjectKeyFromObject(elsewhere), elsewhere))
			return containsAll(scheduled(elsewhere).Message, "needs 3 pods, and has 1")
		})
		w.create(kind.Join(w.batchPod("gang", 2), "gang"))
		w.expectBound("gang:3")

		// One has succeeded and counts. Two are terminating and do not.
		w.end("gang-2", 0)
		w.delete(w.batchPod("gang", 0), w.batchPod("gang", 1))
		w.create(kind.Join(w.batchPod("gang", 3), "gang"))
		w.expectMessage("gang", "needs 3 pods, and has 2")
		w.create(kind.Join(w.batchPod("gang", 4), "gang"))
		w.expectBound("gang:2")
	})
}

func TestUnlikePodsOfAGangAreFitted(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 4)
	w.addNode("b", 3)
	w.addNode("c", 3)
	// Packed first, the small pod would take capacity that only the larger can use. The last two must be beside it, and apart.
	beside := func(t *corev1.PodTemplateSpec) {
		term := func(role string) []corev1.PodAffinityTerm {
			return []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"role": role}}}}
		}
		t.Labels["role"], t.Spec.Affinity = "helper", &corev1.Affinity{
			PodAffinity:     &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: term("worker")},
			PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: term("helper")},
		}
	}
	w.create(kube.Coscheduling.PodGroup(w.namespace, "mixed", 6))
	for i, edits := range [][]templateEdit{
		{beside, bestEffort}, {beside, bestEffort}, {}, {requesting("3"), labelled("role", "worker")}, {requesting("3"), labelled("role", "worker")}, {requesting("3")},
	} {
		w.create(kube.Coscheduling.Join(w.batchPod("mixed", i, edits...), "mixed"))
	}
	w.expectBound("mixed:6")
}

// While other pods are being bound, a waiting gang's members are held out of the scheduler's queue.
func TestAWaitingGangMissesNothingInABusyScheduler(t *testing.T) {
	eachKind(t, func(w *batchWorld, kind kube.GroupKind) {
		node := w.addNode("a", 8)
		w.gang(kind, "friendly", 2, func(t *corev1.PodTemplateSpec) {
			t.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
				{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "friend"}}},
			}}}
		})
		elsewhere := policy().Obj()
		w.create(elsewhere)
		w.gang(kind, "web", 7)
		w.expectMessage("friendly", "pod affinity")
		w.expectMessage("web", "6 of 7 pods fit")

		// Only another plugin hears of a policy's end.
		w.plainPods("passing", 3, bestEffort)
		w.expectBound("passing:3")
		w.delete(elsewhere)
		w.expectBound("passing:3 web:7")

		w.remove("app=web")
		w.plainPods("friend", 1, func(t *corev1.PodTemplateSpec) { t.Spec.NodeName = node.Name })
		w.expectBound("friend:1 friendly:2 passing:3")
	})
}

func TestAWaitingPodStaysUnboundWhenItsGangLosesAnother(t *testing.T) {
	eachKind(t, func(w *batchWorld, kind kube.GroupKind) {
		first, second, full := w.addNode("a", 1), w.addNode("b", 1), w.addNode("c", 1)
		w.plainPods("old", 1, func(t *corev1.PodTemplateSpec) { t.Spec.NodeName = full.Name })
		w.gang(kind, "gang", 2)
		w.expectGroup(kind, "gang", "Phase:Running")
		w.loseNode(first.Name)
		w.create(kind.Join(w.batchPod("gang", 2), "gang"))
		w.expectMessage("gang", "has 1 of its minimum of 2")
		w.loseNode(second.Name)
		w.expectMessage("gang", "needs 2 pods, and has 1")

		w.addNode("d", 3)
		w.plainPods("later", 1)
		w.expectBound("later:1 old:1")
		w.create(kind.Join(w.batchPod("gang", 3), "gang"))
		w.expectBound("gang:2 later:1 old:1")
	})
}

func TestAShortGangComesBeforeNewWork(t *testing.T) {
	eachKind(t, func(w *batchWorld, kind kube.GroupKind) {
		w.addNode("a", 3)
		lost := w.addNode("b", 2)
		w.plainPods("old", 2, func(t *corev1.PodTemplateSpec) { t.Spec.NodeName = w.nodeName("a", 0) })
		w.gang(kind, "gang", 3)
		w.expectGroup(kind, "gang", "Phase:Running")
		w.loseNode(lost.Name)
		w.create(kind.Join(w.batchPod("gang", 3), "gang"), kind.Join(w.batchPod("gang", 4), "gang"))
		w.expectMessage("gang", "has 1 of its minimum of 3", "Capacity is reserved")
		w.expectGroup(kind, "gang", "Phase:Unknown")
		w.plainPods("new", 1)
		w.end("old-0", 0)
		w.expectMessage("new", "have capacity reserved")
		w.end("old-1", 0)
		w.expectBound("gang:3")
	})
}

func (w *batchWorld) loseNode(name string) {
	w.Helper()
	w.delete(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})
	w.must(cluster.DeleteAllOf(w.Context(), &corev1.Pod{}, client.InNamespace(w.namespace), client.GracePeriodSeconds(0), client.MatchingFields{"spec.nodeName": name}))
}

func TestShortGangsDoNotWaitForEachOther(t *testing.T) {
	w := newBatchWorld(t)
	for _, name := range []string{"a", "b", "c", "d"} {
		w.addNode(name, 1)
	}
	for _, name := range []string{"one", "two"} {
		w.hastyGang(name, 2)
		w.members(kube.Coscheduling, name, 2)
		w.expectGroup(kube.Coscheduling, name, "Phase:Running")
	}
	for _, name := range []string{"one", "two"} {
		w.loseNode(w.pods("app=" + name)[0].Spec.NodeName)
	}
	w.create(kube.Coscheduling.Join(w.batchPod("one", 2), "one"), kube.Coscheduling.Join(w.batchPod("two", 2), "two"))
	w.eventually(func() error {
		if w.hasBound("one:2") == nil {
			return nil
		}
		return w.hasBound("two:2")
	})
}

// KubeRay and the MPI operator raise minMember when they scale out.
func TestAGrowingGangIsNotDeletedForOtherWork(t *testing.T) {
	eachKind(t, func(w *batchWorld, kind kube.GroupKind) {
		startHasty := func() {
			w.scheduler.Stop()
			w.scheduler = w.runAsShipped("scheduler", w.schedulerFlags("  - name: PodTopologySpread", "  - {name: Gang, args: {scheduleTimeoutSeconds: 3}}\n  - name: PodTopologySpread")...)
		}
		startHasty()
		for _, name := range []string{"a", "b", "c", "d"} {
			w.addNode(name, 1)
		}
		for _, name := range []string{"grown", "short"} {
			w.gang(kind, name, 2)
			w.expectGroup(kind, name, "Phase:Running")
		}
		w.must(cluster.Patch(w.Context(), kind.PodGroup(w.namespace, "grown", 0), client.RawPatch(types.MergePatchType, []byte(`{"spec": {"minMember": 3}}`))))
		w.create(kind.Join(w.batchPod("grown", 2, requesting("2")), "grown"))
		w.expectMessage("grown", "has 2 of its minimum of 3", "would not fit even if")
		w.expectGroup(kind, "grown", "Phase:Unknown")
		// Only Volcano's PodGroup has a place for the earlier minimum.
		if kind == kube.Volcano {
			w.controller.Kill()
			w.startController()
			startHasty()
		}

		// The timeout of this gang ends later, so its deletion shows that the other's has passed.
		w.loseNode(w.pods("app=short")[0].Spec.NodeName)
		w.create(kind.Join(w.batchPod("short", 2, requesting("2")), "short"))
		w.expectMessage("short", "has 1 of its minimum of 2")
		w.plainPods("first", 1)
		w.expectBound("first:1 grown:2")
		w.plainPods("second", 1)
		w.expectMessage("second", "Insufficient cpu")
		if node := w.pods("app=second")[0].Status.NominatedNodeName; node != "" {
			w.Fatalf("the growing gang has lost node %s to another pod", node)
		}

		// Below the minimum that it had reached, it is like any other.
		w.loseNode(w.pods("app=grown")[0].Spec.NodeName)
		w.create(kind.Join(w.batchPod("grown", 3), "grown"))
		w.expectMessage("grown", "has 1 of its minimum of 3")
		w.create(w.batchPod("second", 1))
		w.expectBound("first:1 second:1")
	})
}

// failBinds starts a scheduler whose binds fail while a function says so.
func (w *batchWorld) failBinds(fails func(pod string) bool) {
	w.Helper()
	kubeconfig := w.proxy(func(response http.ResponseWriter, request *http.Request, apiServer http.Handler) {
		if path, ok := strings.CutSuffix(request.URL.Path, "/binding"); ok && fails(path[strings.LastIndex(path, "/")+1:]) {
			http.Error(response, "injected failure", http.StatusInternalServerError)
			return
		}
		apiServer.ServeHTTP(response, request)
	})
	w.scheduler = w.run("scheduler", append(w.schedulerFlags(), "--kubeconfig="+kubeconfig)...)
}

func TestAGangWhoseBindFailsIsCompletedOrReleased(t *testing.T) {
	w := idleBatchWorld(t)
	w.startController()
	w.addNode("a", 3)
	var failures atomic.Int32
	w.failBinds(func(pod string) bool { return pod == "cursed-1" || (pod == "lucky-1" && failures.Add(1) < 3) })
	w.gang(kube.Volcano, "lucky", 3)
	w.expectBound("lucky:2")
	w.plainPods("rival", 1)
	w.expectBound("lucky:3")
	w.remove("")

	w.hastyGang("cursed", 3)
	w.members(kube.Coscheduling, "cursed", 3)
	w.expectEvent("Preempted", "the pods of gang cursed are deleted: it had bound only 2 of 3 pods")
	w.expectBound("")
}

func TestAGangWhoseSchedulerDiesIsCompletedOrReleased(t *testing.T) {
	for outcome, want := range map[string]string{"completed": "gang:4", "released": "thief:1"} {
		t.Run(outcome, func(t *testing.T) {
			w := idleBatchWorld(t)
			w.startController()
			node := w.addNode("a", 4)
			w.failBinds(func(pod string) bool { return pod > "gang-1" })
			w.create(kube.Coscheduling.PodGroup(w.namespace, "gang", 4))
			w.members(kube.Coscheduling, "gang", 4)
			w.expectBound("gang:2")
			w.scheduler.Kill()
			if outcome == "released" {
				w.plainPods("thief", 1, func(t *corev1.PodTemplateSpec) { t.Spec.NodeName = node.Name })
				edit(w.world, "gang", func(g *cosched.PodGroup) { g.Spec.ScheduleTimeoutSeconds = new(int32(2)) })
			}
			w.startScheduler()
			w.expectBound(want)
		})
	}
}

func TestBatchNeedsItsCRDs(t *testing.T) {
	w, server := installWorld(t)
	w.must(server.InstallCRDs())
	flags := []string{"--kubeconfig=" + server.Kubeconfig, "--secure-port=0", "--leader-elect=false"}
	const fix = "is not installed: run `kubectl apply --server-side -f manifests/crds/batch`"
	w.expectStartFailure(w.run("scheduler", append(flags, "--config="+cluster.Path("manifests/batch/scheduler-config.yaml"))...), "queues.scheduling.volcano.sh "+fix)
	w.expectStartFailure(w.run("controller", append(flags, "--batch")...), "jobs.batch.volcano.sh "+fix)
}

func TestOnePodsLabelsDoNotHideItsSiblings(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 8)
	w.create(kube.Coscheduling.PodGroup(w.namespace, "gang", 2), kube.Coscheduling.Join(w.batchPod("gang", 0, labelled(v1alpha1.PolicyLabel, "missing")), "gang"))
	for i := range 2 {
		w.create(kube.Coscheduling.Join(w.batchPod("gang", i+1), "gang"))
	}
	w.expectBound("gang:2")
}
