package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

// ourWrites matches the API server's counts of the two requests that only our controller makes, failed ones too.
var ourWrites = regexp.MustCompile(`(?m)^apiserver_request_total\{.*(?:resource="pods",.*subresource="",verb="PATCH"|resource="topologyschedulingpolicies",.*subresource="status",verb="PUT").*\} (\d+)$`)

func measureController(ctx context.Context, rounds int) {
	const size, nodes = 1000, 60
	c := must(localcluster.Start(ctx))
	defer func() { check(c.Stop()) }()
	createAll(ctx, c, nodes, func(i int) client.Object { return newNode(i) })
	writes, pods := &series{unit: "writes"}, &series{unit: "pods"}
	for round := range rounds {
		a := newApp(metav1.NamespaceDefault, fmt.Sprint("app-", round), 1)
		a.rs.Spec.Template.Spec.SchedulerName = schedulerName
		objects := []client.Object{a.policy, &appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Namespace: a.rs.Namespace, Name: a.policy.Name}, Spec: appsv1.DeploymentSpec{Selector: a.rs.Spec.Selector, Template: a.rs.Spec.Template},
		}}
		for _, object := range objects { // The policy must be there first.
			createAll(ctx, c, 1, func(int) client.Object { return object })
		}
		settle := func(replicas int) float64 {
			check(c.Scale(ctx, a.rs.Namespace, a.policy.Name, replicas))
			check(kube.Eventually(ctx, 5*time.Minute, func() error {
				return errors.Join(c.RolledOut(ctx, a.rs.Namespace, a.policy.Name), c.Satisfied(ctx, a.rs.Namespace, a.policy.Name, replicas))
			}))
			time.Sleep(2 * time.Second) // The last status may wait a second.
			return sumMetric(ctx, c, ourWrites)
		}
		before := settle(1)
		counted := settle(size) - before
		if counted < size-1 {
			panic(fmt.Sprintf("only %v writes were counted, and each new pod needs one", counted))
		}
		writes.add(counted)
		pods.add(size - 1)
	}
	row("The controller's writes in a scale-out to 1,000, against the new pods", writes, pods)
}
