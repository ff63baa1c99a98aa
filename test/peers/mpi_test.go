package peers

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/super-scheduling/super-scheduling/test/kube"
)

// mpiWorld has the MPI operator, and an MPIJob of a launcher and three workers that is yet to be created. Its PodGroup has its name.
type mpiWorld struct {
	*batchWorld
	job peerObject
}

func newMPIWorld(t *testing.T, kind kube.GroupKind) *mpiWorld {
	t.Helper()
	w := &mpiWorld{batchWorld: newBatchWorld(t, kind)}
	w.installCRDs("mpi-operator", "github.com/kubeflow/mpi-operator", "manifests/base/kubeflow.org_mpijobs.yaml")
	// The operator takes any name but volcano for that of a scheduler which reads scheduler-plugins' PodGroups.
	w.runPeer("mpi-operator", "--gang-scheduling="+w.pick("volcano", "scheduler-plugins-scheduler"), "--lock-namespace="+namespace)
	w.job = w.readPeerObject("mpijob.yaml")
	return w
}

func (w *mpiWorld) expectCondition(condition string) {
	w.Helper()
	w.job.expect(`{.status.conditions[?(@.type=="`+condition+`")].status}`, "True")
}

func TestMPIJobBindsWholeOrNotAtAll(t *testing.T) {
	eachKind(t, func(t *testing.T, kind kube.GroupKind) {
		w := newMPIWorld(t, kind)
		w.addNode("a", 3)
		w.expectNoneBound(4, func() { w.job.create() })
		w.expectGroup("solve", w.pick("Inqueue 4", "Pending 4"))

		w.addNode("b", 1)
		first := w.expectPods(4, 0)
		w.expectGroup("solve", "Running 4")
		w.expectCondition("Running")

		// The operator raises minMember with the workers, so the two new ones start together.
		w.job.patch(`{"spec": {"mpiReplicaSpecs": {"Worker": {"replicas": 5}}}}`)
		w.expectPods(4, 2, "has 4 of its minimum of 6")
		w.addNode("c", 1)
		w.expectPods(4, 2, "1 of the missing 2 pods fit")
		w.addNode("d", 1)
		if !w.expectPods(6, 0).IsSuperset(first) {
			t.Error("a running pod was replaced")
		}
		w.expectGroup("solve", "Running 6")
		w.job.patch(`{"spec": {"mpiReplicaSpecs": {"Worker": {"replicas": 2}}}}`)
		w.expectPods(3, 0)
		w.expectGroup("solve", "Running 3")

		launcher := w.pods("training.kubeflow.org/job-role=launcher")[0]
		_, err := w.cluster.Core.CoreV1().Pods(namespace).Patch(t.Context(), launcher.Name, types.MergePatchType, []byte(`{"status": {"phase": "Succeeded"}}`), metav1.PatchOptions{}, "status")
		w.must(err)
		w.expectCondition("Succeeded")
		w.expectGroup("solve", "gone")
	})
}

// The operator counts the launcher in minMember, although it creates it only once the workers are Ready.
func TestMPIJobWhoseLauncherWaitsNeedsALowerMinimum(t *testing.T) {
	eachKind(t, func(t *testing.T, kind kube.GroupKind) {
		w := newMPIWorld(t, kind)
		w.addNode("a", 4)
		w.job.set("spec.launcherCreationPolicy", "WaitForWorkersReady").create()
		w.expectPods(0, 3, "needs 4 pods, and has 3")

		w.job.patch(`{"spec": {"runPolicy": {"schedulingPolicy": {"minAvailable": 3}}}}`)
		w.expectPods(4, 0)
		w.expectGroup("solve", "Running 3")
		w.expectCondition("Running")
	})
}
