package main

import (
	"context"
	"fmt"
	"os"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

const (
	smallGang, gpusPerNode                     = 4, 8
	heavyQueue, lightQueue                     = "heavy", "light"
	gpu                    corev1.ResourceName = "nvidia.com/gpu"
	// settleTime is how long a scheduler may bind nothing before it counts as done.
	settleTime = time.Minute
)

// contender is Volcano's scheduler or ours, on a real API server with empty nodes. Both get the same objects and the same client limits.
type contender struct {
	gangBench
	scheduler *localcluster.Process
	nodes     int
}

func newContender(ctx context.Context, nodes int, start func(*contender)) *contender {
	b := &binder{Cluster: must(localcluster.StartAPIServer()), free: newApp(metav1.NamespaceDefault, "free", 0), configs: map[string]string{}}
	c := &contender{gangBench: gangBench{b}, nodes: nodes}
	createAll(ctx, c.Cluster, nodes, func(i int) client.Object { return newNode(i) })
	start(c)
	for name, weight := range map[string]int32{heavyQueue: 2, lightQueue: 1} {
		queue := &volcano.Queue{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: volcano.QueueSpec{Weight: weight}}
		check(c.Create(ctx, queue))
		// Volcano's controller manager would do this. Its scheduler has no other use for it here.
		check(c.Status().Patch(ctx, queue, client.RawPatch(types.MergePatchType, []byte(`{"status": {"state": "Open"}}`))))
	}
	return c
}

func clientLimits() []string {
	return []string{fmt.Sprint("--kube-api-qps=", clientQPS), fmt.Sprint("--kube-api-burst=", clientQPS)}
}

// runVolcano uses the CRDs and the configuration of Volcano's chart. It logs less than the chart has it do, and no more than ours.
func (c *contender) runVolcano() {
	must(envtest.InstallCRDs(c.Config, envtest.CRDInstallOptions{Paths: []string{c.Path("bin/tools/volcano/crd/bases")}, ErrorIfPathMissing: true, MaxTime: time.Minute}))
	check(os.Setenv("DEBUG_SOCKET_DIR", c.Dir)) // It would leave a socket in /tmp.
	c.scheduler = must(c.Run("tools/vc-scheduler", append(clientLimits(),
		"--leader-elect=false", "--scheduler-conf="+c.Path("bin/tools/volcano/config/volcano-scheduler.conf"), "--kubeconfig="+c.Kubeconfig)...))
}

// runOurs also starts the controller, which admits groups and writes their status. Volcano's scheduler does that itself.
func (c *contender) runOurs() {
	check(c.InstallCRDs())
	check(c.InstallCRDs("batch"))
	c.configure(batchScheduler, string(must(os.ReadFile(c.Path("manifests/batch/scheduler-config.yaml")))))
	must(c.Run("controller", append(clientLimits(), "--batch", "--secure-port=0", "--leader-elect=false", "--kubeconfig="+c.Kubeconfig)...))
	c.scheduler = c.start(batchScheduler)
}

// gangSet is some gangs of one size, which go to the queues in turn.
type gangSet struct {
	name        string
	gangs, size int
	queues      []string
	takesGPUs   bool
}

func (s gangSet) group(gang int) string { return fmt.Sprint(s.name, "-", gang) }
func (s gangSet) queue(gang int) string { return s.queues[gang%len(s.queues)] }

// admit returns once the scheduler's side has admitted the PodGroups.
func (c *contender) admit(ctx context.Context, s gangSet) {
	createAll(ctx, c.Cluster, s.gangs, func(i int) client.Object {
		return &volcano.PodGroup{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: s.group(i), Labels: map[string]string{"app": s.name}},
			Spec:       volcano.PodGroupSpec{MinMember: int32(s.size), Queue: s.queue(i)},
		}
	})
	check(kube.Eventually(ctx, 2*time.Minute, func() error {
		groups := &volcano.PodGroupList{}
		check(c.List(ctx, groups, client.MatchingLabels{"app": s.name}))
		for _, g := range groups.Items {
			if g.Status.Phase != volcano.PodGroupInqueue {
				return fmt.Errorf("PodGroup %s is not admitted:\n%s", g.Name, c.Logs())
			}
		}
		return nil
	}))
}

func (c *contender) createPods(ctx context.Context, s gangSet) {
	createAll(ctx, c.Cluster, s.gangs*s.size, func(i int) client.Object {
		pod := bare(c.free.pod(fmt.Sprint(s.name, "-", i), "").DeepCopy())
		pod.Spec.SchedulerName, pod.Labels = "volcano", map[string]string{"app": s.name, "queue": s.queue(i / s.size)}
		if s.takesGPUs {
			pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{gpu: resource.MustParse("1")}
		}
		return kube.Volcano.Join(pod, s.group(i/s.size))
	})
}

// awaitIdle has the scheduler bind one pod, which shows that it has seen all earlier changes to pods.
func (c *contender) awaitIdle(ctx context.Context) {
	probe := gangSet{name: "probe", gangs: 1, size: 1, queues: []string{heavyQueue}}
	c.admit(ctx, probe)
	c.createPods(ctx, probe)
	c.await(ctx, probe.name, func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" })
	c.remove(ctx, probe)
}

func (c *contender) remove(ctx context.Context, s gangSet) {
	for _, kind := range []client.Object{&corev1.Pod{}, &volcano.PodGroup{}} {
		check(c.DeleteAllOf(ctx, kind, client.InNamespace(metav1.NamespaceDefault), client.MatchingLabels{"app": s.name}, client.GracePeriodSeconds(0)))
	}
}

// startGangs times gangs that all fit, from when the scheduler is shown their pods.
func (c *contender) startGangs(ctx context.Context, gangs, size int) gangRun {
	s := gangSet{name: fmt.Sprint("of-", size), gangs: gangs, size: size, queues: []string{heavyQueue}}
	c.admit(ctx, s)
	c.awaitIdle(ctx)
	run := c.timeAfter(ctx, s, gangs*size, func() { c.createPods(ctx, s) })
	if len(run.starts) < gangs {
		panic(fmt.Sprintf("only %d of %d gangs have started:\n%s", len(run.starts), gangs, c.Logs()))
	}
	c.remove(ctx, s)
	return run
}

// contend has two queues each wait for as many GPUs as some new nodes then bring. If the pods came last, both schedulers would
// lend the GPUs to whichever pods they saw first.
func (c *contender) contend(ctx context.Context, nodes int) gangRun {
	gpus := nodes * gpusPerNode
	s := gangSet{name: "contended", gangs: 2 * gpus / smallGang, size: smallGang, queues: []string{heavyQueue, lightQueue}, takesGPUs: true}
	c.admit(ctx, s)
	c.createPods(ctx, s)
	c.await(ctx, s.name, func(pod *corev1.Pod) bool { return len(pod.Status.Conditions) > 0 })
	c.awaitIdle(ctx)
	return c.timeAfter(ctx, s, gpus, func() {
		createAll(ctx, c.Cluster, nodes, func(i int) client.Object {
			node := newNode(c.nodes + i)
			node.Status.Capacity[gpu] = *resource.NewQuantity(gpusPerNode, resource.DecimalSI)
			node.Status.Allocatable = node.Status.Capacity
			return node
		})
	})
}

// timeAfter freezes the scheduler during a change, so that the speed of our own requests does not count. It then follows the binds of up to so many pods.
func (c *contender) timeAfter(ctx context.Context, s gangSet, pods int, change func()) gangRun {
	c.scheduler.Signal(syscall.SIGSTOP)
	change()
	binds := c.watchBinds(ctx, "app="+s.name)
	defer binds.Stop()
	start := time.Now()
	c.scheduler.Signal(syscall.SIGCONT)
	run, bound := gangRun{podsByQueue: map[string]int{}}, map[string]sets.Set[string]{}
	for run.pods < pods {
		pod := nextBind(binds)
		if pod == nil {
			break
		}
		group := pod.Annotations[volcano.KubeGroupNameAnnotationKey]
		if bound[group] == nil {
			bound[group] = sets.New[string]()
		}
		if !bound[group].Has(pod.Name) && bound[group].Insert(pod.Name).Len() == s.size {
			run.starts = append(run.starts, time.Since(start))
			run.pods += s.size
			run.podsByQueue[pod.Labels["queue"]] += s.size
		}
	}
	if run.pods == 0 {
		panic("no gang has started:\n" + c.Logs())
	}
	return run
}

// nextBind returns nil if none comes within settleTime.
func nextBind(binds watch.Interface) *corev1.Pod {
	select {
	case event := <-binds.ResultChan():
		pod, ok := event.Object.(*corev1.Pod)
		if !ok {
			panic(fmt.Sprint("the watch has failed: ", event.Object))
		}
		return pod
	case <-time.After(settleTime):
		return nil
	}
}
