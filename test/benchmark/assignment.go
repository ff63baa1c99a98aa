package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/prometheus/procfs"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

// podPatches matches the API server's counts of the patches to pods, which here only our controller sends.
var podPatches = regexp.MustCompile(`(?m)^apiserver_request_total\{.*resource="pods",.*subresource="",verb="PATCH".*\} (\d+)$`)

// sumMetric adds up the API server's series that a pattern matches. Its first group is the value.
func sumMetric(ctx context.Context, c *localcluster.Cluster, pattern *regexp.Regexp) float64 {
	return sumMatches(must(c.Core.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)), pattern)
}

func sumMatches(metrics []byte, pattern *regexp.Regexp) (sum float64) {
	for _, match := range pattern.FindAllSubmatch(metrics, -1) {
		sum += must(strconv.ParseFloat(string(match[1]), 64))
	}
	return sum
}

// measureAssignment runs the default install's controller and admission policies beside kube-scheduler.
func measureAssignment(ctx context.Context, rounds int) {
	const size, singles = 1000, 40
	b := &binder{Cluster: must(localcluster.StartWith(ctx))}
	defer func() { check(b.Stop()) }()
	must(b.RunAsShipped("controller", "--secure-port=0", "--routing-method=NodeAffinity"))
	check(b.GatePods(ctx, nil))
	createAll(ctx, b.Cluster, bindNodes, func(i int) client.Object { return newNode(i) })
	// The pods without a policy have no policy in their namespace to be matched against either.
	deploy := func(name string, pods int, ruled bool) app {
		a := newApp(metav1.NamespaceDefault, name, pods)
		if ruled {
			createAll(ctx, b.Cluster, 1, func(int) client.Object { return a.policy })
		}
		check(b.Create(ctx, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: a.rs.Namespace, Name: name}, Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(pods)), Selector: a.rs.Spec.Selector, Template: a.rs.Spec.Template,
		}}))
		return a
	}
	remove := func(a app) {
		check(errors.Join(client.IgnoreNotFound(b.Delete(ctx, a.policy)), b.DeleteAllOf(ctx, &appsv1.Deployment{}, client.InNamespace(a.rs.Namespace))))
		check(kube.Eventually(ctx, 5*time.Minute, func() error {
			if left := must(b.Core.CoreV1().Pods(a.rs.Namespace).List(ctx, metav1.ListOptions{Limit: 1})); len(left.Items) > 0 {
				return errors.New("pods are left")
			}
			return nil
		}))
	}
	writes, pods, names := &series{unit: "writes"}, &series{unit: "pods"}, 0
	burst := func(ruled bool) float64 {
		names++
		name := fmt.Sprint("burst-", names)
		binds, patches, start := b.watchBinds(ctx, "app="+name), sumMetric(ctx, b.Cluster, podPatches), time.Now()
		a := deploy(name, size, ruled)
		b.awaitBinds(binds, size)
		rate := size / time.Since(start).Seconds()
		check(kube.Eventually(ctx, time.Minute, func() error { return b.RolledOut(ctx, a.rs.Namespace, name) }))
		if ruled {
			check(kube.Eventually(ctx, time.Minute, func() error { return b.Satisfied(ctx, a.rs.Namespace, name, size) }))
			writes.add(sumMetric(ctx, b.Cluster, podPatches) - patches)
			pods.add(size)
		}
		remove(a)
		return rate
	}
	// oneByOne returns the median time from a scale-out by one pod to its bind.
	oneByOne := func(ruled bool) float64 {
		names++
		name, times := fmt.Sprint("single-", names), &series{}
		a := deploy(name, 0, ruled)
		for replicas := 1; replicas <= singles; replicas++ {
			time.Sleep(200 * time.Millisecond)
			binds, start := b.watchBinds(ctx, "app="+name), time.Now()
			check(b.Scale(ctx, a.rs.Namespace, name, replicas))
			b.awaitBinds(binds, 1)
			times.add(time.Since(start).Seconds() * 1000)
		}
		remove(a)
		return times.median()
	}

	// kube-scheduler's own rate limit is 50 requests a second. Without one, all the processes share the CPUs.
	for _, limit := range []struct{ words, qps, burst string }{{"at its default rate limit", "50", "100"}, {"with no rate limit to speak of", "5000", "5000"}} {
		scheduler := must(b.Run(stockScheduler, "--secure-port=0", "--leader-elect=false", "--kubeconfig="+b.Kubeconfig, "--kube-api-qps="+limit.qps, "--kube-api-burst="+limit.burst))
		oneByOne(true) // Both have filled their caches after this.
		ruled, free, added, allowed := &series{unit: "pods/s"}, &series{unit: "pods/s"}, &series{unit: "ms"}, &series{unit: "ms"}
		for range rounds {
			ruled.add(burst(true))
			free.add(burst(false))
			if limit.qps == "50" {
				added.add(oneByOne(true) - oneByOne(false))
				allowed.add(50)
			}
		}
		row("From creation to bind, a Deployment of 1,000 pods under a policy against none; kube-scheduler "+limit.words, ruled, free, atLeast(0.9))
		if len(added.values) > 0 {
			row("What assigning adds to an idle cluster's median pod, against the most allowed", added, allowed, atMost(1))
		}
		scheduler.Stop()
	}
	row("The controller's writes to pods in those bursts, against the pods", writes, pods, atMost(1))
}

func measureControllerMemory(ctx context.Context, rounds int) {
	b := newBinder(ctx, standingApps)
	defer func() { check(b.Stop()) }()
	empty := must(localcluster.StartAPIServer())
	defer func() { check(empty.Stop()) }()
	check(empty.InstallCRDs())
	createAll(ctx, empty, bindNodes, func(i int) client.Object { return newNode(i) })

	// resident waits for a process to have used no CPU to speak of for some seconds.
	resident := func(process *localcluster.Process) float64 {
		defer process.Stop()
		for before, used := -1.0, 0.0; used-before > 0.1; {
			time.Sleep(3 * time.Second)
			before, used = used, must(must(procfs.NewProc(process.Pid())).Stat()).CPUTime()
		}
		return residentMiB(process)
	}
	controller := func(c *localcluster.Cluster) float64 {
		return resident(must(c.Run("controller", "--secure-port=0", "--leader-elect=false", "--routing-method=NodeAffinity", "--kube-api-qps=2000", "--kubeconfig="+c.Kubeconfig)))
	}
	ours, stock, idle, bare := &series{unit: "MiB"}, &series{unit: "MiB"}, &series{unit: "MiB"}, &series{unit: "MiB"}
	controller(b.Cluster) // It writes every pod's deletion cost.
	for range rounds {
		ours.add(controller(b.Cluster))
		stock.add(resident(must(b.Run(stockScheduler, "--secure-port=0", "--leader-elect=false", "--config="+b.configs[stockScheduler]))))
	}
	check(b.DeleteAllOf(ctx, &v1alpha1.TopologySchedulingPolicy{}, client.InNamespace(metav1.NamespaceDefault)))
	controller(b.Cluster) // It removes them.
	for range rounds {
		idle.add(controller(b.Cluster))
		bare.add(controller(empty))
	}
	row("The controller's resident memory with 1,000 nodes, 20,000 pods and 1,000 policies, against kube-scheduler's", ours, stock, atMost(1))
	row("The same with no policy, against the controller with no policy and no pod", idle, bare, atMost(1.25))
}
