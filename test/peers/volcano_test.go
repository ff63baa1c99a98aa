package peers

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	volcanojobs "volcano.sh/apis/pkg/apis/batch/v1alpha1"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/internal/app/command"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/kube/podwatch"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

const (
	volcanoNamespace                     = "volcano-system"
	gpu              corev1.ResourceName = "nvidia.com/gpu"
)

// volcanoWorld has Volcano's chart and ours, with batch off. The pods of both charts are simulated, and their binaries run beside them.
// Volcano's webhook is left out.
type volcanoWorld struct {
	*world
	volcano []*localcluster.Process
}

func newVolcanoWorld(t *testing.T) *volcanoWorld {
	t.Helper()
	w := &volcanoWorld{world: &world{T: t}}
	var err error
	w.cluster, err = localcluster.StartStock(t.Context())
	w.must(err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(w.cluster.Logs())
		}
		w.must(errors.Join(w.cluster.Failure(), w.cluster.Stop()))
	})
	t.Setenv("DEBUG_SOCKET_DIR", w.cluster.Dir) // Volcano's scheduler would leave a socket in /tmp.
	w.must(w.helmVolcano("install", "--create-namespace", "--set=custom.admission_enable=false"))
	w.must(w.helmOurs("install", "--create-namespace"))
	for binary, flags := range map[string][]string{
		"tools/vc-scheduler":          {"--scheduler-conf=" + w.cluster.Path("bin/tools/volcano/config/volcano-scheduler.conf")},
		"tools/vc-controller-manager": nil,
	} {
		process, err := w.cluster.Run(binary, append(flags, "--leader-elect=false", "--kubeconfig="+w.cluster.Kubeconfig)...)
		w.must(err)
		w.volcano = append(w.volcano, process)
	}
	return w
}

func (w *volcanoWorld) helmVolcano(verb string, flags ...string) error {
	return w.runHelm(append([]string{verb, "volcano", w.cluster.Path("bin/tools/volcano"), "--namespace=" + volcanoNamespace}, flags...))
}

// helmOurs runs no hook, since a simulated pod never ends.
func (w *volcanoWorld) helmOurs(verb string, flags ...string) error {
	return w.runHelm(append([]string{verb, "super-scheduling", w.cluster.Path("manifests/charts/super-scheduling"), "--namespace=" + command.DefaultNamespace, "--no-hooks"}, flags...))
}

func (w *volcanoWorld) runHelm(args []string) error {
	process, err := w.cluster.Run("tools/helm", append(args, "--kubeconfig="+w.cluster.Kubeconfig)...)
	if err != nil {
		return err
	}
	code, err := process.Wait(patience)
	if code != 0 {
		return fmt.Errorf("helm %v: %s", args, process.Output())
	}
	return err
}

// takeOver follows docs/tasks/from-volcano.md.
func (w *volcanoWorld) takeOver() {
	w.Helper()
	w.must(w.helmVolcano("upgrade", "--reuse-values", "--set=custom.scheduler_enable=false,custom.controller_enable=false,custom.admission_enable=false"))
	for _, process := range w.volcano {
		process.Stop()
	}
	w.must(w.helmOurs("upgrade", "--reset-then-reuse-values", "--set=batch.enabled=true", "--take-ownership", "--force-conflicts"))
	for binary, flag := range map[string]string{"controller": "--batch", "scheduler": "--config=" + w.cluster.Path("manifests/batch/scheduler-config.yaml")} {
		_, err := w.cluster.RunAsShipped(binary, flag, "--secure-port=0")
		w.must(err)
	}
	w.must(w.cluster.DeleteAllOf(w.Context(), &corev1.Secret{}, client.InNamespace(volcanoNamespace), client.MatchingLabels{"owner": "helm", "name": "volcano"}))
}

func (w *volcanoWorld) addGPUs(node string, count int64) {
	w.Helper()
	object := localcluster.Node(node, nil)
	object.Status.Capacity[gpu] = *resource.NewQuantity(count, resource.DecimalSI)
	object.Status.Allocatable = object.Status.Capacity
	w.must(w.cluster.Create(w.Context(), object))
}

// openQueue returns once Volcano's controller has opened a new Queue. Its webhook would reject a Job until then.
func (w *volcanoWorld) openQueue(name string, capability corev1.ResourceList) {
	w.Helper()
	w.must(w.cluster.Create(w.Context(), &volcano.Queue{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: volcano.QueueSpec{Weight: 1, Capability: capability}}))
	w.expectGPUsUsed(name, 0)
}

// createGang creates a PodGroup, and four pods with a GPU each.
func (w *volcanoWorld) createGang(name, queue string) {
	w.Helper()
	w.must(w.cluster.Create(w.Context(), &volcano.PodGroup{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: volcano.PodGroupSpec{MinMember: 4, Queue: queue}}))
	for i := range 4 {
		w.must(w.cluster.Create(w.Context(), kube.Volcano.Join(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint(name, "-", i), Labels: map[string]string{"app": name}},
			Spec: corev1.PodSpec{SchedulerName: "volcano", Containers: []corev1.Container{{
				Name: "main", Image: "example.com/app", Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{gpu: resource.MustParse("1")}},
			}}},
		}, name)))
	}
}

// expectReady takes the number of Ready pods of every app that has some, with the names in order: "a:2 b:1".
func (w *volcanoWorld) expectReady(want string) {
	w.Helper()
	w.eventually(func() error {
		ready := map[string]int{}
		for _, pod := range w.pods("") {
			if podwatch.IsReady(&pod) && pod.Status.Phase == corev1.PodRunning {
				ready[pod.Labels["app"]]++
			}
		}
		if fmt.Sprint(ready) != "map["+want+"]" {
			return fmt.Errorf("the Ready pods are %v, want %s", ready, want)
		}
		return nil
	})
}

// expectWaiting waits until an app has so many pods, all without a node, and one with a text in its condition.
func (w *volcanoWorld) expectWaiting(app string, count int, text string) {
	w.Helper()
	w.eventually(func() error {
		pods, conditions := w.pods("app="+app), ""
		for _, pod := range pods {
			if pod.Spec.NodeName != "" {
				return kube.Final(fmt.Errorf("pod %s is bound", pod.Name))
			}
			conditions += fmt.Sprint(pod.Status.Conditions)
		}
		if len(pods) != count || !strings.Contains(conditions, text) {
			return fmt.Errorf("%s has %d pods with the conditions %s, want %d with %q", app, len(pods), conditions, count, text)
		}
		return nil
	})
}

func (w *volcanoWorld) expectJob(name string, phase volcanojobs.JobPhase, retries int32) {
	w.Helper()
	w.eventually(func() error {
		job := &volcanojobs.Job{}
		w.must(w.cluster.Get(w.Context(), client.ObjectKey{Namespace: namespace, Name: name}, job))
		if job.Status.State.Phase != phase || job.Status.RetryCount != retries {
			return fmt.Errorf("the status of Job %s is %+v, want %s after %d retries", name, job.Status, phase, retries)
		}
		return nil
	})
}

func (w *volcanoWorld) expectGPUsUsed(name string, want int64) {
	w.Helper()
	w.eventually(func() error {
		queue := &volcano.Queue{}
		w.must(w.cluster.Get(w.Context(), client.ObjectKey{Name: name}, queue))
		if queue.Status.Allocated.Name(gpu, "").Value() != want || queue.Status.State != volcano.QueueStateOpen {
			return fmt.Errorf("the status of queue %s is %+v, want it open with %d GPUs", name, queue.Status, want)
		}
		return nil
	})
}

func (w *volcanoWorld) succeed(app string) {
	w.Helper()
	for _, pod := range w.pods("app=" + app) {
		w.must(w.cluster.Status().Patch(w.Context(), &pod, client.RawPatch(types.MergePatchType, []byte(`{"status": {"phase": "Succeeded"}}`))))
	}
}

// identities differ once one of some pods is deleted, replaced or added.
func (w *volcanoWorld) identities(selector string) (identities []string) {
	w.Helper()
	for _, pod := range w.pods(selector) {
		identities = append(identities, fmt.Sprintln(pod.Name, pod.UID, pod.DeletionTimestamp))
	}
	return identities
}

func (w *volcanoWorld) groupIdentities() (identities []string) {
	w.Helper()
	groups := &volcano.PodGroupList{}
	w.must(w.cluster.List(w.Context(), groups))
	for _, g := range groups.Items {
		identities = append(identities, fmt.Sprintln(g.Name, g.UID, g.Spec.Queue, g.Spec.MinMember))
	}
	return identities
}

func TestTakingOverFromVolcanoLosesNoPod(t *testing.T) {
	w := newVolcanoWorld(t)
	w.addGPUs("first", 8)
	w.openQueue("research", nil)
	w.openQueue("product", corev1.ResourceList{gpu: resource.MustParse("8")})
	w.must(w.cluster.CreateFile(t.Context(), namespace, "testdata/volcano-running.yaml"))
	w.createGang("train", "research")
	w.expectReady("prepare:1 serve:2 train:4 tune:2")
	w.succeed("prepare")
	w.expectJob("prepare", volcanojobs.Completed, 0)
	w.expectJob("tune", volcanojobs.Running, 0)
	w.createGang("next", "research")
	w.must(w.cluster.CreateFile(t.Context(), namespace, "testdata/volcano-waiting.yaml"))
	w.expectJob("later", volcanojobs.Pending, 0)
	w.expectWaiting("next", 4, "Unschedulable")
	w.expectGPUsUsed("research", 4)
	w.expectGPUsUsed("product", 4)
	// Of the PodGroups, Volcano deletes that of the completed Job, and creates one for the ReplicaSet.
	var groups []string
	w.eventually(func() error {
		groups = w.groupIdentities()
		if len(groups) != 5 || !strings.HasPrefix(groups[0], "later-") {
			return fmt.Errorf("the PodGroups are %q", groups)
		}
		return nil
	})
	w.expectWaiting("later", 0, "")
	const earlier = "app!=later"
	pods := w.identities(earlier)

	w.takeOver()
	w.expectWaiting("next", 4, "0 of 4 pods fit")
	w.expectWaiting("later", 3, "0 of 3 pods fit")
	w.addGPUs("second", 8)
	w.expectReady("later:3 next:4 serve:2 train:4 tune:2")
	w.expectGPUsUsed("research", 8)
	w.expectGPUsUsed("product", 7)
	w.expectJob("later", volcanojobs.Running, 0)
	w.expectJob("tune", volcanojobs.Running, 0)
	w.expectJob("prepare", volcanojobs.Completed, 0)
	if now := w.identities(earlier); !slices.Equal(now, pods) {
		t.Fatalf("the pods were\n%v\nand are\n%v", pods, now)
	}

	// What Volcano has started goes on under our controllers: a new replica joins its PodGroup, and a Job follows its policy to its end.
	w.must(w.cluster.Scale(t.Context(), namespace, "serve", 3))
	w.expectReady("later:3 next:4 serve:3 train:4 tune:2")
	w.expectGPUsUsed("product", 8)
	if now := w.groupIdentities(); !slices.Equal(now, groups) {
		t.Errorf("the PodGroups were\n%v\nand are\n%v", groups, now)
	}
	w.must(w.cluster.Delete(t.Context(), &w.pods("app=tune")[0]))
	w.expectJob("tune", volcanojobs.Running, 1)
	w.expectReady("later:3 next:4 serve:3 train:4 tune:2")
	w.succeed("tune")
	w.expectJob("tune", volcanojobs.Completed, 1)
	w.expectGPUsUsed("product", 6)
}
