package fairqueue

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// room has what each node had free in the last snapshot that it was shown.
type room struct {
	free map[string]batch.Amounts
	// generation is the newest of that snapshot. A node that has changed since has a newer one.
	generation int64
}

func newRoom() *room { return &room{free: map[string]batch.Amounts{}} }

// update tells whether a node is new, or has more of something free than it had.
func (r *room) update(nodes []fwk.NodeInfo) (grown bool) {
	seen := r.generation
	for _, node := range nodes {
		if node.GetGeneration() <= seen {
			continue
		}
		name, now := node.Node().Name, freeOn(node)
		before := r.free[name]
		for resource, amount := range now {
			grown = grown || amount > before[resource]
		}
		r.free[name], r.generation = now, max(r.generation, node.GetGeneration())
	}
	if len(r.free) > len(nodes) {
		names := make(sets.Set[string], len(nodes))
		for _, node := range nodes {
			names.Insert(node.Node().Name)
		}
		maps.DeleteFunc(r.free, func(name string, _ batch.Amounts) bool { return !names.Has(name) })
	}
	return grown
}

func freeOn(node fwk.NodeInfo) batch.Amounts {
	all, used := node.GetAllocatable(), node.GetRequested()
	free := batch.Amounts{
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
