package e2e

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
)

const (
	serverPort = 8080
	// The server takes longer to start than to stop. Otherwise an evicted pod would serve until its replacement does.
	serverStartUp  = 5 * time.Second
	preStopSeconds = 3
	// leastRequestsPerSecond is half of what the client tries to send, which allows for a busy machine.
	leastRequestsPerSecond = 25
)

// servedMove moves every pod of a Deployment out of zone a, while a client calls its Service.
type servedMove struct {
	strategy v1alpha1.MoveStrategy
	replicas int
	to       string

	// run measures these from the policy's edit. The duration ends when the old pods are gone and the new ones are available.
	requests, lowestReady int
	failures              []string
	duration              time.Duration
}

func TestRequestsAreServedDuringMoves(t *testing.T) {
	chart := useChart(t)
	table := &strings.Builder{}
	rows := tabwriter.NewWriter(table, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(rows, "strategy\treplicas\trequests\tfailed\tlowest Ready\tduration")
	move := func(u *user, m servedMove) servedMove {
		m.run(u)
		_, _ = fmt.Fprintf(rows, "%s\t%d\t%d\t%d\t%d\t%s\n", m.strategy, m.replicas, m.requests, len(m.failures), m.lowestReady, m.duration.Round(time.Second))
		return m
	}
	bySurge := func(replicas int, to string) func(*user) {
		return func(u *user) {
			m := move(u, servedMove{strategy: v1alpha1.MoveBySurge, replicas: replicas, to: to})
			if len(m.failures) > 0 || m.lowestReady != replicas {
				u.Errorf("as few as %d pods were Ready, and %d requests failed:\n%s", m.lowestReady, len(m.failures), strings.Join(m.failures, "\n"))
			}
		}
	}
	runFeature(t, "chart",
		step{"installs", func(u *user) {
			// kind's nodes all report the host's load, which must not move or hold these pods.
			u.helm("install", ours, chart, "--wait", "--set", "loadwatcher.enabled=false")
			u.awaitInstall()
			u.awaitDescheduler()
		}},
		step{"no request fails while the only pod moves", bySurge(1, "0/1/0")},
		step{"no request fails while nine pods move", bySurge(9, "0/5/4")},
		step{"surges are turned off", func(u *user) {
			u.expectNothingForbidden()
			old := u.kubectl("get", "pods", "--namespace", ours, "--selector", "app.kubernetes.io/name=descheduler", "-o", "name")
			u.helm("upgrade", ours, chart, "--wait", "--reuse-values", "--set", "moveStrategy=Evict")
			u.kubectl(append([]string{"wait", "--for=delete", "--namespace", ours, "--timeout", patience.String()}, strings.Fields(old)...)...)
			u.awaitDescheduler()
		}},
		step{"requests fail while the only pod is evicted", func(u *user) {
			if m := move(u, servedMove{strategy: v1alpha1.MoveByEviction, replicas: 1, to: "0/1/0"}); len(m.failures) == 0 || m.lowestReady != 0 {
				u.Errorf("want an outage, but %d requests failed and at least %d pods were Ready", len(m.failures), m.lowestReady)
			}
		}},
		step{"fewer pods are Ready while nine are evicted", func(u *user) {
			if m := move(u, servedMove{strategy: v1alpha1.MoveByEviction, replicas: 9, to: "0/5/4"}); m.lowestReady >= m.replicas {
				u.Errorf("want a dip, but at least %d pods were Ready", m.lowestReady)
			}
		}},
	)
	_ = rows.Flush() // A Builder takes every write.
	t.Logf("\n%s", table)
}

func (m *servedMove) app() string {
	return strings.ToLower(fmt.Sprintf("%s-%d", m.strategy, m.replicas))
}

func (m *servedMove) run(u *user) {
	app := m.app()
	client := u.startClient(app, m.startServers(u))
	old := podNames(u.pods(app))
	// The first requests may come before kube-proxy knows the Service.
	u.eventually(func() error { return allAnswer(old, u.requestsOf(client, time.Time{})) })

	evictions, watch, start := u.watchEvictions(), u.watchPods(app), time.Now()
	u.must(kube.Edit(interrupted, cluster.Client, u.namespace, app, func(p *v1alpha1.TopologySchedulingPolicy) {
		p.Spec.DeployPlacement = pt.Policy(app, m.to).Spec.DeployPlacement
	}))
	u.eventually(func() error {
		all, err := cluster.Core.CoreV1().Pods(u.namespace).List(interrupted, metav1.ListOptions{LabelSelector: "app=" + app})
		if err != nil {
			return err
		}
		if left := old.Intersection(podNames(all.Items)); left.Len() > 0 {
			return fmt.Errorf("the old pods %v are left", sets.List(left))
		}
		return cluster.RolledOut(interrupted, u.namespace, app)
	})
	end := time.Now()
	m.duration = end.Sub(start)
	u.settle(app, kube.Zones, m.to)
	// The client reports in order, so these answers also show that every earlier request has ended.
	u.eventually(func() error { return allAnswer(podNames(u.pods(app)), u.requestsOf(client, end)) })

	m.lowestReady = u.history(watch).LowestReady
	for _, r := range u.requestsOf(client, start) {
		m.requests++
		if r.failed {
			m.failures = append(m.failures, fmt.Sprintf("after %s: %s", r.sent.Sub(start).Round(time.Millisecond), r.text))
		}
	}
	if least := int(leastRequestsPerSecond * max(m.duration, serverStartUp).Seconds()); m.requests < least {
		u.Errorf("the client made %d requests in %s, want at least %d", m.requests, m.duration, least)
	}
	u.expectEvictions(evictions, m.replicas)
	u.kubectl("delete", "--namespace", u.namespace, "--wait=false", "pod/"+client, "deployment/"+app)
}

// startServers runs the Deployment in zone a, and returns the URL of its Service.
func (m *servedMove) startServers(u *user) string {
	app, from := m.app(), fmt.Sprintf("%d/0/0", m.replicas)
	policy := pt.Policy(app, from).Obj()
	policy.Namespace = u.namespace
	u.must(cluster.Create(interrupted, policy))
	u.awaitRouting(app, true)

	var annotations map[string]string
	if m.strategy == v1alpha1.MoveByEviction && m.replicas == 1 {
		// Without this, a workload's only Ready pod is never evicted.
		annotations = map[string]string{"descheduler.alpha.kubernetes.io/evict": ""}
	}
	url := u.deployServers(app, m.replicas, annotations)
	u.settle(app, kube.Zones, from)
	return url
}

// deployServers creates a Deployment of servers and its Service, and returns the URL of that.
func (u *user) deployServers(app string, replicas int, annotations map[string]string) string {
	d := kube.Deployment(u.namespace, app, int32(replicas), corev1.PodSpec{Containers: []corev1.Container{{
		Name: "main", Image: workloadImage, ImagePullPolicy: corev1.PullNever,
		Args: []string{fmt.Sprint("-serve=:", serverPort), "-start-up=" + serverStartUp.String()},
		ReadinessProbe: &corev1.Probe{
			ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt32(serverPort)}}, PeriodSeconds: 1, TimeoutSeconds: 5,
		},
		// kube-proxy sends a terminating pod new connections until it has seen the change.
		Lifecycle: &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: preStopSeconds}}},
	}}})
	d.Spec.Template.Annotations = annotations
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: u.namespace, Name: app},
		Spec:       corev1.ServiceSpec{Selector: d.Spec.Selector.MatchLabels, Ports: []corev1.ServicePort{{Port: serverPort}}},
	}
	u.must(errors.Join(cluster.Create(interrupted, d), cluster.Create(interrupted, service)))
	return "http://" + net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(serverPort))
}

// startClient returns the name of a running pod that calls a URL.
func (u *user) startClient(app, url string) string {
	u.Helper()
	name := "client-of-" + app
	u.kubectl("run", name, "--namespace", u.namespace, "--image", workloadImage, "--image-pull-policy=Never", "--restart=Never", "--", "-call="+url)
	u.kubectl("wait", "pod/"+name, "--namespace", u.namespace, "--for=condition=Ready", "--timeout", patience.String())
	return name
}

// request is a line of the client's log.
type request struct {
	sent   time.Time
	failed bool
	// text is the error, or the name of the pod that answered.
	text string
}

// requestsOf returns the finished requests that a client has sent since some time. kind's nodes have the host's clock.
func (u *user) requestsOf(client string, since time.Time) []request {
	u.Helper()
	log, err := cluster.Core.CoreV1().Pods(u.namespace).GetLogs(client, &corev1.PodLogOptions{}).DoRaw(interrupted)
	u.must(err)
	var requests []request
	for line := range strings.Lines(string(log)) {
		fields := strings.SplitN(strings.TrimSpace(line), " ", 3)
		sent, err := time.Parse(time.RFC3339Nano, fields[0])
		if err != nil || len(fields) != 3 {
			u.Fatalf("the client has printed %q", line)
		}
		if !sent.Before(since) {
			requests = append(requests, request{sent: sent, failed: fields[1] != "ok", text: fields[2]})
		}
	}
	return requests
}

// allAnswer returns nil if each pod has answered one of the requests.
func allAnswer(pods sets.Set[string], requests []request) error {
	for pod := range pods {
		if !slices.ContainsFunc(requests, func(r request) bool { return !r.failed && r.text == pod }) {
			return fmt.Errorf("pod %s has answered none of %d requests; the last are %+v", pod, len(requests), requests[max(len(requests)-3, 0):])
		}
	}
	return nil
}

func podNames(pods []corev1.Pod) sets.Set[string] {
	names := sets.New[string]()
	for _, pod := range pods {
		names.Insert(pod.Name)
	}
	return names
}
