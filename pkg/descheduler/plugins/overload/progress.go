package overload

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher"
)

// leastDrop is the share of a node's strain that moves must take away to count as a help. Less may be noise.
const leastDrop = 0.05

// streak is a node that has lost pods since it was last normal.
type streak struct {
	Node string `json:"node"`
	// Strain is the node's when its moves last helped, or began. Moves counts those since.
	Strain float64 `json:"strain"`
	Moves  int     `json:"moves"`
}

// streakOf returns a node's streak, which starts anew once the load is lower.
func (p *pass) streakOf(node string) streak {
	strain := p.load.Nodes[node].Strain
	for _, s := range p.Journal.entries.Streaks {
		if s.Node == node && strain >= s.Strain*(1-leastDrop) {
			return s
		}
	}
	return streak{Node: node, Strain: strain}
}

// checkProgress stops the moves off a node whose load comes from something that does not move.
func (p *pass) checkProgress(node *corev1.Node) *moves.BlockReason {
	if p.streakOf(node.Name).Moves < moves.MaxMisses {
		return nil
	}
	return moves.Block("%d moves have not lowered its load, so it keeps its pods until the load falls: look for what cannot move, such as a StatefulSet, a DaemonSet or a hung mount", moves.MaxMisses)
}

// streaksAfterMove returns the streaks with one more move off a node.
func (p *pass) streaksAfterMove(node *corev1.Node, moved loadwatcher.Usage) []streak {
	next := p.streakOf(node.Name)
	// CPU use cannot show more than 100%, so it hides what a move has taken off a node that is asked for more.
	if p.load.Nodes[node.Name].Cause != loadwatcher.CPU || moved.CPU < leastDrop*node.Status.Allocatable.Cpu().AsApproximateFloat64() {
		next.Moves++
	}
	return append(slices.DeleteFunc(slices.Clone(p.Journal.entries.Streaks), func(s streak) bool { return s.Node == node.Name }), next)
}

// ongoingStreaks leaves out those of nodes that are normal again, or gone.
func (p *pass) ongoingStreaks() []streak {
	return slices.DeleteFunc(slices.Clone(p.Journal.entries.Streaks), func(s streak) bool {
		return p.node(s.Node) == nil || p.load.Nodes[s.Node].State == loadwatcher.Normal
	})
}
