package placement_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func applyCosts(changes []placement.CostChange) {
	for _, change := range changes {
		cost := strconv.Itoa(change.Cost)
		change.Pod.Annotations = map[string]string{corev1.PodDeletionCost: cost, v1alpha1.ManagedCostAnnotation: cost}
	}
}

func costOf(pod *corev1.Pod) int {
	cost, _ := placement.DeletionCost(pod)
	return cost
}

func TestScalingInByCostLeavesTheTarget(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := pt.RandomPolicy(t, 8)
		policy, slots := b.Compile(), walk(b.Spec, rapid.IntRange(1, 40).Draw(t, "size"))
		rs := pt.Revision("web", 1, len(slots))
		// Beyond the target, some pods are anywhere, also in no domain. Some have costs from another policy.
		var pods []*corev1.Pod
		for i, d := range append(slices.Clone(slots), rapid.SliceOfN(rapid.IntRange(0, 5), 0, 5).Draw(t, "strays")...) {
			pods = append(pods, pt.Pod(strconv.Itoa(i), pt.Zone(d), rs))
		}
		applyCosts(pt.RandomPolicy(t, 8).Compile().PodDistribution(pods[:len(pods)/2], pt.Node, pt.ReplicaSets{rs}).CostChanges())

		applyCosts(policy.PodDistribution(pods, pt.Node, pt.ReplicaSets{rs}).CostChanges())
		if again := policy.PodDistribution(pods, pt.Node, pt.ReplicaSets{rs}).CostChanges(); len(again) > 0 {
			t.Fatalf("a second pass makes %d changes", len(again))
		}
		slices.SortFunc(pods, func(a, b *corev1.Pod) int { return costOf(b) - costOf(a) })
		for position, d := range slots {
			if got := pods[position].Spec.NodeName; got != pt.Zone(d) {
				t.Fatalf("the pod that stays %d-th is in %s, want %s", position, got, pt.Zone(d))
			}
		}
		if len(pods) > 0 && costOf(pods[len(pods)-1]) <= 0 {
			t.Fatal("a cost is not positive")
		}
	})
}

func TestCostChanges(t *testing.T) {
	old, rs := pt.Revision("web", 1, 9), pt.Revision("web", 2, 9)
	policy := pt.Policy("web", "6/1/2").Compile()
	distribution := func(pods []*corev1.Pod) *placement.PodDistribution {
		return policy.PodDistribution(pods, pt.Node, pt.ReplicaSets{old, rs})
	}
	foreign := func(cost string) func([]*corev1.Pod) []*corev1.Pod {
		return func(pods []*corev1.Pod) []*corev1.Pod {
			pods[7].Annotations[corev1.PodDeletionCost] = cost
			return pods
		}
	}
	// The slots are a c a a b a c a a, and the pods a0 to a5, b0, c0 and c1.
	for name, tc := range map[string]struct {
		change func([]*corev1.Pod) []*corev1.Pod
		want   []string
	}{
		"a replacement takes the hole": {
			func(pods []*corev1.Pod) []*corev1.Pod { return append(pods[1:], pt.Pod("new", "a", rs)) }, []string{"new gets slot 0"}},
		"the last pod closes a hole": {
			func(pods []*corev1.Pod) []*corev1.Pod { return pods[1:] }, []string{"web-2-a5 gets slot 0, later"}},
		"a new pod comes before a move": {
			func(pods []*corev1.Pod) []*corev1.Pod { return append(pods[2:], pt.Pod("new", "a", rs)) },
			[]string{"new gets slot 0", "web-2-a5 gets slot 2, later"}},
		"scale-out writes only the new pod": {
			func(pods []*corev1.Pod) []*corev1.Pod {
				return append(pods, pt.Pod("new", "c", rs), pt.Pod("waits", "", rs))
			}, []string{"new gets slot 10"}},
		"an old revision has its own slots": {
			func(pods []*corev1.Pod) []*corev1.Pod { return append(pods, pt.Pod("old", "c", old)) }, []string{"old gets slot 1"}},
		"a low foreign cost is last":   {foreign("5"), []string{"web-2-c1 gets slot 1, later"}},
		"a high foreign cost is first": {foreign("1000000"), nil},
	} {
		t.Run(name, func(t *testing.T) {
			pods := pt.Pods(rs, "6/1/2")
			applyCosts(distribution(pods).CostChanges())
			var got []string
			for _, change := range distribution(tc.change(pods)).CostChanges() {
				text := fmt.Sprintf("%s gets slot %d", change.Pod.Name, placement.FirstSlotCost-change.Cost)
				if change.ClosesHole {
					text += ", later"
				}
				got = append(got, text)
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// Whatever a pod's annotations say, a cost that is not ours is never written over.
func FuzzDeletionCost(f *testing.F) {
	f.Add("200000", "200000")
	f.Add("-5", "")
	f.Add("7", "7")
	policy, rs := pt.Policy("web", "1").Compile(), pt.Revision("web", 1, 1)
	f.Fuzz(func(t *testing.T, cost, mark string) {
		pod := pt.Pod("pod", "a", rs)
		pod.Annotations = map[string]string{corev1.PodDeletionCost: cost, v1alpha1.ManagedCostAnnotation: mark}
		changes := policy.PodDistribution([]*corev1.Pod{pod}, pt.Node, pt.ReplicaSets{rs}).CostChanges()
		if n, err := strconv.ParseInt(cost, 10, 32); err == nil && cost == mark && n != placement.FirstSlotCost && len(changes) != 1 {
			t.Errorf("our own wrong cost gets %d changes", len(changes))
		}
		for _, change := range changes {
			if cost != mark || change.Cost != placement.FirstSlotCost {
				t.Errorf("got the cost %d", change.Cost)
			}
		}
	})
}
