package placement_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/super-scheduling/super-scheduling/pkg/placement"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func TestOptions(t *testing.T) {
	policy := func() pt.PolicyBuilder { return pt.Policy("web", "6/1/2") }
	nodes := slices.Values([]*corev1.Node{pt.Node("a"), pt.Node("b"), pt.Node("c"), pt.Node("x")})
	steps := map[placement.Step]string{placement.OpenFixedSlot: ":fixed", placement.Pinned: ":pinned", placement.Fallback: ":fallback"}
	for name, tc := range map[string]struct {
		policy    pt.PolicyBuilder
		size      int
		placed    string
		applicant placement.Applicant
		volumeIn  []string
		want      string
	}{
		"earliest open slot first":    {policy: policy(), size: 9, placed: "1/0/0", want: "c a b"},
		"then open fixed slots":       {policy: policy(), size: 5, placed: "3/0/1", want: "b a:fixed c:fixed"},
		"then fallbacks, by slot":     {policy: policy().Fallback(0), size: 9, placed: "7/1/0", want: "c a:fallback b:fallback"},
		"unlisted fallbacks are last": {policy: policy().Fallback(0, "d", "b"), size: 9, placed: "6/1/1", want: "c b:fallback d:fallback"},
		"no slot, no default":         {policy: pt.Policy("web", "2/0/1").Fallback(0), size: 3, placed: "2/0/0", want: "c a:fallback"},
		"caps bound fallbacks":        {policy: policy().Capped().Fallback(0), size: 9, placed: "6/1/1", want: "c"},
		"fallbacks add no slots":      {policy: policy().Capped().Fallback(0, "d"), size: 10, placed: "6/1/2", want: ""},
		"the ordinal's slot":          {policy: policy(), size: 9, placed: "0", applicant: placement.Applicant{Ordinal: new(4)}, want: "b a c"},
		"unless it is taken":          {policy: policy(), size: 9, placed: "0/1", applicant: placement.Applicant{Ordinal: new(4)}, want: "a c"},
		"where it has preempted":      {policy: policy(), size: 9, placed: "0", applicant: placement.Applicant{Nominated: new(1)}, want: "b a c"},
		"pinned above target":         {policy: policy(), size: 9, placed: "3/2/3", volumeIn: []string{"b"}, want: "b:pinned"},
		"caps bound pins":             {policy: policy().Capped(), size: 9, placed: "3/2/3", volumeIn: []string{"b"}, want: ""},
		"pinned to two zones":         {policy: policy(), size: 9, placed: "3/2/3", volumeIn: []string{"b", "c"}, want: "c:pinned b:pinned"},
		"not pinned with a choice":    {policy: policy(), size: 9, placed: "3/2/3", volumeIn: []string{"a", "b"}, want: "a"},
		"pinned outside":              {policy: policy(), size: 9, placed: "0", volumeIn: []string{"x"}, want: "outside:pinned"},
	} {
		t.Run(name, func(t *testing.T) {
			p, rs := tc.policy.Compile(), pt.Revision("web", 1, tc.size)
			if tc.volumeIn != nil {
				tc.applicant.VolumeDomains = p.VolumeDomains([]*corev1.PersistentVolume{pt.ZonalVolume("v", tc.volumeIn...)}, nodes)
			}
			dist := p.PodDistribution(append(pt.Pods(rs, tc.placed), pt.Pod("new", "", rs)), pt.Node, pt.ReplicaSets{rs}).Distribution
			var got []string
			for _, option := range dist.Options(tc.applicant) {
				name := "outside"
				if option.Domain != placement.Outside {
					name = p.Domains[option.Domain].Name
				}
				got = append(got, name+steps[option.Step])
			}
			if got := strings.Join(got, " "); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestVolumeDomainsOfLabelledVolumes(t *testing.T) {
	labelled := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelFailureDomainBetaZone: "a__b"}}}
	nodes := slices.Values([]*corev1.Node{pt.Node("a"), pt.Node("b"), pt.Node("c")})
	got := pt.Policy("web", "1/1/1").Compile().VolumeDomains([]*corev1.PersistentVolume{labelled, pt.ZonalVolume("v", "b", "c"), {}}, nodes)
	if diff := cmp.Diff(placement.VolumeDomains{1: true}, got); diff != "" {
		t.Error(diff)
	}
}

// Each new pod must go where the old revision will next give up a pod, or a domain dips in the rollout.
func TestRolloutFillsTheSlotsInReverse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := pt.RandomPolicy(t, 8)
		policy, slots := b.Compile(), walk(b.Spec, rapid.IntRange(1, 30).Draw(t, "size"))
		old, current := pt.Revision("web", 1, len(slots)), pt.Revision("web", 2, len(slots))
		workloads := pt.ReplicaSets{old, current}
		pods := pt.Pods(old, "1")
		for position, want := range slices.Backward(slots) {
			pod := pt.Pod(strconv.Itoa(position), "", current)
			pods = append(pods, pod)
			dist := policy.DistributionFor(pod, policy.PodDistribution(pods, pt.Node, workloads).CountsByOwner, workloads)
			if got := dist.Options(placement.Applicant{})[0].Domain; got != want {
				t.Fatalf("slot %d: got domain %d, want %d", position, got, want)
			}
			pod.Spec.NodeName = pt.Zone(want)
		}
	})
}

func TestVolumeDomainsWithADomainWithoutNodes(t *testing.T) {
	policy := pt.Policy("web", "1/1/1").Compile()
	anyLinux := pt.ZonalVolume("v", "linux")
	anyLinux.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0].Key = corev1.LabelOSStable
	nodes := []*corev1.Node{pt.Node("a"), pt.Node("b")}
	for _, node := range nodes {
		node.Labels[corev1.LabelOSStable] = "linux"
	}
	for name, tc := range map[string]struct {
		volume *corev1.PersistentVolume
		want   placement.VolumeDomains
	}{
		"the volume names it":       {pt.ZonalVolume("v", "a", "c"), placement.VolumeDomains{0: true, 2: true}},
		"the volume is in one zone": {pt.ZonalVolume("v", "a"), placement.VolumeDomains{0: true}},
		"the volume is in no zone":  {anyLinux, placement.VolumeDomains{0: true, 1: true, 2: true}},
	} {
		if diff := cmp.Diff(tc.want, policy.VolumeDomains([]*corev1.PersistentVolume{tc.volume}, slices.Values(nodes))); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}
