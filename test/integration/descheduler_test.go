package integration

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func TestOldPolicyFormatRuns(t *testing.T) {
	w := newWorld(t)
	w.misplace("3/3/3")
	// One node is crowded, for LowNodeUtilization. Its pods are all alike, or the number of evictions would be random too.
	w.addNodes("crowded", 1, nil)
	w.create(deployment("crowd", 20, labelled("app", "crowd"), func(t *corev1.PodTemplateSpec) {
		t.Spec.NodeName = w.nodeName("crowded", 0)
		t.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("1")
	}))
	w.eventually(func() error { return cluster.RolledOut(t.Context(), w.namespace, "crowd") })

	var values struct{ DeschedulerPolicy json.RawMessage }
	text, err := os.ReadFile(cluster.Path("test/e2e/testdata/upstream-chart-values.yaml"))
	w.must(errors.Join(err, yaml.Unmarshal(text, &values)))
	fromValues := w.save(`{"apiVersion": "descheduler/v1alpha1", "kind": "DeschedulerPolicy", ` + string(values.DeschedulerPolicy[1:]))
	const old = "testdata/old-descheduler-policy.yaml"

	for file, plugin := range map[string]string{old: ourPlugin, fromValues: "LowNodeUtilization"} {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		convert := exec.CommandContext(ctx, cluster.Path("bin/descheduler"), "convert", file)
		convert.Stderr = t.Output()
		converted, err := convert.Output()
		cancel()
		w.must(errors.Join(err, containsAll(string(converted), "apiVersion: descheduler/v1alpha2")))
		before := w.descheduleOnce("--dry-run", "--policy-config-file="+file)
		after := w.descheduleOnce("--dry-run", "--policy-config-file="+w.save(string(converted)))
		if plugin != ourPlugin {
			// Upstream picks among equal pods at random.
			name := regexp.MustCompile(`/\S+ from`)
			for _, lines := range [][]string{before, after} {
				for i := range lines {
					lines[i] = name.ReplaceAllString(lines[i], " from")
				}
			}
		}
		if diff := cmp.Diff(before, after); diff != "" || len(before) < 3 {
			t.Errorf("%s: the evictions are %q\n%s", plugin, before, diff)
		}
		w.must(containsAll(strings.Join(before, "\n"), plugin))
	}

	// With no interval it keeps running.
	evicted := w.countEvictions()
	w.deschedule("--policy-config-file="+old, "--v=3")
	w.rest("6/1/2")
	w.reshape(pt.Policy("web", "5/2/2"))
	w.rest("5/2/2")
	evicted.are(4)
}

func TestMixedPolicyFormatsAreRefused(t *testing.T) {
	w := emptyWorld(t)
	for body, want := range map[string]string{
		"strategies: {}":               "strategies belong to the older format",
		"strategies: {}\nprofiles: []": "it has both strategies and profiles",
		"profils: []":                  `unknown field "profils"`,
		"profiles: [{name: p, plugins: {balance: {enabled: [RemoveDupes]}}}]": `there is no plugin "RemoveDupes"`,
	} {
		w.expectStartFailure(w.run("descheduler", "--secure-port=0", "--kubeconfig="+cluster.Kubeconfig, w.policyFlag(body)), "policy.yaml", want)
	}
}

func TestDeschedulerNamesAMissingPermission(t *testing.T) {
	w := emptyWorld(t)
	_, kubeconfig, err := cluster.AddUser(w.namespace)
	w.must(err)
	w.expectStartFailure(w.run("descheduler", "--secure-port=0", "--kubeconfig="+kubeconfig), "grant list and watch on topologyschedulingpolicies")

	// The shipped role, less one rule.
	role := &rbacv1.ClusterRole{}
	w.must(cluster.Get(t.Context(), client.ObjectKey{Name: "super-scheduling-descheduler"}, role))
	role.ObjectMeta = metav1.ObjectMeta{Name: w.namespace}
	role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "pods/eviction") })
	w.create(role)
	w.kubectl("create", "clusterrolebinding", w.namespace, "--clusterrole="+w.namespace, "--user="+w.namespace)
	w.expectStartFailure(w.run("descheduler", "--secure-port=0", "--client-connection-kubeconfig="+kubeconfig), "account: create pods/eviction\n")
	w.descheduleOnce("--dry-run", "--kubeconfig="+kubeconfig)
}

func TestDryRunWritesNothingAndPrintsThePlan(t *testing.T) {
	w := newWorld(t)
	w.misplace("9/0/0")
	w.fill("b")
	kubeconfig := w.proxy(func(response http.ResponseWriter, request *http.Request, apiServer http.Handler) {
		if request.Method != http.MethodGet && !strings.HasSuffix(request.URL.Path, "/selfsubjectaccessreviews") {
			t.Errorf("a dry run sent %s %s", request.Method, request.URL)
		}
		apiServer.ServeHTTP(response, request)
	})
	lines := w.descheduleOnce("--dry-run", "--leader-elect", "--kubeconfig="+kubeconfig)
	if len(lines) != 3 {
		t.Fatalf("got %q, want two moves and a reason", lines)
	}
	w.must(containsAll(lines[0], "would evict "+w.namespace+"/web-", "policy web: from zone a to zone c, because zone c has 0 of 2 (a 9/6, b 0/1)"))
	w.must(containsAll(lines[1], "zone c has 1 of 2"))
	w.must(containsAll(lines[2], "MoveBlocked "+w.namespace+"/web", "zone b: 0/2 nodes fit: 2 Insufficient cpu"))
}

func TestLimitsHoldPerIntervalAndEventsAreNotRepeated(t *testing.T) {
	w := newWorld(t)
	w.misplace("3/3/3")
	evicted, flag := w.countEvictions(), w.policyFlag(ourProfile("")+"maxNoOfPodsToEvictTotal: 2")
	first := w.deschedule(flag)
	w.expectEvent("MoveDelayed", "maximum number of evicted pods", "until the next interval")
	evicted.are(2)
	first.Stop()

	w.cordon("a", true)
	w.descheduleOnce(flag)
	w.descheduleOnce(flag)
	events, err := cluster.Core.CoreV1().Events(w.namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "reason=MoveBlocked"})
	w.must(err)
	if len(events.Items) != 1 {
		t.Errorf("got %d events for one cause", len(events.Items))
	}

	w.cordon("a", false)
	w.reshape(pt.Policy("web", "9/0/0"))
	w.deschedule(flag, "--descheduling-interval=2s")
	w.rest("9/0/0")
	evicted.are(6)
}

func TestAnEvictionIsOnlyForThePodThatWasJudged(t *testing.T) {
	w := newWorld(t)
	w.create(pt.Policy("web", "2/0").Obj(), statefulSet(2))
	w.expectZones("a", "a")
	w.reshape(pt.Policy("web", "1/1"))
	evicted := w.countEvictions()
	// While the eviction of web-1 is on its way, a user deletes that pod, and it comes back in b under the same name.
	var requests atomic.Int32
	held, release := make(chan struct{}), make(chan struct{})
	kubeconfig := w.proxy(func(response http.ResponseWriter, request *http.Request, apiServer http.Handler) {
		// The first request only asks.
		if strings.HasSuffix(request.URL.Path, "/eviction") && requests.Add(1) == 2 {
			close(held)
			select {
			case <-release:
			case <-t.Context().Done():
			}
		}
		apiServer.ServeHTTP(response, request)
	})
	w.run("descheduler", "--secure-port=0", "--kubeconfig="+kubeconfig)
	select {
	case <-held:
	case <-time.After(patience):
		t.Fatal("no eviction was sent")
	}
	if moves := w.policy("web").Status.Moves; len(moves) != 1 || moves[0].InFlight[0].Pod != "web-1" {
		t.Errorf("before the eviction, the record is %+v", moves)
	}
	w.deletePods(appsv1.StatefulSetPodNameLabel + "=web-1")
	w.expectZones("a", "b")
	close(release)
	w.rest("1/1/0")
	evicted.are(0)
}

func TestAnEvictionWhoseAnswerIsLostIsNotRepeated(t *testing.T) {
	w := newWorld(t)
	w.misplace("7/0/2")
	evicted := w.countEvictions()
	var requests atomic.Int32
	w.run("descheduler", "--secure-port=0", w.policyFlag(ourProfile("maxUnavailable: 100%")),
		"--kubeconfig="+w.proxy(func(response http.ResponseWriter, request *http.Request, apiServer http.Handler) {
			if strings.HasSuffix(request.URL.Path, "/eviction") && requests.Add(1) == 2 {
				apiServer.ServeHTTP(httptest.NewRecorder(), request)
				http.Error(response, "the answer was lost", http.StatusGatewayTimeout)
				return
			}
			apiServer.ServeHTTP(response, request)
		}))
	w.rest("6/1/2")
	evicted.are(1)
}

func TestTheStandbyDeschedulerTakesOver(t *testing.T) {
	w := newWorld(t)
	w.start(policy(), deployment("web", 9), "6/1/2")
	election := []string{"--leader-elect", "--leader-elect-resource-name=super-scheduling-descheduler", "--leader-elect-retry-period=200ms"}
	leader := w.deschedule(election...)
	port := w.freePort()
	standby, err := cluster.RunAsShipped("descheduler", append(election, "--bind-address=127.0.0.1", "--secure-port="+port)...)
	w.must(err)
	w.own("the standby", standby)

	evicted := w.countEvictions()
	w.reshape(pt.Policy("web", "5/2/2"))
	w.rest("5/2/2")
	if strings.Contains(standby.Output(), `"Descheduling"`) {
		t.Error("both replicas work")
	}
	leader.Stop()
	w.reshape(pt.Policy("web", "3/3/3"))
	w.rest("3/3/3")
	evicted.are(3)

	_, metrics, err := w.get(port, "/metrics", w.scraperToken())
	w.must(errors.Join(err, containsAll(metrics,
		`super_scheduling_moves_total{reason="misplaced",result="evicted",strategy="Surge"} 2`,
		`super_scheduling_moves_total{reason="misplaced",result="landed",strategy="Surge"} 2`, "descheduler_pods_evicted_total")))
}

func TestUpstreamsPluginsSeeBudgetsAndSpareHotNodes(t *testing.T) {
	w := newWorld(t)
	w.create(pt.Policy("web", "1/1/1").Obj(), deployment("web", 3))
	w.settle("1/1/1")
	w.budget("web", map[string]string{"app": "web"}, 3)
	w.taint("a", []corev1.Taint{{Key: "retired", Effect: corev1.TaintEffectNoSchedule}})
	w.taint("b", []corev1.Taint{{Key: v1alpha1.LoadTaint, Effect: corev1.TaintEffectPreferNoSchedule}})
	evicted := w.countEvictions()
	w.deschedule("--descheduling-interval=1s", w.policyFlag(`profiles:
- name: p
  pluginConfig:
  - {name: DefaultEvictor, args: {podProtections: {extraEnabled: [PodsWithoutPDB]}}}
  - {name: RemovePodsViolatingNodeTaints, args: {includePreferNoSchedule: true}}
  plugins: {deschedule: {enabled: [RemovePodsViolatingNodeTaints]}}`))
	w.expect(web, "0/1/1 +1 pending")
	w.expectEvent("RemovePodsViolatingNodeTaints")
	evicted.are(1)
}

func TestLowNodeUtilizationAsksPrometheusWithItsToken(t *testing.T) {
	w := emptyWorld(t)
	w.addNodes("a", 2, nil)
	w.create(deployment("web", 2, func(t *corev1.PodTemplateSpec) { t.Spec.NodeName = w.nodeName("a", 0) }))
	w.eventually(func() error { return cluster.RolledOut(t.Context(), w.namespace, "web") })
	w.kubectl("create", "secret", "generic", "prometheus", "--from-literal=prometheusAuthToken=open-sesame")
	prometheus := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Authorization") != "Bearer open-sesame" {
			http.Error(response, "no token", http.StatusUnauthorized)
			return
		}
		_, _ = fmt.Fprintf(response, `{"status": "success", "data": {"resultType": "vector", "result": [
			{"metric": {"instance": %q}, "value": [0, "0.9"]}, {"metric": {"instance": %q}, "value": [0, "0.1"]}]}}`, w.nodeName("a", 0), w.nodeName("a", 1))
	}))
	defer prometheus.Close()
	lines := w.descheduleOnce("--dry-run", w.policyFlag(fmt.Sprintf(`
metricsProviders:
- source: Prometheus
  prometheus: {url: %q, authToken: {secretReference: {namespace: %s, name: prometheus}}}
profiles:
- name: p
  pluginConfig:
  - name: LowNodeUtilization
    args: {thresholds: {MetricResource: 30}, targetThresholds: {MetricResource: 70}, metricsUtilization: {source: Prometheus, prometheus: {query: load}}}
  plugins: {balance: {enabled: [LowNodeUtilization]}}`, prometheus.URL, w.namespace)))
	w.must(containsAll(strings.Join(lines, "\n"), "would evict", "from "+w.nodeName("a", 0)))
}
