package gang

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"

	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// allowance is how many pods a gang or a disruption budget can lose.
type allowance struct {
	pods int
	// budget marks one that, as in kube-scheduler, is broken if nothing else will do.
	budget bool
}

// candidate is a pod that could be evicted.
type candidate struct {
	pod    *corev1.Pod
	limits []*allowance
	// fellows are all the bound members of its gang, if that is stuck and so goes whole.
	fellows []*corev1.Pod
}

// selection is a way to pick from the candidates those that a plan may count on.
type selection struct {
	// perNode grants each allowance once on every node. A gang's spare pods can then be those where room is needed, but the plan may overdraw it.
	perNode, breakBudgets bool
}

// chooseVictims returns pods whose eviction lets the whole gang start, with the plan after that, or none.
// It is given the cluster and the plan without evictions.
func (pl *Gang) chooseVictims(ctx context.Context, a *attempt, cluster *simulator.Cluster, partial plan) ([]*corev1.Pod, plan) {
	candidates := pl.candidates(a, cluster)
	selections := []selection{{perNode: true}, {}, {perNode: true, breakBudgets: true}, {breakBudgets: true}}
	if !slices.ContainsFunc(candidates, func(c candidate) bool { return len(c.limits) > 0 }) {
		selections = selections[:1]
	}
	failed := 0 // the size of the largest pool that was too small
	for _, s := range selections {
		pool := s.pick(candidates)
		if len(pool) == 0 || len(pool) == failed {
			continue
		}
		p := pl.place(ctx, without(cluster, podsOf(pool)), a.request, partial.ghosts, cheapestNodes(pool))
		if !p.complete {
			failed = len(pool)
			continue
		}
		needed := pl.reprieve(ctx, p, pool)
		if total := (selection{breakBudgets: s.breakBudgets}); len(total.pick(needed)) < len(needed) {
			continue
		}
		victims := podSet{}
		for _, c := range needed {
			victims.add(c.pod)
			victims.add(c.fellows...)
		}
		// A pod that stays on another node can be in the way too, through affinity.
		evicted := slices.SortedFunc(maps.Values(victims), batch.ComparePods)
		if after := pl.place(ctx, without(cluster, evicted), a.request, nil, p.nodes()); after.complete {
			return evicted, after
		}
	}
	return nil, plan{}
}

// candidates returns them least important first.
func (pl *Gang) candidates(a *attempt, cluster *simulator.Cluster) []candidate {
	mayPreempt := !a.onlyStuck && !slices.ContainsFunc(a.pods, func(pod *corev1.Pod) bool {
		return ptr.Deref(pod.Spec.PreemptionPolicy, corev1.PreemptLowerPriority) == corev1.PreemptNever
	})
	var candidates []candidate
	spare := map[*batch.Group]*allowance{}
	pl.roster.Lock()
	stuck := pl.stuckGangs(a.rank, a.short)
	for pod := range cluster.Pods() {
		priority := corehelpers.PodPriority(pod)
		if priority > a.priority || pod.DeletionTimestamp != nil || !a.inTheWay(pod) {
			continue
		}
		switch g := pl.roster.GroupOf(pod); {
		case stuck[g] != nil:
			candidates = append(candidates, candidate{pod: pod, fellows: stuck[g]})
		case !mayPreempt || priority == a.priority:
		case g == nil || g.Spec == nil:
			candidates = append(candidates, candidate{pod: pod})
		case g.Spare() > 0 && g.Member(pod.UID).State() == batch.Bound:
			spare[g] = cmp.Or(spare[g], &allowance{pods: g.Spare()})
			candidates = append(candidates, candidate{pod: pod, limits: []*allowance{spare[g]}})
		}
	}
	pl.roster.Unlock()
	pl.addBudgets(candidates)
	slices.SortFunc(candidates, func(x, y candidate) int { return batch.ComparePods(y.pod, x.pod) })
	return candidates
}

// stuckGangs returns the bound members of the gangs that have been below their minimum past their timeout, and that may be
// released for a claimant. Without that, gangs that have each lost a node could wait for each other's room forever.
func (gs *gangs) stuckGangs(claimant rank, short bool) map[*batch.Group][]*corev1.Pod {
	stuck := map[*batch.Group][]*corev1.Pod{}
	for key := range gs.short {
		g, p := gs.roster.Group(key), gs.progress[key]
		if g == nil || !p.stuck || key == claimant.key || !g.PartiallyBound() || g.Count(batch.Assumed) > 0 || p.start != nil {
			continue
		}
		pods := g.Pods(batch.Bound)
		priority := corehelpers.PodPriority(pods[0])
		// New work of the same priority comes after a gang that can still be completed.
		if (priority < claimant.priority || (priority == claimant.priority && (short || (p.verdict != nil && p.verdict.hopeless)))) && !slices.ContainsFunc(pods, protected) {
			stuck[g] = pods
		}
	}
	return stuck
}

func (pl *Gang) addBudgets(candidates []candidate) {
	type budget struct {
		selector labels.Selector
		*allowance
	}
	byNamespace := map[string][]budget{}
	objects, _ := pl.budgets.List(labels.Everything()) // A cache does not fail.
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

func (s selection) pick(candidates []candidate) []candidate {
	type account struct {
		*allowance
		node string
	}
	var pool []candidate
	drawn := map[account]int{}
	for _, c := range candidates {
		var accounts []account
		for _, limit := range c.limits {
			if limit.budget && s.breakBudgets {
				continue
			}
			accounts = append(accounts, account{allowance: limit})
			if s.perNode {
				accounts[len(accounts)-1].node = c.pod.Spec.NodeName
			}
		}
		if !slices.ContainsFunc(accounts, func(a account) bool { return drawn[a] >= a.pods }) {
			pool = append(pool, c)
			for _, a := range accounts {
				drawn[a]++
			}
		}
	}
	return pool
}

// cheapestNodes orders the nodes of a pool by their most important pod's priority, and then by the number of their pods.
func cheapestNodes(pool []candidate) []string {
	highest, count := map[string]int32{}, map[string]int{}
	for _, c := range pool {
		highest[c.pod.Spec.NodeName] = corehelpers.PodPriority(c.pod)
		count[c.pod.Spec.NodeName] += max(len(c.fellows), 1)
	}
	return slices.SortedFunc(maps.Keys(count), func(a, b string) int {
		return cmp.Or(cmp.Compare(highest[a], highest[b]), cmp.Compare(count[a], count[b]), cmp.Compare(a, b))
	})
}

// reprieve puts back the pods of a pool, most important first, wherever a complete plan leaves room. It returns the rest, in the pool's order.
func (pl *Gang) reprieve(ctx context.Context, p plan, pool []candidate) []candidate {
	// If one pod of each shape still fits beside all the others on a node, they all do.
	witnesses := map[string]map[string]*corev1.Pod{}
	ignored := identityLabels(p.ghosts)
	for _, ghost := range p.ghosts {
		node := ghost.Spec.NodeName
		if witnesses[node] == nil {
			witnesses[node] = map[string]*corev1.Pod{}
		}
		witnesses[node][shapeOf(ghost, ignored)] = ghost
	}
	var needed []candidate
	cluster := p.cluster
	for _, c := range slices.Backward(pool) {
		node := c.pod.Spec.NodeName
		if witnesses[node] == nil {
			continue
		}
		with := cluster.With(c.pod, node)
		if slices.ContainsFunc(slices.Collect(maps.Values(witnesses[node])), func(ghost *corev1.Pod) bool {
			return !pl.planner.FitsOn(ctx, with.Without(ghost), ghostOf(ghost, ""), node)
		}) {
			needed = append(needed, c)
		} else {
			cluster = with
		}
	}
	slices.Reverse(needed)
	return needed
}

func podsOf(candidates []candidate) []*corev1.Pod {
	pods := make([]*corev1.Pod, len(candidates))
	for i, c := range candidates {
		pods[i] = c.pod
	}
	return pods
}

func without(cluster *simulator.Cluster, pods []*corev1.Pod) *simulator.Cluster {
	gone := podSet{}
	gone.add(pods...)
	return cluster.WithoutAll(func(pod *corev1.Pod) bool { return gone[string(pod.UID)] != nil })
}
