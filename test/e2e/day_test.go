package e2e

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/test/kube"
)

// day has everything on but member clusters, which batch excludes.
type day struct {
	chart string
	// steady are the pods of the StatefulSet and of the gang, which nothing that happens may replace.
	steady map[string]types.UID
}

func TestADayOfAPlatformTeam(t *testing.T) {
	outside, d := &user{T: t}, &day{chart: filepath.Join(t.TempDir(), "chart.tgz")}
	t.Cleanup(func() {
		outside.kubectl("uncordon", "--selector", notZoneA)
		outside.kubectl("delete", "--ignore-not-found", "-f", filepath.Join(root, "manifests", "crds", "batch"))
	})
	outside.run("cp", useChart(t), d.chart)
	runFeature(t, "all on",
		step{"installs", d.installs},
		step{"a web service, a StatefulSet and a gang start", unaided(d.start)},
		step{"a zone is lost and comes back", d.outage},
		step{"a node is overloaded", d.overload},
		step{"the profile is switched", unaided(d.switchProfile)},
		step{"the chart is upgraded", unaided(d.upgrade)},
		step{"an uninstall leaves the workloads, and nothing of ours on them or on nodes", d.uninstall},
	)
}

func (d *day) installs(u *user) {
	for _, node := range u.nodes("") {
		u.setLoad(&node, 0.1)
	}
	u.kubectl("label", "namespace", ours, "--overwrite", "pod-security.kubernetes.io/enforce=privileged")
	u.helm("install", ours, d.chart, "--wait", "--set", fixtureValues+",batch.enabled=true,routing.allPods=true,service.enabled=true,grafanaDashboard.enabled=true")
	u.awaitInstall()
}

func (d *day) start(u *user) {
	u.kubectl("apply", "--namespace", u.namespace, "-f", filepath.Join(root, "test", "e2e", "testdata", "day.yaml"))
	u.settle("web", kube.Zones, "3/2/1")
	u.kubectl("rollout", "status", "statefulset/db", "--namespace", u.namespace, "--timeout", patience.String())
	u.prints("Running 3", "get", "pg", "train", "-o", "jsonpath={.status.phase} {.status.running}")
	u.must(u.hasShape("db", kube.Zones, "2/0/1"))
	for _, app := range []string{"web", "db", "train"} {
		u.expectScheduler(app, "super-scheduler")
	}
	d.steady = d.steadyNow(u)
}

func (d *day) steadyNow(u *user) map[string]types.UID {
	pods := map[string]types.UID{}
	for _, pod := range slices.Concat(u.pods("db"), u.pods("train")) {
		pods[pod.Name] = pod.UID
	}
	return pods
}

func (d *day) expectSteady(u *user) {
	u.Helper()
	if diff := cmp.Diff(d.steady, d.steadyNow(u)); diff != "" {
		u.Errorf("pods of the StatefulSet or the gang were replaced:\n%s", diff)
	}
}

func (d *day) outage(u *user) {
	node := u.nodeOfZone("c").Name
	u.onNode(node, stopEverything)
	u.Cleanup(func() { u.onNode(node, "systemctl start kubelet") }) // Otherwise a failure leaves pods that cannot be deleted.
	u.awaitProbe("4/2/0")
	u.prints("no node is Ready in zone c", "get", "tsp", "web", "-o", "jsonpath={.status.conditions[*].message}")
	evictions, watch := u.watchEvictions(), u.watchPods("web")
	u.onNode(node, "systemctl start kubelet")
	u.reach("3/2/1")
	u.expectNoDip(watch, 6)
	u.expectEvictions(evictions, 1)
	d.expectSteady(u)
}

func (d *day) overload(u *user) {
	u.crowd("cache", corev1.Container{})
	evictions := u.watchEvictions()
	u.kubectl("uncordon", "--selector", notZoneA)
	u.setLoad(u.nodeOfZone("a"), 5)
	u.awaitTaints("a")
	u.eventually(func() error {
		if shape, err := cluster.Shape(interrupted, u.namespace, "app=cache", kube.Zones); err != nil || shape.Counts[0] != 1 {
			return errors.Join(err, fmt.Errorf("the pods of cache are %s, want one in zone a", shape))
		}
		return cluster.RolledOut(interrupted, u.namespace, "cache")
	})
	u.setLoad(u.nodeOfZone("a"), 0.1)
	u.awaitTaints()
	u.expectEvictions(evictions, 1)
	u.settle("web", kube.Zones, "3/2/1")
	d.expectSteady(u)
}

func (d *day) switchProfile(u *user) {
	u.configure(v1alpha1.SchedulerSpec{Profile: v1alpha1.HighNodeUtilization})
	if nodes := u.placeOnce("packed", "", nil); len(nodes) != 1 {
		u.Errorf("the pods ran on %v, want one node", nodes)
	}
	u.configure(v1alpha1.SchedulerSpec{Profile: v1alpha1.NoScoring})
	u.scale("web", 12)
	u.settle("web", kube.Zones, "6/4/2")
}

func (d *day) upgrade(u *user) {
	before := u.identities(u.namespace)
	u.helm("upgrade", ours, d.chart, "--wait", "--reuse-values", "--set", "scheduler.extraArgs={-v=1},controller.extraArgs={-v=1},descheduler.cmdOptions.v=1,loadwatcher.agent.extraArgs={-v=1}")
	u.awaitInstall()
	if diff := cmp.Diff(before, u.identities(u.namespace)); diff != "" {
		u.Errorf("running pods changed:\n%s", diff)
	}
	u.scale("web", 6)
	u.settle("web", kube.Zones, "3/2/1")
	u.restart("web")
	u.settle("web", kube.Zones, "3/2/1")
	u.expectNothingForbidden()
}

func (d *day) uninstall(u *user) {
	u.setLoad(u.nodeOfZone("b"), 2)
	u.awaitTaints("b")
	u.eventually(func() error {
		if marks := u.marks(); !slices.Equal(marks, []string{
			corev1.PodDeletionCost, v1alpha1.AddedAffinityAnnotation, v1alpha1.AssignedAtAnnotation, v1alpha1.DomainAnnotation, v1alpha1.LoadTaint, v1alpha1.ManagedCostAnnotation,
		}) {
			return fmt.Errorf("before the uninstall, the marks are %v", marks)
		}
		return nil
	})
	before := u.identities(u.namespace)
	u.helm("uninstall", ours, "--wait")
	if marks := u.marks(); len(marks) > 0 {
		u.Errorf("these are left: %v", marks)
	}
	after := u.identities(u.namespace)
	for _, pod := range slices.Concat(u.pods("web"), u.pods("cache"), u.pods("db"), u.pods("train")) {
		if restarts, runs := after[pod.UID]; !runs || restarts != before[pod.UID] {
			u.Errorf("pod %s has stopped or restarted", pod.Name)
		}
	}
	d.expectSteady(u)
	u.restart("web")
	u.eventually(func() error { return cluster.RolledOut(interrupted, u.namespace, "web") })
	u.expectScheduler("web", corev1.DefaultSchedulerName)
}

// marks returns the keys of all labels, annotations, finalizers and taints on nodes and pods that we may have put there.
func (u *user) marks() []string {
	u.Helper()
	keys := map[string]bool{}
	note := func(meta metav1.ObjectMeta) {
		for _, key := range slices.Concat(slices.Collect(maps.Keys(meta.Labels)), slices.Collect(maps.Keys(meta.Annotations)), meta.Finalizers) {
			keys[key] = true
		}
	}
	for _, node := range u.nodes("") {
		note(node.ObjectMeta)
		for _, taint := range node.Spec.Taints {
			keys[taint.Key] = true
		}
	}
	pods, err := cluster.Pods(interrupted, metav1.NamespaceAll, "")
	u.must(err)
	for _, pod := range pods {
		if pod.Namespace == ours {
			delete(pod.Labels, v1alpha1.IgnoreClusterPoliciesLabel) // It is in the templates of the chart's own pods.
		}
		note(pod.ObjectMeta)
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(keys)), func(key string) bool {
		return key != corev1.PodDeletionCost && !strings.Contains(key, v1alpha1.GroupName) && !strings.Contains(key, ours)
	})
}
