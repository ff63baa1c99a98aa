package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/topologypolicy"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

const (
	podsPerApp, appsPerNamespace, nodesPerApp = 150, 10, 5
	// One app in skewEvery has skew pods too many in zone a, and so many too few in zone b.
	skewEvery, skew = 100, 10
	upstreamSpread  = "RemovePodsViolatingTopologySpreadConstraint"
)

// skewedCluster has policies, and for upstream's plugin a spread constraint on each pod that wants the same shape.
func skewedCluster(apps int, constrained bool) map[string]apiruntime.Object {
	nodes, pods, replicaSets, policies := &corev1.NodeList{}, &corev1.PodList{}, &appsv1.ReplicaSetList{}, &v1alpha1.TopologySchedulingPolicyList{}
	for i := range apps * nodesPerApp {
		nodes.Items = append(nodes.Items, *newNode(i))
	}
	for i := range apps {
		a := newApp(fmt.Sprint("team-", i/appsPerNamespace), fmt.Sprint("app-", i), podsPerApp)
		replicaSets.Items, policies.Items = append(replicaSets.Items, *a.rs), append(policies.Items, *a.policy)
		for j := range podsPerApp {
			node := (i*podsPerApp + j) % (len(nodes.Items) / zones * zones)
			if i%skewEvery == 0 && j < skew*zones && j%zones == 1 {
				node--
			}
			pod := pt.Ready(a.pod(fmt.Sprint("pod-", len(pods.Items)), nodeName(node)))[0]
			if pod.Status.Phase = corev1.PodRunning; constrained {
				spread(pod)
			}
			pods.Items = append(pods.Items, *pod)
		}
	}
	return map[string]apiruntime.Object{"nodes": nodes, "pods": pods, "replicasets": replicaSets, "topologyschedulingpolicies": policies}
}

// timePasses returns the seconds of each dry pass of one plugin, with the caches filled. Each must find the skewed pods.
func timePasses(ctx context.Context, plugin string, apps, rounds int) *series {
	server := serveLists(skewedCluster(apps, plugin == upstreamSpread))
	defer server.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	dir := must(os.MkdirTemp("", "benchmark-"))
	defer func() { check(os.RemoveAll(dir)) }()
	policy := filepath.Join(dir, "policy.yaml")
	check(os.WriteFile(policy, fmt.Appendf(nil, "apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\nprofiles: [{name: p, plugins: {balance: {enabled: [%s]}}}]", plugin), 0o600))
	options, flags, printed := descheduler.NewOptions(), pflag.NewFlagSet("", pflag.ContinueOnError), &strings.Builder{}
	options.AddFlags(flags)
	check(flags.Parse([]string{"--dry-run", "--policy-config-file=" + policy}))
	d := must(descheduler.New(options, printed))
	check(d.Connect(ctx, &rest.Config{Host: server.URL, QPS: -1}))
	check(d.Start(ctx))
	seconds := &series{unit: "s"}
	for range rounds {
		printed.Reset()
		runtime.GC()
		start := time.Now()
		check(d.Once(ctx))
		seconds.add(time.Since(start).Seconds())
		if evictions := strings.Count(printed.String(), "would evict"); evictions < apps/skewEvery*skew {
			panic(fmt.Sprintf("%s would evict only %d pods:\n%s", plugin, evictions, printed))
		}
	}
	return seconds
}

func measureDescheduler(ctx context.Context, rounds int) {
	const apps = 1000
	ours := timePasses(ctx, topologypolicy.Name, apps, rounds)
	row("One descheduler pass, against upstream's spread plugin", ours, timePasses(ctx, upstreamSpread, apps, rounds), atMost(1))
	row("The same, against ours on a tenth of the cluster", ours, timePasses(ctx, topologypolicy.Name, apps/10, rounds), atMost(12))
}
