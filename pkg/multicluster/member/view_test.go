package member

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"pgregory.net/rapid"

	"github.com/super-scheduling/super-scheduling/apis/config"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func node(name string, cpus int) *corev1.Node {
	node := pt.ReadyNode(name, "a", 100)
	node.Status.Allocatable[corev1.ResourceCPU] = *resource.NewQuantity(int64(cpus), resource.DecimalSI)
	return node
}

func pod(name, node string, cpus int, edits ...func(*corev1.Pod)) *corev1.Pod {
	pod := pt.Pod(name, node, nil)
	pod.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
		corev1.ResourceCPU: *resource.NewQuantity(int64(cpus), resource.DecimalSI),
	}}}}
	for _, edit := range edits {
		edit(pod)
	}
	return pod
}

func running(pod *corev1.Pod)     { pod.Status.Phase = corev1.PodRunning }
func terminating(pod *corev1.Pod) { pod.DeletionTimestamp = &metav1.Time{} }

func readyCluster(t *testing.T) *Cluster {
	checker, err := simulator.NewBasic(t.Context(), informers.NewSharedInformerFactory(fake.NewClientset(), 0))
	if err != nil {
		t.Fatal(err)
	}
	return &Cluster{settings: config.MemberCluster{Name: "east"}, state: Ready, session: &session{checker: checker, cache: newClusterCache(func() {})}}
}

// The member cluster has two nodes of four CPUs.
func TestReservations(t *testing.T) {
	daemon := func(pod *corev1.Pod) { pod.OwnerReferences = pt.ControlledBy("apps/v1", "DaemonSet", "proxy") }
	type pods = []*corev1.Pod
	for name, tc := range map[string]struct {
		hostPods, memberPods pods
		largest              int
	}{
		"pods in transit are spread, as a scheduler would": {pods{pod("a", "v", 1), pod("b", "v", 1)}, nil, 3},
		"they reserve capacity while pending there":        {pods{pod("a", "v", 3), pod("b", "v", 3)}, pods{pod("a", "", 3)}, 1},
		"one that has arrived counts once":                 {pods{pod("a", "v", 3)}, pods{pod("a", "1", 3)}, 4},
		"so does one that runs under another name":         {pods{pod("a", "v", 3, running)}, pods{pod("renamed", "1", 3)}, 4},
		"one that was recreated there reserves capacity":   {pods{pod("a", "v", 3, running)}, pods{pod("a", "", 3), pod("other", "1", 2)}, 2},
		"an earlier pod of the same name is another":       {pods{pod("a", "v", 3)}, pods{pod("a", "1", 2, terminating)}, 2},
		"a deleted pod reserves nothing":                   {pods{pod("a", "v", 3, terminating)}, pods{pod("other", "1", 2)}, 4},
		"nor does a daemon that is not forwarded":          {pods{pod("a", "v", 3, daemon)}, pods{pod("other", "1", 2)}, 4},
		"nor one that fits nowhere":                        {pods{pod("a", "v", 5), pod("b", "v", 4), pod("c", "v", 1)}, nil, 3},
	} {
		t.Run(name, func(t *testing.T) {
			m := readyCluster(t)
			m.session.cache.nodeChanged(node("1", 4), false)
			m.session.cache.nodeChanged(node("2", 4), false)
			for _, pod := range tc.memberPods {
				m.session.cache.podChanged(trimPod(pod), false)
			}
			view := m.View(t.Context(), Provider{}, slices.Values(tc.hostPods), nil)
			fits, larger := view.Rejection(t.Context(), pod("new", "", tc.largest)), view.Rejection(t.Context(), pod("new", "", tc.largest+1))
			if fits != "" || larger != "east: 0/2 nodes fit: 2 Insufficient cpu" {
				t.Errorf("%d CPUs get %q, and one more %q", tc.largest, fits, larger)
			}
		})
	}
}

func TestCapacityIsReservedOnceInWhateverOrderPodsAreAdmitted(t *testing.T) {
	ctx, m := t.Context(), readyCluster(t)
	rapid.Check(t, func(t *rapid.T) {
		m.session.cache = newClusterCache(func() {})
		free := 0
		for i, cpus := range rapid.SliceOfN(rapid.IntRange(4, 32), 1, 3).Draw(t, "nodes") {
			m.session.cache.nodeChanged(node(fmt.Sprint(i), cpus), false)
			free += cpus
		}
		restarts := rapid.Bool().Draw(t, "restarts")
		var admitted []*corev1.Pod
		var view *View
		for i, cpus := range rapid.SliceOfN(rapid.IntRange(1, 30), 1, 20).Draw(t, "pods") {
			if restarts {
				view = nil
			}
			next := pod(fmt.Sprint(i), "", cpus)
			next.CreationTimestamp = metav1.Unix(rapid.Int64Range(0, 5).Draw(t, "created"), 0)
			view = m.View(ctx, Provider{}, slices.Values(admitted), view)
			if view.overbooked && !restarts {
				t.Fatal("the admitted pods do not fit")
			}
			if view.Rejection(ctx, next) == "" {
				admitted, free = append(admitted, next), free-cpus
				if free < 0 {
					t.Fatalf("%d CPUs too many are promised", -free)
				}
			}
		}
	})
}

func TestTheCacheAgreesWithAFullRecount(t *testing.T) {
	outer, m := t, readyCluster(t)
	// largest returns, for each node, the most CPUs that a pod could have there.
	largest := func(cluster *simulator.Cluster) (free []string) {
		for n := range cluster.Nodes() {
			cpus := 0
			for ; cpus < 9; cpus++ {
				if result, err := m.session.checker.Find(outer.Context(), cluster, pod("new", "", cpus+1), func(other *corev1.Node) bool { return other == n }); err != nil || result.Node == nil {
					break
				}
			}
			free = append(free, fmt.Sprint(n.Name, " ", cpus, " ", cluster.Node(n.Name) == n))
		}
		return free
	}
	rapid.Check(t, func(t *rapid.T) {
		cache, nodes, pods := newClusterCache(func() {}), map[string]*corev1.Node{}, map[string]*corev1.Pod{}
		names, last := rapid.SampledFrom([]string{"1", "2", "3", "4"}), []string(nil)
		var lastCluster *simulator.Cluster
		var lastVersion int64
		t.Repeat(map[string]func(*rapid.T){
			"node": func(t *rapid.T) {
				n, gone := node(names.Draw(t, "name"), rapid.IntRange(4, 8).Draw(t, "cpus")), rapid.Bool().Draw(t, "gone")
				nodes[n.Name] = n
				if gone {
					delete(nodes, n.Name)
				}
				cache.nodeChanged(n, gone)
			},
			"pod": func(t *rapid.T) {
				p := pod(names.Draw(t, "name"), rapid.SampledFrom([]string{"", "1", "2", "3"}).Draw(t, "node"), rapid.IntRange(1, 3).Draw(t, "cpus"))
				gone := rapid.Bool().Draw(t, "gone")
				pods[p.Name] = p
				if gone {
					delete(pods, p.Name)
				}
				cache.podChanged(trimPod(p), gone)
			},
			"snapshot": func(t *rapid.T) {
				cluster, version, _ := cache.snapshot(slices.Values([]*corev1.Pod{}))
				got := largest(cluster)
				if diff := cmp.Diff(largest(simulator.NewCluster(slices.Collect(maps.Values(nodes)), slices.Collect(maps.Values(pods)))), got); diff != "" {
					t.Fatal(diff)
				}
				if lastCluster != nil && (!slices.Equal(largest(lastCluster), last) || (version == lastVersion && !slices.Equal(got, last))) {
					t.Fatal("an earlier cluster has changed, or the version has not")
				}
				lastCluster, lastVersion, last = cluster, version, got
			},
		})
	})
}
