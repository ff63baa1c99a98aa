package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"

	"github.com/super-scheduling/super-scheduling/apis/config"
	"github.com/super-scheduling/super-scheduling/pkg/multicluster"
	"github.com/super-scheduling/super-scheduling/pkg/multicluster/member"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

const (
	memberCount, nodesPerMember, podsPerNode = 10, 500, 30
	// forwarded is how many of each member's pods came from the upper cluster, and underWay how many more have not arrived.
	forwarded, underWay = 1500, 10
)

func pod(name, node, cpus string, phase corev1.PodPhase) *corev1.Pod {
	pod := pt.Pod(name, node, nil)
	pod.Labels["pod-template-hash"], pod.Status.Phase = "5d4f8c7b9", phase
	pod.Spec.Containers = []corev1.Container{{Name: "main", Image: "example.com/app", Resources: corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpus), corev1.ResourceMemory: resource.MustParse("1Gi")},
	}}}
	return pod
}

// serveMember stands in for the API server of a member in which nothing changes, and returns its kubeconfig.
func serveMember(b *testing.B) string {
	nodes, pods := &corev1.NodeList{}, &corev1.PodList{}
	for i := range nodesPerMember {
		nodes.Items = append(nodes.Items, *localcluster.Node(fmt.Sprint("node-", i), map[string]string{corev1.LabelTopologyZone: pt.Zone(i % 3)}))
		for j := range podsPerNode {
			pods.Items = append(pods.Items, *pod(fmt.Sprint("pod-", i*podsPerNode+j), fmt.Sprint("node-", i), "500m", corev1.PodRunning))
		}
	}
	server := serveLists(map[string]apiruntime.Object{"nodes": nodes, "pods": pods})
	b.Cleanup(server.Close)
	kubeconfig := filepath.Join(b.TempDir(), "kubeconfig")
	check(os.WriteFile(kubeconfig, fmt.Appendf(nil,
		"clusters: [{name: m, cluster: {server: %q}}]\ncontexts: [{name: m, context: {cluster: m}}]\ncurrent-context: m\n", server.URL), 0o600))
	return kubeconfig
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // The first leaves what pools hold.
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

// BenchmarkMembers runs Filter for one pod on every member's virtual node, one after another.
func BenchmarkMembers(b *testing.B) {
	metrics.Register()
	logger := logr.Discard()
	ctx, stop := context.WithCancel(klog.NewContext(b.Context(), logger))
	defer stop()
	args, kubeconfig := &config.MultiClusterSchedulingArgs{ClusterLabel: "clusterID", ClusterConfiguration: map[string]config.MemberCluster{}}, serveMember(b)
	upper, snapshot := schedulercache.New(ctx, nil, false), schedulercache.NewEmptySnapshot()
	for m := range memberCount {
		name := fmt.Sprint("member-", m)
		args.ClusterConfiguration[name] = config.MemberCluster{Name: name, KubeConfig: kubeconfig}
		upper.AddNode(logger, localcluster.Node(name, map[string]string{"type": "virtual-kubelet", "clusterID": name}))
		for i := range forwarded + underWay {
			p := pod(fmt.Sprint("pod-", i), name, "500m", corev1.PodRunning)
			if i >= forwarded {
				p = pod(fmt.Sprint("coming-", i), name, "500m", corev1.PodPending)
			}
			p.UID += types.UID(name)
			check(upper.AddPod(logger, p))
		}
	}
	check(upper.UpdateSnapshot(logger, snapshot))
	handle := must(frameworkruntime.NewFramework(ctx, nil, &schedulerconfig.KubeSchedulerProfile{},
		frameworkruntime.WithInformerFactory(informers.NewSharedInformerFactory(fake.NewClientset(), 0)), frameworkruntime.WithSnapshotSharedLister(snapshot)))

	before, members := liveHeap(), &multicluster.MemberClusters{}
	plugin := must(members.New(ctx, args, handle)).(fwk.FilterPlugin)
	for _, m := range members.All() {
		<-m.Tried()
		if m.State() != member.Ready {
			b.Fatalf("%s is %s", m.Name(), m.State())
		}
	}
	cycle := func(b *testing.B, pod *corev1.Pod, fits bool) {
		state := kubeframework.NewCycleState()
		for _, info := range must(snapshot.List()) {
			if status := plugin.Filter(ctx, state, pod, info); status.IsSuccess() != fits {
				b.Fatal(status)
			}
		}
	}
	small, huge := pod("small", "", "1", corev1.PodPending), pod("huge", "", "31", corev1.PodPending)
	cycle(b, small, true)
	perMember := (liveHeap() - before) / memberCount

	// changing has the held capacity of some members derived again for each pod, as a bind or a change in them does.
	changing := func(count int) func(*testing.B) {
		return func(b *testing.B) {
			for b.Loop() {
				for _, info := range must(snapshot.List())[:count] {
					info.(*kubeframework.NodeInfo).Generation++
				}
				cycle(b, small, true)
			}
			b.ReportMetric(perMember, "MiB/member")
		}
	}
	b.Run("one member has changed", changing(1))
	b.Run("every member has changed", changing(memberCount))
	b.Run("the pod fits nowhere", func(b *testing.B) {
		for b.Loop() {
			cycle(b, huge, false)
		}
	})
	// The pod has no host port, affinity or spread constraint, so PreFilter has skipped the host filters.
	args.HostFilters = []string{names.NodePorts, names.PodTopologySpread, names.InterPodAffinity}
	for name, plugin := range map[string]fwk.FilterPlugin{"one real node": plugin, "one real node with hostFilters": must(members.New(ctx, args, handle)).(fwk.FilterPlugin)} {
		b.Run(name, func(b *testing.B) {
			state, info := kubeframework.NewCycleState(), kubeframework.NewNodeInfo()
			state.SetSkipFilterPlugins(sets.New(args.HostFilters...))
			info.SetNode(localcluster.Node("real", nil))
			for b.Loop() {
				if status := plugin.Filter(ctx, state, small, info); status != nil {
					b.Fatal(status)
				}
			}
		})
	}
}
