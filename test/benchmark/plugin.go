package main

import (
	"context"
	"fmt"
	"runtime"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/utils/clock"

	shipped "github.com/super-scheduling/super-scheduling/internal/scheduler/config"
	policyfake "github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned/fake"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/pkg/topologyscheduling"
)

const (
	snapshotNodes = 5000
	// filtered is how many of them the scheduler passes to Filter by default.
	filtered = 500
)

// bench is a scheduler on the shipped profile, whose cycles we run by hand.
type bench struct {
	apps     []app
	factory  informers.SharedInformerFactory
	cache    schedulercache.Cache
	snapshot *schedulercache.Snapshot
	ours     *topologyscheduling.TopologyScheduling
	stock    fwk.Plugin
	pods     int
}

func newBench(ctx context.Context, pods, policies int) *bench {
	b := &bench{}
	var replicaSets, objects []apiruntime.Object
	for i := range policies {
		a := newApp(pt.Namespace, fmt.Sprint("app-", i), 1_000_000)
		b.apps, replicaSets, objects = append(b.apps, a), append(replicaSets, a.rs), append(objects, a.policy)
	}
	client := fake.NewSimpleClientset(replicaSets...)
	b.factory = scheduler.NewInformerFactory(client, 0)
	ours := func(ctx context.Context, _ apiruntime.Object, handle fwk.Handle) (_ fwk.Plugin, err error) {
		b.ours, err = topologyscheduling.NewWithClient(ctx, handle, policyfake.NewSimpleClientset(objects...), clock.RealClock{})
		b.snapshot = handle.SnapshotSharedLister().(*schedulercache.Snapshot)
		b.stock = must(plugins.NewInTreeRegistry()[names.PodTopologySpread](ctx, &schedulerconfig.PodTopologySpreadArgs{DefaultingType: schedulerconfig.ListDefaulting}, handle))
		return b.ours, err
	}
	b.cache = must(scheduler.New(ctx, client, b.factory, nil, func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
		scheduler.WithProfiles(must(shipped.Load("")).Profiles...), scheduler.WithFrameworkOutOfTreeRegistry(frameworkruntime.Registry{topologyscheduling.Name: ours}))).Cache
	b.factory.Start(ctx.Done())
	b.factory.WaitForCacheSync(ctx.Done())
	for i := range snapshotNodes {
		b.cache.AddNode(klog.Background(), newNode(i))
	}
	for range pods {
		// Each app's pods go round the nodes, and so round the zones.
		check(b.cache.AddPod(klog.Background(), b.next(nodeName((b.pods/policies+b.pods%policies*33)%snapshotNodes))))
	}
	b.perPod(ctx, 1, b.runOurs) // The first cycle counts every pod.
	return b
}

// next returns a pod of the app whose turn it is.
func (b *bench) next(node string) *corev1.Pod {
	b.pods++
	return b.apps[b.pods%len(b.apps)].pod(fmt.Sprint("pod-", b.pods), node)
}

// cycle runs a plugin's phases for a pod, and returns the time that they took and a node that passed.
type cycle func(context.Context, *corev1.Pod, []fwk.NodeInfo) (time.Duration, string)

// perPod returns the milliseconds of a cycle. Between two, the pod is added to its node.
func (b *bench) perPod(ctx context.Context, cycles int, run cycle) float64 {
	runtime.GC()
	store := b.factory.Core().V1().Pods().Informer().GetStore()
	var total time.Duration
	for range cycles {
		pod := b.next("")
		check(store.Add(pod))
		check(b.cache.UpdateSnapshot(klog.Background(), b.snapshot))
		took, node := run(ctx, pod, must(b.snapshot.List()))
		bound := *pod
		total, bound.Spec.NodeName, bound.Spec.TopologySpreadConstraints = total+took, node, nil
		bound.Status.Conditions = scheduled
		check(store.Delete(pod))
		check(b.cache.AddPod(klog.Background(), &bound))
	}
	return total.Seconds() * 1000 / float64(cycles)
}

// sample returns the next nodes among those that PreFilter left, as the scheduler goes round them.
func (b *bench) sample(infos []fwk.NodeInfo, left *fwk.PreFilterResult) (sample []fwk.NodeInfo) {
	for i := b.pods * 7; len(sample) < filtered; i++ {
		if info := infos[i%len(infos)]; left.AllNodes() || left.NodeNames.Has(info.Node().Name) {
			sample = append(sample, info)
		}
	}
	return sample
}

func (b *bench) filter(ctx context.Context, plugin fwk.Plugin, state fwk.CycleState, pod *corev1.Pod, infos []fwk.NodeInfo) (time.Duration, string) {
	start := time.Now()
	left, status := plugin.(fwk.PreFilterPlugin).PreFilter(ctx, state, pod, infos)
	took := time.Since(start)
	if !status.IsSuccess() {
		panic(status)
	}
	sample, filter, passed := b.sample(infos, left), plugin.(fwk.FilterPlugin), fwk.NodeInfo(nil)
	start = time.Now()
	for _, info := range sample {
		if filter.Filter(ctx, state, pod, info).IsSuccess() {
			passed = info
		}
	}
	return took + time.Since(start), passed.Node().Name
}

func (b *bench) runOurs(ctx context.Context, pod *corev1.Pod, infos []fwk.NodeInfo) (time.Duration, string) {
	state := kubeframework.NewCycleState()
	took, node := b.filter(ctx, b.ours, state, pod, infos)
	start := time.Now()
	b.ours.PreEnqueue(ctx, pod)
	b.ours.SignPod(ctx, pod)
	b.ours.PreScore(ctx, state, pod, nil)
	check(b.ours.Reserve(ctx, state, pod, node).AsError())
	return took + time.Since(start), node
}

func (b *bench) runStock(ctx context.Context, pod *corev1.Pod, infos []fwk.NodeInfo) (time.Duration, string) {
	return b.filter(ctx, b.stock, kubeframework.NewCycleState(), spread(pod), infos)
}

func measurePlugin(ctx context.Context, rounds int) {
	small, large, many := newBench(ctx, 15_000, 1), newBench(ctx, 150_000, 1), newBench(ctx, 150_000, 1000)
	many.perPod(ctx, 1000, many.runOurs) // PreEnqueue holds each ReplicaSet's first pod.
	stock, ours, oursSmall, oursMany := &series{unit: "ms"}, &series{unit: "ms"}, &series{unit: "ms"}, &series{unit: "ms"}
	for range rounds {
		stock.add(large.perPod(ctx, 30, large.runStock))
		ours.add(large.perPod(ctx, 1000, large.runOurs))
		oursSmall.add(small.perPod(ctx, 1000, small.runOurs))
		oursMany.add(many.perPod(ctx, 1000, many.runOurs))
	}
	row("PodTopologySpread's time per pod for a hard constraint at 150,000 pods, against TopologyScheduling's for a policy", stock, ours)
	row("TopologyScheduling at 150,000 pods, against 15,000", ours, oursSmall)
	row("TopologyScheduling with 1,000 policies in turn, against one", oursMany, ours)
}
