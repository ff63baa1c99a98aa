package plugin

import (
	"cmp"
	"context"
	"slices"
	"sort"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// unit is pods that are evicted together: one that its group can spare, or a gang's minimum.
type unit struct {
	pods  []*corev1.Pod
	group batch.Key
	queue string
	// isMinimum is true for a gang's minimum, which goes only with all the gang's spare pods.
	isMinimum bool
	// limits are the allowances of a spare pod's gang and task.
	limits []*allowance
	// breaksBudget and importance order units, before their age does. The higher goes later.
	breaksBudget bool
	importance   int32
}

// unitsOf splits a group's bound pods. If anySpare is true, it returns each pod that could be a spare one, with its limits, and no minimum.
func unitsOf(g *batch.Group, importance int32, anySpare bool) (units []unit) {
	bound, spare := g.Pods(batch.Bound), g.SparePods()
	base := unit{group: g.Key, queue: g.Spec.Queue, importance: importance}
	ofGang, ofTask := &allowance{pods: len(spare)}, map[string]*allowance{}
	if anySpare && len(spare) > 0 {
		spare = bound
	}
	for _, pod := range spare {
		task := batch.TaskOf(pod)
		ofTask[task] = cmp.Or(ofTask[task], &allowance{pods: g.SpareOf(task)})
		if u := base; !protected(pod) && ofTask[task].pods > 0 {
			u.pods, u.limits = []*corev1.Pod{pod}, []*allowance{ofGang, ofTask[task]}
			units = append(units, u)
		}
	}
	if anySpare || len(spare) == len(bound) || g.Count(batch.Assumed) > 0 || slices.ContainsFunc(bound, protected) {
		return units
	}
	isSpare := sets.New(spare...).Has
	base.pods, base.isMinimum = slices.DeleteFunc(bound, isSpare), true
	return append(units, base)
}

// sortUnits puts spare pods before gangs' minimums, and otherwise the youngest first.
func sortUnits(units []unit) {
	late := func(b bool) int {
		if b {
			return 1
		}
		return 0
	}
	slices.SortFunc(units, func(a, b unit) int {
		return cmp.Or(cmp.Compare(late(a.isMinimum), late(b.isMinimum)), cmp.Compare(late(a.breaksBudget), late(b.breaksBudget)), cmp.Compare(a.importance, b.importance),
			b.pods[0].CreationTimestamp.Compare(a.pods[0].CreationTimestamp.Time), batch.ComparePods(b.pods[0], a.pods[0]))
	})
}

func podsIn(units []unit) (pods []*corev1.Pod) {
	for _, u := range units {
		pods = append(pods, u.pods...)
	}
	return pods
}

// fewestUnits returns those of some sorted units whose eviction lets a gang start, and the plan after that, or none.
// It goes no further down the list than it must, and then keeps every unit that the plan leaves capacity for.
func (p planner) fewestUnits(ctx context.Context, r request, cluster *simulator.Cluster, units []unit) ([]unit, plan) {
	placeWithout := func(count int) plan { return p.place(ctx, without(cluster, podsIn(units[:count])), r, nil, nil) }
	if len(units) == 0 {
		return nil, plan{}
	}
	planned := placeWithout(len(units))
	if !planned.complete {
		return nil, plan{}
	}
	count := sort.Search(len(units), func(count int) bool {
		shorter := placeWithout(count)
		if shorter.complete {
			planned = shorter
		}
		return shorter.complete
	})

	var needed []unit
	reprieve, whole := p.newReprieve(planned), sets.New[batch.Key]()
	for _, u := range slices.Backward(units[:count]) {
		if whole.Has(u.group) || !reprieve.keeps(ctx, u.pods...) {
			needed = append(needed, u)
			if u.isMinimum {
				whole.Insert(u.group)
			}
		}
	}
	slices.Reverse(needed)
	// A pod that stays on another node can be in the way too, through affinity.
	if after := p.place(ctx, without(cluster, podsIn(needed)), r, nil, planned.nodes()); after.complete {
		return needed, after
	}
	return nil, plan{}
}

// preemptWholeGangs chooses among the candidates that gangs can spare, and the gangs of a lower priority.
func (pl *Gang) preemptWholeGangs(ctx context.Context, a *attempt, cluster *simulator.Cluster, candidates []candidate) ([]*corev1.Pod, plan) {
	var units []unit
	for _, c := range candidates {
		if !isMember(c.pod) {
			units = append(units, unit{pods: []*corev1.Pod{c.pod}, importance: corehelpers.PodPriority(c.pod)})
		}
	}
	units = append(units, pl.machine.LowerGangs(a)...)
	pl.markBudgets(units)
	sortUnits(units)
	needed, after := pl.planner.fewestUnits(ctx, a.request, cluster, units)
	return podsIn(needed), after
}

// LowerGangs returns the units of the other groups that have only pods of a lower priority than an attempt's.
func (m *machine) LowerGangs(a *attempt) (units []unit) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for g := range m.index.Groups() {
		if g.Key == a.key || g.Spec == nil || g.Count(batch.Bound) == 0 || !m.mayPreemptIn(m.index.Group(a.key), g) {
			continue
		}
		if highest := corehelpers.PodPriority(g.Pods(batch.Bound)[0]); highest < a.priority {
			units = append(units, unitsOf(g, highest, false)...)
		}
	}
	return units
}

// markBudgets marks the units that have a pod whose disruption budget allows no eviction.
func (pl *Gang) markBudgets(units []unit) {
	var candidates []candidate
	for _, pod := range podsIn(units) {
		candidates = append(candidates, candidate{pod: pod})
	}
	pl.addDisruptionBudgets(candidates)
	for i, u := range units {
		for _, c := range candidates[:len(u.pods)] {
			units[i].breaksBudget = units[i].breaksBudget || slices.ContainsFunc(c.limits, func(budget *allowance) bool { return budget.pods < len(u.pods) })
		}
		candidates = candidates[len(u.pods):]
	}
}
