package integration

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volcanojobs "volcano.sh/apis/pkg/apis/batch/v1alpha1"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/test/kube"
)

// queueWith creates a queue of weight 1.
func (w *batchWorld) queueWith(name string, spec volcano.QueueSpec) {
	w.Helper()
	spec.Weight = 1
	w.create(&volcano.Queue{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec})
}

// queuedGang creates a PodGroup in a queue, and its pods.
func (w *batchWorld) queuedGang(queue, name string, minMember, pods int, edits ...templateEdit) {
	w.Helper()
	w.queued(queue, name, minMember, cpus(0))
	w.members(kube.Volcano, name, pods, edits...)
}

func TestDeservedGuaranteeAndPriorityDivideTheCluster(t *testing.T) {
	for name, tc := range map[string]struct {
		a    volcano.QueueSpec
		want string
	}{
		"deserved":  {volcano.QueueSpec{Deserved: cpus(2)}, "a:2 b:8"},
		"guarantee": {volcano.QueueSpec{Guarantee: volcano.Guarantee{Resource: cpus(7)}}, "a:7 b:3"},
		"priority":  {volcano.QueueSpec{Priority: 1}, "a:9 b:1"},
	} {
		t.Run(name, func(t *testing.T) {
			w := idleBatchWorld(t)
			w.startController()
			w.addNode("a", 10)
			w.queueWith("a", tc.a)
			w.queue("b", 1, nil)
			for _, queue := range []string{"b", "a"} {
				w.queuedGang(queue, queue, 1, 9)
				w.expectGroup(kube.Volcano, queue, "Phase:Inqueue")
			}
			w.startScheduler()
			w.expectBound(tc.want)
		})
	}
}

func TestAGuaranteeStaysFree(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 10)
	w.queueWith("kept", volcano.QueueSpec{Guarantee: volcano.Guarantee{Resource: cpus(4)}})
	w.expectQueue("kept", "State:Open")
	w.team("a", 1, 5)
	w.expectBound("a:5")
	w.team("b", 1, 5)
	w.expectBound("a:5 b:1")
	w.expectMessage("b", "queue kept is guaranteed 4 cpu")

	w.queuedGang("kept", "kept", 4, 4)
	w.expectBound("a:5 b:1 kept:4")
	w.remove("app=kept")
	w.remove("app=a")
	w.expectBound("b:5")
}

func inTask(name string) templateEdit { return annotated(volcanojobs.TaskSpecKey, name) }

func TestEachTaskHasItsMinimum(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 4)
	w.create(&volcano.PodGroup{ObjectMeta: metav1.ObjectMeta{Name: "roles"}, Spec: volcano.PodGroupSpec{MinMember: 2, MinTaskMember: map[string]int32{"lead": 1, "peer": 1}}})
	for i := range 2 {
		w.create(kube.Volcano.Join(w.batchPod("peer", i, inTask("peer")), "roles"))
	}
	w.expectMessage("peer", `needs 1 pods of the task "lead", and has 0`)
	w.create(kube.Volcano.Join(w.batchPod("lead", 0, inTask("lead"), selectingNodes("topology.kubernetes.io/zone", "b")), "roles"))
	w.expectMessage("peer", "1 of 2 pods fit, and lead-0 does not")
	w.must(w.hasBound(""))
	w.addNode("b", 1)
	w.expectBound("lead:1 peer:2")

	// The gang can spare a pod, but not its only lead.
	w.plainPods("urgent", 1, w.priority(10, "PreemptLowerPriority"), selectingNodes("topology.kubernetes.io/zone", "b"))
	w.expectMessage("urgent", "preemption:")
	w.must(w.hasBound("lead:1 peer:2"))
}

func TestAGangsMinimumFitsItsQueue(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 16)
	w.queue("narrow", 1, cpus(4))
	w.queued("narrow", "mixed", 2, cpus(2))
	w.scheduler.Stop()
	w.create(kube.Volcano.Join(w.batchPod("heavy", 0, requesting("4")), "mixed"))
	for i := range 2 {
		w.create(kube.Volcano.Join(w.batchPod("light", i), "mixed"))
	}
	w.startScheduler()
	w.expectBound("light:2")
	w.expectMessage("heavy", "queue narrow cannot fit 4 cpu more")
}

func TestAGroupThatFitsOnNoNodeHoldsNoOtherBack(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 16)
	w.queue("q", 1, cpus(4))
	w.queued("q", "picky", 2, cpus(4))
	w.members(kube.Volcano, "picky", 2, requesting("2"), selectingNodes("topology.kubernetes.io/zone", "b"))
	w.expectMessage("picky", "0 of 2 pods fit")
	w.queued("q", "first", 2, cpus(2))
	w.members(kube.Volcano, "first", 2)
	w.expectBound("first:2")

	// Once it has a node, the group that waits is next.
	w.addNode("b", 4)
	w.expectGroup(kube.Volcano, "picky", "queue q cannot fit 4 cpu more")
	w.queued("q", "second", 2, cpus(2))
	w.members(kube.Volcano, "second", 2)
	w.expectMessage("second", "is not admitted")
	w.end("first-0", 0)
	w.end("first-1", 0)
	w.expectBound("picky:2")
}

func TestAHardNetworkTopologyKeepsItsGangWaiting(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 4)
	for _, mode := range []volcano.NetworkTopologyMode{volcano.HardNetworkTopologyMode, volcano.SoftNetworkTopologyMode} {
		w.create(&volcano.PodGroup{ObjectMeta: metav1.ObjectMeta{Name: string(mode)}, Spec: volcano.PodGroupSpec{
			MinMember: 2, NetworkTopology: &volcano.NetworkTopologySpec{Mode: mode, HighestTierAllowed: new(1)},
		}})
		w.members(kube.Volcano, string(mode), 2)
	}
	w.expectMessage("hard", "has a hard networkTopology", "required-topology")
	w.expectBound("soft:2")
}
