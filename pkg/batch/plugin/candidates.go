package plugin

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"

	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// candidates returns the pods of a cluster that may be evicted for an attempt, least important first.
func (pl *Gang) candidates(a *attempt, cluster *simulator.Cluster) []candidate {
	// The walk over every pod takes no lock. Only gang members are looked up under it.
	var candidates []candidate
	var members []*corev1.Pod
	mayPreempt := a.mayPreempt()
	for pod := range cluster.Pods() {
		switch priority := corehelpers.PodPriority(pod); {
		case priority > a.priority || pod.DeletionTimestamp != nil || !a.isOtherWork(pod):
		case isMember(pod):
			members = append(members, pod)
		case mayPreempt && priority < a.priority:
			candidates = append(candidates, candidate{pod: pod})
		}
	}
	candidates = append(candidates, pl.machine.MemberCandidates(a, members)...)
	pl.addDisruptionBudgets(candidates)
	slices.SortFunc(candidates, func(x, y candidate) int { return batch.ComparePods(y.pod, x.pod) })
	return candidates
}

// mayPreempt is false for an attempt that may take only stuck gangs: one whose pods forbid
// preemption, or one for a pod without a gang, for which Kubernetes' own preemption has already failed.
func (a *attempt) mayPreempt() bool {
	return a.key != (batch.Key{}) && !slices.ContainsFunc(a.pods, neverPreempts)
}

func neverPreempts(pod *corev1.Pod) bool {
	return ptr.Deref(pod.Spec.PreemptionPolicy, corev1.PreemptLowerPriority) == corev1.PreemptNever
}

// MemberCandidates picks from other gangs' members those above their gang's minimum, and those of stuck gangs.
func (m *machine) MemberCandidates(a *attempt, pods []*corev1.Pod) (candidates []candidate) {
	type task struct {
		group *batch.Group
		name  string
	}
	mayPreempt, spare, spareOfTask := a.mayPreempt(), map[*batch.Group]*allowance{}, map[task]*allowance{}
	m.mu.Lock()
	defer m.mu.Unlock()
	stuck := m.stuckGangs(a.rank, a.partiallyBound)
	for _, pod := range pods {
		switch g := m.index.GroupOf(pod); {
		case stuck[g] != nil:
			candidates = append(candidates, candidate{pod: pod, wholeGang: stuck[g]})
		case !mayPreempt || corehelpers.PodPriority(pod) == a.priority || !m.mayPreemptIn(m.index.Group(a.key), g):
		case g == nil || g.Spec == nil:
			candidates = append(candidates, candidate{pod: pod})
		case g.Spare() > 0 && g.Member(pod.UID).State() == batch.Bound:
			spare[g] = cmp.Or(spare[g], &allowance{pods: g.Spare()})
			t := task{g, batch.TaskOf(pod)}
			spareOfTask[t] = cmp.Or(spareOfTask[t], &allowance{pods: g.SpareOf(t.name)})
			candidates = append(candidates, candidate{pod: pod, limits: []*allowance{spare[g], spareOfTask[t]}})
		}
	}
	return candidates
}

// stuckGangs returns the bound members of the gangs that have been below their minimum past their timeout, and that may be
// deleted for a preemptor. Without that, gangs that have each lost a node could wait for each other's capacity forever.
func (m *machine) stuckGangs(preemptor rank, partiallyBound bool) map[*batch.Group][]*corev1.Pod {
	stuck := map[*batch.Group][]*corev1.Pod{}
	for key, p := range m.partiallyBound {
		g, members := m.groups[key], m.index.Group(key)
		if members == nil || !p.stuck || key == preemptor.key || !members.PartiallyBound() || members.Count(batch.Assumed) > 0 || g.state == starting {
			continue
		}
		pods := members.Pods(batch.Bound)
		priority := corehelpers.PodPriority(pods[0])
		// New work of the same priority comes after a gang that can still be completed.
		yields := partiallyBound || (g.rejection != nil && g.rejection.cause == unresolvable)
		if (priority < preemptor.priority || (priority == preemptor.priority && yields)) && !slices.ContainsFunc(pods, protected) {
			stuck[members] = pods
		}
	}
	return stuck
}

func (pl *Gang) addDisruptionBudgets(candidates []candidate) {
	type budget struct {
		selector labels.Selector
		*allowance
	}
	byNamespace := map[string][]budget{}
	objects, _ := pl.disruptionBudgets.List(labels.Everything()) // A cache does not fail.
	for _, object := range objects {
		if selector, err := metav1.LabelSelectorAsSelector(object.Spec.Selector); err == nil {
			byNamespace[object.Namespace] = append(byNamespace[object.Namespace], budget{selector, &allowance{int(object.Status.DisruptionsAllowed), true}})
		}
	}
	for i, c := range candidates {
		for _, b := range byNamespace[c.pod.Namespace] {
			if b.selector.Matches(labels.Set(c.pod.Labels)) {
				candidates[i].limits = append(candidates[i].limits, b.allowance)
			}
		}
	}
}
