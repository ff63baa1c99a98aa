// Package e2e tests a release on a real kind cluster, with pods that really run. Run it with `make e2e`.
package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"sigs.k8s.io/e2e-framework/pkg/env"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	"github.com/super-scheduling/super-scheduling/test/kindcluster"
	"github.com/super-scheduling/super-scheduling/test/kube"
)

var (
	root    string
	cluster *kindcluster.Cluster
	suite   env.Environment
	// interrupted ends on Ctrl-C or at the time limit. Tests then fail fast, and the cluster is still deleted.
	interrupted context.Context
)

// output returns a path in the directory where `make e2e` has put the release.
func output(elements ...string) string {
	return filepath.Join(append([]string{root, "_output", "e2e"}, elements...)...)
}

func TestMain(m *testing.M) {
	options := kindcluster.Options{Name: envconf.RandomName("e2e", 10)}
	flag.StringVar(&options.NodeImage, "node-image", "", "The node image, if not kind's default.")
	flag.BoolVar(&options.Offline, "offline", false, "The node image is the offline one.")
	flag.Parse()
	if err := run(m, options); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(m *testing.M, options kindcluster.Options) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	interrupted, stop = context.WithTimeout(ctx, time.Hour)
	defer stop()
	root, err = kube.RepositoryRoot()
	if err != nil {
		return err
	}
	if _, err := os.Stat(output("release")); err != nil {
		return fmt.Errorf("%w: run the suites with `make e2e`", err)
	}
	options.Definition, options.Kubeconfig = filepath.Join(root, "kind", "multi-region.yaml"), output("kubeconfig")
	cluster, err = kindcluster.New(interrupted, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Destroy()) }()

	suite = env.NewWithKubeConfig(options.Kubeconfig).Setup(func(ctx context.Context, _ *envconf.Config) (context.Context, error) {
		if err := cluster.Start(interrupted); err != nil {
			return ctx, err
		}
		return ctx, errors.Join(cluster.LoadImages(output("release")), cluster.LoadImages(output("images")))
	})
	if suite.Run(m) != 0 {
		return errors.Join(fmt.Errorf("the suites failed; the logs are in %s", output("logs")), cluster.CollectLogs(output("logs", "end")))
	}
	return nil
}

// step is one assessment of a feature. If it fails, the feature's later steps do not run.
type step struct {
	name string
	do   func(u *user)
}

// runFeature runs steps in a namespace of their own. After a failure it keeps the logs before anything is uninstalled.
func runFeature(t *testing.T, name string, steps ...step) {
	t.Helper()
	namespace := envconf.RandomName("e2e", 12)
	feature := features.New(name).Setup(func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		(&user{T: t}).kubectl("create", "namespace", namespace)
		return ctx
	})
	for _, s := range steps {
		feature.Assess(s.name, func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
			s.do(&user{T: t, namespace: namespace})
			return ctx
		})
	}
	suite.Test(t, feature.Teardown(func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		u := &user{T: t}
		if t.Failed() && interrupted.Err() == nil {
			t.Log(u.kubectl("get", "pods", "--all-namespaces", "-o", "wide"), u.kubectl("events", "--all-namespaces", "--types=Warning"))
			if err := cluster.CollectLogs(output("logs", strings.ReplaceAll(t.Name(), "/", "-"))); err != nil {
				t.Log("Some logs are missing:", err) // The offline image has no crictl.
			}
		}
		u.kubectl("delete", "namespace", namespace)
		return ctx
	}).Feature())
}
