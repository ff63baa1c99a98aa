package placement_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"pgregory.net/rapid"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

var (
	labelKeys   = []string{corev1.LabelTopologyZone, "pool", "disk"}
	labelValues = []string{"a", "b", "c"}
)

// everyNode has one for each combination of the keys: absent, with each value, or with a value that no selector names.
func everyNode() []*corev1.Node {
	nodes := []*corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: "node", Labels: map[string]string{}}}}
	for _, key := range labelKeys {
		for _, node := range nodes {
			for _, value := range append(labelValues, "other") {
				labelled := node.DeepCopy()
				labelled.Labels[key] = value
				nodes = append(nodes, labelled)
			}
		}
	}
	return nodes
}

func drawRequirements(t *rapid.T, least int) []v1alpha1.LabelSelectorRequirement {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) v1alpha1.LabelSelectorRequirement {
		r := v1alpha1.LabelSelectorRequirement{
			Key:      rapid.SampledFrom(labelKeys).Draw(t, "key"),
			Operator: rapid.SampledFrom([]metav1.LabelSelectorOperator{"In", "NotIn", "Exists", "DoesNotExist"}).Draw(t, "operator"),
		}
		if r.Operator == "In" || r.Operator == "NotIn" {
			r.Values = rapid.SliceOfNDistinct(rapid.SampledFrom([]v1alpha1.LabelValue{"a", "b", "c"}), 1, 2, rapid.ID).Draw(t, "values")
		}
		return r
	}), least, 2).Draw(t, "requirements")
}

// drawOverlappingPolicy mixes domains by value with domains by selector.
func drawOverlappingPolicy(t *rapid.T) *placement.Policy {
	b := pt.Policy("web", "1/1/1")
	for i := range b.Spec.DeployPlacement {
		if rapid.Bool().Draw(t, "has a selector") {
			b.Spec.DeployPlacement[i].NodeSelector = &v1alpha1.LabelSelector{MatchExpressions: drawRequirements(t, 0)}
		}
	}
	return b.Compile()
}

func drawPodWithAffinity(t *rapid.T) *corev1.Pod {
	pod := pt.Pod("pod", "", nil)
	var terms []corev1.NodeSelectorTerm
	for range rapid.IntRange(0, 2).Draw(t, "terms") {
		var term corev1.NodeSelectorTerm
		for _, r := range drawRequirements(t, 1) {
			converted := corev1.NodeSelectorRequirement{Key: r.Key, Operator: corev1.NodeSelectorOperator(r.Operator)}
			for _, value := range r.Values {
				converted.Values = append(converted.Values, string(value))
			}
			term.MatchExpressions = append(term.MatchExpressions, converted)
		}
		terms = append(terms, term)
	}
	if len(terms) > 0 {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms}}}
	}
	if rapid.Bool().Draw(t, "has a node selector") {
		pod.Spec.NodeSelector = map[string]string{"pool": "a"}
	}
	return pod
}

// mayRunOn is the judgement of the scheduler's own code.
func mayRunOn(t *rapid.T, pod *corev1.Pod, node *corev1.Node) bool {
	matches, err := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	if err != nil {
		t.Fatal(err)
	}
	return matches
}

func TestAffinitiesCoverTheirDomainAndNothingElse(t *testing.T) {
	all := everyNode()
	rapid.Check(t, func(t *rapid.T) {
		policy, present := drawOverlappingPolicy(t), rapid.SliceOfN(rapid.SampledFrom(all), 0, 8).Draw(t, "nodes")
		for domain := range policy.Domains {
			affinities := policy.Affinities(domain, slices.Values(present))
			inside := func(node *corev1.Node) bool { return policy.DomainOf(node) == domain }
			if possible := slices.ContainsFunc(all, inside); possible != (len(affinities) > 0) {
				t.Fatalf("domain %d can have a node: %t, and has the affinities %v", domain, possible, affinities)
			}
			for _, node := range all {
				covered := slices.ContainsFunc(affinities, func(a placement.Requirements) bool {
					return mayRunOn(t, placement.WithAffinity(pt.Pod("pod", "", nil), a), node)
				})
				if covered != inside(node) && (covered || slices.Contains(present, node)) {
					t.Fatalf("the affinities of domain %d are %v, and the node %v is in domain %d", domain, affinities, node.Labels, policy.DomainOf(node))
				}
			}
		}
	})
}

func TestAnAssignmentOnlyNarrowsAndCanBeSeenThrough(t *testing.T) {
	all := everyNode()
	rapid.Check(t, func(t *rapid.T) {
		policy, pod := drawOverlappingPolicy(t), drawPodWithAffinity(t)
		gated := pod.DeepCopy()
		gated.Spec.SchedulingGates, gated.Labels[v1alpha1.WaitingForLabel] = []corev1.PodSchedulingGate{{Name: v1alpha1.SchedulingGate}}, "controller"
		untouched := gated.DeepCopy()
		for domain := range policy.Domains {
			for _, affinity := range policy.Affinities(domain, slices.Values(all)) {
				want := placement.Assignment{Domain: policy.Domains[domain].Name, Affinity: affinity, Time: time.Unix(5, 7).UTC()}
				assigned := placement.Assign(gated, want)
				runsSomewhere := false
				for _, node := range all {
					runs := mayRunOn(t, assigned, node)
					if runs != (mayRunOn(t, pod, node) && affinity.Matches(node)) {
						t.Fatalf("with %s, the pod may run on %v: %t", affinity, node.Labels, runs)
					}
					runsSomewhere = runsSomewhere || runs
				}
				if affinity.CompatibleWith(pod) != runsSomewhere {
					t.Fatalf("with %s, the pod can run somewhere: %t", affinity, runsSomewhere)
				}
				if got := policy.AssignedDomain(assigned); got != domain {
					t.Fatalf("with %s, the pod is assigned to %d, want %d", affinity, got, domain)
				}
				diff := cmp.Diff(want, placement.AssignmentOf(assigned), cmpopts.EquateEmpty()) +
					cmp.Diff(pod.Spec, placement.WithoutAffinity(assigned).Spec, cmpopts.EquateEmpty()) + cmp.Diff(untouched, gated)
				if diff != "" {
					t.Fatal(diff)
				}
			}
		}
	})
}

func TestAnAssignmentIsVoidIfAnEditLetsThePodLandElsewhere(t *testing.T) {
	all := everyNode()
	rapid.Check(t, func(t *rapid.T) {
		before, after := drawOverlappingPolicy(t), drawOverlappingPolicy(t)
		for domain := range before.Domains {
			for _, affinity := range before.Affinities(domain, slices.Values(all)) {
				want := domain
				if slices.ContainsFunc(all, func(node *corev1.Node) bool { return affinity.Matches(node) && after.DomainOf(node) != domain }) {
					want = placement.Outside
				}
				pod := placement.Assign(pt.Pod("pod", "", nil), placement.Assignment{Domain: before.Domains[domain].Name, Affinity: affinity})
				if got := after.AssignedDomain(pod); got != want {
					t.Fatalf("with %s, the pod is now assigned to %d, want %d", affinity, got, want)
				}
			}
		}
	})
}

func TestAffinitiesUseTheZoneKeyThatNodesHave(t *testing.T) {
	const current, deprecated = corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone
	node := func(labels map[string]string) *corev1.Node {
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: labels}}
	}
	old, modern := node(map[string]string{deprecated: "a"}), node(map[string]string{current: "a"})
	for name, tc := range map[string]struct {
		key   string
		nodes []*corev1.Node
		want  []string
	}{
		"no nodes":             {deprecated, nil, []string{current}},
		"modern nodes":         {deprecated, []*corev1.Node{modern}, []string{current}},
		"old nodes":            {current, []*corev1.Node{old}, []string{deprecated}},
		"old nodes elsewhere":  {current, []*corev1.Node{node(map[string]string{deprecated: "b"})}, []string{deprecated}},
		"both kinds, most old": {current, []*corev1.Node{modern, old, old}, []string{deprecated, current}},
	} {
		b := pt.Policy("web", "1")
		b.Spec.TopologyKey = tc.key
		var want []string
		for _, key := range tc.want {
			want = append(want, key+" In [a]")
		}
		if got := b.Compile().Affinities(0, slices.Values(tc.nodes)); fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}
