package assignment

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func TestTheEndOfAnEvacuationSendsNoPodAwayFromAStartingNode(t *testing.T) {
	policy := pt.Policy("web", "3/0").Fallback(time.Minute, "b")
	r := newRig(t.Context(), newChecker(t), policy, 3, []int{0, 0})
	r.nodes[0].CreationTimestamp, r.nodes[0].Status.Conditions = metav1.NewTime(r.now), nil
	evacuation := placement.CompileEvacuation(pt.Evacuation(corev1.LabelHostname, "other"))
	r.policy = placement.Cluster{Nodes: r.nodes, Evacuations: []placement.Evacuation{evacuation}}.Compile(policy.Obj())
	r.expectAfter(t, 2*time.Minute, "[0 0] [3 0] 0 0")

	r.policy = policy.Compile()
	r.expectAfter(t, time.Minute, "[0 0] [3 0] 0 0")

	r.nodes[0] = pt.ReadyNode("a", "a", 3)
	r.expectAfter(t, time.Minute, "[3 0] [0 0] 0 0")
}

func TestAWaitingPodTakesFreeCapacityInAnyPartOfItsDomain(t *testing.T) {
	// No one affinity covers the second domain: one node is in it for lack of a GPU, and the other because it is not a spot node.
	policy := pt.Policy("web", "0/1").Edit(func(spec *v1alpha1.TopologySchedulingPolicySpec) {
		spec.DeployPlacement[0].NodeSelector = &v1alpha1.LabelSelector{MatchLabels: map[string]v1alpha1.LabelValue{"spot": "true", "gpu": "true"}}
		spec.DeployPlacement[1].NodeSelector = &v1alpha1.LabelSelector{}
	})
	checker := newChecker(t)
	for node, want := range []string{"[1 0] [0 0] 0 0", "[0 1] [0 0] 0 1"} {
		t.Run(pt.Zone(node), func(t *testing.T) {
			r := newRig(t.Context(), checker, policy, 1, []int{0, 0})
			r.nodes[0].Labels["spot"], r.nodes[1].Labels["gpu"] = "true", "true"
			r.expectAfter(t, 10*time.Minute, "[0 0] [0 1] 0 0")

			r.nodes[node].Status.Allocatable = pt.ReadyNode("", "", 1).Status.Allocatable
			r.expectAfter(t, time.Minute, want)
		})
	}
}

func TestAWaitingPodGetsTheAffinityOfAWidenedSelector(t *testing.T) {
	selecting := func(labels map[string]v1alpha1.LabelValue) pt.PolicyBuilder {
		return pt.Policy("web", "1").Edit(func(spec *v1alpha1.TopologySchedulingPolicySpec) {
			spec.DeployPlacement[0].NodeSelector = &v1alpha1.LabelSelector{MatchLabels: labels}
		})
	}
	r := newRig(t.Context(), newChecker(t), selecting(map[string]v1alpha1.LabelValue{"pool": "web", "disk": "ssd"}), 1, []int{0})
	r.expectAfter(t, time.Minute, "[0] [1] 0 0")

	r.policy = selecting(map[string]v1alpha1.LabelValue{"pool": "web"}).Compile()
	r.expectAfter(t, time.Hour, "[0] [1] 0 1")
	if got := placement.AssignmentOf(r.pods[0]).Affinity.String(); got != "pool In [web]" {
		t.Errorf("the successor has the affinity %s", got)
	}
}
