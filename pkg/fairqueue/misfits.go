package fairqueue

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// misfit is a pod that some node had no room for in its last turn.
type misfit struct {
	pod      *corev1.Pod
	request  batch.Resources
	affinity nodeaffinity.RequiredNodeAffinity
	// checked is the room's last round in which it is known to have had no chance.
	checked int64
	// woken tells that the scheduler has brought it back, so that it waits in its line.
	woken bool
}

// misfitOf takes a pod that has failed on the room's snapshot. It returns nil unless a node was ruled out for its free resources.
func misfitOf(pod *corev1.Pod, r *room, statuses fwk.NodeToStatusReader) *misfit {
	i := slices.IndexFunc(r.byOpening, func(v *vacancy) bool { return statuses.Get(v.node.Name).Plugin() == names.NodeResourcesFit })
	if i < 0 {
		return nil
	}
	full, request := r.byOpening[i], batch.Request(pod)
	// The filter does not count an extended resource that DRA provides, or that it is told to ignore.
	maps.DeleteFunc(request, func(name corev1.ResourceName, amount int64) bool {
		return v1helper.IsExtendedResourceName(name) && amount > full.free[name] &&
			!slices.Contains(statuses.Get(full.node.Name).Reasons(), "Insufficient "+string(name))
	})
	return &misfit{pod: pod, request: request, affinity: nodeaffinity.GetRequiredNodeAffinity(pod), checked: r.round}
}

// suits asks only for free resources, labels and taints. It decides the order of turns, and never where a pod goes.
func (m *misfit) suits(v *vacancy) bool {
	for name, amount := range m.request {
		if amount > max(v.free[name], 0) {
			return false
		}
	}
	if matches, _ := m.affinity.Match(v.node); !matches { // A term that does not parse matches nothing.
		return false
	}
	_, tainted := corehelpers.FindMatchingUntoleratedTaint(klog.Background(), v.node.Spec.Taints, m.pod.Spec.Tolerations, helper.DoNotScheduleTaintsFilterFunc(), true)
	return !tainted
}

// hasChance tells whether a node that has opened since it failed suits it.
func (m *misfit) hasChance(r *room) bool {
	if slices.ContainsFunc(r.openedAfter(m.checked), m.suits) {
		return true
	}
	m.checked = r.round
	return false
}

// misfits has them by group.
type misfits map[batch.Key]map[types.UID]*misfit

func (ms misfits) add(key batch.Key, m *misfit) {
	if ms[key] == nil {
		ms[key] = map[types.UID]*misfit{}
	}
	ms[key][m.pod.UID] = m
}

func (ms misfits) remove(key batch.Key, pod *corev1.Pod) {
	delete(ms[key], pod.UID)
	if len(ms[key]) == 0 {
		delete(ms, key)
	}
}

// wake is for any pod that joins its line. One whose spec has changed starts afresh.
func (ms misfits) wake(key batch.Key, pod *corev1.Pod) {
	if m := ms[key][pod.UID]; m != nil && m.pod.Generation == pod.Generation {
		m.woken = true
	} else {
		ms.remove(key, pod)
	}
}

// prune drops those of a group that wait no longer, once they are sure to be the most. The group may be nil.
func (ms misfits) prune(key batch.Key, g *batch.Group) {
	switch {
	case g == nil || g.Count(batch.Waiting) == 0:
		delete(ms, key)
	case len(ms[key]) > 2*g.Count(batch.Waiting):
		maps.DeleteFunc(ms[key], func(uid types.UID, _ *misfit) bool { return g.Member(uid).State() != batch.Waiting })
	}
}

// recall gives misfits their place back if a node that has opened in the cycle's snapshot suits them. It returns those to activate.
//
// The scheduler frees room in its cache first, and wakes them after that. A snapshot can fall in between, and the pod
// of that cycle would have their room. Those that sleep join the line through PreEnqueue, as another plugin may hold them.
func (t *turns) recall(nodes []fwk.NodeInfo) (asleep []*corev1.Pod) {
	t.roster.Lock()
	defer t.roster.Unlock()
	opened := t.room.update(nodes)
	if len(opened) == 0 {
		return nil
	}
	for key, group := range t.misfits {
		for _, m := range group {
			if !slices.ContainsFunc(opened, m.suits) {
				continue
			}
			t.turn.doubtful = true
			if m.woken {
				t.lineOf(key).add(m.pod)
			} else {
				asleep = append(asleep, m.pod)
			}
		}
	}
	return asleep
}
