package topologyscheduling

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
	"pgregory.net/rapid"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func TestMain(m *testing.M) {
	metrics.Register()
	pt.Main(m)
}

// model is a cluster behind the scheduler's real cache and snapshot, and a pod cache that follows it.
type model struct {
	cache    schedulercache.Cache
	snapshot *schedulercache.Snapshot
	podCache *podCache

	nodes    map[string]*corev1.Node
	pods     map[string]*corev1.Pod // as the API server has them
	assumed  map[string]*corev1.Pod
	policies map[string]*placement.Policy
	index    *placement.Policies
	created  int
}

var (
	quiet      = klog.Logger{}
	namespaces = rapid.SampledFrom([]string{"one", "two"})
	apps       = rapid.SampledFrom([]string{"web", "api"})
	zones      = rapid.SampledFrom([]string{"a", "b", "c", "x"})
)

func must(t *rapid.T, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

// pick draws one of the values that pass the test, or skips the action.
func pick[T any](t *rapid.T, values map[string]T, test func(T) bool) T {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(values)), func(name string) bool { return test != nil && !test(values[name]) })
	if len(names) == 0 {
		t.SkipNow()
	}
	return values[rapid.SampledFrom(names).Draw(t, "name")]
}

// setPod delivers an event as the scheduler's handlers and ours would get it.
func (m *model) setPod(t *rapid.T, before, after *corev1.Pod) {
	bound := func(pod *corev1.Pod) bool { return pod != nil && pod.Spec.NodeName != "" }
	switch {
	case bound(before) && after == nil:
		must(t, m.cache.RemovePod(quiet, before))
	case bound(before):
		must(t, m.cache.UpdatePod(quiet, before, after))
	case bound(after):
		must(t, m.cache.AddPod(quiet, after))
	}
	if after == nil {
		delete(m.pods, before.Name)
	} else {
		m.pods[after.Name] = after
	}
	m.podCache.Observe(before, after, time.Time{})
}

func (m *model) notAssumed(pod *corev1.Pod) bool { return m.assumed[pod.Name] == nil }

func (m *model) queued(pod *corev1.Pod) bool { return m.notAssumed(pod) && waits(pod) }

func (m *model) actions() map[string]func(*rapid.T) {
	createPod := func(t *rapid.T) {
		m.created++
		pod := pt.Pod(fmt.Sprint(m.created), "", rapid.SampledFrom([]*appsv1.ReplicaSet{nil, pt.Revision("web", 1, 3), pt.Revision("web", 2, 3)}).Draw(t, "owner"))
		pod.Namespace, pod.Labels["app"] = namespaces.Draw(t, "namespace"), apps.Draw(t, "app")
		if rapid.Bool().Draw(t, "bound") {
			pod.Spec.NodeName = pick(t, m.nodes, nil).Name
		}
		m.setPod(t, nil, pod)
	}
	editPod := func(edit func(*rapid.T, *corev1.Pod)) func(*rapid.T) {
		return func(t *rapid.T) {
			before := pick(t, m.pods, m.notAssumed)
			after := before.DeepCopy()
			edit(t, after)
			m.setPod(t, before, after)
		}
	}
	return map[string]func(*rapid.T){
		"create pod":         createPod,
		"create another pod": createPod,
		"relabel pod":        editPod(func(t *rapid.T, pod *corev1.Pod) { pod.Labels["app"] = apps.Draw(t, "app") }),
		"name a policy":      editPod(func(t *rapid.T, pod *corev1.Pod) { pod.Labels[v1alpha1.PolicyLabel] = apps.Draw(t, "policy") }),
		"terminate pod":      editPod(func(_ *rapid.T, pod *corev1.Pod) { pod.DeletionTimestamp = &metav1.Time{} }),
		"delete pod":         func(t *rapid.T) { m.setPod(t, pick(t, m.pods, m.notAssumed), nil) },
		"assume pod": func(t *rapid.T) {
			pod := pick(t, m.pods, m.queued).DeepCopy()
			pod.Spec.NodeName = pick(t, m.nodes, nil).Name
			must(t, m.cache.AssumePod(quiet, pod))
			m.assumed[pod.Name] = pod
		},
		"finish binding": func(t *rapid.T) {
			pod := pick(t, m.assumed, nil)
			delete(m.assumed, pod.Name)
			if rapid.Bool().Draw(t, "bound") {
				m.setPod(t, m.pods[pod.Name], pod.DeepCopy())
			} else {
				must(t, m.cache.ForgetPod(quiet, pod))
			}
		},
		"set node": func(t *rapid.T) {
			node := pt.Node(zones.Draw(t, "zone"))
			node.Name = fmt.Sprint(rapid.IntRange(1, 4).Draw(t, "node"))
			if before := m.nodes[node.Name]; before != nil {
				m.cache.UpdateNode(quiet, before, node)
			} else {
				m.cache.AddNode(quiet, node)
			}
			m.nodes[node.Name] = node
		},
		"delete node": func(t *rapid.T) {
			node := pick(t, m.nodes, nil)
			must(t, m.cache.RemoveNode(quiet, node))
			delete(m.nodes, node.Name)
		},
		"set policy": func(t *rapid.T) {
			b := pt.RandomPolicy(t, 3).Selecting("app", apps.Draw(t, "selects"))
			b.Namespace, b.Name = namespaces.Draw(t, "namespace"), apps.Draw(t, "policy")
			m.policies[b.Namespace+b.Name] = b.Compile()
			m.index = nil
		},
		"delete policy": func(t *rapid.T) {
			policy := pick(t, m.policies, nil)
			delete(m.policies, policy.Namespace()+policy.Name())
			m.index = nil
		},
		"cycle for a pod that we ignore": func(t *rapid.T) { must(t, m.cache.UpdateSnapshot(quiet, m.snapshot)) },
		"cycle": func(t *rapid.T) {
			must(t, m.cache.UpdateSnapshot(quiet, m.snapshot))
			m.check(t, nil)
		},
		"cycle of a pod group": func(t *rapid.T) {
			pod := pick(t, m.pods, m.queued).DeepCopy()
			pod.Spec.NodeName = pick(t, m.nodes, nil).Name
			must(t, m.cache.UpdateSnapshot(quiet, m.snapshot))
			must(t, m.snapshot.AssumePod(&kubeframework.PodInfo{Pod: pod}))
			m.check(t, pod)
		},
	}
}

// check compares the pod cache with a recount from the model's own objects.
func (m *model) check(t *rapid.T, assumedInSnapshot *corev1.Pod) {
	if m.index == nil {
		m.index = placement.NewPolicies(slices.Collect(maps.Values(m.policies))...)
	}
	infos, err := m.snapshot.List()
	must(t, err)
	m.podCache.Sync(m.index, infos)

	pods := maps.Clone(m.pods)
	for name, pod := range m.assumed {
		// An assumed pod whose node is gone still waits.
		if m.nodes[pod.Spec.NodeName] != nil {
			pods[name] = pod
		}
	}
	if assumedInSnapshot != nil {
		pods[assumedInSnapshot.Name] = assumedInSnapshot
	}
	members := map[*placement.Policy][]*corev1.Pod{}
	for _, pod := range pods {
		if policy, _ := m.index.Of(pod); policy != nil && placement.HoldsSlot(pod) && (pod.Spec.NodeName == "" || m.nodes[pod.Spec.NodeName] != nil) {
			members[policy] = append(members[policy], pod)
		}
	}
	if len(m.podCache.counts) != len(members) {
		t.Fatalf("the cache has counts for %d policies, want %d", len(m.podCache.counts), len(members))
	}
	for policy, pods := range members {
		want := policy.PodDistribution(pods, func(name string) *corev1.Node { return m.nodes[name] }, pt.ReplicaSets{}).CountsByOwner
		if diff := cmp.Diff(want, m.podCache.counts[policy]); diff != "" {
			t.Fatalf("policy %s/%s:\n%s", policy.Namespace(), policy.Name(), diff)
		}
		_, domains := m.podCache.DistributionFor(pods[0], policy)
		grouped := 0
		for d, domain := range domains {
			grouped += len(domain.infos)
			for _, name := range sets.List(domain.names) {
				if m.nodes[name] == nil || policy.DomainOf(m.nodes[name]) != d {
					t.Fatalf("node %s is not in domain %d", name, d)
				}
			}
		}
		if grouped != len(m.nodes) {
			t.Fatalf("%d nodes are in domains, want %d", grouped, len(m.nodes))
		}
	}
}

func TestCachedCountsEqualARecount(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{
			cache: schedulercache.New(t.Context(), nil, false), snapshot: schedulercache.NewEmptySnapshot(), podCache: newPodCache(pt.ReplicaSets{}),
			nodes: map[string]*corev1.Node{}, pods: map[string]*corev1.Pod{}, assumed: map[string]*corev1.Pod{}, policies: map[string]*placement.Policy{},
		}
		for range 5 {
			t.Repeat(m.actions())
		}
	})
}
