package integration

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	cosched "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
	volcanojobs "volcano.sh/apis/pkg/apis/batch/v1alpha1"
	bus "volcano.sh/apis/pkg/apis/bus/v1alpha1"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/internal/app/command"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

// batchScheduler takes the place of super-scheduler in the shipped batch file. The shared cluster's own scheduler has that name.
const batchScheduler = "batch"

var (
	bothKinds = []kube.GroupKind{kube.Volcano, kube.Coscheduling}
	// batchObjects are those of the chart with batch on. Its CRDs and roles are in the shared cluster once this is set.
	batchObjects []*unstructured.Unstructured
	installBatch sync.Once
)

// batchWorld has a scheduler on the shipped batch profile and a controller with --batch, both under their shipped roles.
type batchWorld struct {
	*world
	scheduler, controller *localcluster.Process
}

// idleBatchWorld has not started them.
func idleBatchWorld(t *testing.T) *batchWorld {
	t.Helper()
	w := &batchWorld{world: emptyWorld(t)}
	w.prepare()
	w.createPods()
	return w
}

// prepare installs batch in the shared cluster, and removes the scenario's objects of it at the end.
func (w *batchWorld) prepare() {
	installBatch.Do(w.installBatch)
	w.Cleanup(func() {
		ctx := context.WithoutCancel(w.Context())
		if jobs := (&volcanojobs.JobList{}); w.Failed() && cluster.List(ctx, jobs, client.InNamespace(w.namespace)) == nil {
			for _, job := range jobs.Items {
				w.Logf("Job %s: %+v", job.Name, job.Status)
			}
		}
		for _, kind := range []client.Object{&volcanojobs.Job{}, &bus.Command{}, &volcano.PodGroup{}, &cosched.PodGroup{}} {
			w.must(cluster.DeleteAllOf(ctx, kind, client.InNamespace(w.namespace)))
		}
		w.must(cluster.DeleteAllOf(ctx, &volcano.Queue{}))
	})
}

func newBatchWorld(t *testing.T) *batchWorld {
	t.Helper()
	w := idleBatchWorld(t)
	w.startController()
	w.startScheduler()
	return w
}

func (w *batchWorld) installBatch() {
	w.must(cluster.InstallCRDs("batch"))
	_, rendered := w.helm("template", "super-scheduling", cluster.Path("manifests/charts/super-scheduling"), "--namespace", command.DefaultNamespace,
		"--set", "batch.enabled=true,scheduler.name="+batchScheduler, "--api-versions", "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy")
	_, rendered, _ = strings.Cut(rendered, "---") // Helm logs a line first.
	var err error
	batchObjects, err = kube.ReadObjects(w.save(rendered))
	w.must(err)
	for _, object := range batchObjects {
		if object.GroupVersionKind().Group == rbacv1.GroupName {
			w.must(client.IgnoreAlreadyExists(cluster.Create(w.Context(), object.DeepCopy())))
		}
	}
}

// installPolicies creates the chart's admission policies of a component, until the scenario ends.
func (w *batchWorld) installPolicies(component string) {
	w.Helper()
	for _, object := range batchObjects {
		if object.GetLabels()["app.kubernetes.io/component"] == component {
			w.createGlobal(object.DeepCopy())
		}
	}
}

func (w *batchWorld) runAsShipped(binary string, args ...string) *localcluster.Process {
	w.Helper()
	process, err := cluster.RunAsShipped(binary, args...)
	w.must(err)
	w.own(binary, process)
	return process
}

var unhurried = []string{"--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=1000"}

func (w *batchWorld) startController() {
	w.Helper()
	w.controller = w.runAsShipped("controller", append(slices.Clone(unhurried), "--batch", "--job-scheduler-name="+batchScheduler)...)
}

// schedulerFlags takes pairs of old and new text for the shipped file.
func (w *batchWorld) schedulerFlags(pairs ...string) []string {
	w.Helper()
	shipped, err := os.ReadFile(cluster.Path("manifests/batch/scheduler-config.yaml"))
	w.must(err)
	return append(slices.Clone(unhurried), "--config="+w.save(strings.NewReplacer(append(pairs, "super-scheduler", batchScheduler)...).Replace(string(shipped))))
}

func (w *batchWorld) startScheduler() {
	w.Helper()
	w.scheduler = w.runAsShipped("scheduler", w.schedulerFlags()...)
}

// addNode adds one with so many CPUs. Each is a slot for one of the usual pods.
func (w *batchWorld) addNode(name string, slots int, edits ...func(*corev1.Node)) *corev1.Node {
	w.Helper()
	node := localcluster.Node(w.nodeName(name, 0), map[string]string{corev1.LabelTopologyZone: name[:1]})
	node.Status.Allocatable[corev1.ResourceCPU] = *resource.NewQuantity(int64(slots), resource.DecimalSI)
	for _, edit := range edits {
		edit(node)
	}
	w.create(node)
	return node
}

// priority returns an edit that gives pods a PriorityClass of that value.
func (w *batchWorld) priority(value int32, policy corev1.PreemptionPolicy) templateEdit {
	w.Helper()
	class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{GenerateName: w.namespace + "-"}, Value: value, PreemptionPolicy: &policy}
	w.createGlobal(class)
	edit := func(t *corev1.PodTemplateSpec) { t.Spec.PriorityClassName = class.Name }
	w.eventually(func() error { return cluster.Create(w.Context(), w.batchPod("probe", 0, edit), client.DryRunAll) })
	return edit
}

// batchPod returns the pod NAME-INDEX, which has the label app=NAME and takes one slot.
func (w *batchWorld) batchPod(name string, index int, edits ...templateEdit) *corev1.Pod {
	template := podTemplate(name)
	for _, edit := range append([]templateEdit{scheduledBy(batchScheduler), requesting("1")}, edits...) {
		edit(&template)
	}
	template.Namespace, template.Name = w.namespace, fmt.Sprint(name, "-", index)
	return &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
}

func (w *batchWorld) plainPods(name string, count int, edits ...templateEdit) {
	w.Helper()
	for i := range count {
		w.create(w.batchPod(name, i, edits...))
	}
}

func (w *batchWorld) members(kind kube.GroupKind, name string, count int, edits ...templateEdit) {
	w.Helper()
	for i := range count {
		w.create(kind.Join(w.batchPod(name, i, edits...), name))
	}
}

// gang creates a PodGroup, and as many pods as its minimum.
func (w *batchWorld) gang(kind kube.GroupKind, name string, size int, edits ...templateEdit) {
	w.Helper()
	w.create(kind.PodGroup(w.namespace, name, size))
	w.members(kind, name, size, edits...)
}

// bound counts the pods of each name that hold a node.
func (w *batchWorld) bound() map[string]int {
	w.Helper()
	counts := map[string]int{}
	for _, pod := range w.pods("") {
		if pod.Spec.NodeName != "" && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			counts[pod.Labels["app"]]++
		}
	}
	return counts
}

// hasBound takes all the counts, with the names in order: "a:2 b:1".
func (w *batchWorld) hasBound(want string) error {
	if got := fmt.Sprint(w.bound()); got != "map["+want+"]" {
		told := map[string]string{}
		for _, pod := range w.pods("") {
			if pod.Spec.NodeName == "" {
				told[pod.Labels["app"]] = scheduled(&pod).Message
			}
		}
		return fmt.Errorf("the bound pods are %s, want %s; those that wait are told %q", got, want, told)
	}
	return nil
}

func (w *batchWorld) expectBound(want string) {
	w.Helper()
	w.eventually(func() error { return w.hasBound(want) })
}

// expectMessage waits until some pods of a name wait, all with the parts in their message.
func (w *batchWorld) expectMessage(name string, parts ...string) {
	w.Helper()
	w.eventually(func() error {
		waiting := slices.DeleteFunc(w.pods("app="+name), func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" })
		if len(waiting) == 0 {
			return fmt.Errorf("no pod of %s waits", name)
		}
		var errs []error
		for _, pod := range waiting {
			errs = append(errs, containsAll(scheduled(&pod).Message, parts...))
		}
		return errors.Join(errs...)
	})
}

// end ends a pod once it runs. The exit code 0 is success.
func (w *batchWorld) end(name string, exitCode int) {
	w.Helper()
	phase := map[bool]corev1.PodPhase{true: corev1.PodSucceeded, false: corev1.PodFailed}[exitCode == 0]
	api := cluster.Core.CoreV1().Pods(w.namespace)
	w.eventually(func() error {
		pod, err := api.Get(w.Context(), name, metav1.GetOptions{})
		if err == nil && (pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil) {
			err = fmt.Errorf("pod %s is %s: %s", name, pod.Status.Phase, scheduled(pod).Message)
		}
		return err
	})
	_, err := api.Patch(w.Context(), name, types.MergePatchType, fmt.Appendf(nil,
		`{"status": {"phase": %q, "containerStatuses": [{"name": "main", "image": "example.com/app", "state": {"terminated": {"exitCode": %d}}}]}}`, phase, exitCode,
	), metav1.PatchOptions{}, "status")
	w.must(err)
}

// expectStatus reads an object until its description has all the parts.
func (w *batchWorld) expectStatus(object client.Object, name string, describe func() string, parts ...string) {
	w.Helper()
	w.eventually(func() error {
		if err := cluster.Get(w.Context(), client.ObjectKey{Namespace: w.namespace, Name: name}, object); err != nil {
			return err
		}
		return containsAll(describe(), parts...)
	})
}

// expectGroup waits for a PodGroup's status, written as by %+v, to have all the parts.
func (w *batchWorld) expectGroup(kind kube.GroupKind, name string, parts ...string) {
	w.Helper()
	object := kind.PodGroup(w.namespace, name, 0)
	w.expectStatus(object, name, func() string {
		if group, ok := object.(*volcano.PodGroup); ok {
			return fmt.Sprintf("%+v", group.Status)
		}
		return fmt.Sprintf("%+v", object.(*cosched.PodGroup).Status)
	}, parts...)
}

func (w *batchWorld) expectQueue(name string, parts ...string) {
	w.Helper()
	queue := &volcano.Queue{}
	w.expectStatus(queue, name, func() string { return fmt.Sprintf("%+v cpu:%s;", queue.Status, queue.Status.Allocated.Cpu()) }, parts...)
}

// eachKind runs a scenario in a world of its own for each kind of PodGroup.
func eachKind(t *testing.T, scenario func(w *batchWorld, kind kube.GroupKind)) {
	for _, kind := range bothKinds {
		t.Run(string(kind), func(t *testing.T) { scenario(newBatchWorld(t), kind) })
	}
}
