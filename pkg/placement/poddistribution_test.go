package placement_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/super-scheduling/super-scheduling/pkg/placement"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

// The pod watch can be ahead of the node watch. If the slot looked open then, a second pod would be assigned to it.
func TestAnAssignedPodOnAnUnknownNodeKeepsItsSlot(t *testing.T) {
	policy, rs := pt.Policy("web", "1/1").Compile(), pt.Revision("web", 1, 2)
	workloads := pt.ReplicaSets{rs}
	inZoneA := placement.Assignment{Domain: "a", Affinity: policy.Affinities(0, slices.Values([]*corev1.Node{pt.Node("a")}))[0]}
	cached := map[string]*corev1.Node{"b": pt.Node("b"), "z": pt.Node("z")}

	for name, tc := range map[string]struct {
		pod  *corev1.Pod
		want string
	}{
		"assigned, on an unknown node":     {placement.Assign(pt.Pod("p", "new", rs), inZoneA), "a 1/1, b 0/1"},
		"not assigned, on an unknown node": {pt.Pod("p", "new", rs), "a 0/1, b 0/1"},
		"a known node in another domain":   {placement.Assign(pt.Pod("p", "b", rs), inZoneA), "a 0/1, b 1/1"},
		"a known node in no domain":        {placement.Assign(pt.Pod("p", "z", rs), inZoneA), "a 0/1, b 0/1"},
	} {
		t.Run(name, func(t *testing.T) {
			dist := policy.PodDistribution([]*corev1.Pod{tc.pod}, func(name string) *corev1.Node { return cached[name] }, workloads)
			if got := dist.WithAssignments(workloads).Shape(); got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}
