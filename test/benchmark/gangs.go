package main

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/test/kube"
)

// gangBench times a running scheduler from the moment that it is shown some pods. The first bind would come after a gang's plan.
type gangBench struct{ *binder }

func measureGangs(ctx context.Context, rounds int) {
	b := gangBench{newBinder(ctx, 0)}
	defer func() { check(b.Stop()) }()
	var stockSmall, small, stockLarge, large bindSeries
	for range rounds {
		stockSmall.add(b.place(ctx, stockScheduler, 2000, 0, nil))
		small.add(b.place(ctx, batchScheduler, 2000, 4, nil))
		stockLarge.add(b.place(ctx, stockScheduler, 1000, 0, nil))
		large.add(b.place(ctx, batchScheduler, 1000, 1000, nil))
	}
	row("500 gangs of 4, against kube-scheduler with the same pods and no gang", &small.rate, &stockSmall.rate)
	row("One gang of 1,000, against kube-scheduler with the same pods and no gang", &large.rate, &stockLarge.rate)
}

func measureWaitingGangs(ctx context.Context, rounds int) {
	b := gangBench{newBinder(ctx, 0)}
	defer func() { check(b.Stop()) }()
	var alone, beside bindSeries
	for round := range rounds {
		// The API server slows as its history grows, so each goes first in turn.
		for _, gangs := range [][]int{{0, 100}, {100, 0}}[round%2] {
			map[int]*bindSeries{0: &alone, 100: &beside}[gangs].add(b.place(ctx, batchScheduler, 1500, 0, b.churn(gangs)))
		}
	}
	row("Other pods beside 100 gangs that cannot start, against none", &beside.rate, &alone.rate)
}

// place binds pods in Volcano's gangs of a size, or in none. The function it may be given sets the scene, and returns what is to go on meanwhile.
func (b gangBench) place(ctx context.Context, scheduler string, pods, size int, scene func(context.Context) func(context.Context)) bindRun {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if scheduler == batchScheduler {
		controller := must(b.Run("controller", "--batch", "--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=500", "--kubeconfig="+b.Kubeconfig))
		defer controller.Stop()
	}
	process := b.start(scheduler)
	b.create(ctx, "ready", 1, 0, func(*corev1.Pod) {})
	b.await(ctx, "ready", func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" })
	meanwhile := func(context.Context) {}
	if scene != nil {
		meanwhile = scene(ctx)
	}

	process.Signal(syscall.SIGSTOP)
	b.create(ctx, "timed", pods, size, func(*corev1.Pod) {})
	watch := b.watchBinds(ctx, "app=timed")
	start := time.Now()
	process.Signal(syscall.SIGCONT)
	go meanwhile(ctx)
	run := b.awaitBinds(watch, pods)
	run.rate = float64(pods) / time.Since(start).Seconds()

	process.Stop()
	check(b.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(metav1.NamespaceDefault), client.GracePeriodSeconds(0)))
	check(b.DeleteAllOf(ctx, &volcano.PodGroup{}, client.InNamespace(metav1.NamespaceDefault)))
	return run
}

// create returns once the pods' groups are admitted.
func (b gangBench) create(ctx context.Context, name string, pods, size int, edit func(*corev1.Pod)) {
	group := func(i int) string { return fmt.Sprint(name, "-", i) }
	if size > 0 {
		createAll(ctx, b.Cluster, pods/size, func(i int) client.Object { return kube.Volcano.PodGroup(metav1.NamespaceDefault, group(i), size) })
	}
	createAll(ctx, b.Cluster, pods, func(i int) client.Object {
		pod := bare(b.free.pod(fmt.Sprint(name, "-", i), "").DeepCopy())
		pod.Spec.SchedulerName, pod.Labels = schedulerName, map[string]string{"app": name}
		if size > 0 {
			kube.Volcano.Join(pod, group(i/size))
		}
		edit(pod)
		return pod
	})
	check(kube.Eventually(ctx, time.Minute, func() error {
		groups := &volcano.PodGroupList{}
		check(b.List(ctx, groups))
		for _, g := range groups.Items {
			if g.Status.Phase != volcano.PodGroupInqueue {
				return fmt.Errorf("PodGroup %s is not admitted", g.Name)
			}
		}
		return nil
	}))
}

func (b gangBench) await(ctx context.Context, name string, holds func(*corev1.Pod) bool) {
	check(kube.Eventually(ctx, 2*time.Minute, func() error {
		for _, pod := range must(b.Pods(ctx, metav1.NamespaceDefault, "app="+name)) {
			if !holds(&pod) {
				return errors.New(b.Logs())
			}
		}
		return nil
	}))
}

// churn has some gangs of 4 wait for three nodes and a fourth that is taken. Meanwhile five pods end each second, and each end has them all planned again.
func (b gangBench) churn(gangs int) func(context.Context) func(context.Context) {
	return func(ctx context.Context) func(context.Context) {
		const ending = 100
		b.create(ctx, "ending", ending, 0, func(pod *corev1.Pod) { pod.Spec.NodeName = nodeName(0) })
		b.create(ctx, "stuck", 4*gangs, 4, func(pod *corev1.Pod) {
			pod.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("32")
			pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{
					Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{nodeName(0), nodeName(997), nodeName(998), nodeName(999)},
				}}}},
			}}}
		})
		b.await(ctx, "stuck", func(pod *corev1.Pod) bool { return len(pod.Status.Conditions) > 0 && pod.Spec.NodeName == "" })
		time.Sleep(2 * time.Second) // The controller reports them.
		return func(ctx context.Context) {
			ended := 0
			wait.UntilWithContext(ctx, func(ctx context.Context) {
				ended++
				if ended < ending { // The first stays. An error comes of the run being over.
					_ = b.Core.CoreV1().Pods(metav1.NamespaceDefault).Delete(ctx, fmt.Sprint("ending-", ended), *metav1.NewDeleteOptions(0))
				}
			}, 200*time.Millisecond)
		}
	}
}
