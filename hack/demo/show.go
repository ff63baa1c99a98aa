package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/kube/podwatch"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

const (
	namespace = metav1.NamespaceDefault
	// ours and stock name the two Deployments. The policy has the name of ours.
	ours, stock = "web", "stock"
	patience    = time.Minute
)

// act is something done to both Deployments, and what ours must be afterwards.
type act struct {
	title string
	do    func(deployment string) error
	pods  int
	want  string
	// moves is how many of our pods the descheduler must move. All pods must be Ready meanwhile.
	moves int
}

func show(ctx context.Context, cluster *localcluster.Cluster) error {
	examples := map[string]string{ours: "manifests/examples/zones.yaml", stock: "manifests/examples/stock-spread.yaml"}
	fmt.Printf("\nLeft:  %s, a policy of 6/1/2.\nRight: %s, a spread constraint.\nkube-scheduler binds both.\n", examples[ours], examples[stock])
	for _, a := range []act{
		{"Create 9 replicas", func(d string) error { return cluster.CreateFile(ctx, namespace, cluster.Path(examples[d])) }, 9, "6/1/2", 0},
		{"Roll out a new version", func(d string) error { return cluster.Restart(ctx, namespace, d) }, 9, "6/1/2", 0},
		{"Scale in to 5", func(d string) error { return cluster.Scale(ctx, namespace, d, 5) }, 5, "3/1/1", 0},
		{"Edit the policy to 1/2/2 (stock spreading has nothing to edit)", func(d string) error { return reshape(ctx, cluster, d, 1, 2, 2) }, 5, "1/2/2", 2},
	} {
		if err := a.perform(ctx, cluster); err != nil {
			return fmt.Errorf("%s: %w", a.title, err)
		}
	}
	fmt.Println()
	return nil
}

func (a act) perform(ctx context.Context, cluster *localcluster.Cluster) error {
	fmt.Printf("\n%s\n", a.title)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	evictions, err := cluster.WatchEvictions(ctx, namespace)
	if err != nil {
		return err
	}
	watch, err := podwatch.Start(ctx, cluster.Client, namespace, ours)
	if err != nil {
		return err
	}
	if err := errors.Join(a.do(ours), a.do(stock)); err != nil {
		return err
	}
	settled := kube.Eventually(ctx, patience, func() error {
		if err := cluster.Failure(); err != nil {
			return kube.Final(err)
		}
		return errors.Join(cluster.RolledOut(ctx, namespace, ours), cluster.RolledOut(ctx, namespace, stock),
			cluster.Satisfied(ctx, namespace, ours, a.pods), noneReleased(ctx, cluster))
	})
	left, leftErr := cluster.Shape(ctx, namespace, "app="+ours, kube.Zones)
	right, rightErr := cluster.Shape(ctx, namespace, "app="+stock, kube.Zones)
	evicted, err := evictions.UpToNow(ctx)
	history, watchErr := watch.Stop(ctx)
	if err := errors.Join(leftErr, rightErr, err, watchErr); err != nil {
		return err
	}
	draw(left, right)
	if len(evicted) > 0 {
		fmt.Printf("  The descheduler moved %d pods, starting each replacement first. Fewest Ready at any moment: %d of %d.\n", len(evicted), history.LowestReady, a.pods)
	}
	if len(evicted) != a.moves {
		return errors.Join(fmt.Errorf("want %d evictions, but the API server has made %d", a.moves, len(evicted)), settled)
	}
	if a.moves > 0 && history.LowestReady < a.pods {
		return errors.Join(fmt.Errorf("want %d Ready pods throughout, but a watch has seen %d", a.pods, history.LowestReady), settled)
	}
	if left.String() != a.want {
		return errors.Join(fmt.Errorf("want %s, but the API server has %s", a.want, left), settled)
	}
	if placed := right.Counts[0] + right.Counts[1] + right.Counts[2]; placed != a.pods {
		return errors.Join(fmt.Errorf("want %d stock pods, but the API server has %s", a.pods, right), settled)
	}
	return settled
}

// noneReleased returns nil once every surge has ended. A Deployment's status does not count its released pods.
func noneReleased(ctx context.Context, cluster *localcluster.Cluster) error {
	released, err := cluster.Pods(ctx, namespace, v1alpha1.ReleasedLabel)
	if len(released) > 0 {
		return fmt.Errorf("%d pods are still moving", len(released))
	}
	return err
}

func reshape(ctx context.Context, cluster *localcluster.Cluster, deployment string, replicas ...int32) error {
	if deployment != ours {
		return nil
	}
	return kube.Edit(ctx, cluster.Client, namespace, ours, func(policy *v1alpha1.TopologySchedulingPolicy) {
		for i, n := range replicas {
			policy.Spec.DeployPlacement[i].Replicas = n
		}
	})
}

func draw(left, right kube.Shape) {
	const row = "  %-8s %-24s %s\n"
	bar := func(pods int) string {
		return fmt.Sprintf("%d %s", pods, strings.TrimSpace(strings.Repeat("■ ", pods)))
	}
	fmt.Printf(row, "", "super-scheduling", "stock spreading")
	for i, zone := range kube.Zones.Values {
		fmt.Printf(row, "zone "+zone, bar(left.Counts[i]), bar(right.Counts[i]))
	}
}
