package placement_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func evacuating(c placement.Cluster, key, value string) placement.Cluster {
	c.Evacuations = append(c.Evacuations, placement.CompileEvacuation(pt.Evacuation(key, value)))
	return c
}

func TestAnEvacuatedDomainPassesOnItsSlots(t *testing.T) {
	c := evacuating(clusterOf("a", "b", "c"), corev1.LabelTopologyZone, "b")
	for name, tc := range map[string]struct {
		policy pt.PolicyBuilder
		want   []int
	}{
		"in proportion":           {pt.Policy("web", "6/1/2"), []int{6, 0, 2}},
		"to a fallback domain":    {pt.Policy("web", "0/1").Fallback(0, "c"), []int{0, 0, 8}},
		"as far as caps allow":    {pt.Policy("web", "3/6").Capped(), []int{3, 5}},
		"not if it is the only":   {pt.Policy("web", "0/1"), []int{0, 8}},
		"not to one with no node": {pt.Policy("web", "0/1/0/1"), []int{0, 4, 0, 4}},
	} {
		if got := c.Compile(tc.policy.Obj()).Target(8); !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}

func TestAnEvacuationKeepsEverySlotAndMovesFewOtherPods(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b, c := pt.RandomPolicy(t, 4), clusterOf("a", "b", "c", "d", "e")
		gone, n := rapid.IntRange(0, len(b.Spec.DeployPlacement)-1).Draw(t, "evacuated"), rapid.IntRange(0, 30).Draw(t, "n")
		usual, during := c.Compile(b.Obj()), evacuating(c, corev1.LabelTopologyZone, pt.Zone(gone)).Compile(b.Obj())
		before, after := usual.Target(n), during.Target(n)
		if total(after) != total(before) || (before[gone] == 0 && !slices.Equal(before, after) && len(before) <= 3) {
			t.Fatalf("the target goes from %v to %v", before, after)
		}
		for d := range after {
			hasOpenSlot := d != gone && during.Has(placement.Slot{Domain: d, Index: after[d]})
			// Three or more domains that tie can change places.
			if (hasOpenSlot && after[gone] > 0) || (d != gone && after[d] < before[d]-min(max(len(before)-3, 0), 1)) {
				t.Fatalf("the target goes from %v to %v", before, after)
			}
		}
	})
}

func TestPoliciesDoNotAllEvacuateToOneDomain(t *testing.T) {
	c, inA := evacuating(clusterOf("a", "b", "c"), corev1.LabelTopologyZone, "b"), 0
	for i := range 1000 {
		inA += c.Compile(pt.Policy(fmt.Sprint("web", i), "1/1/1").Obj()).Target(3)[0]
	}
	if inA < 1450 || inA > 1550 {
		t.Errorf("%d of 3,000 pods go to zone a", inA)
	}
}

func TestPartOfADomainIsEvacuated(t *testing.T) {
	c := clusterOf("a", "a", "b")
	c.Nodes[0].Labels["pool"], c.Nodes[2].Labels["pool"] = "old", "new"
	policy := evacuating(c, "pool", "old").Compile(pt.Policy("web", "1/1").Obj())
	nodes := slices.Values(c.Nodes)
	affinity := policy.Affinities(0, nodes)[0]
	if policy.DomainOf(c.Nodes[0]) != placement.Outside || policy.DomainOf(c.Nodes[1]) != 0 || affinity.String() != corev1.LabelTopologyZone+" In [a], pool NotIn [old]" {
		t.Errorf("the nodes are in %d and %d, and new pods get %s", policy.DomainOf(c.Nodes[0]), policy.DomainOf(c.Nodes[1]), affinity)
	}
	for assigned, want := range map[int]int{len(affinity): 0, 1: placement.Outside} {
		pod := placement.Assign(podOf("web", ""), placement.Assignment{Domain: "a", Affinity: affinity[:assigned]})
		if got := policy.AssignedDomain(pod); got != 0 {
			t.Errorf("a new pod that is assigned %s counts in %d", affinity[:assigned], got)
		}
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable}}
		if got := policy.AssignedDomain(pod); got != want {
			t.Errorf("an unschedulable pod that is assigned %s counts in %d", affinity[:assigned], got)
		}
		pod.OwnerReferences = nil
		if got := policy.AssignedDomain(pod); got != 0 {
			t.Errorf("an unschedulable pod that nothing would replace is assigned %s, and counts in %d", affinity[:assigned], got)
		}
	}
	if c.Compile(pt.Policy("web", "1/1").Obj()).Refresh(policy) {
		t.Error("the evacuation does not change the policy")
	}
}

func TestASecondEvacuationDoesNotCancelTheFirst(t *testing.T) {
	c := evacuating(evacuating(clusterOf("a", "b", "c"), "image", "old"), corev1.LabelTopologyZone, "b")
	c.Nodes[0].Labels["image"], c.Nodes[2].Labels["image"], c.Evacuations[0].Object.CreationTimestamp = "old", "old", metav1.Unix(1, 0)
	if got := c.Compile(pt.Policy("web", "1/1/1").Obj()).Target(6); !slices.Equal(got, []int{3, 0, 3}) {
		t.Errorf("got %v", got)
	}
}

func TestAnEvacuatedDomainIsNotForgotten(t *testing.T) {
	object := pt.Policy("web", "1").Unnamed().Obj()
	object.Status.Discovered = &v1alpha1.DiscoveredDomains{TopologyKey: corev1.LabelTopologyZone, Domains: []v1alpha1.DiscoveredDomain{{Name: "a"}, {Name: "b", EmptySince: &metav1.Time{}}}}
	c := evacuating(clusterOf("a"), corev1.LabelTopologyZone, "b")
	if got := c.Compile(object).Discovered(object, c.Nodes, time.Unix(0, 0)).Domains; !slices.Equal(got, []v1alpha1.DiscoveredDomain{{Name: "a"}, {Name: "b"}}) {
		t.Errorf("got %v", got)
	}
}
