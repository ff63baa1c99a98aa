package integration

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func TestStatusNamesTheSchedulerOfMisplacedPods(t *testing.T) {
	w := newWorld(t)
	w.run("tools/kube-scheduler", "--kubeconfig="+cluster.Kubeconfig, "--secure-port=0", "--leader-elect=false")
	inB := func(t *corev1.PodTemplateSpec) {
		t.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: "b"}
	}
	w.create(policy().Capped().Obj(), deployment("web", 3, scheduledBy(corev1.DefaultSchedulerName), inB))
	w.expectCondition("web", v1alpha1.ConditionSatisfied, v1alpha1.ReasonAboveMaxReplicas,
		"zone b is above its maxReplicas of 1", "zone b has 3 pods too many", "schedulerName default-scheduler")
}

func TestStatusSuggestsTheDomainThatWasMeant(t *testing.T) {
	w := emptyWorld(t)
	w.addNodes("a", 1, map[string]string{corev1.LabelTopologyZone: "us-east-1a"})
	p := pt.Policy("web", "1")
	p.Spec.DeployPlacement[0].Name = "us-east1a"
	w.create(p.Obj(), deployment("web", 1))
	w.expectCondition("web", v1alpha1.ConditionDomainsFound, v1alpha1.ReasonDomainHasNoNodes, `zone us-east1a (did you mean "us-east-1a"?)`)
	w.expectCondition("web", v1alpha1.ConditionSatisfied, v1alpha1.ReasonDomainHasNoNodes, "no node is in zone us-east1a")
	w.addNodes("b", 1, map[string]string{corev1.LabelTopologyZone: "us-east1a"})
	w.expectCondition("web", v1alpha1.ConditionDomainsFound, v1alpha1.ReasonAllDomainsHaveNodes)
}

func TestOverlappingPoliciesSaySo(t *testing.T) {
	w := newWorld(t)
	w.start(policy(), deployment("web", 9), "6/1/2")
	younger := pt.Policy("web2", "3/3/3").Selecting("workload", "web").Obj()
	w.create(younger)
	w.expectCondition("web", v1alpha1.ConditionOverlapping, v1alpha1.ReasonSharedPods, "9 pods with the younger policy web2")
	w.expectCondition("web2", v1alpha1.ConditionOverlapping, v1alpha1.ReasonSharedPods, "9 pods with the older policy web")
	w.restart("web")
	w.settle("6/1/2")
	w.delete(younger)
	w.expectCondition("web", v1alpha1.ConditionOverlapping, v1alpha1.ReasonNoSharedPods)
}

func TestStatusNamesWhyPodsAreMisplaced(t *testing.T) {
	w := newWorld(t)
	w.fill("b")
	w.create(pt.Policy("web", "1/1").Fallback(0).Obj(), deployment("web", 2))
	w.expectCondition("web", v1alpha1.ConditionSatisfied, v1alpha1.ReasonMisplaced, "they fell back when zone b could not take them")
	w.shows("status web", "b has had no node for the policy's pods")

	w.reshape(pt.Policy("web", "1/1").Edit(func(spec *v1alpha1.TopologySchedulingPolicySpec) { spec.Rebalance = v1alpha1.RebalanceNever }))
	status := w.expectCondition("web", v1alpha1.ConditionSatisfied, v1alpha1.ReasonMisplaced, "only a restart of the workload restores the shape")
	if text := fmt.Sprint(status.Conditions); strings.Contains(text, "schedulerName") {
		t.Errorf("the scheduler is blamed: %s", text)
	}
}

func TestStatusPromisesNoMoveThatCannotHappen(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		w.start(pt.Policy("web", "2/0"), deployment("web", 2, func(t *corev1.PodTemplateSpec) {
			t.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: "a"}
		}), "2/0/0")
		w.reshape(pt.Policy("web", "1/1"))
		w.expectCondition("web", v1alpha1.ConditionSatisfied, v1alpha1.ReasonMisplaced, "their own node selector or affinity will not let them go to zone b")
	})
}

// The ReplicaSets are as Argo Rollouts leaves them after an abort: the youngest is at 0, and the stable one is scaled up again.
func TestAnAbortedArgoRolloutIsNotSatisfied(t *testing.T) {
	w := newWorld(t)
	w.cordon("a", true)
	owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "rollout"}}
	w.create(policy().Obj(), owner)
	for revision, replicas := range []int{9, 0} {
		d := deployment(fmt.Sprint("web-", revision), replicas)
		d.Annotations = map[string]string{"rollout.argoproj.io/revision": fmt.Sprint(revision + 1), "rollout.argoproj.io/desired-replicas": "9"}
		d.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap"))}
		w.create(&appsv1.ReplicaSet{ObjectMeta: d.ObjectMeta, Spec: appsv1.ReplicaSetSpec{Replicas: d.Spec.Replicas, Selector: d.Spec.Selector, Template: d.Spec.Template}})
	}
	w.expect(web, "0/1/2 +6 pending")
	w.expectCondition("web", v1alpha1.ConditionSatisfied, v1alpha1.ReasonPodsPending, "6 pods pending")
}

func TestACloneSetsPodsGetDeletionCosts(t *testing.T) {
	w := newWorld(t)
	w.create(pt.Policy("web", "1/1").Obj())
	pod := barePod("clone", "web")
	pod.OwnerReferences = pt.ControlledBy("apps.kruise.io/v1alpha1", "CloneSet", "web")
	w.createPods(pod)
	w.eventually(func() error { return containsAll(w.pods(web)[0].Annotations[corev1.PodDeletionCost], "200000") })
}
