package kubectl

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// podGroups has the pods that hold a slot, grouped by the slots that they share: those of a policy, or of one workload under it.
type podGroups struct {
	byKey map[placement.Key]*placement.Group
	// byPolicy has the same groups by the key of their policy.
	byPolicy map[placement.Key][]*placement.Group
	// ignored has, for each cluster policy, the workloads that can run in none of its domains.
	ignored map[placement.Key]sets.Set[placement.Key]
}

// groupPods looks at each pod once, however many policies and workloads there are.
func groupPods(policies *placement.Policies, pods []*corev1.Pod, workloads placement.Workloads) *podGroups {
	g := &podGroups{byKey: map[placement.Key]*placement.Group{}, byPolicy: map[placement.Key][]*placement.Group{}, ignored: map[placement.Key]sets.Set[placement.Key]{}}
	mixed := sets.New[*placement.Group]()
	for _, pod := range pods {
		if !placement.HoldsSlot(pod) {
			continue
		}
		if policy, _ := policies.Of(pod); policy != nil {
			group := g.ensure(policy)
			group.Pods = append(group.Pods, pod)
			if group.Policy != policy {
				mixed.Insert(group)
			}
		} else if matching := policies.Matching(pod); len(matching) > 0 && matching[0].IsCluster() {
			root := matching[0].Key()
			if g.ignored[root] == nil {
				g.ignored[root] = sets.New[placement.Key]()
			}
			g.ignored[root].Insert(placement.Key{Namespace: pod.Namespace, Name: root.Name, Cluster: true, IsPart: true, Workload: placement.WorkloadOf(pod)})
		}
	}
	// If a workload's revisions can run in different domains, its slots are those of the newest, as in the policy's status.
	for group := range mixed {
		if newest := group.Policy.PodDistribution(group.Pods, func(string) *corev1.Node { return nil }, workloads).Counted(); len(newest) > 0 {
			group.Policy, _ = policies.Of(newest[0].Pod)
		}
	}
	return g
}

// ensure returns the group of a policy's slots, which it adds if there is none.
func (g *podGroups) ensure(policy *placement.Policy) *placement.Group {
	k := policy.Key()
	if g.byKey[k] == nil {
		g.byKey[k] = &placement.Group{Policy: policy}
		g.byPolicy[k.Root()] = append(g.byPolicy[k.Root()], g.byKey[k])
	}
	return g.byKey[k]
}

// of returns a policy's groups, by namespace and name. A policy that counts by policy has exactly one, even without pods.
func (g *podGroups) of(policy *placement.Policy) []*placement.Group {
	if !policy.CountsByWorkload() {
		g.ensure(policy)
	}
	return slices.SortedFunc(slices.Values(g.byPolicy[policy.Key()]), func(a, b *placement.Group) int { return compareWorkloads(a.Policy.Key(), b.Policy.Key()) })
}

// podsOf returns the pods of all of a policy's groups.
func (g *podGroups) podsOf(policy placement.Key) sets.Set[*corev1.Pod] {
	pods := sets.New[*corev1.Pod]()
	for _, group := range g.byPolicy[policy] {
		pods.Insert(group.Pods...)
	}
	return pods
}

// ignoredBy returns the workloads of which no pod is under a cluster policy, although it selects them.
func (g *podGroups) ignoredBy(policy *placement.Policy) []placement.Key {
	keys := slices.SortedFunc(maps.Keys(g.ignored[policy.Key()]), compareWorkloads)
	return slices.DeleteFunc(keys, func(k placement.Key) bool { return g.byKey[k] != nil })
}

func compareWorkloads(a, b placement.Key) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Workload.Name, b.Workload.Name), cmp.Compare(a.Workload.Kind, b.Workload.Kind))
}

// workloadName identifies a workload in a report.
type workloadName struct {
	Namespace string `json:"namespace"`
	// Name has the kind too, as in Deployment/web.
	Name string `json:"name"`
}

func nameOfWorkload(k placement.Key) workloadName {
	return workloadName{k.Namespace, k.Workload.String()}
}

func (w workloadName) String() string { return w.Name + " in " + w.Namespace }

// titleOf returns "default/web", or "cluster policy zones".
func titleOf(namespace, name string, isCluster bool) string {
	if isCluster {
		return "cluster policy " + name
	}
	return namespace + "/" + name
}

// asOneWorkload returns a policy that lists its domains as if it had one workload, which can run in all of them. Ties go by the list's order.
func asOneWorkload(policy *placement.Policy) *placement.Policy {
	object := *policy.Object
	object.Spec.CountBy = v1alpha1.CountByPolicy
	return placement.Compile(&object)
}
