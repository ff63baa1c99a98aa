package integration

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/app/command"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

// configure sets the cluster-wide settings until the scenario ends, and waits for the schedulers to follow.
func (w *world) configure(spec v1alpha1.SchedulerSpec, schedulers ...string) {
	w.Helper()
	w.must(cluster.Configure(w.Context(), spec))
	w.Cleanup(func() { w.must(cluster.Unconfigure(context.WithoutCancel(w.Context()))) })
	w.expectSettings(v1alpha1.ConditionProfileApplied, "InForce", append(schedulers, "super-scheduler")...)
}

func (w *world) expectSettings(conditionType, reason string, parts ...string) {
	w.Helper()
	w.eventually(func() error {
		message, err := cluster.SettingsCondition(w.Context(), conditionType, reason)
		if err != nil {
			return err
		}
		return containsAll(message, parts...)
	})
}

// createGlobal creates objects that outlast the namespace, and deletes them when the scenario ends.
func (w *world) createGlobal(objects ...client.Object) {
	w.Helper()
	for _, object := range objects {
		w.must(cluster.Create(w.Context(), object))
		w.Cleanup(func() {
			w.must(client.IgnoreNotFound(cluster.Delete(context.WithoutCancel(w.Context()), object, client.GracePeriodSeconds(0))))
		})
	}
}

// podsPerNode runs a Deployment of 12 pods that each take an eighth of a node, and returns how many the nodes get, most first.
func (w *world) podsPerNode(name string, edits ...templateEdit) []int {
	w.Helper()
	d := deployment(name, 12, append(edits, requesting("4"))...)
	w.create(d)
	w.eventually(func() error { return cluster.RolledOut(w.Context(), w.namespace, name) })
	counts := map[string]int{}
	for _, pod := range w.pods(web) {
		counts[pod.Spec.NodeName]++
	}
	w.delete(d)
	w.expect(web, "0/0/0")
	w.eventually(func() error {
		if left := len(w.pods(web)); left > 0 {
			return fmt.Errorf("%d pods are left", left)
		}
		return nil
	})
	return slices.SortedFunc(maps.Values(counts), func(a, b int) int { return b - a })
}

func TestProfilesChangeLive(t *testing.T) {
	w := newWorld(t)
	port, token := w.freePort(), w.scraperToken()
	w.run("scheduler", "--kubeconfig="+cluster.Kubeconfig, "--leader-elect=false", "--bind-address=127.0.0.1", "--secure-port="+port, "--config="+w.save(
		"{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, profiles: [{schedulerName: one}, {schedulerName: two}]}"))
	scorings := func() []string {
		_, text, err := w.get(port, "/metrics", token)
		w.must(err)
		return regexp.MustCompile(`(?m)^scheduler_framework_extension_point_duration_seconds_count\{extension_point="(Pre)?Score".*`).FindAllString(text, -1)
	}
	spread, packed := []int{2, 2, 2, 2, 2, 2}, []int{8, 4}
	expect := func(want []int, name string, edits ...templateEdit) {
		t.Helper()
		if diff := cmp.Diff(want, w.podsPerNode(name, edits...)); diff != "" {
			t.Errorf("%s: pods per node (-want +got):\n%s", name, diff)
		}
	}
	w.configure(v1alpha1.SchedulerSpec{}, "LowNodeUtilization", "one", "two")
	expect(spread, "low", scheduledBy("one"))

	w.configure(v1alpha1.SchedulerSpec{Profile: v1alpha1.HighNodeUtilization}, "HighNodeUtilization")
	for _, name := range []string{"one", "two", "super-scheduler"} {
		expect(packed, "high-"+name, scheduledBy(name))
	}
	preferring := w.podsPerNode("high-with-own-constraint", func(t *corev1.PodTemplateSpec) {
		t.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: &metav1.LabelSelector{MatchLabels: t.Labels},
		}}
	})
	if len(preferring) != 3 {
		t.Errorf("pods that ask to be spread by zone are %v, want one node in each", preferring)
	}

	w.configure(v1alpha1.SchedulerSpec{Profile: v1alpha1.NoScoring}, "NoScoring")
	w.expectAnswer(port, "/metrics", token, http.StatusOK, `extension_point="Score"`)
	before := scorings()
	w.podsPerNode("unscored", scheduledBy("two"))
	if diff := cmp.Diff(before, scorings()); diff != "" {
		t.Errorf("score plugins have run:\n%s", diff)
	}

	w.configure(v1alpha1.SchedulerSpec{Profile: v1alpha1.HighNodeUtilization})
	w.must(cluster.Unconfigure(t.Context()))
	w.eventually(func() error {
		if got := w.podsPerNode("deleted", scheduledBy("two")); !slices.Equal(got, spread) {
			return fmt.Errorf("without the object, the nodes get %v", got)
		}
		return nil
	})
}

func TestPoliciesHoldUnderEveryProfile(t *testing.T) {
	w := newWorld(t)
	leader := func() string {
		lease, err := cluster.Core.CoordinationV1().Leases(command.DefaultNamespace).Get(t.Context(), "super-scheduler", metav1.GetOptions{})
		w.must(err)
		return *lease.Spec.HolderIdentity
	}
	w.start(policy(), deployment("web", 9), "6/1/2")
	first := leader()
	for _, profile := range []v1alpha1.SchedulerProfile{v1alpha1.HighNodeUtilization, v1alpha1.NoScoring, v1alpha1.LowNodeUtilization} {
		w.scale("web", 90)
		w.configure(v1alpha1.SchedulerSpec{Profile: profile}, string(profile))
		w.settle("60/10/20")
		w.scaleThrough("1/0/0", "6/1/2")
	}
	if last := leader(); last != first {
		t.Errorf("the lease has passed from %s to %s", first, last)
	}
}

// addDevices gives a node devices of a new class, which also stands for an extended resource.
func (w *world) addDevices(node string, extended corev1.ResourceName) (class string) {
	w.Helper()
	meta := metav1.ObjectMeta{Name: w.namespace}
	w.createGlobal(
		&resourcev1.DeviceClass{ObjectMeta: meta, Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: new(string(extended))}},
		&resourcev1.ResourceSlice{ObjectMeta: meta, Spec: resourcev1.ResourceSliceSpec{
			Driver: "example.com", NodeName: &node, Pool: resourcev1.ResourcePool{Name: node, ResourceSliceCount: 1},
			Devices: []resourcev1.Device{{Name: "first"}, {Name: "second"}},
		}})
	return meta.Name
}

func TestDeviceAllocationCanBeDisabled(t *testing.T) {
	w := newWorld(t)
	const gpu = "example.com/gpu"
	withDevices := w.nodeName("b", 1)
	claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: "device"}}
	claim.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "one", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: w.addDevices(withDevices, gpu)}}}
	claiming := barePod("claiming", "web")
	claiming.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "device", ResourceClaimName: &claim.Name}}
	extended := func(name string) *corev1.Pod {
		pod := barePod(name, "web")
		pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{gpu: resource.MustParse("1")}
		return pod
	}
	allocated := func() bool {
		w.must(cluster.Get(t.Context(), client.ObjectKeyFromObject(claim), claim))
		return claim.Status.Allocation != nil
	}
	set := func(devices v1alpha1.Enablement) {
		w.configure(v1alpha1.SchedulerSpec{ProfileCustomizations: v1alpha1.ProfileCustomizations{DynamicResourceAllocation: devices}})
	}

	set(v1alpha1.Disabled)
	w.createPods(claim, claiming, extended("extended"), barePod("plain", "other"))
	w.expectWaiting(2, "dynamicResourceAllocation: Disabled")
	if allocated() {
		t.Error("the claim is allocated")
	}
	set(v1alpha1.Enabled)
	w.expect(web, "0/2/0")
	if !allocated() {
		t.Error("the claim is not allocated")
	}

	// A device plugin's resource of the same name is not dynamic.
	set(v1alpha1.Disabled)
	w.create(extended("from-a-plugin"))
	w.expectWaiting(1, "no device plugin for "+gpu)
	node := localcluster.Node(w.nodeName("c", 2), map[string]string{corev1.LabelTopologyZone: "c"})
	node.Status.Allocatable[gpu], node.Status.Capacity[gpu] = resource.MustParse("1"), resource.MustParse("1")
	w.create(node)
	w.expect(web, "0/2/1")

	// A policy passes over its first domain, whose devices are now of no use.
	w.deletePods(web)
	member := extended("member")
	member.Labels[v1alpha1.PolicyLabel] = "web"
	w.create(pt.Policy("web", "0/1/1").Obj(), member)
	w.expect(web, "0/0/1")
}

func TestSettingsAreFollowedOnceTheCRDIsThere(t *testing.T) {
	w, server := installWorld(t)
	w.must(server.InstallCRDs())
	w.kubectl("--kubeconfig="+server.Kubeconfig, "delete", "crd", v1alpha1.SchedulerResource.GroupResource().String())
	args := []string{"--kubeconfig=" + server.Kubeconfig, "--secure-port=0", "--leader-elect=false"}
	scheduler := w.run("scheduler", args...)
	w.run("controller", args...)
	pod := barePod("early", "web")
	pod.Namespace, pod.Spec.AutomountServiceAccountToken = metav1.NamespaceDefault, new(false)
	w.must(server.Create(t.Context(), localcluster.Node("only", nil)))
	w.must(server.Create(t.Context(), pod))
	w.eventually(func() error {
		w.must(server.Get(t.Context(), client.ObjectKeyFromObject(pod), pod))
		if pod.Spec.NodeName == "" {
			return errors.New("without the CRD, the pod is not bound")
		}
		return containsAll(scheduler.Output(), "The CRD is not installed")
	})

	w.must(server.InstallCRDs())
	w.must(server.Configure(t.Context(), v1alpha1.SchedulerSpec{Profile: v1alpha1.NoScoring}))
	expect := func(reason string) {
		t.Helper()
		w.eventually(func() error {
			_, err := server.SettingsCondition(t.Context(), v1alpha1.ConditionApplied, reason)
			return err
		})
	}
	expect("InForce")

	// Status says what is in force, not what is asked for.
	scheduler.Kill()
	w.must(server.Configure(t.Context(), v1alpha1.SchedulerSpec{Profile: v1alpha1.HighNodeUtilization}))
	expect("Switching")
	object, err := server.Settings(t.Context())
	w.must(err)
	if len(object.Status.Schedulers) != 1 || object.Status.Schedulers[0].Profile != v1alpha1.NoScoring {
		t.Errorf("the schedulers are %+v, want one that last had NoScoring", object.Status.Schedulers)
	}
	w.run("scheduler", args...)
	expect("InForce")
}
