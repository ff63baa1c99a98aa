package fairqueue

import (
	"maps"
	"slices"
	"sort"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// room has the nodes of the last snapshot that it was shown.
type room struct {
	byName map[string]*vacancy
	// byOpening has the same, with the last to have opened at the end.
	byOpening []*vacancy
	// round counts the snapshots.
	round int64
	// generation is the newest of that snapshot. A node that has changed since has a newer one.
	generation int64
}

// vacancy is what a node has free.
type vacancy struct {
	node *corev1.Node
	free batch.Resources
	// opened is the last round in which it was new, had more of something free, or had other labels or taints.
	opened int64
}

func newRoom() *room { return &room{byName: map[string]*vacancy{}} }

// update returns the nodes that have opened.
func (r *room) update(nodes []fwk.NodeInfo) []*vacancy {
	seen := r.generation
	r.round++
	for _, node := range nodes {
		if node.GetGeneration() > seen {
			r.set(node.Node(), freeOn(node))
			r.generation = max(r.generation, node.GetGeneration())
		}
	}
	if len(r.byName) > len(nodes) {
		names := make(sets.Set[string], len(nodes))
		for _, node := range nodes {
			names.Insert(node.Node().Name)
		}
		maps.DeleteFunc(r.byName, func(name string, _ *vacancy) bool { return !names.Has(name) })
		r.byOpening = slices.DeleteFunc(r.byOpening, func(v *vacancy) bool { return !names.Has(v.node.Name) })
	}
	return r.openedAfter(r.round - 1)
}

func (r *room) set(node *corev1.Node, free batch.Resources) {
	if v := r.byName[node.Name]; v != nil {
		if !v.opensWith(node, free) {
			v.node, v.free = node, free
			return
		}
		i := slices.Index(r.byOpening, v)
		r.byOpening = slices.Delete(r.byOpening, i, i+1)
	}
	v := &vacancy{node: node, free: free, opened: r.round}
	r.byName[node.Name], r.byOpening = v, append(r.byOpening, v)
}

func (v *vacancy) opensWith(node *corev1.Node, free batch.Resources) bool {
	for name, amount := range free {
		if amount > v.free[name] {
			return true
		}
	}
	return !maps.Equal(node.Labels, v.node.Labels) || !slices.EqualFunc(node.Spec.Taints, v.node.Spec.Taints, func(a, b corev1.Taint) bool {
		return a.MatchTaint(&b) && a.Value == b.Value
	})
}

// openedAfter returns a part of the room's own list, which the next update changes.
func (r *room) openedAfter(round int64) []*vacancy {
	return r.byOpening[sort.Search(len(r.byOpening), func(i int) bool { return r.byOpening[i].opened > round }):]
}

func freeOn(node fwk.NodeInfo) batch.Resources {
	all, used := node.GetAllocatable(), node.GetRequested()
	free := batch.Resources{
		corev1.ResourceCPU:              all.GetMilliCPU() - used.GetMilliCPU(),
		corev1.ResourceMemory:           all.GetMemory() - used.GetMemory(),
		corev1.ResourceEphemeralStorage: all.GetEphemeralStorage() - used.GetEphemeralStorage(),
		corev1.ResourcePods:             int64(all.GetAllowedPodNumber() - len(node.GetPods())),
	}
	for name, amount := range all.GetScalarResources() {
		free[name] = amount - used.GetScalarResources()[name]
	}
	return free
}
