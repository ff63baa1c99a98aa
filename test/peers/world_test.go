// Package peers tests our binaries beside other projects' own binaries, on a real control plane. Run it with `make test-peers`.
package peers

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/kube/podwatch"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

const (
	namespace    = metav1.NamespaceDefault
	patience     = 3 * time.Minute
	ourScheduler = "super-scheduler"
)

// slowStart annotates a pod that takes a while to become Ready, so that evicting too early would show as a dip.
var slowStart = map[string]string{localcluster.StartAfter: "1s"}

// method is a routing method.
type method string

const (
	byNodeAffinity method = "NodeAffinity"
	byScheduler    method = "Scheduler"
)

// world is one scenario's cluster.
type world struct {
	*testing.T
	cluster     *localcluster.Cluster
	method      method
	descheduler *localcluster.Process
}

// emptyWorld has our CRDs and roles, none of our binaries, no scheduler and no node.
func emptyWorld(t *testing.T) *world {
	t.Helper()
	w := &world{T: t}
	var err error
	w.cluster, err = localcluster.StartWith(t.Context())
	w.must(err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(w.cluster.Logs())
		}
		w.must(errors.Join(w.cluster.Failure(), w.cluster.Stop()))
	})
	return w
}

// newWorld has our controller and descheduler, the scheduler that binds a policy's pods under the method, and no node.
func newWorld(t *testing.T, m method) *world {
	t.Helper()
	w := emptyWorld(t)
	w.method = m
	if m == byScheduler {
		w.runAsShipped("controller", "--routing-method=Scheduler")
		w.runAsShipped("scheduler")
	} else {
		_, err := w.cluster.RunKubeScheduler()
		w.must(errors.Join(err, w.cluster.StartController(), w.cluster.GatePods(t.Context(), nil)))
	}
	w.runDescheduler()
	return w
}

func (w *world) runAsShipped(binary string, flags ...string) *localcluster.Process {
	w.Helper()
	process, err := w.cluster.RunAsShipped(binary, append(flags, "--secure-port=0")...)
	w.must(err)
	return process
}

func (w *world) runDescheduler(flags ...string) {
	w.Helper()
	w.descheduler = w.runAsShipped("descheduler", append(flags, "--routing-method="+string(w.method))...)
}

// deschedule starts a descheduler that runs one plugin. The earlier descheduler must be stopped.
func (w *world) deschedule(plugin, args string) {
	w.Helper()
	path := filepath.Join(w.TempDir(), "policy.yaml")
	w.must(os.WriteFile(path, fmt.Appendf(nil, `
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles: [{name: p, pluginConfig: [{name: %s, args: {%s}}], plugins: {balance: {enabled: [%[1]s]}}}]
`, plugin, args), 0o600))
	w.runDescheduler("--policy-config-file=" + path)
}

func (w *world) pods(selector string) []corev1.Pod {
	w.Helper()
	pods, err := w.cluster.Pods(w.Context(), namespace, selector)
	w.must(err)
	return pods
}

// watchPods follows an app's pods until the function that it returns is called.
func (w *world) watchPods(app string) (stop func() podwatch.History) {
	w.Helper()
	watch, err := podwatch.Start(w.Context(), w.cluster.Client, namespace, app)
	w.must(err)
	return func() podwatch.History {
		w.Helper()
		history, err := watch.Stop(w.Context())
		w.must(err)
		return history
	}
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
		if err := w.cluster.Failure(); err != nil {
			return kube.Final(err)
		}
		return check()
	}))
}

func (w *world) hasShape(app string, domains kube.Domains, want string) error {
	shape, err := w.cluster.Shape(w.Context(), namespace, "app="+app, domains)
	if err == nil && shape.String() != want {
		err = fmt.Errorf("the pods of %s are %s, want %s", app, shape, want)
	}
	return err
}

// expect waits for a Deployment to be available in a shape.
func (w *world) expect(app string, domains kube.Domains, want string) {
	w.Helper()
	w.eventually(func() error {
		return errors.Join(w.cluster.RolledOut(w.Context(), namespace, app), w.hasShape(app, domains, want))
	})
}

func (w *world) freePort() string {
	w.Helper()
	listener, err := new(net.ListenConfig).Listen(w.Context(), "tcp", "127.0.0.1:0")
	w.must(err)
	w.must(listener.Close())
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}
