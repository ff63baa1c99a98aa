// Package peers tests our binaries beside other projects' own binaries, on a real control plane. Run it with `make test-peers`.
package peers

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

const (
	namespace = metav1.NamespaceDefault
	patience  = 3 * time.Minute
)

// world is one scenario's cluster: the default install without our scheduler, and no node.
type world struct {
	*testing.T
	cluster *localcluster.Cluster
}

func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{T: t}
	var err error
	w.cluster, err = localcluster.StartWith(t.Context(), "controller")
	w.must(err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(w.cluster.Logs())
		}
		w.must(errors.Join(w.cluster.Failure(), w.cluster.Stop()))
	})
	_, schedulerErr := w.cluster.RunKubeScheduler()
	_, deschedulerErr := w.cluster.RunAsShipped("descheduler", "--secure-port=0", "--routing-method=NodeAffinity")
	w.must(errors.Join(schedulerErr, deschedulerErr, w.cluster.GatePods(t.Context(), nil)))
	return w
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
