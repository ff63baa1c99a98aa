package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/kind/pkg/cluster/nodes"
	kindexec "sigs.k8s.io/kind/pkg/exec"

	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
)

const (
	patience = 3 * time.Minute
	// ours is the namespace that we are installed in.
	ours          = "super-scheduling"
	workloadImage = "localhost/e2e/workload:latest"
)

var regions = kube.Domains{Key: corev1.LabelTopologyRegion, Values: []string{"east", "west"}}

// user works on the cluster with kubectl and helm, from a directory outside the checkout.
type user struct {
	*testing.T
	namespace string
}

func (u *user) must(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u *user) eventually(check func() error) {
	u.Helper()
	u.must(kube.Eventually(interrupted, patience, func() error {
		err := check()
		if err != nil {
			time.Sleep(250 * time.Millisecond) // The nodes need the CPU more than we do.
		}
		return err
	}))
}

func (u *user) run(program string, args ...string) string {
	u.Helper()
	ctx, cancel := context.WithTimeout(interrupted, 2*patience)
	defer cancel()
	command := exec.CommandContext(ctx, program, args...)
	command.Dir = os.TempDir()
	command.Env = append(os.Environ(), "KUBECONFIG="+cluster.Kubeconfig, "KUBECACHEDIR="+output("cache"), "HELM_CACHE_HOME="+output("cache"))
	printed, err := command.CombinedOutput()
	if err != nil {
		u.Fatalf("%s %s: %v\n%s", filepath.Base(program), strings.Join(args, " "), err, printed)
	}
	return string(printed)
}

func (u *user) kubectl(args ...string) string {
	u.Helper()
	return u.run(filepath.Join(root, "bin", "tools", "kubectl"), args...)
}

func (u *user) helm(args ...string) string {
	u.Helper()
	return u.run(filepath.Join(root, "bin", "tools", "helm"), append(args, "--namespace", ours)...)
}

// uninstall removes an install that kubectl made. kind's nodes all report the host's load, so they may have the taint.
func (u *user) uninstall(source ...string) {
	u.Helper()
	u.kubectl(append([]string{"delete", "--ignore-not-found"}, source...)...)
	u.run(filepath.Join(root, "bin", "descheduler"), "untaint", "--kubeconfig", cluster.Kubeconfig)
	u.run(filepath.Join(root, "bin", "controller"), "unmark", "--kubeconfig", cluster.Kubeconfig)
	u.must(u.tainted())
}

// stopEverything is a script that takes a node down, until its kubelet is started again.
const stopEverything = `systemctl stop kubelet; for task in $(ctr -n k8s.io tasks list -q); do ctr -n k8s.io tasks kill -s KILL $task || true; done`

// onNode runs a shell script in a node's container.
func (u *user) onNode(name, script string, args ...string) string {
	u.Helper()
	node, err := cluster.Node(name)
	u.must(err)
	return u.shell(node, script, args...)
}

func (u *user) shell(node nodes.Node, script string, args ...string) string {
	u.Helper()
	printed, err := kindexec.CombinedOutputLines(node.CommandContext(interrupted, "sh", append([]string{"-ec", script, "sh"}, args...)...))
	if err != nil {
		u.Fatalf("%v: %s", err, printed)
	}
	return strings.Join(printed, "\n")
}

// apply creates a file of manifests/examples, with the test workload for its pods.
func (u *user) apply(example string) {
	u.Helper()
	u.must(cluster.CreateFile(interrupted, u.namespace, filepath.Join(root, "manifests", "examples", example), func(o *unstructured.Unstructured) {
		if o.GetKind() == "Deployment" {
			u.must(unstructured.SetNestedField(o.Object, map[string]any{"containers": []any{
				map[string]any{"name": "main", "image": workloadImage, "imagePullPolicy": "Never"},
			}}, "spec", "template", "spec"))
		}
	}))
}

func (u *user) pods(app string) []corev1.Pod {
	u.Helper()
	pods, err := cluster.Pods(interrupted, u.namespace, "app="+app)
	u.must(err)
	return pods
}

func (u *user) hasShape(app string, domains kube.Domains, want string) error {
	shape, err := cluster.Shape(interrupted, u.namespace, "app="+app, domains)
	if err == nil && shape.String() != want {
		err = fmt.Errorf("the pods of %s are %s, want %s", app, shape, want)
	}
	return err
}

// running waits until all pods of a Deployment run, and then wants their shape at once.
func (u *user) running(app string, domains kube.Domains, want string) {
	u.Helper()
	u.eventually(func() error { return cluster.RolledOut(interrupted, u.namespace, app) })
	u.must(u.hasShape(app, domains, want))
}

// settle also wants the policy of the same name to be satisfied.
func (u *user) settle(app string, domains kube.Domains, want string) {
	u.Helper()
	u.running(app, domains, want)
	pods := u.pods(app)
	u.eventually(func() error { return cluster.Satisfied(interrupted, u.namespace, app, len(pods)) })
}

func (u *user) scale(app string, replicas int) {
	u.Helper()
	u.must(cluster.Scale(interrupted, u.namespace, app, replicas))
}

func (u *user) restart(app string) {
	u.Helper()
	u.must(cluster.Restart(interrupted, u.namespace, app))
}

func (u *user) expectScheduler(app, want string) {
	u.Helper()
	for _, pod := range u.pods(app) {
		if pod.Spec.SchedulerName != want {
			u.Errorf("pod %s has the scheduler %s, want %s", pod.Name, pod.Spec.SchedulerName, want)
		}
	}
}

// identities returns each running pod's UID and restart count.
func (u *user) identities(namespace string) map[types.UID]int32 {
	u.Helper()
	pods, err := cluster.Pods(interrupted, namespace, "")
	u.must(err)
	restarts := map[types.UID]int32{}
	for _, pod := range pods {
		if pod.Status.Phase == corev1.PodRunning {
			restarts[pod.UID] = pod.Status.ContainerStatuses[0].RestartCount
		}
	}
	return restarts
}

// awaitInstall waits for our workloads, and for the API server to route pods by selector.
func (u *user) awaitInstall() {
	u.Helper()
	u.kubectl("rollout", "status", "deployments,daemonsets", "--namespace", ours, "--timeout", patience.String())
	probe := pt.Policy("probe", "1").Obj()
	probe.Namespace = u.namespace
	u.must(cluster.Create(interrupted, probe))
	u.awaitRouting("probe", true)
	u.must(cluster.Delete(interrupted, probe))
}

// awaitRouting waits until admission gates an app's pods or sends them to our scheduler, or until it does neither.
func (u *user) awaitRouting(app string, want bool) {
	u.Helper()
	u.eventually(func() error {
		pod, err := cluster.Admit(interrupted, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: u.namespace, Labels: map[string]string{"app": app}}})
		if err != nil {
			return err
		}
		// Where routing.allPods sends every pod to our scheduler, only the gate shows that its policy was seen.
		other, err := cluster.Admit(interrupted, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: u.namespace}})
		if err != nil {
			return err
		}
		if routed := len(pod.Spec.SchedulingGates) > 0 || pod.Spec.SchedulerName != other.Spec.SchedulerName; routed != want {
			return fmt.Errorf("a pod of %s is admitted for %s, with the gates %v", app, pod.Spec.SchedulerName, pod.Spec.SchedulingGates)
		}
		return nil
	})
}

// expectNothingForbidden fails if one of our pods has restarted, or was refused something by the API server.
func (u *user) expectNothingForbidden() {
	u.Helper()
	pods, err := cluster.Pods(interrupted, ours, "")
	u.must(err)
	if len(pods) == 0 {
		u.Fatal("none of our pods runs")
	}
	for _, pod := range pods {
		logs := u.kubectl("logs", "--namespace", ours, pod.Name)
		if pod.Status.ContainerStatuses[0].RestartCount > 0 || strings.Contains(logs, "is forbidden: User") {
			u.Errorf("pod %s has restarted, or lacks a permission:\n%s", pod.Name, logs)
		}
	}
}
