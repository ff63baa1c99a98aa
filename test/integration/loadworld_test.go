package integration

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler"
	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher/agent"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

const loadPlugin = "RelieveOverloadedNodes"

// bothPlugins is the body of a policy like the main chart's, with these arguments for load. Both plugins get evictFirst.
func bothPlugins(args string) string {
	shared := ""
	if args == evictFirst {
		shared = args
	}
	return fmt.Sprintf("profiles: [{name: p, pluginConfig: [{name: %s, args: {%s}}, {name: %s, args: {%s}}], plugins: {balance: {enabled: [%[3]s, %[1]s]}}}]\n",
		loadPlugin, args, ourPlugin, shared)
}

// loadWorld runs the agents and the descheduler in this process, on a clock that only the test moves.
// Its nodes have 4 CPUs and short names. The clock starts an hour ahead, so that no pod is young.
type loadWorld struct {
	*world
	evicted evictions
	clock   *clocktesting.FakeClock
	agents  map[string]*nodeAgent

	descheduler *descheduler.Descheduler
	stop        context.CancelFunc
	printed     lockedText
	taintWrites atomic.Int32
	// measured is what the stand-in for metrics-server says, by the last part of the path. kwok's nodes have nothing to scrape.
	measured sync.Map
}

type nodeAgent struct {
	*agent.Agent
	proc string
}

type lockedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *lockedText) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(data)
}

func (l *lockedText) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func newLoadWorld(t *testing.T) *loadWorld {
	t.Helper()
	w := &loadWorld{world: emptyWorld(t), clock: clocktesting.NewFakeClock(time.Now().Add(time.Hour)), agents: map[string]*nodeAgent{}, stop: func() {}}
	w.evicted = w.countEvictions()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the descheduler printed:\n%s", w.printed.String())
		}
	})
	return w
}

func (w *loadWorld) node(name string) string { return w.nodeName(name, 0) }

// addNode adds an idle node with an agent. Its zone is the first letter of its name.
func (w *loadWorld) addNode(name string, taints ...corev1.Taint) {
	w.Helper()
	node := localcluster.Node(w.node(name), map[string]string{corev1.LabelTopologyZone: name[:1]})
	node.Spec.Taints = taints
	node.Status.Capacity[corev1.ResourceCPU], node.Status.Allocatable[corev1.ResourceCPU] = resource.MustParse("4"), resource.MustParse("4")
	w.must(cluster.Create(w.Context(), node))

	options := agent.NewOptions()
	options.Namespace, options.NodeName, options.ProcRoot = w.namespace, node.Name, w.TempDir()
	reporter, err := agent.New(options, cluster.Config, w.clock)
	w.must(err)
	w.agents[name] = &nodeAgent{reporter, options.ProcRoot}
	w.setLoad(name, 0)
}

func (w *loadWorld) setLoad(node string, load float64) {
	w.Helper()
	w.writeLoad(w.agents[node].proc, load, load, load)
}

func (w *world) writeLoad(proc string, one, five, fifteen float64) {
	w.Helper()
	next := filepath.Join(proc, "next")
	w.must(errors.Join(os.WriteFile(next, fmt.Appendf(nil, "%.2f %.2f %.2f 1/100 4242\n", one, five, fifteen), 0o600), os.Rename(next, filepath.Join(proc, "loadavg"))))
}

// deploy waits for Deployments to run.
func (w *loadWorld) deploy(deployments ...*appsv1.Deployment) {
	w.Helper()
	for _, d := range deployments {
		w.create(d)
		w.eventually(func() error { return cluster.RolledOut(w.Context(), w.namespace, d.Name) })
	}
}

// crowd runs Deployments on a new node a that is overloaded.
func (w *loadWorld) crowd(deployments ...*appsv1.Deployment) {
	w.Helper()
	w.addNode("a")
	w.deploy(deployments...)
	w.setLoad("a", 20)
}

// watch starts a descheduler with both our plugins, in place of any earlier one.
func (w *loadWorld) watch(args string, flags ...string) {
	w.Helper()
	w.stop()
	options, set := descheduler.NewOptions(), pflag.NewFlagSet("", pflag.ContinueOnError)
	options.AddFlags(set)
	options.Clock = w.clock
	w.must(set.Parse(append(flags, "--namespace="+w.namespace, w.policyFlag(bothPlugins(args)))))
	connection, err := clientcmd.BuildConfigFromFlags("", w.proxy(w.serve))
	w.must(err)
	connection.QPS = -1
	w.descheduler, err = descheduler.New(options, &w.printed)
	w.must(err)
	ctx, stop := context.WithCancel(w.logging())
	w.stop = stop
	w.must(w.descheduler.Connect(ctx, connection))
	w.must(w.descheduler.Start(ctx))
}

func (w *loadWorld) logging() context.Context {
	return klog.NewContext(w.Context(), textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(&w.printed))))
}

func (w *loadWorld) serve(response http.ResponseWriter, request *http.Request, apiServer http.Handler) {
	if resource, ok := strings.CutPrefix(request.URL.Path, "/apis/metrics.k8s.io/v1beta1/"); ok {
		if list, ok := w.measured.Load(resource); ok {
			response.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(response).Encode(list)
			return
		}
	}
	if request.Method != http.MethodGet && strings.HasPrefix(request.URL.Path, "/api/v1/nodes/") {
		w.taintWrites.Add(1)
	}
	apiServer.ServeHTTP(response, request)
}

func cores(amount float64) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(int64(1000*amount), resource.DecimalSI)}
}

// measureNodes and measurePods take the cores in use.
func (w *loadWorld) measureNodes(used map[string]float64) {
	list := &metricsv1beta1.NodeMetricsList{}
	for name, amount := range used {
		list.Items = append(list.Items, metricsv1beta1.NodeMetrics{ObjectMeta: metav1.ObjectMeta{Name: w.node(name)}, Timestamp: metav1.NewTime(w.clock.Now()), Usage: cores(amount)})
	}
	w.measured.Store("nodes", list)
}

func (w *loadWorld) measurePods(byWorkload map[string]float64) {
	w.Helper()
	list := &metricsv1beta1.PodMetricsList{}
	for _, pod := range w.pods("") {
		list.Items = append(list.Items, metricsv1beta1.PodMetrics{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
			Containers: []metricsv1beta1.ContainerMetrics{{Usage: cores(byWorkload[pod.Labels["workload"]])}},
		})
	}
	w.measured.Store("pods", list)
}

// pass moves the clock on. Then each agent reports, and the descheduler makes one pass.
func (w *loadWorld) pass(later time.Duration) {
	w.Helper()
	w.clock.Step(later)
	for _, a := range w.agents {
		w.must(a.Report(w.Context()))
	}
	w.must(w.descheduler.Once(w.logging()))
}

// until makes passes at one instant until a check holds, because the descheduler's caches may be behind.
func (w *loadWorld) until(later time.Duration, check func() error) {
	w.Helper()
	w.clock.Step(later)
	w.eventually(func() error {
		w.pass(0)
		return check()
	})
}

// layout checks where the Ready pods of app=web are: "a 2, b 1".
func (w *loadWorld) layout(want string) func() error {
	return func() error {
		count := map[string]int{}
		for _, pod := range w.pods(web) {
			if pod.Status.Phase != corev1.PodRunning {
				return fmt.Errorf("pod %s does not run", pod.Name)
			}
			count[w.short(pod.Spec.NodeName)]++
		}
		var parts []string
		for node, pods := range count {
			parts = append(parts, fmt.Sprintf("%s %d", node, pods))
		}
		slices.Sort(parts)
		if strings.Join(parts, ", ") != want {
			return fmt.Errorf("the pods are at %q, want %s", parts, want)
		}
		return nil
	}
}

func (w *loadWorld) short(node string) string {
	return strings.TrimSuffix(strings.TrimPrefix(node, w.namespace+"-"), "-0")
}

// tainted checks that exactly these nodes have the load taint.
func (w *loadWorld) tainted(want ...string) func() error {
	return func() error {
		nodes, err := cluster.Core.CoreV1().Nodes().List(w.Context(), metav1.ListOptions{})
		w.must(err)
		var got []string
		for _, node := range nodes.Items {
			if slices.Contains(node.Spec.Taints, corev1.Taint{Key: v1alpha1.LoadTaint, Effect: corev1.TaintEffectPreferNoSchedule}) {
				got = append(got, w.short(node.Name))
			}
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("the tainted nodes are %v, want %v", got, want)
		}
		return nil
	}
}

// nodeEvent checks that a node has an event with a reason and all the parts.
func (w *loadWorld) nodeEvent(node, reason string, parts ...string) func() error {
	return func() error {
		return w.hasEvent(metav1.NamespaceDefault, "involvedObject.name="+w.node(node)+",reason="+reason, parts...)
	}
}

func requesting(cpu string) templateEdit {
	return func(t *corev1.PodTemplateSpec) {
		t.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse(cpu)
	}
}

func bestEffort(t *corev1.PodTemplateSpec) { t.Spec.Containers[0].Resources.Requests = nil }
