package peers

import (
	"fmt"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	cosched "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/super-scheduling/super-scheduling/test/kube"
)

// rayWorld has KubeRay's operator, and a RayCluster of a head and three workers that is yet to be created.
type rayWorld struct {
	*batchWorld
	ray peerObject
	// group is the name that the operator gives to the PodGroup.
	group string
}

func newRayWorld(t *testing.T, kind kube.GroupKind, values ...string) *rayWorld {
	t.Helper()
	w := &rayWorld{batchWorld: newBatchWorld(t, kind, values...)}
	w.installCRDs("ray-operator", "github.com/ray-project/kuberay/ray-operator", "config/crd/bases")
	w.runPeer("ray-operator", "--batch-scheduler="+w.pick("volcano", "scheduler-plugins"),
		"--enable-leader-election=false", "--metrics-addr=0", "--health-probe-bind-address=0")
	w.ray, w.group = w.readPeerObject("raycluster.yaml"), w.pick("ray-train-pg", "train")
	return w
}

// start runs the RayCluster on a node that it fills.
func (w *rayWorld) start() {
	w.Helper()
	w.addNode("a", 4)
	w.ray.create()
	w.expectWorkers(3)
	w.expectGroup(w.group, "Running 4")
}

func (w *rayWorld) scale(workers int) {
	w.Helper()
	w.ray.patch(fmt.Sprintf(`[{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": %d}]`, workers))
}

// expectWorkers waits until the head and so many workers are Ready, and the operator says so.
func (w *rayWorld) expectWorkers(count int) {
	w.Helper()
	w.expectPods(count+1, 0)
	w.ray.expect("{.status.state} {.status.readyWorkerReplicas}", fmt.Sprint("ready ", count))
}

func TestRayClusterBindsWholeOrNotAtAll(t *testing.T) {
	eachKind(t, func(t *testing.T, kind kube.GroupKind) {
		w := newRayWorld(t, kind)
		w.addNode("a", 3)
		w.expectNoneBound(4, func() { w.ray.create() })
		w.expectGroup(w.group, w.pick("Inqueue 4", "Pending 4"))
		w.expectEvent("involvedObject.name="+w.group, "3 of 4 pods fit")

		w.addNode("b", 1)
		w.expectWorkers(3)
		w.expectGroup(w.group, "Running 4")

		// The PodGroup outlives a suspension, and what it has reached before must not let a part of the gang start.
		w.ray.patch(`{"spec": {"suspend": true}}`)
		w.ray.expect("{.status.state}", "suspended")
		w.expectPods(0, 0)
		w.occupyOneCPU()
		w.expectNoneBound(4, func() { w.ray.patch(`{"spec": {"suspend": false}}`) })
		w.addNode("c", 1)
		w.expectWorkers(3)
	})
}

// With Volcano's PodGroup, the operator keeps minMember at the size of the RayCluster.
func TestRayClusterScalesWithItsMinimum(t *testing.T) {
	w := newRayWorld(t, kube.Volcano)
	w.start()
	first := w.expectPods(4, 0)

	w.scale(5)
	w.expectPods(4, 2, "has 4 of its minimum of 6")
	w.addNode("b", 1)
	w.expectPods(4, 2, "1 of the missing 2 pods fit")
	w.addNode("c", 1)
	w.expectWorkers(5)
	w.expectGroup(w.group, "Running 6")
	if !w.expectPods(6, 0).IsSuperset(first) {
		t.Error("a running pod was replaced")
	}

	for _, workers := range []int{1, 2} {
		w.scale(workers)
		w.expectWorkers(workers)
		w.expectGroup(w.group, fmt.Sprint("Running ", workers+1))
	}
}

// With scheduler-plugins' PodGroup, the operator never changes minMember.
func TestRayClusterScalesPastAFixedMinimum(t *testing.T) {
	w := newRayWorld(t, kube.Coscheduling)
	w.start()

	w.addNode("b", 1)
	w.scale(5)
	w.expectPods(5, 1, "Insufficient cpu")
	w.addNode("c", 1)
	w.expectWorkers(5)
	w.expectGroup(w.group, "Running 4")

	w.scale(1)
	w.expectWorkers(1)
	w.expectGroup(w.group, "Unknown 4")
	w.scale(2)
	w.expectPods(2, 1, "needs 4 pods, and has 3")
	w.must(kube.Edit(t.Context(), w.cluster.Client, namespace, w.group, func(group *cosched.PodGroup) { group.Spec.MinMember = 3 }))
	w.expectWorkers(2)
	w.expectGroup(w.group, "Running 3")
}

func TestRayClusterThatCannotGrowKeepsRunning(t *testing.T) {
	const timeout = 5 * time.Second
	w := newRayWorld(t, kube.Volcano, fmt.Sprint("batch.scheduleTimeoutSeconds=", timeout.Seconds()))
	w.start()
	first := w.expectPods(4, 0)
	w.scale(5)
	w.expectPods(4, 2, "would not fit even if all other work ended")
	time.Sleep(2 * timeout)

	// A gang that had lost a member would now be deleted for this pod.
	rival := w.createOtherPod()
	w.eventually(func() error {
		w.must(w.cluster.Get(t.Context(), client.ObjectKeyFromObject(rival), rival))
		if rival.Spec.NodeName != "" || rival.Status.NominatedNodeName != "" {
			t.Fatal("the RayCluster's pods were deleted for another pod")
		}
		return waitsWith(rival, "Insufficient cpu")
	})
	if !w.expectPods(4, 2).Equal(first) {
		t.Error("a running pod was replaced")
	}
}
