package overload

import (
	"slices"

	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher"
)

// minDrop is the share by which a node's strain must fall for its moves to count as effective. Less may be noise.
const minDrop = 0.05

// streak counts the moves off a node since its load was last normal.
type streak struct {
	Node string `json:"node"`
	// Strain is the node's strain when the streak began or the load last fell. Moves counts the moves since then.
	Strain float64 `json:"strain"`
	Moves  int     `json:"moves"`
}

// streakOf returns a node's streak, which starts anew once the load is lower.
func (p *pass) streakOf(node string) streak {
	strain := p.load.Nodes[node].Strain
	for _, s := range p.Store.entries.Streaks {
		if s.Node == node && strain >= s.Strain*(1-minDrop) {
			return s
		}
	}
	return streak{Node: node, Strain: strain}
}

// checkStreak stops the moves off a node whose load comes from something that does not move.
func (p *pass) checkStreak(node string) *moves.BlockReason {
	if p.streakOf(node).Moves < moves.MaxFailedMoves {
		return nil
	}
	return moves.Block("%d moves have not lowered its load, so it keeps its pods until the load falls: look for what cannot move, such as a StatefulSet, a DaemonSet or a hung mount", moves.MaxFailedMoves)
}

// streaksAfterMove returns the streaks with one more move off a node.
func (p *pass) streaksAfterMove(name string, moved loadwatcher.Usage) []streak {
	next, node := p.streakOf(name), p.Node(name)
	// CPU use is capped at 100%, so on a saturated node it does not fall even when a busy pod has left. Such a move is not counted.
	if node == nil || p.load.Nodes[name].Cause != loadwatcher.CPU || moved.CPU < minDrop*node.Status.Allocatable.Cpu().AsApproximateFloat64() {
		next.Moves++
	}
	return append(slices.DeleteFunc(slices.Clone(p.Store.entries.Streaks), func(s streak) bool { return s.Node == name }), next)
}

// ongoingStreaks returns the streaks, without those of nodes that are normal again or gone.
func (p *pass) ongoingStreaks() []streak {
	return slices.DeleteFunc(slices.Clone(p.Store.entries.Streaks), func(s streak) bool {
		return p.Node(s.Node) == nil || p.load.Nodes[s.Node].State == loadwatcher.Normal
	})
}
