package main

import (
	"context"
	"fmt"
	"net/http/httptest"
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
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins/topologypolicy"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

const (
	podsPerApp, appsPerNamespace, nodesPerApp = 150, 10, 5
	// One app in skewEvery has skew pods too many in zone a, and so many too few in zone b.
	skewEvery, skew = 100, 10
	upstreamSpread  = "RemovePodsViolatingTopologySpreadConstraint"
)

// skewedCluster has policies, and for upstream's plugin a spread constraint on each pod that wants the same shape.
func skewedCluster(apps, skewed int, constrained bool) map[string]apiruntime.Object {
	nodes, pods, replicaSets, policies := &corev1.NodeList{}, &corev1.PodList{}, &appsv1.ReplicaSetList{}, &v1alpha1.TopologySchedulingPolicyList{}
	for i := range apps * nodesPerApp {
		nodes.Items = append(nodes.Items, *newNode(i))
	}
	for i := range apps {
		a := newApp(fmt.Sprint("team-", i/appsPerNamespace), fmt.Sprint("app-", i), podsPerApp)
		replicaSets.Items, policies.Items = append(replicaSets.Items, *a.rs), append(policies.Items, *a.policy)
		for j := range podsPerApp {
			node := (i*podsPerApp + j) % (len(nodes.Items) / zones * zones)
			if i%skewEvery == 0 && i/skewEvery < skewed && j < skew*zones && j%zones == 1 {
				node--
			}
			pod := pt.Ready(a.pod(fmt.Sprint("pod-", len(pods.Items)), nodeName(node)))[0]
			pod.Status.Phase = corev1.PodRunning
			if constrained {
				spread(pod)
			}
			pods.Items = append(pods.Items, *pod)
		}
	}
	return map[string]apiruntime.Object{"nodes": nodes, "pods": pods, "replicasets": replicaSets, "topologyschedulingpolicies": policies}
}

// passes times one plugin on one cluster.
type passes struct {
	plugin        string
	skewed        int
	server        *httptest.Server
	first, second *series
}

func newPasses(plugin string, apps, skewed int) *passes {
	return &passes{plugin, skewed, serveLists(skewedCluster(apps, skewed, plugin == upstreamSpread)), &series{unit: "s"}, &series{unit: "s"}}
}

// round starts a descheduler, lets its caches fill, and times two dry passes. Each must find the skewed pods.
func (p *passes) round(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	dir := must(os.MkdirTemp("", "benchmark-"))
	defer func() { check(os.RemoveAll(dir)) }()
	policy := filepath.Join(dir, "policy.yaml")
	check(os.WriteFile(policy, fmt.Appendf(nil, "apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\nprofiles: [{name: p, plugins: {balance: {enabled: [%s]}}}]", p.plugin), 0o600))
	options, flags, printed := descheduler.NewOptions(), pflag.NewFlagSet("", pflag.ContinueOnError), &strings.Builder{}
	options.AddFlags(flags)
	check(flags.Parse([]string{"--dry-run", "--policy-config-file=" + policy}))
	d := must(descheduler.New(options, printed))
	check(d.Connect(ctx, &rest.Config{Host: p.server.URL, QPS: -1}))
	check(d.Start(ctx))
	for _, seconds := range []*series{p.first, p.second} {
		printed.Reset()
		runtime.GC()
		start := time.Now()
		check(d.Once(ctx))
		seconds.add(time.Since(start).Seconds())
		if evictions := strings.Count(printed.String(), "would evict"); evictions < p.skewed*skew {
			panic(fmt.Sprintf("%s would evict only %d pods:\n%s", p.plugin, evictions, printed))
		}
	}
}

func measureDescheduler(ctx context.Context, rounds int) {
	const apps, skewed = 1000, 1000 / skewEvery
	ours, upstream := newPasses(topologypolicy.Name, apps, skewed), newPasses(upstreamSpread, apps, skewed)
	tenth, inShape := newPasses(topologypolicy.Name, apps/10, skewed/10), newPasses(topologypolicy.Name, apps, 0)
	for range rounds {
		for _, p := range []*passes{ours, upstream, tenth, inShape} {
			p.round(ctx)
		}
	}
	for _, p := range []*passes{ours, upstream, tenth, inShape} {
		p.server.Close()
	}
	row("The descheduler's first pass, against upstream's spread plugin", ours.first, upstream.first)
	row("Its first pass, against that on a tenth of the cluster", ours.first, tenth.first)
	row("Its second pass, with nothing changed and the same 100 moves to plan, against its first", ours.second, ours.first)
	row("Its second pass with every workload in shape, against its first", inShape.second, inShape.first)
}
