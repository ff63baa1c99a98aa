package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/app/command"
	"github.com/super-scheduling/super-scheduling/pkg/controllers/selectorcopy"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

var apiServerCPU = regexp.MustCompile(`(?m)^process_cpu_seconds_total (.+)$`)

// creationCost creates copies of a pod one by one, and returns the API server's CPU milliseconds for each.
func creationCost(ctx context.Context, c *localcluster.Cluster, template *corev1.Pod, pods, wantGates int) float64 {
	before := sumMetric(ctx, c, apiServerCPU)
	// Reading the metrics has a cost of its own.
	start := sumMetric(ctx, c, apiServerCPU)
	for range pods {
		pod := template.DeepCopy()
		pod.GenerateName = "pod-"
		check(c.Create(ctx, pod))
		if len(pod.Spec.SchedulingGates) != wantGates {
			panic(fmt.Sprintf("a pod has %d gates, not %d", len(pod.Spec.SchedulingGates), wantGates))
		}
	}
	return (sumMetric(ctx, c, apiServerCPU) - start - (start - before)) * 1000 / float64(pods)
}

func measureAdmission(ctx context.Context, rounds int) {
	const pods = 200
	c := must(localcluster.StartAPIServer())
	defer func() { check(c.Stop()) }()
	check(c.InstallCRDs())
	check(c.GatePods(ctx, nil))
	sizes := map[string]int{"one": 1, "many": 500}
	for namespace, policies := range sizes {
		check(c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
		createAll(ctx, c, policies, func(i int) client.Object { return newApp(namespace, fmt.Sprint("app-", i), 1).policy })
	}
	cost := func(namespace string, labels map[string]string) float64 {
		pod := bare(newApp(namespace, "app-0", 1).pod("", ""))
		pod.Labels = maps.Clone(labels)
		return creationCost(ctx, c, pod, pods, 1)
	}
	one, many, named := &series{unit: "ms"}, &series{unit: "ms"}, &series{unit: "ms"}
	for range rounds {
		one.add(cost("one", map[string]string{"app": "app-0"}))
		many.add(cost("many", map[string]string{"app": "app-0"}))
		named.add(cost("many", map[string]string{"app": "app-0", v1alpha1.PolicyLabel: "app-0"}))
	}
	row("The API server's CPU for a new pod beside 500 policies in its namespace, against one", many, one)
	row("Its CPU for a pod that names one of those 500 by label, against one policy", named, one)
}

// measureClusterAdmission creates a ReplicaSet's pods with and without a cluster policy in turn. The admission policies are installed throughout.
func measureClusterAdmission(ctx context.Context, c *localcluster.Cluster, rounds int) {
	const pods = 500
	check(c.InstallCRDs())
	check(c.GatePods(ctx, nil))
	check(c.CreateFile(ctx, "", c.Path("manifests/install/namespace.yaml")))
	check(c.Create(ctx, fleetNamespace(0)))
	selected, other := fleetApp(0, 1).pod("", ""), newApp(metav1.NamespaceDefault, "other", 1).pod("", "")

	// Admission also reads the controller's copy of the selectors. The controller must not go on to assign the pods, which costs the API server too.
	selectors := &corev1.PodTemplate{}
	check(c.Create(ctx, fleetPolicy()))
	controller := must(c.Run("controller", "--secure-port=0", "--leader-elect=false", "--kubeconfig="+c.Kubeconfig))
	check(kube.Eventually(ctx, time.Minute, func() error {
		return c.Get(ctx, client.ObjectKey{Namespace: command.DefaultNamespace, Name: selectorcopy.Name}, selectors)
	}))
	controller.Stop()
	selectors.UID, selectors.ResourceVersion = "", ""
	creationCost(ctx, c, selected, pods, 1) // The first pods fill the API server's caches.

	ruled, unselected, free := &series{unit: "ms"}, &series{unit: "ms"}, &series{unit: "ms"}
	for range rounds {
		ruled.add(creationCost(ctx, c, selected, pods, 1))
		unselected.add(creationCost(ctx, c, other, pods, 0))
		check(errors.Join(c.Delete(ctx, fleetPolicy()), c.Delete(ctx, selectors)))
		time.Sleep(time.Second) // Admission reads both from a cache.
		free.add(creationCost(ctx, c, selected, pods, 0))
		check(errors.Join(c.Create(ctx, fleetPolicy()), c.Create(ctx, selectors.DeepCopy())))
		time.Sleep(time.Second)
	}
	row("The API server's CPU for a new pod under a cluster policy, against no policy", ruled, free)
	row("Its CPU for a pod in a namespace that the cluster policy does not select, against no policy", unselected, free)
}
