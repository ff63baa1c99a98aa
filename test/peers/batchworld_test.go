package peers

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"
	cosched "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/internal/app/command"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/kube/podwatch"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

// batchWorld has the roles, admission policies and scheduler configuration of the chart with batch on, our scheduler and controller, and no node.
// An operator's pods each ask for one CPU, and have the label app=gang.
type batchWorld struct {
	*world
	// kind is that of the PodGroups which the operator creates.
	kind kube.GroupKind
}

const gangPods = "app=gang"

// newBatchWorld takes further values of the chart, written name=value.
func newBatchWorld(t *testing.T, kind kube.GroupKind, values ...string) *batchWorld {
	t.Helper()
	w := &batchWorld{world: emptyWorld(t), kind: kind}
	w.must(w.cluster.InstallCRDs("batch"))
	config := filepath.Join(t.TempDir(), "config.yaml")
	for _, object := range w.renderChart(append(values, "batch.enabled=true")) {
		switch group := object.GroupVersionKind().Group; {
		case group == rbacv1.GroupName || group == admissionv1.GroupName:
			w.must(client.IgnoreAlreadyExists(w.cluster.Create(t.Context(), object)))
		case object.GetKind() == "ConfigMap" && object.GetName() == "super-scheduling-scheduler":
			text, _, err := unstructured.NestedString(object.Object, "data", "config.yaml")
			w.must(err)
			w.must(os.WriteFile(config, []byte(text), 0o600))
		}
	}
	w.runAsShipped("controller", "--batch", "--routing-method=NodeAffinity")
	w.runAsShipped("scheduler", "--config="+config)
	return w
}

func (w *batchWorld) renderChart(values []string) []*unstructured.Unstructured {
	w.Helper()
	helm, err := w.cluster.Run("tools/helm", "template", "super-scheduling", w.cluster.Path("manifests/charts/super-scheduling"), "--namespace", command.DefaultNamespace,
		"--set", strings.Join(values, ","), "--api-versions", "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy")
	w.must(err)
	code, err := helm.Wait(time.Minute)
	if err != nil || code != 0 {
		w.Fatalf("helm has failed: %v\n%s", err, helm.Output())
	}
	_, rendered, _ := strings.Cut(helm.Output(), "---") // Helm logs a line first.
	path := filepath.Join(w.TempDir(), "chart.yaml")
	w.must(os.WriteFile(path, []byte(rendered), 0o600))
	objects, err := kube.ReadObjects(path)
	w.must(err)
	return objects
}

func eachKind(t *testing.T, scenario func(*testing.T, kube.GroupKind)) {
	t.Helper()
	for _, kind := range []kube.GroupKind{kube.Volcano, kube.Coscheduling} {
		t.Run(string(kind), func(t *testing.T) { scenario(t, kind) })
	}
}

// pick returns the first of two texts for Volcano's PodGroups, and the second for scheduler-plugins'.
func (w *batchWorld) pick(forVolcano, forCoscheduling string) string {
	if w.kind == kube.Volcano {
		return forVolcano
	}
	return forCoscheduling
}

func (w *batchWorld) addNode(name string, cpus int64) {
	w.Helper()
	node := localcluster.Node(name, nil)
	node.Status.Allocatable[corev1.ResourceCPU] = *resource.NewQuantity(cpus, resource.DecimalSI)
	w.must(w.cluster.Create(w.Context(), node))
}

// createOtherPod creates a pod that is in no gang, and asks our scheduler for one CPU.
func (w *batchWorld) createOtherPod() *corev1.Pod {
	w.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "other"}, Spec: corev1.PodSpec{SchedulerName: ourScheduler, Containers: []corev1.Container{{
		Name: "main", Image: "example.com/app", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}},
	}}}}
	w.must(w.cluster.Create(w.Context(), pod))
	return pod
}

// occupyOneCPU returns once the scheduler has bound such a pod.
func (w *batchWorld) occupyOneCPU() {
	w.Helper()
	pod := w.createOtherPod()
	w.eventually(func() error {
		if err := w.cluster.Get(w.Context(), client.ObjectKeyFromObject(pod), pod); err != nil || pod.Spec.NodeName != "" {
			return err
		}
		return fmt.Errorf("pod %s has no node", pod.Name)
	})
}

// expectPods waits until so many of the operator's pods are Ready, and the others have no node and a message with all the parts.
// It returns the Ready ones.
func (w *batchWorld) expectPods(ready, waiting int, parts ...string) (found sets.Set[types.UID]) {
	w.Helper()
	w.eventually(func() error {
		pods := w.pods(gangPods)
		found = sets.New[types.UID]()
		for _, pod := range pods {
			if podwatch.IsReady(&pod) {
				found.Insert(pod.UID)
			} else if err := waitsWith(&pod, parts...); err != nil {
				return err
			}
		}
		if found.Len() != ready || len(pods) != ready+waiting {
			return fmt.Errorf("%d of %d pods are Ready, want %d of %d", found.Len(), len(pods), ready, ready+waiting)
		}
		return nil
	})
	return found
}

func waitsWith(pod *corev1.Pod, parts ...string) error {
	_, scheduled := podutil.GetPodCondition(&pod.Status, corev1.PodScheduled)
	if pod.Spec.NodeName != "" || scheduled == nil || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(scheduled.Message, part) }) {
		return fmt.Errorf("pod %s has the node %q and the condition %+v, want it to wait with %q", pod.Name, pod.Spec.NodeName, scheduled, parts)
	}
	return nil
}

// expectNoneBound calls start, and waits for a gang of some size that lacks one CPU. None of its pods may have had a node meanwhile.
func (w *batchWorld) expectNoneBound(size int, start func()) {
	w.Helper()
	history := w.watchPods("gang")
	start()
	w.expectPods(0, size, fmt.Sprintf("%d of %d pods fit", size-1, size))
	for _, pod := range history().Created {
		if pod.Spec.NodeName != "" {
			w.Fatalf("pod %s was bound although its gang does not fit", pod.Name)
		}
	}
}

// expectGroup waits for a PodGroup's phase and minimum, such as "Running 4", or for "gone".
func (w *batchWorld) expectGroup(name, want string) {
	w.Helper()
	w.eventually(func() error {
		object := w.kind.PodGroup(namespace, name, 0)
		err := w.cluster.Get(w.Context(), client.ObjectKeyFromObject(object), object)
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		var got string
		switch group := object.(type) {
		case *volcano.PodGroup:
			got = fmt.Sprint(group.Status.Phase, " ", group.Spec.MinMember)
		case *cosched.PodGroup:
			got = fmt.Sprint(group.Status.Phase, " ", group.Spec.MinMember)
		}
		if err != nil {
			got = "gone"
		}
		if got != want {
			return fmt.Errorf("PodGroup %s is %q, want %q", name, got, want)
		}
		return nil
	})
}
