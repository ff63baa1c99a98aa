package plugin

import (
	"maps"
	"slices"
	"sort"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// freeCapacity has what each node had free in the last snapshot, and when it last gained something.
type freeCapacity struct {
	byName map[string]*nodeCapacity
	// byLastFreed has the same, with the last to have gained something at the end.
	byLastFreed []*nodeCapacity
	// snapshot counts the snapshots.
	snapshot int64
	// generation is the newest of that snapshot. A node that has changed since has a newer one.
	generation int64
}

// nodeCapacity is what a node has free.
type nodeCapacity struct {
	node *corev1.Node
	free batch.Resources
	// freed is the last snapshot in which it was new, had more of something free, or had other labels or taints.
	freed int64
}

func newFreeCapacity() *freeCapacity { return &freeCapacity{byName: map[string]*nodeCapacity{}} }

// update returns the nodes that have gained something.
func (c *freeCapacity) update(nodes []fwk.NodeInfo) []*nodeCapacity {
	seen := c.generation
	c.snapshot++
	for _, node := range nodes {
		if node.GetGeneration() > seen {
			c.set(node.Node(), freeOn(node))
			c.generation = max(c.generation, node.GetGeneration())
		}
	}
	if len(c.byName) > len(nodes) {
		names := make(sets.Set[string], len(nodes))
		for _, node := range nodes {
			names.Insert(node.Node().Name)
		}
		maps.DeleteFunc(c.byName, func(name string, _ *nodeCapacity) bool { return !names.Has(name) })
		c.byLastFreed = slices.DeleteFunc(c.byLastFreed, func(n *nodeCapacity) bool { return !names.Has(n.node.Name) })
	}
	return c.freedAfter(c.snapshot - 1)
}

func (c *freeCapacity) set(node *corev1.Node, free batch.Resources) {
	if n := c.byName[node.Name]; n != nil {
		if !n.isFreedBy(node, free) {
			n.node, n.free = node, free
			return
		}
		i := slices.Index(c.byLastFreed, n)
		c.byLastFreed = slices.Delete(c.byLastFreed, i, i+1)
	}
	n := &nodeCapacity{node: node, free: free, freed: c.snapshot}
	c.byName[node.Name], c.byLastFreed = n, append(c.byLastFreed, n)
}

func (n *nodeCapacity) isFreedBy(node *corev1.Node, free batch.Resources) bool {
	for name, amount := range free {
		if amount > n.free[name] {
			return true
		}
	}
	return !maps.Equal(node.Labels, n.node.Labels) || !slices.EqualFunc(node.Spec.Taints, n.node.Spec.Taints, func(a, b corev1.Taint) bool {
		return a.MatchTaint(&b) && a.Value == b.Value
	})
}

// freedAfter returns a part of an internal list, which the next update changes.
func (c *freeCapacity) freedAfter(snapshot int64) []*nodeCapacity {
	return c.byLastFreed[sort.Search(len(c.byLastFreed), func(i int) bool { return c.byLastFreed[i].freed > snapshot }):]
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
