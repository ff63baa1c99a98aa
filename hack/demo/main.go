// Demo starts a local cluster and shows exact placement on it, or keeps the cluster running.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

func main() {
	sandbox := flag.Bool("sandbox", false, "Keep the cluster running until Ctrl-C.")
	flag.Parse()
	// Signals stay caught to the end, so that a second Ctrl-C does not cut the clean-up short.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := run(ctx, *sandbox)
	interrupted := ctx.Err() != nil
	stop()
	switch {
	case interrupted && !*sandbox:
		os.Exit(130)
	case err != nil && !errors.Is(err, context.Canceled):
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	case !*sandbox:
		fmt.Println("\nTry it yourself: make sandbox")
	}
}

func run(ctx context.Context, sandbox bool) (err error) {
	var cluster *localcluster.Cluster
	err = step("Starting a local control plane, our scheduler and our controller", func() (err error) {
		cluster, err = localcluster.Start(ctx)
		return err
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, step("Stopping the cluster", cluster.Stop)) }()

	if err := step("Adding six simulated nodes in zones a, b and c, kube-scheduler and our descheduler", func() error { return cluster.Furnish(ctx) }); err != nil {
		return err
	}
	if sandbox {
		return keepRunning(ctx, cluster)
	}
	return show(ctx, cluster)
}

func keepRunning(ctx context.Context, cluster *localcluster.Cluster) error {
	fmt.Printf(`
The cluster runs until you press Ctrl-C, or one of its processes ends.
Its logs are beside the kubeconfig. In another terminal:

  export KUBECONFIG=%s
  export PATH=%s:%s:$PATH
  kubectl apply -f manifests/examples/zones.yaml
  kubectl topology status

`, cluster.Kubeconfig, cluster.Path("bin"), cluster.Path("bin/tools"))
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
			if err := cluster.Failure(); err != nil {
				return err
			}
		}
	}
}

func step(what string, do func() error) error {
	fmt.Printf("• %s ... ", what)
	if err := do(); err != nil {
		fmt.Println("✗")
		return err
	}
	fmt.Println("✓")
	return nil
}
