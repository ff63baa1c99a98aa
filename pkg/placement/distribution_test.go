package placement_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func TestDistribution(t *testing.T) {
	web1, web2, api1, api2 := pt.Revision("web", 1, 5), pt.Revision("web", 2, 5), pt.Revision("api", 1, 4), pt.Revision("api", 2, 4)
	// After an undo, the older ReplicaSet has the higher number.
	undone := pt.Revision("web", 3, 5)
	web2.CreationTimestamp = metav1.Unix(100, 0)
	left := pt.Revision("web", 2, 5)
	left.Spec.Template.Labels = nil
	terminating, finished := pt.Pod("terminating", "a", web1), pt.Pod("finished", "a", web1)
	terminating.DeletionTimestamp, finished.Status.Phase = new(metav1.Now()), corev1.PodSucceeded

	for name, tc := range map[string]struct {
		workloads pt.ReplicaSets
		pods      []*corev1.Pod
		applicant *corev1.Pod // nil for the status
		want      string
	}{
		"what the workload asks for": {pt.ReplicaSets{web1}, pt.Pods(web1, "1"), nil, "N=5 a 1/3, b 0/1, c 0/1"},
		"more than it asks for":      {pt.ReplicaSets{web1}, pt.Pods(web1, "6/1/2"), nil, "N=9 a 6/6, b 1/1, c 2/2"},
		"bare pods add to it":        {pt.ReplicaSets{web1}, append(pt.Pods(web1, "1"), pt.Pod("bare", "", nil)), nil, "N=6 a 1/4, b 0/1, c 0/1"},
		"ended pods hold no slot":    {pt.ReplicaSets{web1}, append(pt.Pods(web1, "1"), terminating, finished), nil, "N=5 a 1/3, b 0/1, c 0/1"},
		"a newest without pods":      {pt.ReplicaSets{web1, web2}, pt.Pods(web1, "3/1/1"), nil, "N=5 a 0/3, b 0/1, c 0/1 uncounted=5"},
		"newest by number, not age":  {pt.ReplicaSets{undone, web2}, slices.Concat(pt.Pods(undone, "2"), pt.Pods(web2, "0/1")), nil, "N=5 a 2/3, b 0/1, c 0/1 uncounted=1"},
		"a newest that left":         {pt.ReplicaSets{web1, left}, pt.Pods(web1, "1"), nil, "N=0 a 0/0, b 0/0, c 0/0 uncounted=1"},
		"an old revision's pod": {
			pt.ReplicaSets{web1, web2, api1, api2}, slices.Concat(pt.Pods(web1, "2"), pt.Pods(web2, "0/1"), pt.Pods(api1, "3"), pt.Pods(api2, "0/0/1")),
			pt.Pod("new", "", web1), "N=9 a 2/6, b 0/1, c 1/2 uncounted=4"},
		"a new revision's pod": {pt.ReplicaSets{web1, web2}, pt.Pods(web1, "3/1/1"), pt.Pod("new", "", web2), "N=5 a 0/3, b 0/1, c 0/1 uncounted=5 replacing"},
	} {
		t.Run(name, func(t *testing.T) {
			policy := pt.Policy("web", "6/1/2").Compile()
			dist := policy.PodDistribution(tc.pods, pt.Node, tc.workloads).Distribution
			if tc.applicant != nil {
				dist = policy.DistributionFor(tc.applicant, policy.PodDistribution(append(tc.pods, tc.applicant), pt.Node, tc.workloads).CountsByOwner, tc.workloads)
			}
			got := fmt.Sprintf("N=%d %s", dist.Size, dist.Shape())
			if dist.UncountedPods > 0 {
				got += fmt.Sprintf(" uncounted=%d", dist.UncountedPods)
			}
			if dist.Replacing {
				got += " replacing"
			}
			if got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}

func TestExplainStaysShort(t *testing.T) {
	rs := pt.Revision("web", 1, 20)
	dist := pt.Policy("web", "1"+strings.Repeat("/1", 19)).Compile().PodDistribution(pt.Pods(rs, "1"), pt.Node, pt.ReplicaSets{rs}).Distribution
	const want = "zone b has 0 of 1 (a 1/1, c 0/1, d 0/1, e 0/1, f 0/1, g 0/1, h 0/1, i 0/1, and 11 more)"
	if got := dist.Explain([]int{1}); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
