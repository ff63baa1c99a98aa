package batch

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
)

// Group is a PodGroup and the pods that name it. Either may be missing.
type Group struct {
	Key Key
	// Spec is nil while there is no PodGroup.
	Spec *PodGroup
	// Version changes with the PodGroup's spec and admission, and when a member comes, goes or changes for the API server.
	Version int
	// Allocated is what its placed and leaving members hold, and Wanted what its waiting ones ask for.
	Allocated, Wanted Resources

	members    map[types.UID]*Member
	counts     [stateCount]int
	priorities map[int32]int // of the waiting members
	// unusable is the part of Wanted that is for pods which no node could take.
	unusable Resources
	// all counts the members, and tasks those of each task.
	all   tally
	tasks map[string]tally
	// admittedHere and reachedMinimum are what its status will say once the controller has written it.
	admittedHere, reachedMinimum bool
	// lastMinimum is the minMember that it last reached in this process. It is 0 if no member is bound.
	lastMinimum int
	// forbidden says why its namespace may not use its queue, if that is so.
	forbidden string
	// behind names the group whose admission this one waits for.
	behind string
	// afterPreemption is what it will hold once it has the capacity that it has preempted for.
	afterPreemption Resources
	// reserved is its part of its queue's Reserved, if it is admitted.
	reserved Resources
}

func newGroup(key Key) *Group {
	return &Group{Key: key, Allocated: Resources{}, Wanted: Resources{}, unusable: Resources{}, members: map[types.UID]*Member{}, priorities: map[int32]int{}, tasks: map[string]tally{}}
}

func (g *Group) count(m *Member, sign int) {
	state := m.State()
	if state == Absent {
		return
	}
	g.counts[state] += sign
	name := TaskOf(m.Pod())
	task := g.tasks[name]
	task.add(m, sign)
	g.all.add(m, sign)
	g.tasks[name] = task
	switch state {
	case Waiting:
		g.Wanted.Add(m.request, int64(sign))
		if m.suitableNode == "" {
			g.unusable.Add(m.request, int64(sign))
		}
		priority := corehelpers.PodPriority(m.Pod())
		g.priorities[priority] += sign
		if g.priorities[priority] == 0 {
			delete(g.priorities, priority)
		}
	case Assumed, Bound, Leaving:
		g.Allocated.Add(m.request, int64(sign))
	}
}

// Member returns nil for a pod that is none. It may be called on nil.
func (g *Group) Member(uid types.UID) *Member {
	if g == nil {
		return nil
	}
	return g.members[uid]
}

// Count returns the number of members in some states.
func (g *Group) Count(states ...State) (count int) {
	for _, state := range states {
		count += g.counts[state]
	}
	return count
}

// Pods returns the members in some states, in the order of ComparePods.
func (g *Group) Pods(states ...State) []*corev1.Pod {
	var pods []*corev1.Pod
	for _, m := range g.members {
		if slices.Contains(states, m.State()) {
			pods = append(pods, m.Pod())
		}
	}
	slices.SortFunc(pods, ComparePods)
	return pods
}

// Spare returns by how many members the group is above its minimum. It is negative below that, or below the minimum of a task.
func (g *Group) Spare() int {
	if g.Spec == nil {
		return g.all.have
	}
	if lacking := g.Lacking().Total(); lacking > 0 {
		return min(g.all.have-g.Spec.MinMember, -lacking)
	}
	return g.all.have - g.Spec.MinMember
}

// Need returns how many more members must be placed at once.
func (g *Group) Need() int { return max(-g.Spare(), 0) }

// NeedsPlan tells whether the group's next pod cannot be placed by itself.
// A gang of one is planned only if it has a priority, so that capacity can be reserved for it. A plan for every waiting job would cost too much.
func (g *Group) NeedsPlan() bool {
	if g.Spec == nil || g.Spec.Defect != "" {
		return true
	}
	return g.Need() > 0 && (g.Spec.MinMember > 1 || g.PodPriority() > 0 || len(g.Spec.MinTaskMember) > 0 || g.Spec.Topology.Label != "")
}

// PartlyAssumed tells whether the scheduler is part of the way through placing the gang. It may be called on nil.
func (g *Group) PartlyAssumed() bool { return g != nil && g.Count(Assumed) > 0 && g.Need() > 0 }

// PartiallyBound tells whether some members are bound, but too few.
func (g *Group) PartiallyBound() bool { return g.Count(Bound) > 0 && g.Spare() < g.Count(Assumed) }

// HasReachedMinimum tells whether the members that are bound have been enough at some time.
func (g *Group) HasReachedMinimum() bool {
	return g.Count(Bound) > 0 && (g.reachedMinimum || (g.Spec != nil && g.Spec.started))
}

// Growing tells whether the gang is partially bound only because its minMember has been raised: it still has the minimum that it last reached.
func (g *Group) Growing() bool {
	last := g.LastMinimum()
	return g.PartiallyBound() && last > 0 && g.Count(Bound, Succeeded) >= last
}

// LastMinimum returns the minMember that the gang last reached, or 0 if none is known. A minMember of 0 counts as 1.
func (g *Group) LastMinimum() int {
	if g.Spec == nil {
		return 0
	}
	return cmp.Or(g.lastMinimum, g.Spec.lastMinimum)
}

// noteMinimum records whether the bound members are enough. It is called after each change.
func (g *Group) noteMinimum() {
	switch {
	case g.Count(Bound) == 0:
		g.reachedMinimum, g.lastMinimum = false, 0
	case g.Spec != nil && !g.PartiallyBound():
		g.reachedMinimum, g.lastMinimum = true, max(g.Spec.MinMember, 1)
	}
}

// Admitted tells whether its queue has let it in. A group that is in no queue is always admitted.
func (g *Group) Admitted() bool { return g.Spec != nil && (g.Spec.admitted || g.admittedHere) }

// Ended tells whether the group has had members, and none is left to run.
func (g *Group) Ended() bool {
	return g.Count(Gated, Waiting, Assumed, Bound) == 0 && (g.Count(Succeeded, Failed) > 0 || (g.Spec != nil && g.Spec.ended))
}

// Incomplete says what keeps the gang from being planned, if anything does.
func (g *Group) Incomplete() string {
	switch {
	case g.Spec == nil:
		return g.Key.Missing()
	case g.Spec.Defect != "":
		return g.Spec.Defect
	}
	lacking := g.Lacking()
	for _, name := range slices.Sorted(maps.Keys(lacking)) {
		if task := g.tasks[name]; task.waiting < lacking[name] && g.Count(Waiting, Assumed, Bound, Succeeded) >= g.Spec.MinMember {
			return fmt.Sprintf("gang %s needs %d pods of the task %.63q, and has %d", g.Key.Name, g.Spec.MinTaskMember[name], name, task.have+task.waiting)
		}
	}
	if g.Count(Waiting) >= g.Need() {
		return ""
	}
	text := fmt.Sprintf("gang %s needs %d pods, and has %d", g.Key.Name, g.Spec.MinMember, g.Count(Waiting, Assumed, Bound, Succeeded))
	if gated := g.Count(Gated); gated > 0 {
		text += fmt.Sprintf(" besides %d with a scheduling gate", gated)
	}
	return text
}

// PodPriority is the highest among its waiting members.
func (g *Group) PodPriority() int32 {
	if len(g.priorities) == 0 {
		return 0
	}
	highest := int32(math.MinInt32)
	for priority := range g.priorities {
		highest = max(highest, priority)
	}
	return highest
}

// MayGrowPast tells whether a gang that waits for this group's end must let it have another pod first, as a driver needs its
// executors. That is so until the group has its minResources and one pod beyond its minimum. And it is so only while a member
// that is no younger than the gang is in its way, or a stream of members could keep the gang waiting. Either group may be nil.
func (g *Group) MayGrowPast(gang *Group, inTheWay func(*corev1.Pod) bool) bool {
	if g == nil || g.Spec == nil || gang == nil || g.Need() > 0 {
		return false
	}
	if g.Count(Assumed, Bound, Succeeded) > max(g.Spec.MinMember, 1) && len(g.unused()) == 0 {
		return false
	}
	var came time.Time
	for _, m := range gang.members {
		if m.State() == Waiting && m.Pod().CreationTimestamp.After(came) {
			came = m.Pod().CreationTimestamp.Time
		}
	}
	for _, m := range g.members {
		if m.State() == Bound && !m.Pod().CreationTimestamp.After(came) && inTheWay(m.Pod()) {
			return true
		}
	}
	return false
}

// unused returns the part of its minResources, or of afterPreemption, that it does not hold.
func (g *Group) unused() Resources {
	if g.Spec == nil || len(g.Spec.MinResources)+len(g.afterPreemption) == 0 {
		return nil
	}
	unused := Resources{}
	for _, due := range []Resources{g.Spec.MinResources, g.afterPreemption} {
		for name, amount := range due {
			if left := amount - g.Allocated[name]; left > unused[name] {
				unused[name] = left
			}
		}
	}
	return unused
}
