package moves

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func TestANewSimulationHasOnlyTheBookingsOfMovesInFlight(t *testing.T) {
	rs := pt.Revision("web", 1, 2)
	nodes := []*corev1.Node{pt.Node("a"), pt.Node("b"), pt.Node("c")}
	pods := []*corev1.Pod{pt.Pod("p", "a", rs), pt.Pod("q", "a", rs)}
	records := []v1alpha1.WorkloadMoves{{UID: rs.UID, InFlight: []v1alpha1.Move{{Node: "c", Deadline: metav1.NewTime(now.Add(time.Minute))}}}}
	expect := func(r *simulator.Simulation, want ...string) {
		t.Helper()
		var got []string
		for pod := range r.Cluster.Pods() {
			got = append(got, pod.Name+" on "+pod.Spec.NodeName)
		}
		if diff := cmp.Diff(want, slices.Sorted(slices.Values(got))); diff != "" {
			t.Error(diff)
		}
	}

	cached := simulator.NewCluster(nodes, pods)
	simulationAt := func(now time.Time) *simulator.Simulation {
		next := &simulator.Simulation{Cluster: cached}
		BookInFlight(next, func() []*corev1.Pod { return pods }, records, now)
		return next
	}

	planned := &simulator.Simulation{Cluster: cached}
	planned.Book(pods[1], "b")
	planned.Vacate(pods[1])
	expect(simulationAt(now), "p on a", "p-replacement on c", "q on a")
	expect(simulationAt(now.Add(time.Hour)), "p on a", "q on a")
	expect(planned, "p on a", "q-replacement on b")
}
