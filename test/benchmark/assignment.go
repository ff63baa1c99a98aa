package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
		ruled, free, ruledAlone, freeAlone := &series{unit: "pods/s"}, &series{unit: "pods/s"}, &series{unit: "ms"}, &series{unit: "ms"}
		for range rounds {
			ruled.add(burst(true))
			free.add(burst(false))
			if limit.qps == "50" {
				ruledAlone.add(oneByOne(true))
				freeAlone.add(oneByOne(false))
			}
		}
		row("From creation to bind, a Deployment of 1,000 pods under a policy against none; kube-scheduler "+limit.words, ruled, free)
		if len(ruledAlone.values) > 0 {
			row("From a scale-out by one pod to its bind in an idle cluster, under a policy against none", ruledAlone, freeAlone)
		}
		scheduler.Stop()
	}
	row("The controller's writes to pods in those bursts, against the pods", writes, pods)
}
