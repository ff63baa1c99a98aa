package e2e

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/test/kube"
)

// configure sets the Scheduler object, and waits until its status says that all of it is in force.
func (u *user) configure(spec v1alpha1.SchedulerSpec) {
	u.Helper()
	u.must(cluster.Configure(interrupted, spec))
	u.eventually(func() error {
		_, err := cluster.SettingsCondition(interrupted, v1alpha1.ConditionApplied, "InForce")
		return err
	})
}

// placeOnce runs six pods of a new Deployment, and returns their nodes once it is gone again.
func (u *user) placeOnce(name, scheduler string, selector map[string]string) []string {
	u.Helper()
	d := kube.Deployment(u.namespace, name, 6, corev1.PodSpec{
		SchedulerName: scheduler, NodeSelector: selector,
		Containers: []corev1.Container{{Name: "main", Image: workloadImage, ImagePullPolicy: corev1.PullNever}},
	})
	u.must(cluster.Create(interrupted, d))
	u.eventually(func() error { return cluster.RolledOut(interrupted, u.namespace, name) })
	nodes := sets.New[string]()
	for _, pod := range u.pods(name) {
		nodes.Insert(pod.Spec.NodeName)
	}
	u.kubectl("delete", "deployment", name, "--cascade=foreground", "--namespace", u.namespace)
	return sets.List(nodes)
}

// followsTheSettings tries each setting on the pods of a scheduler name, and leaves the cluster as it was.
func followsTheSettings(scheduler string) func(*user) {
	return func(u *user) {
		defer func() { u.must(cluster.Unconfigure(interrupted)) }()
		expect := func(name string, selector map[string]string, holds func(nodes []string) bool) {
			u.Helper()
			if nodes := u.placeOnce(name, scheduler, selector); !holds(nodes) {
				u.Errorf("the pods of %s ran on %v", name, nodes)
			}
		}
		only := func(selector string) func([]string) bool {
			name := u.kubectl("get", "nodes", "--selector", selector, "-o", "jsonpath={.items[*].metadata.name}")
			return func(nodes []string) bool { return strings.Join(nodes, " ") == name }
		}
		before := u.identities(ours)
		u.configure(v1alpha1.SchedulerSpec{Profile: v1alpha1.HighNodeUtilization})
		expect("packed", nil, func(nodes []string) bool { return len(nodes) == 1 })
		u.configure(v1alpha1.SchedulerSpec{Profile: v1alpha1.LowNodeUtilization})
		expect("spread", nil, func(nodes []string) bool { return len(nodes) > 1 })

		const zoneB, controlPlane = corev1.LabelTopologyZone + "=b", "node-role.kubernetes.io/control-plane"
		u.configure(v1alpha1.SchedulerSpec{Profile: v1alpha1.NoScoring, DefaultNodeSelector: zoneB})
		expect("selected", nil, only(zoneB))

		u.configure(v1alpha1.SchedulerSpec{MastersSchedulable: new(true)})
		expect("on-masters", map[string]string{controlPlane: "", "node-role.kubernetes.io/worker": ""}, only(controlPlane))
		u.configure(v1alpha1.SchedulerSpec{MastersSchedulable: new(false)})
		nodes, err := cluster.Core.CoreV1().Nodes().List(interrupted, metav1.ListOptions{LabelSelector: controlPlane + ",!node-role.kubernetes.io/worker"})
		u.must(err)
		if len(nodes.Items) != 1 || !strings.Contains(fmt.Sprint(nodes.Items[0].Spec.Taints), controlPlane) {
			u.Errorf("the control-plane node is not closed again: %+v", nodes.Items)
		}
		if after := u.identities(ours); fmt.Sprint(after) != fmt.Sprint(before) {
			u.Errorf("our pods have restarted: %v, then %v", before, after)
		}
	}
}
