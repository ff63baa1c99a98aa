package integration

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

const (
	// patience bounds every wait. It is far below the five minutes that a lost wake-up costs.
	patience = time.Minute
	// promptly is the promised time from a change to the retry of a pod that it helps.
	promptly = 2 * time.Second
)

// world is one scenario's namespace, and the cluster's nodes while it runs.
type world struct {
	*testing.T
	namespace string
	domains   kube.Domains
	method    method
}

// emptyWorld has no nodes. Its pods ask for our scheduler, and are not gated.
func emptyWorld(t *testing.T) *world {
	t.Helper()
	return byScheduler.emptyWorld(t)
}

// newWorld has the zones a, b and c with two roomy nodes each.
func newWorld(t *testing.T) *world {
	t.Helper()
	return byScheduler.newWorld(t)
}

func (w *world) clear() {
	ctx := context.WithoutCancel(w.Context())
	if w.Failed() {
		policies := &v1alpha1.TopologySchedulingPolicyList{}
		if err := cluster.List(ctx, policies, client.InNamespace(w.namespace)); err == nil {
			for _, policy := range policies.Items {
				w.Logf("policy %s: %+v", policy.Name, policy.Status)
			}
		}
		w.Log(cluster.Logs())
	}
	w.must(kube.Eventually(ctx, patience, func() error {
		var errs []error
		for _, kind := range []client.Object{&appsv1.Deployment{}, &appsv1.StatefulSet{}, &appsv1.DaemonSet{}, &appsv1.ReplicaSet{}, &batchv1.Job{}, &corev1.Pod{}} {
			errs = append(errs, cluster.DeleteAllOf(ctx, kind, client.InNamespace(w.namespace),
				client.GracePeriodSeconds(0), client.PropagationPolicy(metav1.DeletePropagationBackground)))
		}
		if pods, err := cluster.Pods(ctx, w.namespace, ""); err != nil || len(pods) > 0 {
			errs = append(errs, err, errors.New("pods are left"))
		}
		return errors.Join(errs...)
	}))
	w.must(cluster.DeleteAllOf(ctx, &corev1.Node{}))
	w.must(cluster.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.namespace}}))
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) eventually(check func() error) {
	w.Helper()
	w.must(kube.Eventually(w.Context(), patience, func() error {
		if err := cluster.Failure(); err != nil {
			return kube.Final(err)
		}
		return check()
	}))
}

// countDown waits until nothing is left. Many moves take longer than one, so the wait starts again at each new low.
func (w *world) countDown(left func() []string) {
	w.Helper()
	for least := math.MaxInt; least > 0; {
		w.eventually(func() error {
			now := left()
			if len(now) >= least {
				return fmt.Errorf("these are left: %v", now)
			}
			least = len(now)
			return nil
		})
	}
}

// within fails if a change takes longer than the limit to have its effect.
func (w *world) within(limit time.Duration, change, effect func()) {
	w.Helper()
	change()
	start := time.Now()
	effect()
	if took := time.Since(start); took > limit {
		w.Errorf("it took %s, want at most %s", took, limit)
	}
}

// create puts objects in the world's namespace. The client ignores it for those that have none.
func (w *world) create(objects ...client.Object) {
	w.Helper()
	for _, object := range objects {
		object.SetNamespace(w.namespace)
		w.method.adapt(object)
		w.must(cluster.Create(w.Context(), object))
		if policy, isPolicy := object.(*v1alpha1.TopologySchedulingPolicy); isPolicy && policy.Spec.LabelSelector != nil {
			w.awaitGateBy(policy.Spec.LabelSelector)
		}
	}
}

func (w *world) delete(objects ...client.Object) {
	w.Helper()
	for _, object := range objects {
		w.must(cluster.Delete(w.Context(), object))
	}
}

func edit[T any, P interface {
	*T
	client.Object
}](w *world, name string, change func(P)) {
	w.Helper()
	w.must(kube.Edit(w.Context(), cluster.Client, w.namespace, name, change))
}

// nodeName keeps the names of different scenarios' nodes apart.
func (w *world) nodeName(group string, i int) string {
	return fmt.Sprintf("%s-%s-%d", w.namespace, group, i)
}

func (w *world) addNodes(group string, count int, labels map[string]string) {
	w.Helper()
	var creating errgroup.Group
	creating.SetLimit(8)
	for i := range count {
		creating.Go(func() error { return cluster.Create(w.Context(), localcluster.Node(w.nodeName(group, i), labels)) })
	}
	w.must(creating.Wait())
}

// fill takes all the CPU of a zone's two nodes, and returns the pods that hold it.
func (w *world) fill(zone string) []client.Object {
	w.Helper()
	var fillers []client.Object
	for i := range 2 {
		node := w.nodeName(zone, i)
		free := resource.NewQuantity(localcluster.NodeCPUs, resource.DecimalSI)
		for _, pod := range w.pods("") {
			if pod.Spec.NodeName == node {
				free.Sub(*pod.Spec.Containers[0].Resources.Requests.Cpu())
			}
		}
		filler := barePod(fmt.Sprintf("filler-%s-%d", zone, i), "filler")
		filler.Spec.NodeName = node
		filler.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = *free
		fillers = append(fillers, filler)
	}
	w.createPods(fillers...)
	return fillers
}

// createPods waits for the namespace's service account, without which pods are refused.
func (w *world) createPods(pods ...client.Object) {
	w.Helper()
	w.eventually(func() error {
		return cluster.Get(w.Context(), client.ObjectKey{Namespace: w.namespace, Name: "default"}, &corev1.ServiceAccount{})
	})
	w.create(pods...)
}

func (w *world) pods(selector string) []corev1.Pod {
	w.Helper()
	pods, err := cluster.Pods(w.Context(), w.namespace, selector)
	w.must(err)
	return pods
}

func (w *world) deletePods(selector string) {
	w.Helper()
	for _, pod := range w.pods(selector) {
		w.delete(&pod)
	}
}

// domainOfNodes maps each node to its domain.
func (w *world) domainOfNodes() map[string]string {
	w.Helper()
	domains, err := cluster.NodeLabels(w.Context(), w.domains.Key)
	w.must(err)
	return domains
}

// podsIn returns the pods of app=web in a domain.
func (w *world) podsIn(domain string) []corev1.Pod {
	w.Helper()
	domainOf := w.domainOfNodes()
	return slices.DeleteFunc(w.pods(web), func(pod corev1.Pod) bool { return domainOf[pod.Spec.NodeName] != domain })
}

func (w *world) scale(name string, replicas int) {
	w.Helper()
	w.must(cluster.Scale(w.Context(), w.namespace, name, replicas))
}

func (w *world) restart(name string) {
	w.Helper()
	w.must(cluster.Restart(w.Context(), w.namespace, name))
}

// run starts a binary that ends with the scenario.
func (w *world) run(binary string, args ...string) *localcluster.Process {
	w.Helper()
	process, err := cluster.Run(binary, args...)
	w.must(err)
	w.own(binary, process)
	return process
}

func (w *world) own(name string, process *localcluster.Process) {
	w.Cleanup(func() {
		process.Stop()
		if w.Failed() {
			w.Logf("%s printed:\n%s", name, process.Output())
		}
	})
}

// runScheduler starts a further scheduler on a file of testdata, with its paths filled in.
func (w *world) runScheduler(config, kubeconfig string) *localcluster.Process {
	w.Helper()
	return w.run("scheduler", "--secure-port=0", "--config="+w.fillIn(config, "KUBECONFIG_PATH", kubeconfig))
}

// fillIn returns the path of a copy of a file of testdata, with pairs of old and new text replaced.
func (w *world) fillIn(file string, pairs ...string) string {
	w.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", file))
	w.must(err)
	path := filepath.Join(w.TempDir(), file)
	w.must(os.WriteFile(path, []byte(strings.NewReplacer(pairs...).Replace(string(text))), 0o600))
	return path
}

// kubectl returns what a successful command prints.
func (w *world) kubectl(args ...string) string {
	w.Helper()
	process := w.run("tools/kubectl", append([]string{"--kubeconfig=" + cluster.Kubeconfig, "--cache-dir=" + w.TempDir(), "-n", w.namespace}, args...)...)
	if code, err := process.Wait(patience); err != nil || code != 0 {
		w.Fatalf("kubectl %v: exit code %d, %v", args, code, err)
	}
	return process.Output()
}
