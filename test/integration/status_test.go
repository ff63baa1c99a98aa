package integration

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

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
