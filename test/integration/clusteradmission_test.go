package integration

import (
	"errors"
	"fmt"
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

func clusterPolicySelecting(name string, namespaces, pods *v1alpha1.LabelSelector) *v1alpha1.ClusterTopologySchedulingPolicy {
	p := &v1alpha1.ClusterTopologySchedulingPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}}
	p.Spec.TopologySchedulingPolicySpec = policy().Spec
	p.Spec.NamespaceSelector, p.Spec.LabelSelector = *namespaces, pods
	return p
}

func replicaIn(namespace string, labels map[string]string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Labels: labels, OwnerReferences: pt.ControlledBy("apps/v1", "ReplicaSet", "owner")}}
}

func TestAdmissionRoutesExactlyThePodsOfClusterPolicies(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w, server := installWorld(t)
		w.must(server.InstallCRDs())
		w.install(server, "--set", "crds.install=false"+m.pick(",routing.method=Scheduler", ""))
		w.compareClusterAdmission(server, m, "ours")
	})
}

func TestClusterPoliciesMatchJustAfterAnAPIServerStarts(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		const own = "super-scheduling"
		c := startJustRestarted(t, m)
		w, ctx := c.w, t.Context()
		// Pod Security admission would refuse the pod that is tried there.
		w.must(kube.Edit(ctx, c.Client, "", own, func(namespace *corev1.Namespace) { namespace.Labels = nil }))
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: own, Name: "default"}}
		w.must(client.IgnoreAlreadyExists(c.Create(ctx, account)))
		// A policy in our own namespace shares the copy, and must not be taken for a cluster policy.
		namespaced := policy().Obj()
		namespaced.Namespace = own
		w.must(c.Create(ctx, namespaced))
		c.expectCopyIn(own, 1)
		w.compareClusterAdmission(c.Cluster, m, own)
		w.must(c.Delete(ctx, namespaced))
		c.expectCopyIn(own, 0)

		all := clusterPolicySelecting("all", &v1alpha1.LabelSelector{}, nil)
		w.must(c.Create(ctx, all))
		w.must(c.Delete(ctx, c.expectCopyIn(own, 1)))
		c.expectCopyIn(own, 1)
		if m == byNodeAffinity {
			expect := func(want string) {
				w.eventually(func() error {
					return w.checkRouting(c.Cluster, replicaIn(metav1.NamespaceDefault, nil), corev1.DefaultSchedulerName+want)
				})
			}
			expect(gatedPod)
			w.topology("bypass", "--kubeconfig="+c.Kubeconfig)
			expect(untouchedPod)
			c.installAdmission()
			expect(gatedPod)
		}

		// With no controller, as after an uninstall, the copy goes with the last policy.
		c.Controller.Stop()
		w.must(c.Delete(ctx, all))
		c.expectCopyIn(own, 0)
	})
}

// compareClusterAdmission checks that admission gates or routes the pods to which Policies.Of gives a cluster policy, and no others.
func (w *world) compareClusterAdmission(server *localcluster.Cluster, m method, ownNamespace string) {
	w.Helper()
	const untouched = corev1.DefaultSchedulerName + untouchedPod
	ctx, routed, all := w.Context(), m.pick(`super-scheduler [] "" 1`, corev1.DefaultSchedulerName+gatedPod), &v1alpha1.LabelSelector{}
	namespaces := []*corev1.Namespace{{ObjectMeta: metav1.ObjectMeta{Name: "kube-extra"}}}
	for i, labels := range labelsForSelectors() {
		namespaces = append(namespaces, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("team-%d", i), Labels: labels}})
	}
	for _, namespace := range namespaces {
		w.must(server.Create(ctx, namespace))
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, Name: "default"}}
		w.must(client.IgnoreAlreadyExists(server.Create(ctx, account)))
	}
	compare := func(pods []*corev1.Pod, policies ...*v1alpha1.ClusterTopologySchedulingPolicy) {
		w.Helper()
		var compiled []*placement.Policy
		for _, p := range policies {
			w.must(server.Create(ctx, p))
			compiled = append(compiled, placement.Cluster{Nodes: []*corev1.Node{localcluster.Node("a", map[string]string{p.Spec.TopologyKey: "a"})}}.CompileClusterPolicy(p))
		}
		index, matching := placement.NewIndex(compiled, namespaces), 0
		w.eventually(func() error {
			for _, pod := range pods {
				want := untouched
				if p, err := index.Of(pod); p != nil || err != nil {
					want = routed
					matching++
				}
				if err := w.checkRouting(server, pod, want); err != nil {
					return err
				}
			}
			return nil
		})
		if matching == 0 {
			w.Errorf("no pod matches %s", policies[0].Name)
		}
	}
	deleteAll := func() {
		w.Helper()
		w.must(server.DeleteAllOf(ctx, &v1alpha1.ClusterTopologySchedulingPolicy{}))
		w.eventually(func() error {
			var errs []error
			for _, labels := range labelsForSelectors() {
				errs = append(errs, w.checkRouting(server, replicaIn("team-0", labels), untouched))
			}
			return errors.Join(errs...)
		})
	}

	var pods []*corev1.Pod
	for _, namespace := range namespaces {
		for _, labels := range labelsForSelectors() {
			pods = append(pods, replicaIn(namespace.Name, labels))
		}
	}
	for name, selector := range selectorsOfEveryForm() {
		// Each selector picks pods in all namespaces, and then namespaces. No pod has the label idle.
		compare(pods, clusterPolicySelecting(name, all, selector))
		deleteAll()
		if selector != nil {
			compare(pods, clusterPolicySelecting(name, selector, nil), clusterPolicySelecting("idle", all, pt.Selector("idle", "")))
			deleteAll()
		}
	}

	pods = nil
	for _, labels := range []map[string]string{
		nil, {v1alpha1.PolicyLabel: ""}, {v1alpha1.PolicyLabel: "gone"}, {v1alpha1.IgnoreClusterPoliciesLabel: "true"},
		{v1alpha1.IgnoreClusterPoliciesLabel: "false"}, {v1alpha1.IgnoreClusterPoliciesLabel: "true", v1alpha1.PolicyLabel: ""},
	} {
		notController := pt.ControlledBy("apps/v1", "ReplicaSet", "owner")
		notController[0].Controller = nil
		for _, owners := range [][]metav1.OwnerReference{
			nil, notController, pt.ControlledBy("apps/v1", "ReplicaSet", "owner"), pt.ControlledBy("apps/v1", "StatefulSet", "owner"),
			pt.ControlledBy("apps.kruise.io/v1", "StatefulSet", "owner"), pt.ControlledBy("apps/v1", "DaemonSet", "owner"), pt.ControlledBy("batch/v1", "Job", "owner"),
		} {
			pods = append(pods, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team-0", Labels: maps.Clone(labels), OwnerReferences: owners}})
		}
	}
	// Two policies match, and a pod gets nothing twice.
	compare(append(pods, replicaIn(ownNamespace, nil), replicaIn(metav1.NamespaceSystem, nil)), clusterPolicySelecting("first", all, nil), clusterPolicySelecting("second", all, all))

	chosen, bound, inGang := replicaIn("team-0", nil), replicaIn("team-0", nil), replicaIn("team-0", map[string]string{"scheduling.x-k8s.io/pod-group": "group"})
	chosen.Spec.SchedulerName, bound.Spec.NodeName = "another", "node"
	w.must(errors.Join(w.checkRouting(server, chosen, "another"+m.pick(untouchedPod, gatedPod)), w.checkRouting(server, bound, untouched),
		w.checkRouting(server, inGang, m.pick(routed, untouched))))
	deleteAll()
}
