package moves

import (
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	nodeutil "sigs.k8s.io/descheduler/pkg/descheduler/node"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// nodeChanges remembers when each node was last relabelled, or went out of service or back into it.
type nodeChanges struct {
	// mu guards last.
	mu   sync.Mutex
	last map[string]time.Time
}

func isInService(node *corev1.Node) bool {
	return node != nil && nodeutil.IsReady(node) && !IsDraining(node)
}

// ObserveNode records a node's change for NodesChangedUnder. For a new node before is nil, and for a deleted one after is.
func (e *Environment) ObserveNode(before, after *corev1.Node) {
	c := &e.nodeChanges
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case after == nil:
		delete(c.last, before.Name)
	case before != nil && (!maps.Equal(before.Labels, after.Labels) || isInService(before) != isInService(after)):
		if c.last == nil {
			c.last = map[string]time.Time{}
		}
		c.last[after.Name] = e.Clock.Now()
	}
}

// NodesChangedUnder tells whether nodes may be to blame if a record's moves in flight fail. They are if a planned node is out of service.
// They also are if a planned node or a replacement's node has changed since the replacements were created.
func (e *Environment) NodesChangedUnder(record v1alpha1.WorkloadMoves, w *Workload) bool {
	var nodes []string
	for _, move := range record.InFlight {
		if move.Node != "" && !isInService(e.Node(move.Node)) {
			return true
		}
		nodes = append(nodes, move.Node)
	}
	if len(nodes) == 0 || len(w.pods) < max(w.Size, len(nodes)) || placement.OwnerOf(w.pods[0]) == (placement.Owner{}) {
		return false // The youngest pods may not be replacements.
	}
	replacements := slices.SortedFunc(slices.Values(w.pods), ByAge)[len(w.pods)-len(nodes):]
	for _, pod := range replacements {
		nodes = append(nodes, pod.Spec.NodeName)
	}
	// Creation times are truncated to seconds. Adding one leaves out the change that made the move possible.
	since := replacements[0].CreationTimestamp.Add(time.Second)
	c := &e.nodeChanges
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(nodes, func(name string) bool { return c.last[name].After(since) })
}
