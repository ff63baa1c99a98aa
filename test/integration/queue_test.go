package integration

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

func cpus(count int) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(int64(count), resource.DecimalSI)}
}

func (w *batchWorld) queue(name string, weight int32, capability corev1.ResourceList) {
	w.Helper()
	w.create(&volcano.Queue{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: volcano.QueueSpec{Weight: weight, Capability: capability}})
}

func (w *batchWorld) queued(queue, name string, minMember int, minResources corev1.ResourceList) {
	w.Helper()
	w.create(&volcano.PodGroup{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: volcano.PodGroupSpec{Queue: queue, MinMember: int32(minMember), MinResources: &minResources}})
}

// team is a queue with one group of the same name, and its pods.
func (w *batchWorld) team(name string, weight int32, pods int) {
	w.Helper()
	w.queue(name, weight, nil)
	w.queued(name, name, 1, cpus(0))
	w.expectGroup(kube.Volcano, name, "Phase:Inqueue") // With pods that find capacity, it would go on to Running.
	w.members(kube.Volcano, name, pods)
}

func TestWeightsDivideTheCluster(t *testing.T) {
	for _, last := range []string{"the scheduler", "the capacity"} {
		t.Run(last+" comes last", func(t *testing.T) {
			w := idleBatchWorld(t)
			w.startController()
			w.addNode("empty", 0)
			if last == "the capacity" {
				w.startScheduler()
			}
			w.team("c", 2, 80)
			w.team("b", 1, 60)
			w.team("a", 1, 10)
			if last == "the capacity" {
				w.expectWaiting(150, "Insufficient cpu")
			}
			for i := range 4 {
				w.addNode(fmt.Sprint("n", i), 25)
			}
			if last == "the scheduler" {
				w.startScheduler()
			}
			w.expectBound("a:10 b:30 c:60")
			w.expectQueue("b", "State:Open", "Running:1", "cpu:30;")

			// Room that is freed goes by the shares too, and what nobody else can use is lent.
			w.expectWaiting(50, "Insufficient cpu")
			w.remove("app=a")
			w.expectBound("b:33 c:67")
			w.remove("app=c")
			w.expectBound("b:60")
		})
	}
}

func TestExtremeWeightsTerminate(t *testing.T) {
	w := idleBatchWorld(t)
	w.startController()
	w.addNode("a", 10)
	w.team("light", 1, 10)
	w.team("heavy", 10_000_000, 7)
	w.startScheduler()
	w.expectBound("heavy:7 light:3")
}

func TestGangsTakeTurnsByTheirQueues(t *testing.T) {
	w := idleBatchWorld(t)
	w.startController()
	w.addNode("a", 12)
	for name, weight := range map[string]int32{"one": 1, "two": 2} {
		w.queue(name, weight, nil)
		for i := range 6 {
			group := fmt.Sprint(name, i)
			w.queued(name, group, 2, cpus(0))
			w.members(kube.Volcano, group, 2, labelled("app", name))
		}
		w.expectQueue(name, "Inqueue:6")
	}
	w.startScheduler()
	w.expectBound("one:4 two:8")
}

func TestDominantResourceIsShared(t *testing.T) {
	w := idleBatchWorld(t)
	w.startController()
	w.addNode("a", 9, func(n *corev1.Node) { n.Status.Allocatable[corev1.ResourceMemory] = resource.MustParse("18Gi") })
	for name, size := range map[string][2]string{"memory": {"1", "4Gi"}, "cpu": {"3", "1Gi"}} {
		w.queued("", name, 1, cpus(0))
		w.members(kube.Volcano, name, 6, requesting(size[0]), func(t *corev1.PodTemplateSpec) {
			t.Spec.Containers[0].Resources.Requests[corev1.ResourceMemory] = resource.MustParse(size[1])
		})
		w.expectGroup(kube.Volcano, name, "Phase:Inqueue")
	}
	w.startScheduler()
	w.expectWaiting(7, "Insufficient")
	w.must(w.hasBound("cpu:2 memory:3"))
}

func TestDriversCannotDeadlockAQueue(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 8)
	w.queue("spark", 1, cpus(2))
	for _, name := range []string{"first", "second"} {
		w.queued("spark", name, 1, cpus(2))
		w.members(kube.Volcano, name, 1)
	}
	w.expectBound("first:1")
	w.expectMessage("second", "PodGroup second is not admitted", "queue spark's capability of 2 cpu")
	w.expectGroup(kube.Volcano, "second", "Phase:Pending", "Reason:NotAdmitted")
	w.expectQueue("spark", "Pending:1", "Running:1", "cpu:1;")
	w.shows("explain second-0", "Queue: spark", "Open", "cpu 1 of 2", "not admitted")

	// The driver's executors have their capacity, and no more.
	w.create(kube.Volcano.Join(w.batchPod("first", 1), "first"), kube.Volcano.Join(w.batchPod("first", 2), "first"))
	w.expectBound("first:2")
	w.expectMessage("first", "queue spark cannot fit 1 cpu more within its capability of 2 cpu")
	w.end("first-1", 0)
	w.end("first-2", 0)
	w.end("first-0", 0)
	w.expectBound("second:1")
	w.expectQueue("spark", "Pending:0", "Running:1", "Completed:1")
}

func TestACapabilityHoldsForAWholeGang(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 8)
	w.queue("small", 1, cpus(2))
	w.queued("small", "gang", 3, cpus(0))
	w.members(kube.Volcano, "gang", 3)
	w.expectMessage("gang", "cannot fit 3 cpu more")
	w.must(w.hasBound(""))
	edit(w.world, "small", func(q *volcano.Queue) { q.Spec.Capability = cpus(3) })
	w.expectBound("gang:3")
}

func TestClosingLetsRunningGroupsFinish(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 8)
	w.gang(kube.Volcano, "running", 1)
	w.expectQueue("default", "State:Open", "Running:1")
	set := func(state string) {
		w.kubectl("patch", "q", "default", "--subresource=status", "--type=merge", "--patch", `{"status": {"state": "`+state+`"}}`)
	}
	set("Closed")
	w.expectQueue("default", "State:Closing")
	w.gang(kube.Volcano, "late", 1)
	w.create(kube.Volcano.Join(w.batchPod("running", 1), "running"))
	w.expectMessage("late", "queue default is closed")
	w.end("running-0", 0)
	w.end("running-1", 0)
	w.expectQueue("default", "State:Closed", "Pending:1", "Completed:1")
	set("Open")
	w.expectBound("late:1")
}

func TestBadQueuesHarmNothingElse(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 8)
	w.queued("nowhere", "lost", 1, cpus(0))
	w.members(kube.Volcano, "lost", 1)
	w.create(kube.Volcano.Join(w.batchPod("odd", 0), "100%s of\nit"))
	w.gang(kube.Volcano, "fine", 2)
	w.expectMessage("lost", "there is no Queue nowhere")
	w.expectMessage("odd", `has no PodGroup "100％s of\nit"`)
	w.expectBound("fine:2")

	for spec, want := range map[string]string{"weight": "greater than or equal to 1", "capability": "should match"} {
		queue := &unstructured.Unstructured{}
		w.must(queue.UnmarshalJSON(fmt.Appendf(nil, `{"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue", "metadata": {"name": "bad"}, "spec": {%q: %s}}`,
			spec, map[string]string{"weight": "0", "capability": `{"cpu": "1e1.5"}`}[spec])))
		w.expectDenial(queue, "spec."+spec, want)
	}
	w.queue("nowhere", 1, nil)
	w.expectBound("fine:2 lost:1")
}

func TestACapabilityDoesNotStarveAnUrgentGang(t *testing.T) {
	for name, promised := range map[string]int{"without minResources": 0, "with minResources": 1} {
		t.Run(name, func(t *testing.T) {
			w := newBatchWorld(t)
			w.addNode("a", 32)
			w.queue("q", 1, cpus(2))
			small := func(i int) {
				w.queued("q", fmt.Sprint("job", i), 1, cpus(promised))
				w.create(kube.Volcano.Join(w.batchPod("small", i), fmt.Sprint("job", i)))
			}
			small(0)
			small(1)
			w.expectBound("small:2")
			w.queued("q", "urgent", 2, cpus(2*promised))
			w.members(kube.Volcano, "urgent", 2, w.priority(100, corev1.PreemptLowerPriority))
			w.expectMessage("urgent", "capability of 2 cpu")
			w.end("small-0", 0)
			small(2)
			w.expectMessage("small", w.namespace+"/urgent")
			w.end("small-1", 0)
			w.expectBound("urgent:2")
			// Had they been deleted, their group would still be owed its minResources.
			w.end("urgent-0", 0)
			w.end("urgent-1", 0)
			w.expectBound("small:1")
		})
	}
}

func TestAGangThatLosesItsQueueKeepsNoRoom(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 2)
	w.plainPods("old", 1)
	w.expectBound("old:1")
	w.queue("q", 1, nil)
	w.queued("q", "polite", 2, cpus(0))
	w.members(kube.Volcano, "polite", 2, w.priority(100, corev1.PreemptNever))
	w.expectMessage("polite", "Capacity is reserved until")
	w.plainPods("new", 1)
	w.expectMessage("new", "have capacity reserved")
	w.delete(&volcano.Queue{ObjectMeta: metav1.ObjectMeta{Name: "q"}})
	w.expectBound("new:1 old:1")
}

func TestADriverGetsExecutorsPastTheGangThatWaitsForIt(t *testing.T) {
	for name, tc := range map[string]struct {
		slots, capability, promised int
		want                        string
	}{
		"on a node":               {4, 100, 0, "spark:2"},
		"up to its minResources":  {4, 100, 3, "spark:3"},
		"within their capability": {100, 4, 0, "spark:2"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newBatchWorld(t)
			w.addNode("a", tc.slots)
			w.queue("q", 1, cpus(tc.capability))
			w.queued("q", "spark", 1, cpus(tc.promised))
			w.members(kube.Volcano, "spark", 1)
			w.expectBound("spark:1")
			w.queued("q", "urgent", 4, cpus(0))
			w.members(kube.Volcano, "urgent", 4, w.priority(100, corev1.PreemptLowerPriority))
			w.expectMessage("urgent", map[bool]string{true: "Capacity is reserved", false: "capability of 4 cpu"}[tc.slots == 4])
			for i := range 3 {
				w.create(kube.Volcano.Join(w.batchPod("spark", 1+i), "spark"))
			}
			w.expectMessage("spark", w.namespace+"/urgent")
			w.must(w.hasBound(tc.want))
			w.remove("app=spark")
			w.delete(kube.Volcano.PodGroup(w.namespace, "spark", 0))
			w.expectBound("urgent:4")
		})
	}
}

func TestGangsDoNotPreemptPastTheirCapability(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 8)
	w.plainPods("low", 8, annotated(localcluster.StopAfter, "1h"))
	w.expectBound("low:8")
	w.queue("q", 1, cpus(4))
	urgent := w.priority(100, corev1.PreemptLowerPriority)
	for _, gang := range [][2]string{{"first", "It has preempted pods"}, {"second", "cannot fit 4 cpu more"}} {
		w.queued("q", gang[0], 2, cpus(0))
		w.members(kube.Volcano, gang[0], 2, urgent, requesting("2"))
		w.expectMessage(gang[0], gang[1])
	}
	w.eventually(func() error {
		low, err := cluster.Core.CoreV1().Pods(w.namespace).List(t.Context(), metav1.ListOptions{LabelSelector: "app=low"})
		w.must(err)
		for _, pod := range low.Items {
			if pod.DeletionTimestamp != nil {
				w.must(cluster.Delete(t.Context(), &pod, client.GracePeriodSeconds(0)))
			}
		}
		return w.hasBound("first:2 low:4")
	})
}

func TestACapabilityOfZeroIsNoLimit(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 4)
	w.queue("q", 1, corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("0"), corev1.ResourceMemory: resource.MustParse("0")})
	w.queued("q", "gang", 2, cpus(2))
	w.members(kube.Volcano, "gang", 2)
	w.expectBound("gang:2")
}

func TestAGangThatNeedsAMissingResourceKeepsNoCapability(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 8)
	w.queue("q", 1, cpus(4))
	needs := cpus(4)
	needs[ascend] = resource.MustParse("4")
	w.queued("q", "hopeless", 4, needs)
	w.expectGroup(kube.Volcano, "hopeless", "Phase:Inqueue")
	w.members(kube.Volcano, "hopeless", 4, chips(1), w.priority(100, corev1.PreemptNever))
	w.queued("q", "plain", 2, cpus(2))
	w.members(kube.Volcano, "plain", 2)
	w.expectBound("plain:2")
}
