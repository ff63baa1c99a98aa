package topologypolicy

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"pgregory.net/rapid"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func TestMain(m *testing.M) { pt.Main(m) }

type sources struct{ pt.ReplicaSets }

func (sources) HasUnboundPVC(*corev1.Pod) bool                      { return false }
func (sources) BoundVolumes(*corev1.Pod) []*corev1.PersistentVolume { return nil }

// recordingMover lets every move through, and keeps it.
type recordingMover []moves.Move

func (*recordingMover) Check(*corev1.Pod) (moves.Permit, *moves.BlockReason) {
	return moves.Permit{}, nil
}

func (*recordingMover) CheckProbe(*corev1.Pod, v1alpha1.DomainName) *moves.BlockReason { return nil }

func (g *recordingMover) CarryOut(_ context.Context, move moves.Move) *moves.BlockReason {
	*g = append(*g, move)
	return nil
}

func newChecker(t *testing.T) *simulator.Checker {
	t.Helper()
	client := fake.NewClientset()
	checker, err := simulator.New(t.Context(), client, informers.NewSharedInformerFactory(client, 0), simulator.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return checker
}

type testCluster struct {
	checker *simulator.Checker
	nodes   []*corev1.Node
	pods    []*corev1.Pod
	sources
}

func (c *testCluster) node(name string) *corev1.Node {
	return c.nodes[slices.IndexFunc(c.nodes, func(node *corev1.Node) bool { return node.Name == name })]
}

func (c *testCluster) plan(ctx context.Context, policy *placement.Policy) []moves.Move {
	var planned recordingMover
	planner := Planner{
		PodDistribution: policy.PodDistribution(c.pods, c.node, c), Sources: c, LookAhead: true, StableSince: time.Unix(0, 0),
		Simulation: &simulator.Simulation{Checker: c.checker, Cluster: simulator.NewCluster(c.nodes, c.pods)},
	}
	planner.Run(ctx, &planned)
	return planned
}

func TestPlansReachTheTargetWithTheFewestEvictions(t *testing.T) {
	checker := newChecker(t)
	rapid.Check(t, func(t *rapid.T) {
		policy, c := pt.RandomPolicy(t, 6).Compile(), &testCluster{checker: checker}
		sizes := make([]int, rapid.IntRange(1, 3).Draw(t, "workloads"))
		var owners []int
		// By zone. The last zone is in no policy.
		const zones = 6
		var placed, free [zones]int
		ample := rapid.Bool().Draw(t, "ample")
		for zone := range zones {
			for i := range rapid.IntRange(1, 2).Draw(t, "nodes") {
				pods, spare := rapid.IntRange(0, 4).Draw(t, "pods"), 100
				if !ample {
					spare = rapid.IntRange(0, 3).Draw(t, "spare")
				}
				node := pt.ReadyNode(fmt.Sprint(pt.Zone(zone), i), pt.Zone(zone), pods+spare)
				node.Spec.Unschedulable = !ample && rapid.IntRange(0, 4).Draw(t, "cordoned") == 0
				if !node.Spec.Unschedulable {
					free[zone] += spare
				}
				c.nodes, placed[zone] = append(c.nodes, node), placed[zone]+pods
				for range pods {
					owner := rapid.IntRange(0, len(sizes)-1).Draw(t, "owner")
					sizes[owner]++
					owners, c.pods = append(owners, owner), append(c.pods, pt.Pod(fmt.Sprint(len(c.pods)), node.Name, nil))
				}
			}
		}
		for i, size := range sizes {
			c.ReplicaSets = append(c.ReplicaSets, pt.Revision(fmt.Sprint("workload", i), 1, size))
		}
		for i, pod := range c.pods {
			pod.OwnerReferences = pt.ControlledBy("apps/v1", placement.KindReplicaSet, c.ReplicaSets[owners[i]].Name)
		}

		// No plan can fill a slot with less than one eviction, or fill one that has no free capacity.
		target, fillable := policy.Target(len(c.pods)), 0
		want := slices.Clone(target)
		for d := range target {
			filled := min(max(target[d]-placed[d], 0), free[d])
			fillable += filled
			want[d] = min(placed[d], target[d]) + filled
		}
		planned := c.plan(t.Context(), policy)
		if len(planned) != fillable {
			t.Fatalf("%d moves from %v to %v, want %d", len(planned), placed, target, fillable)
		}

		for _, move := range planned {
			move.Pod.Spec.NodeName = move.Node
		}
		after := policy.PodDistribution(c.pods, c.node, c)
		for d := range target {
			if min(after.Placed[d], target[d]) != want[d] || after.Placed[d] > max(placed[d], target[d]) {
				t.Fatalf("the plan takes %v to %v, with the target %v", placed, after.Placed, target)
			}
		}
		if ample && after.Open() > 0 {
			t.Fatalf("%v is not the target %v, with free capacity everywhere", after.Placed, target)
		}
		for _, node := range c.nodes {
			on := slices.DeleteFunc(slices.Clone(c.pods), func(pod *corev1.Pod) bool { return pod.Spec.NodeName != node.Name })
			if int64(len(on)) > node.Status.Allocatable.Pods().Value() {
				t.Fatalf("the capacity of node %s was booked twice", node.Name)
			}
		}
		if again := c.plan(t.Context(), policy); len(again) > 0 {
			t.Fatalf("a second pass plans %d moves", len(again))
		}
	})
}

func TestWhichPodsMove(t *testing.T) {
	checker := newChecker(t)
	rs := pt.Revision("web", 1, 9)
	for name, tc := range map[string]struct {
		shape string
		edit  func(*testCluster)
		want  string
	}{
		// The target's slots are a c a a b a c a a, and the next ones a c a a b a c a a again.
		"latest slots first": {"3/3/3", func(*testCluster) {}, "b2>a b1>a c2>a"},
		"not Ready first":    {"3/3/3", func(c *testCluster) { c.pods[6].Status.Conditions = nil }, "c0>a b2>a b1>a"},
		"outside first":      {"5/2/1/1", func(*testCluster) {}, "d0>c b1>a"},
		"the lowest cost": {"7/0/2", func(c *testCluster) {
			c.pods[2].Annotations = map[string]string{corev1.PodDeletionCost: "-1"}
		}, "a2>b"},
		"a waiting pod has the capacity": {"7/0/1", func(c *testCluster) {
			c.pods, c.nodes[2] = append(c.pods, pt.Pod("waits", "", rs)), pt.ReadyNode("c", "c", 1)
		}, ""},
		"the scheduler would pick an unstable node": {"8/0/1", func(c *testCluster) {
			c.nodes[1].Status.Conditions[0].LastTransitionTime = metav1.Unix(1, 0)
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			c := &testCluster{checker: checker, pods: pt.Ready(pt.Pods(rs, tc.shape)...), sources: sources{pt.ReplicaSets{rs}}}
			for zone := range 4 {
				c.nodes = append(c.nodes, pt.ReadyNode(pt.Zone(zone), pt.Zone(zone), 10))
			}
			tc.edit(c)
			var got []string
			for _, move := range c.plan(t.Context(), pt.Policy("web", "6/1/2").Compile()) {
				got = append(got, strings.TrimPrefix(move.Pod.Name, "web-1-")+">"+move.Node)
			}
			if got := strings.Join(got, " "); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}
