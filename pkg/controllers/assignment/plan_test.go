package assignment

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"pgregory.net/rapid"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func TestMain(m *testing.M) { pt.Main(m) }

type withoutVolumes struct{ pt.ReplicaSets }

func (withoutVolumes) HasUnboundPVC(*corev1.Pod) bool                      { return false }
func (withoutVolumes) BoundVolumes(*corev1.Pod) []*corev1.PersistentVolume { return nil }

// rig plays the ReplicaSet controller and the scheduler around the planner. Each round plans from nothing but
// the pods and the outages, as after a restart. Each zone has at most one node, with the zone's name.
type rig struct {
	ctx     context.Context
	checker *simulator.Checker
	policy  *placement.Policy
	rs      *appsv1.ReplicaSet
	nodes   []*corev1.Node
	// pods keep their place in the list when they are replaced, and replaced counts how often for each place.
	pods     []*corev1.Pod
	replaced []int
	outages  []v1alpha1.Outage
	now      time.Time
}

func newChecker(t *testing.T) *simulator.Checker {
	client := fake.NewClientset()
	checker, err := simulator.New(t.Context(), client, informers.NewSharedInformerFactory(client, 0), simulator.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return checker
}

// newRig takes the number of pods that each zone has capacity for.
func newRig(ctx context.Context, checker *simulator.Checker, policy pt.PolicyBuilder, replicas int, capacity []int) *rig {
	r := &rig{ctx: ctx, checker: checker, policy: policy.Compile(), rs: pt.Revision("web", 1, replicas), replaced: make([]int, replicas), now: time.Unix(1_000_000, 0)}
	for zone, pods := range capacity {
		r.nodes = append(r.nodes, pt.ReadyNode(pt.Zone(zone), pt.Zone(zone), pods))
	}
	for i := range replicas {
		r.pods = append(r.pods, r.newPod(i))
	}
	return r
}

func (r *rig) newPod(i int) *corev1.Pod {
	pod := pt.Pod(fmt.Sprintf("pod-%02d-%d", i, r.replaced[i]), "", r.rs)
	pod.CreationTimestamp, pod.Spec.SchedulingGates = metav1.NewTime(r.now), []corev1.PodSchedulingGate{{Name: v1alpha1.SchedulingGate}}
	return pod
}

// run makes rounds for some time, and returns an error if a bound pod is replaced.
func (r *rig) run(total, step time.Duration) error {
	for end := r.now.Add(total); r.now.Before(end); r.now = r.now.Add(step) {
		cluster := simulator.NewCluster(r.nodes, r.pods)
		p := &planner{
			policy: r.policy, sources: withoutVolumes{pt.ReplicaSets{r.rs}}, outages: &placement.Outages{List: r.outages}, now: r.now,
			simulation: newSimulation(r.checker, cluster, map[types.UID]*corev1.Pod{}),
			gatedSince: func(pod *corev1.Pod) time.Time { return pod.CreationTimestamp.Time },
			unboundPVC: func(*corev1.Pod) string { return "" },
		}
		for _, d := range p.plan(r.ctx, r.policy.PodDistribution(r.pods, cluster.Node, p.sources)) {
			switch i := slices.Index(r.pods, d.pod); {
			case d.action == replace && d.pod.Spec.NodeName != "":
				return fmt.Errorf("the bound pod %s was replaced", d.pod.Name)
			case d.action == replace:
				r.replaced[i]++
				r.pods[i] = r.newPod(i)
			case d.updated != nil:
				r.pods[i] = d.updated
			}
		}
		r.outages = p.outages.List
		r.schedule()
	}
	return nil
}

func (r *rig) schedule() {
	for i, pod := range r.pods {
		if pod.Spec.NodeName != "" || placement.IsGated(pod) {
			continue
		}
		pod = pod.DeepCopy()
		condition := corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}
		if result, _ := r.checker.Find(r.ctx, simulator.NewCluster(r.nodes, r.pods), pod, func(*corev1.Node) bool { return true }); result.Node != nil {
			pod.Spec.NodeName = result.Node.Name
			condition = corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(r.now)}
		}
		pod.Status.Conditions = []corev1.PodCondition{condition}
		r.pods[i] = pod
	}
}

// state returns the pods that are bound in each zone, those that wait in each, and the gated ones.
func (r *rig) state() (bound, waiting []int, gated int) {
	bound, waiting = make([]int, len(r.nodes)), make([]int, len(r.nodes))
	for _, pod := range r.pods {
		switch domain := r.policy.AssignedDomain(pod); {
		case placement.IsGated(pod):
			gated++
		case pod.Spec.NodeName == "":
			waiting[domain]++
		default:
			bound[pod.Spec.NodeName[0]-'a']++
		}
	}
	return bound, waiting, gated
}

// expectAfter runs the rig for some time. want has the bound pods, the waiting ones, the gated ones and the replacements.
func (r *rig) expectAfter(t *testing.T, duration time.Duration, want string) {
	t.Helper()
	if err := r.run(duration, 20*time.Second); err != nil {
		t.Fatal(err)
	}
	bound, waiting, gated := r.state()
	if got := fmt.Sprint(bound, waiting, gated, total(r.replaced)); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func TestPlans(t *testing.T) {
	checker := newChecker(t)
	usual := func() pt.PolicyBuilder { return pt.Policy("web", "6/1/2") }
	for name, tc := range map[string]struct {
		policy   pt.PolicyBuilder
		replicas int
		capacity string
		want     string
	}{
		"free capacity":                   {usual(), 9, "9/9/9", "[6 1 2] [0 0 0] 0 0"},
		"no capacity":                     {usual(), 9, "0/0/0", "[0 0 0] [6 1 2] 0 0"},
		"no capacity, and a fallback":     {usual().Fallback(time.Minute), 9, "0/0/0", "[0 0 0] [6 1 2] 0 0"},
		"an open fixed slot":              {usual(), 5, "9/0/9", "[4 0 1] [0 0 0] 0 0"},
		"a full fixed slot is not bought": {usual(), 5, "3/0/1", "[3 0 1] [0 1 0] 0 0"},
		"caps":                            {usual().Capped().Fallback(0), 12, "9/9/9", "[6 1 2] [0 0 0] 3 0"},
		"a fallback":                      {usual().Fallback(time.Minute), 9, "9/9/0", "[8 1 0] [0 0 0] 0 2"},
		"a fallback at once":              {usual().Fallback(0), 9, "9/9/0", "[8 1 0] [0 0 0] 0 0"},
		"capacity before the slot order":  {usual().Fallback(time.Minute), 9, "6/9/0", "[6 3 0] [0 0 0] 0 2"},
		"each domain is tried once":       {usual().Fallback(time.Minute), 1, "0/0/0", "[0 0 0] [0 1 0] 0 2"},
		"only fallback domains are tried": {usual().Fallback(time.Minute, "c"), 1, "0/0/0", "[0 0 0] [0 0 1] 0 1"},
	} {
		t.Run(name, func(t *testing.T) {
			newRig(t.Context(), checker, tc.policy, tc.replicas, pt.Numbers(tc.capacity)).expectAfter(t, 10*time.Minute, tc.want)
		})
	}
}

func total(counts []int) (sum int) {
	for _, count := range counts {
		sum += count
	}
	return sum
}

func TestPodsAreNeverChurned(t *testing.T) {
	checker, ctx := newChecker(t), t.Context()
	rapid.Check(t, func(t *rapid.T) {
		policy := pt.RandomPolicy(t, 3)
		if rapid.IntRange(0, 3).Draw(t, "has a fallback") > 0 {
			policy.Fallback(rapid.SampledFrom([]time.Duration{0, time.Minute, 10 * time.Minute}).Draw(t, "after"))
		}
		zones := len(policy.Spec.DeployPlacement)
		capacity := rapid.SliceOfN(rapid.IntRange(0, 4), zones, zones).Draw(t, "capacity")
		r := newRig(ctx, checker, policy, rapid.IntRange(1, 8).Draw(t, "replicas"), capacity)
		if err := r.run(80*time.Minute, 4*time.Minute); err != nil {
			t.Fatal(err)
		}
		// Outages expire meanwhile, which must start no second round.
		settled := slices.Clone(r.replaced)
		if err := r.run(4*time.Hour, 20*time.Minute); err != nil || !slices.Equal(settled, r.replaced) || slices.Max(settled) >= zones {
			t.Fatalf("the pods were replaced %v times, and then %v times; %v", settled, r.replaced, err)
		}

		bound, waiting, gated := r.state()
		if slots := total(r.policy.Target(len(r.pods))); gated != len(r.pods)-slots {
			t.Fatalf("%d pods are gated, and there are %d slots", gated, slots)
		}
		for d, domain := range r.policy.Domains {
			if bound[d]+waiting[d] > domain.Max {
				t.Fatalf("domain %d has %d and %d pods, above its cap", d, bound[d], waiting[d])
			}
			if total(waiting) > 0 && domain.Fallback && bound[d] < min(capacity[d], domain.Max) {
				t.Fatalf("pods wait in %v, and domain %d has free capacity", waiting, d)
			}
		}
	})
}
