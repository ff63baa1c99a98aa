package integration

import (
	"fmt"
	"path"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/test/kube"
)

// expectPods waits for the Ready pods of an app to have a shape.
func (n *newcomer) expectPods(app string, domains kube.Domains, want string) {
	n.Helper()
	n.eventually(func() error {
		shape, err := n.server.Shape(n.Context(), metav1.NamespaceDefault, "app="+app, domains)
		if err == nil && shape.String() != want {
			err = fmt.Errorf("%s: the pods of %s are %s, want %s", n.page, app, shape, want)
		}
		return err
	})
}

// runAFleet needs the sandbox's nodes with their capacity types: the first of each zone is on demand.
func (n *newcomer) runAFleet() {
	n.page = "docs/tasks/set-a-fleet-default.md"
	n.shell("kubectl delete deployments,tsp --all --cascade=foreground")
	n.write("even.yaml", n.take("name: even"))
	n.follow("kubectl label", "labeled")
	n.follow("kubectl topology plan", "Nothing was changed")
	n.follow("kubectl apply", "even created")
	n.await(n.take("kubectl get ctsp"), "IN-SHAPE", "a 0/0")
	n.write("db.yaml", n.take("kind: StatefulSet"))
	n.shell("kubectl apply -f db.yaml")
	n.expectPods("db", kube.Zones, "1/1/1")
	n.follow("kubectl create", "created")
	n.follow("kubectl autoscale", "autoscaled")
	n.expectPods("api", kube.Zones, "2/2/2")
	n.shell("kubectl wait --for=jsonpath={.status.workloads.inShape}=2 ctsp/even")
	n.shell(`kubectl patch hpa api --patch '{"spec": {"minReplicas": 3, "maxReplicas": 3}}'`)
	n.expectPods("api", kube.Zones, "1/1/1")

	n.leaveAZone()

	n.page = "docs/tasks/set-a-fleet-default.md"
	n.shell("kubectl delete hpa/api deployment/api statefulset/db ctsp/even --cascade=foreground")
	n.write("split.yaml", n.take("name: spot-split"))
	n.write("cart.yaml", n.take("name: cart"))
	n.shell("kubectl apply -f split.yaml; kubectl wait --for=jsonpath={.status.observedGeneration}=1 ctsp/spot-split; kubectl apply -f cart.yaml")
	types := kube.Domains{Key: capacityType, Values: []string{"on-demand", "spot"}}
	nodes := kube.Domains{Key: corev1.LabelHostname, Values: []string{"a-1", "b-1", "c-1", "a-2", "b-2", "c-2"}}
	n.expectPods("cart", nodes, "1/1/1/2/2/2")
	for _, step := range []struct{ replicas, shape string }{{"20", "6/14"}, {"10", "3/7"}, {"9", "3/6"}, {"5", "3/2"}, {"2", "2/0"}} {
		n.shell("kubectl wait --for=condition=Satisfied ctsp/spot-split; kubectl scale deployment/cart --replicas=" + step.replicas)
		n.expectPods("cart", types, step.shape)
		n.await("kubectl get ctsp", fmt.Sprintf("on-demand %s/%[1]s, spot %s/%[2]s True", path.Dir(step.shape), path.Base(step.shape)))
		if step.replicas == "9" {
			n.expectPods("cart", nodes, "1/1/1/2/2/2")
		}
	}
	n.shell("kubectl delete -f cart.yaml -f split.yaml")
}

func (n *newcomer) leaveAZone() {
	n.page = "docs/tasks/leave-a-zone.md"
	n.follow("--dry-run", "api")
	n.follow("--wait", "zone-b")
	n.expectPods("api", kube.Domains{Key: corev1.LabelTopologyZone, Values: []string{"b"}}, "0 +3 elsewhere")
	n.follow("-o wide", "True", "no pod of any policy is on the nodes")
	n.follow("kubectl delete", "deleted")
	n.expectPods("api", kube.Zones, "1/1/1")
	n.expectPods("db", kube.Zones, "1/1/1")

	n.shell("kubectl label nodes a-1 b-1 c-1 example.com/image=old")
	n.write("old-nodes.yaml", n.take("kind: TopologyEvacuation"))
	n.shell("kubectl apply -f old-nodes.yaml")
	n.follow("kubectl wait", "condition met")
	n.expectPods("api", kube.Domains{Key: corev1.LabelHostname, Values: []string{"a-2", "b-2", "c-2"}}, "1/1/1")
	n.shell("kubectl delete -f old-nodes.yaml")
}
