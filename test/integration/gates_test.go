package integration

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

func TestUninstallLeavesNoGate(t *testing.T) {
	for name, end := range map[string]func(*world){
		"unmark": func(w *world) {
			process := w.run("controller", "unmark", "--kubeconfig="+cluster.Kubeconfig)
			_, err := process.Wait(patience)
			w.must(errors.Join(err, containsAll(process.Output(), "pods unmarked: 13")))
			if left := w.kubectl("get", "pods", "-o", "yaml"); strings.Contains(left, v1alpha1.GroupName) {
				w.Errorf("something of ours is left:\n%s", left)
			}
		},
		"another method": func(w *world) { w.runController("--routing-method=Scheduler") },
	} {
		t.Run(name, func(t *testing.T) {
			w := byNodeAffinity.newWorld(t)
			w.create(policy().Capped().Obj(), deployment("web", 12))
			w.expectGated(3, v1alpha1.WaitingForSlot)
			w.stopController()
			held := barePod("held", "web")
			held.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/quota"}}
			w.createPods(held)
			end(w)
			w.eventually(func() error { return cluster.RolledOut(t.Context(), w.namespace, "web") })
			w.expectGated(0, "")
			w.must(containsAll(w.kubectl("get", "pod", "held", "-o", "jsonpath={.spec.schedulingGates}"), `[{"name":"example.com/quota"}]`))
		})
	}
}

// deleteEveryPolicy includes those of earlier scenarios, whose namespaces take a while to go.
func (w *world) deleteEveryPolicy() {
	w.Helper()
	policies := &v1alpha1.TopologySchedulingPolicyList{}
	w.must(cluster.List(w.Context(), policies))
	for _, policy := range policies.Items {
		w.must(client.IgnoreNotFound(cluster.Delete(w.Context(), &policy)))
	}
}

func TestAGatedPodWithoutAPolicyIsLetGo(t *testing.T) {
	w := byNodeAffinity.newWorld(t)
	w.stopController()
	w.create(policy().Obj(), deployment("web", 3))
	w.expectGated(3, v1alpha1.WaitingForController)
	w.deleteEveryPolicy()
	// With no policy in the cluster, the controller caches only the pods that have no node.
	controller := w.runController()
	w.eventually(func() error { return cluster.RolledOut(t.Context(), w.namespace, "web") })
	w.must(containsAll(controller.Output(), "cachesAllPods=false"))
	if labels := w.kubectl("get", "pods", "--show-labels"); strings.Contains(labels, v1alpha1.WaitingForLabel) {
		t.Errorf("the label is left:\n%s", labels)
	}

	// The first policy's pods are counted with those that run already.
	w.create(pt.Policy("web", "0/0/1").Obj())
	w.expectCondition("web", v1alpha1.ConditionSatisfied, v1alpha1.ReasonMisplaced)
	w.restart("web")
	w.settle("0/0/3")
}

func TestCostsOfAPolicyDeletedWithNoControllerAreRemoved(t *testing.T) {
	w := newWorld(t)
	w.start(policy(), deployment("web", 9), "6/1/2")
	w.stopController()
	w.deleteEveryPolicy()
	w.runController()
	w.expectCosts(map[string]string{})
}

func TestOnCallCanTellWhyAPodWaits(t *testing.T) {
	w := byNodeAffinity.newWorld(t)
	w.stopController()
	controller := w.runController()
	w.fill("b")
	w.create(policy().Obj(), deployment("web", 9))
	w.expect(web, "6/0/2 +1 pending")
	w.eventually(func() error {
		return containsAll(w.kubectl("describe", "pod", w.pendingPod()), v1alpha1.DomainAnnotation+": b", "WaitingForNode", "assigned the pod to zone b", "2 Insufficient cpu")
	})
	w.shows("explain "+w.pendingPod(), "assigned to b, and waiting for a node there", "Slot: 5 of 9, in b", "it fits on no node of b: 0/2 nodes fit: 2 Insufficient cpu")
	w.shows("plan -f "+w.file(pt.Policy("web", "7/0/2")), "No pod moves, and all fit")
	w.shows("plan -f "+w.file(policy()), "1 pod would be pending", "The shape is not reached")
	w.deletePods("app=filler")
	w.settle("6/1/2")
	if printed := w.topology("status"); strings.Contains(printed, "not running") {
		t.Errorf("a component that runs is called stopped:\n%s", printed)
	}

	// The policy stays Satisfied, and only the lease tells.
	controller.Kill()
	const stopped = "the controller is not running: its lease super-scheduling/super-scheduling-controller lapsed"
	w.shows("status", "9 of 9 pods ready in place", stopped)
	w.scale("web", 10)
	name := w.expectGated(1, v1alpha1.WaitingForController)[0].Name
	w.must(containsAll(w.kubectl("describe", "pod", name), "waiting-for=controller"))
	w.shows("explain "+name, "gated, and waiting for the controller", stopped)
	w.shows("status", "1 pending (1 gated)", "pods are gated, and wait for the controller")
	w.shows("plan -f "+w.file(policy()), stopped)
}

func TestExplainSaysThatTheSchedulerHasStopped(t *testing.T) {
	w := newWorld(t)
	config := w.save(`{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration,
leaderElection: {resourceNamespace: ` + w.namespace + `, resourceName: lease, leaseDuration: 3s, renewDeadline: 2s, retryPeriod: 500ms},
profiles: [{schedulerName: mortal, plugins: {multiPoint: {enabled: [{name: TopologyScheduling}]}}}]}`)
	scheduler := w.run("scheduler", "--secure-port=0", "--kubeconfig="+cluster.Kubeconfig, "--config="+config)
	w.start(policy(), deployment("web", 8, scheduledBy("mortal")), "5/1/2")
	scheduler.Kill()
	w.scale("web", 9)
	w.expect(web, "5/1/2 +1 pending")
	for _, command := range []string{"explain " + w.pendingPod(), "status"} {
		w.shows(command+" --scheduler-config "+config, "scheduler mortal is not running", "Its pods get no node")
	}
}

func TestBypassLetsPodsRunWithNoController(t *testing.T) {
	w := emptyWorld(t)
	server, err := localcluster.StartStock(t.Context())
	w.must(err)
	t.Cleanup(func() { w.must(server.Stop()) })
	w.must(server.InstallCRDs())
	w.install(server, "--set", "crds.install=false,scheduler.enabled=false")
	p, d := policy().Obj(), deployment("web", 3, scheduledBy(corev1.DefaultSchedulerName))
	p.Namespace, d.Namespace = metav1.NamespaceDefault, metav1.NamespaceDefault
	w.must(server.Create(t.Context(), p))
	isGated := func(want bool) func() error {
		return func() error {
			pod, err := server.Admit(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Labels: d.Spec.Template.Labels}})
			if err == nil && (len(pod.Spec.SchedulingGates) > 0) != want {
				err = fmt.Errorf("a new pod has the gates %v", pod.Spec.SchedulingGates)
			}
			return err
		}
	}
	w.eventually(isGated(true))
	// The chart's pods are simulated, and do nothing.
	w.must(server.Create(t.Context(), d))
	w.eventually(func() error {
		pods, err := server.Pods(t.Context(), d.Namespace, v1alpha1.WaitingForLabel)
		if err == nil && len(pods) != 3 {
			err = fmt.Errorf("%d pods are gated", len(pods))
		}
		return err
	})

	w.must(containsAll(w.topology("bypass", "--kubeconfig="+server.Kubeconfig), "Deleted the binding", "Lifted the gate from 3 pods"))
	w.must(isGated(false)())
	w.eventually(func() error { return server.RolledOut(t.Context(), d.Namespace, "web") })
	if code, _ := w.helm("upgrade", "super-scheduling", cluster.Path("manifests/charts/super-scheduling"), "--kubeconfig", server.Kubeconfig, "--namespace", "ours", "--reuse-values"); code != 0 {
		t.Fatal("the upgrade failed")
	}
	w.eventually(isGated(true))
}

func TestTheControllerMayWriteOnlyItsOwnFields(t *testing.T) {
	w := byNodeAffinity.worldWithoutScheduler(t)
	w.addZones()
	w.stopController()
	gated, plain := barePod("gated", "web"), barePod("plain", "other")
	gated.Spec.SchedulingGates, plain.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/quota"}}, []corev1.PodSchedulingGate{{Name: "example.com/quota"}}
	gated.Labels[v1alpha1.PolicyLabel] = "web"
	w.createPods(gated, plain)
	config, _, err := cluster.AddUser("system:serviceaccount:super-scheduling:super-scheduling-controller")
	w.must(err)
	config.QPS = -1
	api := kubernetes.NewForConfigOrDie(config).CoreV1()

	const affinity = `"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": [{"key": "a", "operator": "Exists"}]}]}}}`
	node := w.nodeName("a", 0)
	for _, tc := range []struct {
		name, patch string
		allowed     bool
	}{
		{"gated", `{"metadata": {"annotations": {"` + v1alpha1.DomainAnnotation + `": "a", "` + corev1.PodDeletionCost + `": "1"}, "labels": {"` + v1alpha1.WaitingForLabel + `": null}}}`, true},
		{"gated", `{"spec": {` + affinity + `, "schedulingGates": [{"$patch": "delete", "name": "` + v1alpha1.SchedulingGate + `"}]}}`, true},
		{"gated", `{"spec": {"schedulingGates": null}}`, false},
		{"gated", `{"spec": {"containers": [{"name": "main", "image": "example.com/other"}]}}`, false},
		{"gated", `{"spec": {"nodeSelector": {"a": "b"}}}`, false},
		{"gated", `{"spec": {"activeDeadlineSeconds": 1}}`, false},
		{"gated", `{"metadata": {"labels": {"app": null}}}`, false},
		// A mutating webhook may add an annotation to any of its writes.
		{"gated", `{"metadata": {"annotations": {"example.com/a": "b"}}}`, true},
		{"gated", `{"metadata": {"finalizers": ["example.com/a"]}}`, false},
		{"gated", `{"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "a", "uid": "a"}]}}`, false},
		{"plain", `{"spec": {` + affinity + `}}`, false},
		{node, `{"spec": {"taints": [{"key": "` + v1alpha1.PreemptionTaint + `", "effect": "NoSchedule"}]}}`, true},
		{node, `{"spec": {"taints": [{"key": "` + v1alpha1.PreemptionTaint + `", "effect": "NoExecute"}]}}`, false},
		{node, `{"spec": {"taints": [{"key": "example.com/a", "effect": "NoSchedule"}]}}`, false},
		{node, `{"spec": {"unschedulable": true}}`, false},
		{node, `{"metadata": {"labels": {"` + corev1.LabelTopologyZone + `": "b"}}}`, false},
	} {
		options := metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}
		if tc.name == node {
			_, err = api.Nodes().Patch(t.Context(), node, types.StrategicMergePatchType, []byte(tc.patch), options)
		} else {
			_, err = api.Pods(w.namespace).Patch(t.Context(), tc.name, types.StrategicMergePatchType, []byte(tc.patch), options)
		}
		if denied := err != nil && strings.Contains(err.Error(), "the controller may"); denied == tc.allowed || (tc.allowed && err != nil) {
			t.Errorf("%s, %s: got %v", tc.name, tc.patch, err)
		}
	}
	err = api.Pods(w.namespace).EvictV1(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: "plain"}})
	if !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), "only with preconditions") {
		t.Errorf("an eviction without preconditions: got %v", err)
	}
}

func TestAPodIsLetGoWhenItsPolicyGoesDuringAFailedWrite(t *testing.T) {
	w := byNodeAffinity.newWorld(t)
	var failing atomic.Bool
	failing.Store(true)
	w.decideThrough(w.proxy(func(response http.ResponseWriter, request *http.Request, apiServer http.Handler) {
		if failing.Load() && request.Method == http.MethodPatch && strings.Contains(request.URL.Path, "/pods/") {
			http.Error(response, "a webhook is down", http.StatusInternalServerError)
			return
		}
		apiServer.ServeHTTP(response, request)
	}))
	// With another policy left, the controller keeps its cache.
	w.create(pt.Policy("other", "1").Obj(), policy().Obj(), deployment("web", 2))
	w.expectEvent("AssignmentFailed")
	w.delete(w.policy("web"))
	failing.Store(false)
	w.eventually(func() error { return cluster.RolledOut(t.Context(), w.namespace, "web") })
}
