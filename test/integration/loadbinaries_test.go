package integration

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

// runAgent starts an agent under its shipped role, and returns its proc directory and its port.
func (w *world) runAgent(node string, load float64) (proc, port string) {
	w.Helper()
	proc, port = w.TempDir(), w.freePort()
	w.writeLoad(proc, load, load, load)
	process, err := cluster.RunAsShipped("loadwatcher", "--node-name="+node, "--proc-root="+proc, "--interval=1s", "--bind-address=127.0.0.1", "--secure-port="+port)
	w.must(err)
	w.own("the agent of "+node, process)
	return proc, port
}

func TestTheBinariesRelieveANodeUnderTheirShippedRoles(t *testing.T) {
	w := newLoadWorld(t)
	w.crowd(deployment("web", 2))
	w.addNode("b")
	w.runAgent(w.node("a"), 20)
	w.runAgent(w.node("b"), 0)
	w.kubectl("create", "configmap", "load-moves", "--namespace=super-scheduling")
	defer w.kubectl("delete", "configmap", "load-moves", "--namespace=super-scheduling")

	port := w.freePort()
	watching, err := cluster.RunAsShipped("descheduler", w.policyFlag(bothPlugins("pollInterval: 1s, minPodAge: 0s")), "--bind-address=127.0.0.1", "--secure-port="+port)
	w.must(err)
	w.own("descheduler", watching)
	w.eventually(w.layout("a 1, b 1"))
	w.expectAnswer(port, "/metrics", w.scraperToken(), http.StatusOK,
		fmt.Sprintf(`super_scheduling_node_load_state{node=%q,state="overloaded"} 1`, w.node("a")),
		`super_scheduling_moves_total{reason="overloaded",result="landed",strategy="Surge"} 1`)
	n := newNewcomer(w.world)
	n.page = "docs/tasks/watch-load.md"
	n.moveTo(cluster)
	n.await(n.take("kubectl get events"), "node/"+w.node("a"))
	watching.Stop()
	w.must(w.tainted("a")())

	// With the plugin off, a start removes the taint.
	w.descheduleOnce()
	w.must(w.tainted()())
	w.evicted.are(1)
}

func TestUntaintLeavesOtherTaints(t *testing.T) {
	w := newLoadWorld(t)
	w.addNode("a", corev1.Taint{Key: "spot", Effect: corev1.TaintEffectPreferNoSchedule}, corev1.Taint{Key: v1alpha1.LoadTaint, Effect: corev1.TaintEffectPreferNoSchedule})
	process := w.run("descheduler", "untaint", "--kubeconfig="+cluster.Kubeconfig)
	_, err := process.Wait(patience)
	w.must(errors.Join(err, containsAll(process.Output(), "node/"+w.node("a")+" untainted")))
	if left := w.kubectl("get", "node", w.node("a"), "-o", "jsonpath={.spec.taints[*].key}"); left != "spot" {
		t.Errorf("the taints are %q", left)
	}
}

func TestTheAgentsEndpoints(t *testing.T) {
	w := emptyWorld(t)
	proc, port := w.runAgent(w.namespace, 2.5)
	scraper := w.scraperToken()
	w.expectAnswer(port, "/readyz", "", http.StatusOK)
	w.expectAnswer(port, "/metrics", "", http.StatusForbidden)
	w.expectAnswer(port, "/metrics", "made-up", http.StatusUnauthorized)
	w.expectAnswer(port, "/metrics", strings.TrimSpace(w.kubectl("create", "token", "default")), http.StatusForbidden)
	w.expectAnswer(port, "/metrics", scraper, http.StatusOK, `super_scheduling_load_reported{signal="load5"} 2.5`)

	w.must(os.Remove(filepath.Join(proc, "loadavg")))
	w.expectAnswer(port, "/readyz", "", http.StatusInternalServerError)
	w.expectAnswer(port, "/healthz", "", http.StatusOK)
	w.must(containsAll(w.kubectl("get", "lease", "load."+w.namespace, "--namespace=super-scheduling", "-o", "yaml"), `"load5":2.5`))
}

func TestTheAgentRefusesToStart(t *testing.T) {
	w := emptyWorld(t)
	proc := w.TempDir()
	w.writeLoad(proc, 1, 1, 1)
	_, nobody, err := cluster.AddUser(w.namespace)
	w.must(err)
	for flag, want := range map[string]string{
		"--node-name=":               "--node-name is required",
		"--proc-root=" + t.TempDir(): "loadavg: no such file or directory; check --proc-root",
		"--namespace=missing":        "the namespace missing does not exist",
		"--kubeconfig=" + nobody:     "the agent needs create and patch on leases",
	} {
		w.expectStartFailure(w.run("loadwatcher", "--secure-port=0", "--node-name=a", "--proc-root="+proc, "--kubeconfig="+cluster.Kubeconfig, flag), want)
	}
}

func TestThresholdsThatMakeNoSenseStopStartUp(t *testing.T) {
	w := emptyWorld(t)
	for args, want := range map[string]string{
		"thresholds: {load: {hot: 4, overloaded: 2}}": "thresholds.load.overloaded: Invalid value: 2: must not be below hot (4)",
		"thresholds: {cpu: {hot: 120}}":               "thresholds.cpu.hot: Invalid value: 120: is a percentage, and must not be above 100",
		"thresholds: {cpu: {taint: 50}}":              `unknown field "thresholds.cpu.taint"`,
	} {
		w.expectStartFailure(w.run("descheduler", "--secure-port=0", "--kubeconfig="+cluster.Kubeconfig, w.policyFlag(bothPlugins(args))), "policy.yaml", loadPlugin, want)
	}
}

func TestLoadAloneNeedsNoCRD(t *testing.T) {
	w, server := installWorld(t)
	w.must(server.Create(t.Context(), localcluster.Node("a", nil)))
	w.descheduleOnce("--kubeconfig="+server.Kubeconfig, "--namespace=default", w.policyFlag("profiles: [{name: p, plugins: {balance: {enabled: ["+loadPlugin+"]}}}]"))
}

func TestTheLoadExamples(t *testing.T) {
	w := newLoadWorld(t)
	w.crowd(deployment("web", 2))
	w.addNode("b")
	w.runAgent(w.node("a"), 20)
	w.runAgent(w.node("b"), 0)
	w.eventually(func() error {
		printed := w.descheduleOnce("--dry-run", "--policy-config-file="+cluster.Path("manifests/examples/load-policy.yaml"))
		return containsAll(strings.Join(printed, "\n"), "younger than minPodAge")
	})
	for values, want := range map[string]string{"load-agent.yaml": "cpuPressure", "load-prometheus.yaml": "prometheus.example.com"} {
		_, rendered := w.helm("template", cluster.Path("manifests/charts/super-scheduling"), "--values", cluster.Path("manifests/examples/"+values))
		w.must(containsAll(w.convert(w.configMapKey(rendered, "policy.yaml")), want))
	}
}

// configMapKey returns the value of a key in what helm has printed.
func (w *world) configMapKey(rendered, key string) string {
	w.Helper()
	_, manifests, _ := strings.Cut(rendered, "---\n")
	objects, err := kube.ReadObjects(w.save(manifests))
	w.must(err)
	for _, object := range objects {
		if text, found, _ := unstructured.NestedString(object.Object, "data", key); found {
			return text
		}
	}
	w.Fatalf("no ConfigMap has %s", key)
	return ""
}

// convert returns a descheduler policy as the descheduler reads it.
func (w *world) convert(policy string) string {
	w.Helper()
	process := w.run("descheduler", "convert", w.save(policy))
	if code, err := process.Wait(patience); err != nil || code != 0 {
		w.Fatalf("the policy does not load: %d, %v", code, err)
	}
	return process.Output()
}
