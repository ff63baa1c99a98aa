package placement_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func TestDomainOf(t *testing.T) {
	mixed := pt.Policy("web", "1/1/1").Fallback(0, "d")
	mixed.Spec.DeployPlacement[1].NodeSelector = pt.Selector("spot", "true")
	oldKey := pt.Policy("web", "1/1").Edit(func(s *v1alpha1.TopologySchedulingPolicySpec) { s.TopologyKey = corev1.LabelFailureDomainBetaZone })
	const zone, oldZone = corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone
	for name, tc := range map[string]struct {
		policy pt.PolicyBuilder
		labels map[string]string
		want   int
	}{
		"a value before a selector":     {mixed, map[string]string{zone: "a", "spot": "true"}, 0},
		"a selector before a value":     {mixed, map[string]string{zone: "c", "spot": "true"}, 1},
		"a selector's name is no value": {mixed, map[string]string{zone: "b"}, placement.Outside},
		"a fallback that is not listed": {mixed, map[string]string{zone: "d"}, 3},
		"no label":                      {mixed, nil, placement.Outside},
		"the old key stands in":         {mixed, map[string]string{oldZone: "c"}, 2},
		"the new key stands in":         {oldKey, map[string]string{zone: "b"}, 1},
		"the policy's own key wins":     {oldKey, map[string]string{zone: "b", oldZone: "a"}, 0},
	} {
		if got := tc.policy.Compile().DomainOf(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: tc.labels}}); got != tc.want {
			t.Errorf("%s: got domain %d, want %d", name, got, tc.want)
		}
	}
}

func TestInvalidPolicyKeepsItsPods(t *testing.T) {
	policy := pt.Policy("web", "6/-1").Compile()
	if policy.Err == nil || !strings.Contains(policy.Err.Error(), "spec.deployPlacement[1]") {
		t.Errorf("got the error %v, want one that names the domain", policy.Err)
	}
	if got, _ := placement.NewPolicies(policy).Of(pt.Pod("p", "", nil)); got != policy {
		t.Error("its pod would be scheduled as if there were no policy")
	}
	if got := policy.Target(5); len(got) != 0 {
		t.Errorf("got the target %v, want none", got)
	}
}

func TestPolicyOfAPod(t *testing.T) {
	aged := func(b pt.PolicyBuilder, age time.Duration) *placement.Policy {
		b.CreationTimestamp = metav1.NewTime(time.Unix(1000, 0).Add(-age))
		return b.Compile()
	}
	tiers := pt.Policy("tiers", "1")
	tiers.Spec.LabelSelector = &v1alpha1.LabelSelector{MatchExpressions: []v1alpha1.LabelSelectorRequirement{{Key: "tier", Operator: metav1.LabelSelectorOpExists}}}
	empty := pt.Policy("empty", "1")
	empty.Spec.LabelSelector = &v1alpha1.LabelSelector{}
	policies := placement.NewPolicies(aged(pt.Policy("web", "1"), time.Second), aged(pt.Policy("a-young", "1").Selecting("app", "web"), 0), aged(tiers, time.Minute), aged(empty, time.Hour))

	naming := func(policy string) func(*corev1.Pod) {
		return func(pod *corev1.Pod) { pod.Labels[v1alpha1.PolicyLabel] = policy }
	}
	of := func(kind string) func(*corev1.Pod) {
		return func(pod *corev1.Pod) { pod.OwnerReferences = pt.ControlledBy("v1", kind, "owner") }
	}
	type edits = []func(*corev1.Pod)
	for name, tc := range map[string]struct {
		edits         edits
		want, wantErr string
	}{
		"the oldest selector":      {want: "web"},
		"an older expression":      {edits: edits{func(p *corev1.Pod) { p.Labels["tier"] = "x" }}, want: "tiers"},
		"the label beats age":      {edits: edits{naming("a-young")}, want: "a-young"},
		"empty selector, by label": {edits: edits{naming("empty")}, want: "empty"},
		"empty selects nothing":    {edits: edits{func(p *corev1.Pod) { p.Labels = nil }}},
		"another namespace":        {edits: edits{func(p *corev1.Pod) { p.Namespace = "other" }}},
		"a missing policy":         {edits: edits{naming("gone")}, wantErr: "policy gone does not exist"},
		"a selector that differs":  {edits: edits{naming("tiers")}, wantErr: "does not match its selector tier"},
		"a Job by selector":        {edits: edits{of("Job")}},
		"a Job by label":           {edits: edits{of("Job"), naming("web")}, want: "web"},
		"a DaemonSet by selector":  {edits: edits{of("DaemonSet")}},
		"a DaemonSet by label":     {edits: edits{of("DaemonSet"), naming("gone")}},
		"a mirror pod":             {edits: edits{func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: ""} }}},
	} {
		t.Run(name, func(t *testing.T) {
			pod := pt.Pod("p", "", nil)
			for _, edit := range tc.edits {
				edit(pod)
			}
			policy, err := policies.Of(pod)
			got := ""
			if policy != nil {
				got = policy.Name()
			}
			if got != tc.want || (err == nil) != (tc.wantErr == "") || (err != nil && !strings.Contains(err.Error(), tc.wantErr)) {
				t.Errorf("got %q and %v, want %q and %q", got, err, tc.want, tc.wantErr)
			}
		})
	}
}
