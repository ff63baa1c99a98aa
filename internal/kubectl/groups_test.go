package kubectl

import (
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/pkg/placement"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func TestAWorkloadIsOneGroupWithTheDomainsOfItsNewestRevision(t *testing.T) {
	cluster := placement.Cluster{Nodes: []*corev1.Node{pt.Node("a"), pt.Node("b"), pt.Node("c"), pt.Node("d")}}
	policy := cluster.CompileClusterPolicy(pt.Policy("even", "1/1/1/0").ForCluster("tier", "prod"))
	policies := placement.NewIndex([]*placement.Policy{policy}, []*corev1.Namespace{{ObjectMeta: metav1.ObjectMeta{Name: pt.Namespace, Labels: map[string]string{"tier": "prod"}}}})
	var pods []*corev1.Pod
	var revisions pt.ReplicaSets
	add := func(deployment string, revision int, selector map[string]string) {
		rs := pt.Revision(deployment, revision, 1)
		pod := pt.Pod(rs.Name, "a", rs)
		pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey], pod.Spec.NodeSelector = fmt.Sprint(revision), selector
		pods, revisions = append(pods, pod), append(revisions, rs)
	}
	add("web", 1, nil)
	add("web", 2, map[string]string{zone: "b"})
	add("api", 1, nil)
	add("gpu", 1, map[string]string{"gpu": "true"})
	for range 2 {
		groups := groupPods(policies, pods, revisions)
		var got []string
		for _, group := range groups.of(policy) {
			got = append(got, fmt.Sprint(group.Policy.Key().Workload.Name, " ", len(group.Pods), leftOutDomains(group.Policy)))
		}
		if ignored := groups.ignoredBy(policy); !slices.Equal(got, []string{"api 1 []", "web 2 [a c]"}) || len(ignored) != 1 || ignored[0].Workload.Name != "gpu" {
			t.Errorf("got %q, and %v ignored", got, ignored)
		}
		slices.Reverse(pods)
	}
}

func TestOneWorkloadsSurplusDoesNotHideAnothersGap(t *testing.T) {
	total := slotCounts{Domains: []domainCount{newDomainCount("a", 2, 4, 4)}}
	total.add(slotCounts{Domains: []domainCount{newDomainCount("a", 2, 0, 0)}})
	if d := total.Domains[0]; d.Missing != 2 || d.Surplus != 2 || total.summary() != "2 of 4 pods ready in place" {
		t.Errorf("got %+v", d)
	}
}
