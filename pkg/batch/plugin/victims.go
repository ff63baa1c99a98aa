package plugin

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/super-scheduling/super-scheduling/internal/framework"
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
	// wholeGang are all the bound members of its gang, if that is stuck and so goes whole.
	wholeGang []*corev1.Pod
}

// selection is a way to pick from the candidates those that a plan may count on.
type selection struct {
	// perNode grants each allowance once on every node. A gang's spare pods can then be those on the nodes that are needed, but the plan may overdraw it.
	perNode, breakBudgets bool
}

// chooseVictims returns pods whose eviction lets the whole gang start, with the plan after that, or none.
// It is given the cluster and the plan without evictions, and the candidates with the least important first.
func (p planner) chooseVictims(ctx context.Context, r request, cluster *simulator.Cluster, partial plan, candidates []candidate) ([]*corev1.Pod, plan) {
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
		planned := p.place(ctx, without(cluster, podsOf(pool)), r, partial.pods, cheapestNodes(pool))
		if !planned.complete {
			failed = len(pool)
			continue
		}
		reprieve := p.newReprieve(planned)
		var needed []candidate
		for _, c := range slices.Backward(pool) {
			if !reprieve.keeps(ctx, c.pod) {
				needed = append(needed, c)
			}
		}
		slices.Reverse(needed)
		if total := (selection{breakBudgets: s.breakBudgets}); len(total.pick(needed)) < len(needed) {
			continue
		}
		victims := framework.PodSet{}
		for _, c := range needed {
			victims.Add(c.pod)
			victims.Add(c.wholeGang...)
		}
		// A pod that stays on another node can be in the way too, through affinity.
		evicted := slices.SortedFunc(maps.Values(victims), batch.ComparePods)
		if after := p.place(ctx, without(cluster, evicted), r, nil, planned.nodes()); after.complete {
			return evicted, after
		}
	}
	return nil, plan{}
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
		count[c.pod.Spec.NodeName] += max(len(c.wholeGang), 1)
	}
	return slices.SortedFunc(maps.Keys(count), func(a, b string) int {
		return cmp.Or(cmp.Compare(highest[a], highest[b]), cmp.Compare(count[a], count[b]), cmp.Compare(a, b))
	})
}

// reprieve puts pods back on a cluster, wherever a complete plan leaves enough capacity.
type reprieve struct {
	planner
	cluster *simulator.Cluster
	// witnesses has one planned pod of each shape, by node. If those still fit beside all the others on a node, they all do.
	witnesses map[string]map[string]*corev1.Pod
}

func (p planner) newReprieve(planned plan) *reprieve {
	r, ignored := &reprieve{p, planned.cluster, map[string]map[string]*corev1.Pod{}}, identityLabels(planned.pods)
	for _, member := range planned.pods {
		node := member.Spec.NodeName
		if r.witnesses[node] == nil {
			r.witnesses[node] = map[string]*corev1.Pod{}
		}
		r.witnesses[node][shapeOf(member, ignored)] = member
	}
	return r
}

// keeps puts some pods back if they can all stay, and tells whether they can.
func (r *reprieve) keeps(ctx context.Context, pods ...*corev1.Pod) bool {
	with := r.cluster
	for _, pod := range pods {
		node := pod.Spec.NodeName
		if r.witnesses[node] == nil {
			continue
		}
		with = with.With(pod, node)
		for _, member := range r.witnesses[node] {
			if !r.FitsOn(ctx, with.Without(member), onNode(member, ""), node) {
				return false
			}
		}
	}
	r.cluster = with
	return true
}

func podsOf(candidates []candidate) []*corev1.Pod {
	pods := make([]*corev1.Pod, len(candidates))
	for i, c := range candidates {
		pods[i] = c.pod
	}
	return pods
}

func without(cluster *simulator.Cluster, pods []*corev1.Pod) *simulator.Cluster {
	return cluster.WithoutAll(framework.NewPodSet(pods...).Has)
}
