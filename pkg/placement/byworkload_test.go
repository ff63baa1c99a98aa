package placement_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

// clusterOf has one node in each zone.
func clusterOf(zones ...string) placement.Cluster {
	var c placement.Cluster
	for _, zone := range zones {
		c.Nodes = append(c.Nodes, pt.Node(zone))
	}
	return c
}

// podOf returns a pod of a Deployment's first revision.
func podOf(deployment, node string) *corev1.Pod {
	pod := pt.Pod(deployment, node, pt.Revision(deployment, 1, 1))
	pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "1"
	return pod
}

// sequence returns the names of the domains of a policy's first slots, or "none" without a policy.
func sequence(policy *placement.Policy, slots int) (names string) {
	if policy == nil {
		return "none"
	}
	for position := range slots {
		if d := policy.DomainAt(position); d != placement.Outside {
			names += policy.Domains[d].Name
		}
	}
	return names
}

func sorted(names string) string { return string(slices.Sorted(slices.Values([]byte(names)))) }

func TestAWorkloadKeepsItsPolicyThroughRevisionsAndReleases(t *testing.T) {
	root := pt.Policy("web", "1/1/1").ByWorkload().Compile()
	next := pt.Pod("next", "", pt.Revision("web", 2, 1))
	next.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "2"
	released := pt.Pod("released", "a", nil)
	released.OwnerReferences = pt.ControlledBy("apps/v1", placement.KindDeployment, "web")
	own := root.For(podOf("web", ""))
	if root.For(next) != own || root.For(released) != own || root.For(podOf("api", "")) == own || own.Root() != root {
		t.Errorf("got %v, %v and %v beside %v", root.For(next).Key(), root.For(released).Key(), root.For(podOf("api", "")).Key(), own.Key())
	}
}

func TestCountingByWorkloadChangesOnlyTies(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := pt.RandomPolicy(t, 4)
		shared, n := b.Compile(), rapid.IntRange(0, 40).Draw(t, "n")
		own := b.ByWorkload().Compile().For(podOf(rapid.StringMatching("[a-z]{3}").Draw(t, "name"), ""))
		if own == nil {
			if total(shared.Target(1)) > 0 {
				t.Fatal("a policy that has slots is ignored")
			}
			return
		}
		for d, want := range shared.Target(n) {
			if got := own.Target(n); got[d] < want-1 || got[d] > want+1 || total(got) != total(shared.Target(n)) {
				t.Fatalf("got %v, want %v but for ties", got, shared.Target(n))
			}
			if slot := (placement.Slot{Domain: d, Index: n}); own.Has(slot) && own.DomainAt(own.Position(slot)) != d {
				t.Fatalf("the slot %v is not at its position", slot)
			}
		}
	})
}

func TestSmallWorkloadsDoNotPileUp(t *testing.T) {
	for _, evacuated := range []string{"", "a", "b", "c"} {
		c, want := clusterOf("a", "b", "c"), 1000
		if evacuated != "" {
			c.Evacuations, want = []placement.Evacuation{placement.CompileEvacuation(pt.Evacuation(corev1.LabelTopologyZone, evacuated))}, 1500
		}
		root, first := c.CompileClusterPolicy(pt.Policy("even", "1").Unnamed().ForCluster("tier", "prod")), map[string]int{}
		for i := range 3000 {
			first[sequence(root.For(podOf(fmt.Sprint("web", i), "")), 1)]++
		}
		for zone, count := range first {
			if zone == evacuated || count < want*9/10 || count > want*11/10 {
				t.Errorf("with %q evacuated, the first pods go to %v", evacuated, first)
			}
		}
	}
}

func TestWhichPolicyAPodHas(t *testing.T) {
	c, prod := clusterOf("a"), map[string]string{"tier": "prod"}
	older, younger := pt.Policy("z-older", "1").ForCluster("tier", "prod"), pt.Policy("younger", "1").ForCluster("tier", "prod")
	older.Spec.LabelSelector, younger.CreationTimestamp = pt.Selector("app", "api"), metav1.Unix(1, 0)
	policies := placement.NewIndex(
		[]*placement.Policy{c.CompileClusterPolicy(younger), c.CompileClusterPolicy(older), pt.Policy("own", "1").Compile()},
		[]*corev1.Namespace{
			{ObjectMeta: metav1.ObjectMeta{Name: pt.Namespace, Labels: prod}}, {ObjectMeta: metav1.ObjectMeta{Name: "kube-system", Labels: prod}}, {ObjectMeta: metav1.ObjectMeta{Name: "dev"}},
		})
	for name, tc := range map[string]struct {
		edit func(*corev1.Pod)
		want string
	}{
		"a Deployment's pod":    {func(*corev1.Pod) {}, "younger"},
		"a StatefulSet's":       {func(p *corev1.Pod) { p.OwnerReferences[0].Kind = "StatefulSet" }, "younger"},
		"two cluster policies":  {func(p *corev1.Pod) { p.Labels["app"] = "api" }, "z-older"},
		"a namespaced policy":   {func(p *corev1.Pod) { p.Labels["app"] = "own" }, "own"},
		"opted out":             {func(p *corev1.Pod) { p.Labels[v1alpha1.IgnoreClusterPoliciesLabel] = "true" }, ""},
		"not opted out":         {func(p *corev1.Pod) { p.Labels[v1alpha1.IgnoreClusterPoliciesLabel] = "false" }, "younger"},
		"a Job's":               {func(p *corev1.Pod) { p.OwnerReferences = pt.ControlledBy("batch/v1", "Job", "j") }, ""},
		"a bare pod":            {func(p *corev1.Pod) { p.OwnerReferences = nil }, ""},
		"another namespace":     {func(p *corev1.Pod) { p.Namespace = "dev" }, ""},
		"Kubernetes' namespace": {func(p *corev1.Pod) { p.Namespace = "kube-system" }, ""},
	} {
		pod, got := podOf(name, ""), ""
		tc.edit(pod)
		policy, err := policies.Of(pod)
		if policy != nil {
			got = policy.Name()
		}
		if got != tc.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, tc.want)
		}
	}
}

func TestDomainsThatAWorkloadRulesOutAreLeftOut(t *testing.T) {
	selecting := func(key, value string) func(*corev1.Pod) {
		return func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{key: value} }
	}
	tainted := func(key string) func([]*corev1.Node) {
		return func(nodes []*corev1.Node) {
			nodes[1].Spec.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}
		}
	}
	anyPod, anyNodes := func(*corev1.Pod) {}, func([]*corev1.Node) {}
	// Zones a and b have a node, and c has none.
	for name, tc := range map[string]struct {
		pod   func(*corev1.Pod)
		nodes func([]*corev1.Node)
		want  string
	}{
		"no constraint":              {anyPod, anyNodes, "aabbcc"},
		"only a":                     {selecting(corev1.LabelTopologyZone, "a"), anyNodes, "aaaaaa"},
		"a zone of no policy":        {selecting(corev1.LabelTopologyZone, "z"), anyNodes, "none"},
		"only c, which has no node":  {selecting(corev1.LabelTopologyZone, "c"), anyNodes, "none"},
		"a label that only a has":    {selecting("gpu", "yes"), func(nodes []*corev1.Node) { nodes[0].Labels["gpu"] = "yes" }, "aaaccc"},
		"a label that no node has":   {selecting("gpu", "yes"), anyNodes, "none"},
		"a taint":                    {anyPod, tainted("dedicated"), "aaaccc"},
		"a taint that is tolerated":  {func(p *corev1.Pod) { p.Spec.Tolerations = []corev1.Toleration{{Key: "dedicated", Operator: "Exists"}} }, tainted("dedicated"), "aabbcc"},
		"a cordon":                   {anyPod, tainted(corev1.TaintNodeUnschedulable), "aabbcc"},
		"no node has the key at all": {anyPod, func(nodes []*corev1.Node) { nodes[0].Labels, nodes[1].Labels = nil, nil }, "none"},
		"a spread with minDomains": {func(p *corev1.Pod) {
			p.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, MinDomains: new(int32(3))}}
		}, anyNodes, "none"},
		"our own affinity": {func(p *corev1.Pod) {
			*p = *placement.Assign(p, placement.Assignment{Domain: "a", Affinity: placement.Requirements{{Key: corev1.LabelTopologyZone, Operator: "In", Values: []string{"a"}}}})
		}, anyNodes, "aabbcc"},
	} {
		c, pod := clusterOf("a", "b"), podOf("web", "")
		tc.pod(pod)
		tc.nodes(c.Nodes)
		got := sequence(c.CompileClusterPolicy(pt.Policy("even", "1/1/1").ForCluster("tier", "prod")).For(pod), 6)
		if sorted(got) != sorted(tc.want) {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestAPolicyIsReplacedOnlyIfAChangeOfNodesMatters(t *testing.T) {
	object := pt.Policy("even", "1").Unnamed().ForCluster("tier", "prod")
	earlier := clusterOf("a", "b").CompileClusterPolicy(object)
	earlier.For(podOf("web", ""))
	tainted := clusterOf("a", "b")
	tainted.Nodes[1].Spec.Taints = []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}}
	for name, tc := range map[string]struct {
		cluster placement.Cluster
		want    bool
	}{"another node": {clusterOf("a", "b", "b"), false}, "another zone": {clusterOf("a", "b", "c"), true}, "a zone that is closed": {tainted, true}} {
		if got := !earlier.Refresh(tc.cluster.CompileClusterPolicy(object)); got != tc.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestADiscoveredDomainIsForgottenAfterADay(t *testing.T) {
	object, now := pt.Policy("web", "1").Unnamed().Obj(), time.Unix(1000, 0)
	for _, step := range []struct {
		later time.Duration
		zones []string
		want  string
	}{
		{0, []string{"b", "a"}, "abab"}, {time.Hour, []string{"a"}, "abab"}, {23 * time.Hour, []string{"a", "b"}, "abab"},
		{time.Hour, []string{"a", "c"}, "abca"}, {24*time.Hour - time.Second, []string{"a", "c"}, "abca"}, {time.Second, []string{"a", "c"}, "acac"},
	} {
		c := clusterOf(step.zones...)
		now = now.Add(step.later)
		object.Status.Discovered = c.Compile(object).Discovered(object, c.Nodes, now)
		if got := sequence(c.Compile(object), 4); got != step.want {
			t.Fatalf("%+v: got %s", step, got)
		}
	}
	object.Spec.TopologyKey = "rack"
	if policy := clusterOf("a").Compile(object); policy.For(podOf("web", "")) != nil {
		t.Errorf("the domains %v are left from another key", policy.Domains)
	}
}

func TestScalingInKeepsTheSpreadInsideADomain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		racks := rapid.SliceOfN(rapid.SampledFrom([]string{"1", "2", "3", "4"}), 1, 30).Draw(t, "racks")
		policy, rs := pt.Policy("web", "1").Compile(), pt.Revision("web", 1, len(racks))
		node := func(rack string) *corev1.Node {
			node := pt.Node("a")
			node.Labels["rack"] = rack
			return node
		}
		var pods []*corev1.Pod
		changes := func() []placement.CostChange {
			return policy.PodDistribution(pods, node, pt.ReplicaSets{rs}).CostChanges()
		}
		for i, rack := range racks {
			pods = append(pods, pt.Pod(strconv.Itoa(i), rack, rs))
			pods[i].Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{TopologyKey: corev1.LabelHostname}, {TopologyKey: "rack"}}
			if rapid.Bool().Draw(t, "synced") {
				applyCosts(changes())
			}
		}
		applyCosts(changes())
		if again := changes(); len(again) > 0 {
			t.Fatalf("a second pass makes %d changes", len(again))
		}
		// Each pod that a scale-in removes is from a rack that has the most.
		slices.SortFunc(pods, func(a, b *corev1.Pod) int { return costOf(b) - costOf(a) })
		kept := map[string]int{}
		for position, pod := range pods {
			kept[pod.Spec.NodeName]++
			if kept[pod.Spec.NodeName] < slices.Max(slices.Collect(maps.Values(kept))) || costOf(pod) != placement.FirstSlotCost-position {
				t.Fatalf("at %d pods the racks have %v, and the pod in rack %s with the cost %d goes next", position+1, kept, pod.Spec.NodeName, costOf(pod))
			}
		}
	})
}

func TestOneWorkloadStartsNoOutageOfAHealthyDomain(t *testing.T) {
	c := placement.Cluster{Nodes: []*corev1.Node{pt.ReadyNode("a", "a", 1), pt.ReadyNode("b", "b", 1)}}
	root := c.CompileClusterPolicy(pt.Policy("even", "1/1/1").ForCluster("tier", "prod"))
	outages := &placement.Outages{Nodes: slices.Values(c.Nodes)}
	for _, step := range []struct {
		workload string
		domain   int
		forAll   bool
	}{{"odd", 0, false}, {"odd", 0, false}, {"second", 0, true}, {"odd", 2, true}} {
		pod, other := podOf(step.workload, ""), podOf("other", "")
		outages.Policy = root.For(pod)
		outages.RecordFallback(step.domain, placement.OwnerOf(pod), time.Unix(0, 0))
		own := outages.Has(step.domain, placement.OwnerOf(pod))
		outages.Policy = root.For(other)
		if !own || outages.Has(step.domain, placement.OwnerOf(other)) != step.forAll {
			t.Fatalf("%+v: the outages are %+v", step, outages.List)
		}
	}
}

func TestAMistypedZoneIsForgottenWhenItIsCorrected(t *testing.T) {
	object := pt.Policy("web", "1").Unnamed().Obj()
	discover := func(zones map[string]string) (names []v1alpha1.DomainName) {
		var c placement.Cluster
		for name, zone := range zones {
			c.Nodes = append(c.Nodes, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelTopologyZone: zone}}})
		}
		object.Status.Discovered = c.Compile(object).Discovered(object, c.Nodes, time.Unix(0, 0))
		for _, domain := range object.Status.Discovered.Domains {
			names = append(names, domain.Name)
		}
		return names
	}
	discover(map[string]string{"one": "a"})
	discover(map[string]string{"one": "a", "two": "bb", "three": "c"})
	if got := discover(map[string]string{"one": "a", "two": "b"}); !slices.Equal(got, []v1alpha1.DomainName{"a", "b", "c"}) {
		t.Errorf("got %v, want the corrected zone b, and zone c, whose node is lost", got)
	}
}
