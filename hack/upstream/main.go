// Upstream checks that the scheduler which build.sh has built places pods as a policy says. Run it as `make verify-upstream`.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

const (
	patience = 2 * time.Minute
	want     = "6/1/2"
	// The profile has one of upstream's plugins too, whose arguments have been generated again.
	schedulerConfig = `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection: {leaderElect: false}
clientConnection: {kubeconfig: %q}
profiles:
- schedulerName: upstream
  plugins: {multiPoint: {enabled: [{name: TopologyScheduling}, {name: NodeResourcesAllocatable}]}}
`
)

// forUpstream gives our example upstream's API group and scheduler.
var forUpstream = strings.NewReplacer(v1alpha1.GroupName, "scheduling.x-k8s.io", "      containers:", "      schedulerName: upstream\n      containers:")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

// run uses a cluster that has none of our binaries and CRDs.
func run(ctx context.Context) error {
	cluster, err := localcluster.StartStock(ctx)
	if err != nil {
		return err
	}
	err = place(ctx, cluster)
	if err != nil {
		fmt.Fprintln(os.Stderr, cluster.Logs())
	}
	return errors.Join(err, cluster.Stop())
}

func place(ctx context.Context, cluster *localcluster.Cluster) error {
	crds := envtest.CRDInstallOptions{Paths: []string{cluster.Path("_output/upstream")}, ErrorIfPathMissing: true, MaxTime: patience}
	if _, err := envtest.InstallCRDs(cluster.Config, crds); err != nil {
		return err
	}
	zones, err := os.ReadFile(cluster.Path("manifests/examples/zones.yaml"))
	if err != nil {
		return err
	}
	example, config := filepath.Join(cluster.Dir, "zones.yaml"), filepath.Join(cluster.Dir, "upstream.yaml")
	if err := errors.Join(
		os.WriteFile(example, []byte(forUpstream.Replace(string(zones))), 0o600),
		os.WriteFile(config, fmt.Appendf(nil, schedulerConfig, cluster.Kubeconfig), 0o600),
	); err != nil {
		return err
	}
	if err := cluster.CreateFile(ctx, metav1.NamespaceDefault, example); err != nil {
		return err
	}
	if _, err := cluster.Run("dev/upstream-scheduler", "--secure-port=0", "--config="+config); err != nil {
		return err
	}
	return kube.Eventually(ctx, patience, func() error {
		if err := cluster.Failure(); err != nil {
			return kube.Final(err)
		}
		shape, err := cluster.Shape(ctx, metav1.NamespaceDefault, "app=web", kube.Zones)
		if err == nil && shape.String() != want {
			err = fmt.Errorf("the pods are %s, want %s", shape, want)
		}
		return errors.Join(err, cluster.RolledOut(ctx, metav1.NamespaceDefault, "web"))
	})
}
