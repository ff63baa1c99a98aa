package integration

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

// expectStartFailure wants a binary to exit with an error that has all the parts, and not to hang.
func (w *world) expectStartFailure(process *localcluster.Process, parts ...string) {
	w.Helper()
	code, err := process.Wait(20 * time.Second)
	w.must(err)
	if code == 0 {
		w.Error("the exit code is 0")
	}
	w.must(containsAll(process.Output(), parts...))
}

func TestStartUpWithoutTheCRD(t *testing.T) {
	bare, err := localcluster.StartAPIServer()
	if err != nil {
		t.Fatal(err)
	}
	w := emptyWorld(t)
	t.Cleanup(func() { w.must(bare.Stop()) })
	for _, binary := range []string{"scheduler", "controller", "descheduler"} {
		w.expectStartFailure(w.run(binary, "--secure-port=0", "--kubeconfig="+bare.Kubeconfig),
			"the CRD topologyschedulingpolicies.scheduling.sigs.k8s.io is not installed", "kubectl apply -f manifests/crds")
	}
	// Upstream's plugins need no CRD.
	w.descheduleOnce("--kubeconfig="+bare.Kubeconfig, w.policyFlag("profiles: [{name: p, plugins: {balance: {enabled: [RemoveDuplicates]}}}]"))
}

func TestStartUpWithOnlySomeCRDs(t *testing.T) {
	w, server := installWorld(t)
	w.must(server.InstallCRDs("scheduling.sigs.k8s.io_topologyschedulingpolicies.yaml"))
	for _, binary := range []string{"scheduler", "controller", "descheduler"} {
		w.expectStartFailure(w.run(binary, "--secure-port=0", "--leader-elect=false", "--kubeconfig="+server.Kubeconfig),
			"the CRD clustertopologyschedulingpolicies.scheduling.sigs.k8s.io is not installed",
			"the CRD topologyevacuations.scheduling.sigs.k8s.io is not installed", "kubectl apply -f manifests/crds")
	}
}

func TestStartUpWithoutPermission(t *testing.T) {
	w := emptyWorld(t)
	// Kubernetes gives this user all that kube-scheduler needs, and so nothing on policies.
	_, stock, err := cluster.AddUser("system:kube-scheduler")
	w.must(err)
	w.expectStartFailure(w.run("scheduler", "--secure-port=0", "--leader-elect=false", "--kubeconfig="+stock),
		"grant list and watch on topologyschedulingpolicies.scheduling.sigs.k8s.io", "system:kube-scheduler")
	w.expectStartFailure(w.run("scheduler", "--secure-port=0", "--kubeconfig="+stock),
		"update leases.coordination.k8s.io super-scheduler in namespace super-scheduling")

	_, reader, err := cluster.AddUser(w.namespace)
	w.must(err)
	w.kubectl("create", "clusterrole", w.namespace, "--verb=list,watch", "--resource=topologyschedulingpolicies,nodes")
	w.kubectl("create", "clusterrolebinding", w.namespace, "--clusterrole="+w.namespace, "--user="+w.namespace)
	w.expectStartFailure(w.run("scheduler", "--secure-port=0", "--kubeconfig="+reader), "missing permissions", "list pods", "create pods/binding",
		"list clustertopologyschedulingpolicies", "watch topologyevacuations")
	w.expectStartFailure(w.run("controller", "--secure-port=0", "--kubeconfig="+reader), "missing permissions", "patch pods", "list namespaces",
		"list clustertopologyschedulingpolicies", "watch topologyevacuations", "update clustertopologyschedulingpolicies", "update topologyevacuations", "create events")
	w.expectStartFailure(w.run("descheduler", "--secure-port=0", "--kubeconfig="+reader), "missing permissions",
		"list clustertopologyschedulingpolicies", "watch topologyevacuations")
}

func TestStartUpWithBadConfiguration(t *testing.T) {
	for name, tc := range map[string]struct {
		old, new string
		want     []string
	}{
		"a misspelt argument": {"kubeConfigPath:", "kubeConfigPth:", []string{"existing-wiring.yaml", `unknown field "kubeConfigPth"`, "takes kubeConfigPath"}},
		"a removed version":   {"config.k8s.io/v1", "config.k8s.io/v1beta1", []string{"existing-wiring.yaml", "write `apiVersion: kubescheduler.config.k8s.io/v1`"}},
		"a wrong path":        {"kubeConfigPath: KUBECONFIG_PATH", "kubeConfigPath: /nowhere", []string{"args.kubeConfigPath", "/nowhere"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := emptyWorld(t)
			config := w.fillIn("existing-wiring.yaml", tc.old, tc.new, "KUBECONFIG_PATH", cluster.Kubeconfig)
			w.expectStartFailure(w.run("scheduler", "--secure-port=0", "--config="+config), tc.want...)
		})
	}
}

func TestExistingWiringPlacesExactlyAndIsWarned(t *testing.T) {
	w := newWorld(t)
	scheduler := w.runScheduler("existing-wiring.yaml", cluster.Kubeconfig)
	w.start(policy(), deployment("web", 9, scheduledBy("default-multicluster")), "6/1/2")
	w.restart("web")
	w.settle("6/1/2")
	w.must(containsAll(scheduler.Output(), "Profile default-multicluster turns off built-in filters"))
}

// freePort returns a loopback port that was free a moment ago.
func (w *world) freePort() string {
	w.Helper()
	listener, err := (&net.ListenConfig{}).Listen(w.Context(), "tcp", "127.0.0.1:0")
	w.must(err)
	w.must(listener.Close())
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// get returns the status and the body of a component's endpoint.
func (w *world) get(port, path, token string) (int, string, error) {
	request, err := http.NewRequestWithContext(w.Context(), http.MethodGet, "https://127.0.0.1:"+port+path, nil)
	if err != nil {
		return 0, "", err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	selfSigned := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	response, err := selfSigned.Do(request)
	if err != nil {
		return 0, "", err
	}
	body, err := io.ReadAll(response.Body)
	return response.StatusCode, string(body), errors.Join(err, response.Body.Close())
}

// expectAnswer waits for an endpoint to answer with a status, and a body with all the parts.
func (w *world) expectAnswer(port, path, token string, status int, parts ...string) {
	w.Helper()
	w.eventually(func() error {
		got, body, err := w.get(port, path, token)
		if err == nil && got != status {
			err = fmt.Errorf("%s answers %d, want %d", path, got, status)
		}
		return errors.Join(err, containsAll(body, parts...))
	})
}

// scraperToken returns the token of an account that may read /metrics.
func (w *world) scraperToken() string {
	w.Helper()
	w.kubectl("create", "serviceaccount", "scraper")
	w.kubectl("create", "clusterrolebinding", w.namespace, "--clusterrole=system:monitoring", "--serviceaccount="+w.namespace+":scraper")
	return strings.TrimSpace(w.kubectl("create", "token", "scraper"))
}

func TestEndpointsOfAStandbyReplica(t *testing.T) {
	for _, binary := range []string{"scheduler", "controller"} {
		t.Run(binary, func(t *testing.T) {
			w := emptyWorld(t)
			port := w.freePort()
			process := w.run(binary, "--kubeconfig="+cluster.Kubeconfig, "--bind-address=127.0.0.1", "--secure-port="+port, "--logging-format=json")
			scraper := w.scraperToken()
			w.expectAnswer(port, "/healthz", "", http.StatusOK, "ok")
			w.expectAnswer(port, "/readyz", "", http.StatusOK, "ok")
			w.expectAnswer(port, "/metrics", "", http.StatusForbidden, "Forbidden")
			w.expectAnswer(port, "/metrics", scraper, http.StatusOK, "rest_client_requests_total")
			w.must(containsAll(process.Output(), `"msg":"`))
		})
	}
}

func TestStartUpWithoutTheLeasesNamespace(t *testing.T) {
	w := emptyWorld(t)
	for _, binary := range []string{"scheduler", "controller"} {
		w.expectStartFailure(w.run(binary, "--secure-port=0", "--kubeconfig="+cluster.Kubeconfig, "--leader-elect-resource-namespace=missing"),
			"the namespace missing of the lease does not exist")
	}
}

func TestStartUpWithoutTheDeviceAPI(t *testing.T) {
	w, old := installWorld(t, "runtime-config=resource.k8s.io/v1=false")
	w.must(old.InstallCRDs())
	for _, binary := range []string{"scheduler", "descheduler"} {
		w.expectStartFailure(w.run(binary, "--secure-port=0", "--leader-elect=false", "--kubeconfig="+old.Kubeconfig), "does not serve resource.k8s.io/v1")
	}
}
