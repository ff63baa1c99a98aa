package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/manifests"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

const (
	bindNodes, standingPods, newPods, standingApps = 1000, 20_000, 1500, 1000
	ourScheduler, stockScheduler                   = "scheduler", "tools/kube-scheduler"
	// These are other configurations of our scheduler.
	unspreadScheduler, batchScheduler = "unspread", "batch"
	schedulerName                     = "super-scheduler"
	// clientQPS is also the burst.
	clientQPS = 5000
)

// binder is a real API server with nodes and pods, and no scheduler yet.
type binder struct {
	*localcluster.Cluster
	// ruled has a policy, and free has none.
	ruled, free app
	configs     map[string]string
}

func createAll(ctx context.Context, c *localcluster.Cluster, count int, object func(int) client.Object) {
	var creating errgroup.Group
	creating.SetLimit(16)
	for i := range count {
		creating.Go(func() error {
			o := object(i)
			o.SetUID("")
			return c.Create(ctx, o)
		})
	}
	check(creating.Wait())
}

// newBinder also binds the pods of some apps that have policies.
func newBinder(ctx context.Context, standing int) *binder {
	b := &binder{Cluster: must(localcluster.StartAPIServer()), configs: map[string]string{}}
	check(b.InstallCRDs())
	check(b.InstallCRDs("batch"))
	apps := []app{newApp(metav1.NamespaceDefault, "ruled", newPods), newApp(metav1.NamespaceDefault, "free", newPods)}
	for i := range standing {
		apps = append(apps, newApp(metav1.NamespaceDefault, fmt.Sprint("app-", i), standingPods/standingApps))
	}
	b.ruled, b.free = apps[0], apps[1]
	createAll(ctx, b.Cluster, bindNodes, func(i int) client.Object { return newNode(i) })
	createAll(ctx, b.Cluster, len(apps), func(i int) client.Object { return apps[i].rs })
	createAll(ctx, b.Cluster, len(apps), func(i int) client.Object { return apps[i].policy })
	check(b.Delete(ctx, b.free.policy))
	createAll(ctx, b.Cluster, standing*standingPods/standingApps, func(i int) client.Object {
		return apps[2+i%standing].pod(fmt.Sprint("pod-", i), nodeName((i/standing+i*20)%bindNodes)).DeepCopy()
	})
	b.configure(ourScheduler, string(manifests.SchedulerConfig))
	b.configure(unspreadScheduler, strings.Replace(string(manifests.SchedulerConfig), "multiPoint:\n", "multiPoint:\n      disabled: [{name: PodTopologySpread}]\n", 1))
	b.configure(batchScheduler, string(must(os.ReadFile(b.Path("manifests/batch/scheduler-config.yaml")))))
	b.configure(stockScheduler, "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\nprofiles: [{schedulerName: "+schedulerName+"}]\n")
	return b
}

func (b *binder) configure(scheduler, config string) {
	b.configs[scheduler] = filepath.Join(b.Dir, filepath.Base(scheduler)+".yaml")
	check(os.WriteFile(b.configs[scheduler], fmt.Appendf(nil, "%sclientConnection: {kubeconfig: %q, qps: %d, burst: %[3]d}\n", config, b.Kubeconfig, clientQPS), 0o600))
}

// start runs a scheduler that has been configured.
func (b *binder) start(scheduler string) *localcluster.Process {
	binary := ourScheduler
	if scheduler == stockScheduler {
		binary = stockScheduler
	}
	return must(b.Run(binary, "--secure-port=0", "--leader-elect=false", "--config="+b.configs[scheduler]))
}

// bindRun is a scheduler's work on some pods, from its first bind to its last.
type bindRun struct {
	rate, residentMiB float64
	nodes             sets.Set[string]
	longestPause      time.Duration
}

type bindSeries struct{ rate, resident, nodes, pause series }

func (s *bindSeries) add(run bindRun) {
	s.rate.unit, s.resident.unit, s.nodes.unit, s.pause.unit = "pods/s", "MiB", "nodes", "s"
	s.rate.add(run.rate)
	s.resident.add(run.residentMiB)
	s.nodes.add(float64(run.nodes.Len()))
	s.pause.add(run.longestPause.Seconds())
}

// bind starts a scheduler on new pending pods of an app.
func (b *binder) bind(ctx context.Context, scheduler string, a app, edits ...func(*corev1.Pod) *corev1.Pod) bindRun {
	createAll(ctx, b.Cluster, newPods, func(i int) client.Object {
		pod := a.pod(fmt.Sprint("new-", i), "").DeepCopy()
		pod.Spec.SchedulerName = schedulerName
		for _, edit := range edits {
			pod = edit(pod)
		}
		return pod
	})
	own := "app=" + a.policy.Name
	binds := b.watchBinds(ctx, own)
	process := b.start(scheduler)
	run := b.awaitBinds(binds, newPods)
	run.residentMiB = residentMiB(process)
	process.Stop()
	check(b.Core.CoreV1().Pods(metav1.NamespaceDefault).DeleteCollection(ctx, metav1.DeleteOptions{GracePeriodSeconds: new(int64)}, metav1.ListOptions{LabelSelector: own}))
	return run
}

func residentMiB(process *localcluster.Process) float64 {
	return float64(must(must(procfs.NewProc(process.Pid())).Stat()).ResidentMemory()) / (1 << 20)
}

// watchBinds resumes, since the API server ends a watch that falls behind a burst.
func (b *binder) watchBinds(ctx context.Context, selector string) watch.Interface {
	pods := b.Core.CoreV1().Pods(metav1.NamespaceDefault)
	now := must(pods.List(ctx, metav1.ListOptions{Limit: 1})).ResourceVersion
	binds := must(watchtools.NewRetryWatcherWithContext(ctx, now, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector, options.FieldSelector = selector, "spec.nodeName!="
			return pods.Watch(ctx, options)
		},
	}))
	time.AfterFunc(10*time.Minute, binds.Stop)
	return binds
}

func (b *binder) awaitBinds(binds watch.Interface, pods int) bindRun {
	defer binds.Stop()
	run := bindRun{nodes: sets.New[string]()}
	var first, last time.Time
	for bound := sets.New[string](); bound.Len() < pods; {
		pod, ok := (<-binds.ResultChan()).Object.(*corev1.Pod)
		if !ok {
			panic(fmt.Sprintf("only %d pods were bound:\n%s", bound.Len(), b.Logs()))
		}
		bound.Insert(pod.Name)
		if first.IsZero() {
			first, last = time.Now(), time.Now()
		}
		run.nodes.Insert(pod.Spec.NodeName)
		run.longestPause, last = max(run.longestPause, time.Since(last)), time.Now()
	}
	run.rate = float64(pods-1) / last.Sub(first).Seconds()
	return run
}

func bare(pod *corev1.Pod) *corev1.Pod {
	pod.OwnerReferences = nil
	return pod
}

func measureBinds(ctx context.Context, rounds int) {
	b := newBinder(ctx, standingApps)
	defer func() { check(b.Stop()) }()
	var ruled, ruledUnspread, free, freeUnspread, stock, stockHard, bareFree, bareStock, bareBatch bindSeries
	for range rounds {
		ruled.add(b.bind(ctx, ourScheduler, b.ruled))
		ruledUnspread.add(b.bind(ctx, unspreadScheduler, b.ruled))
		stockHard.add(b.bind(ctx, stockScheduler, b.free, spread))
		free.add(b.bind(ctx, ourScheduler, b.free))
		freeUnspread.add(b.bind(ctx, unspreadScheduler, b.free))
		stock.add(b.bind(ctx, stockScheduler, b.free))
		bareStock.add(b.bind(ctx, stockScheduler, b.free, bare))
		bareFree.add(b.bind(ctx, ourScheduler, b.free, bare))
		bareBatch.add(b.bind(ctx, batchScheduler, b.free, bare))
	}
	row("Our scheduler binding a Deployment's pods under a policy, against kube-scheduler with a hard spread constraint", &ruled.rate, &stockHard.rate)
	row("Ours under a policy, against the same with PodTopologySpread off", &ruled.rate, &ruledUnspread.rate)
	row("Ours binding a Deployment's pods with no policy, against kube-scheduler", &free.rate, &stock.rate)
	row("Ours with no policy, against the same with PodTopologySpread off", &free.rate, &freeUnspread.rate)
	row("Ours binding pods with no owner and no policy, against kube-scheduler", &bareFree.rate, &bareStock.rate)
	row("Ours binding those on the batch profile, against the default profile", &bareBatch.rate, &bareFree.rate)
	row("Our scheduler's resident memory with 20,000 pods and 1,000 policies, against kube-scheduler's", &ruled.resident, &stock.resident)
}
