package overload

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher"
)

// leastRelief is the share of a node's strain that moves must take away to count as a help. Less may be noise.
const leastRelief = 0.05

// spell is a node that has lost pods since it was last normal.
type spell struct {
	Node string `json:"node"`
	// Strain is the node's when its moves last helped, or began. Moves counts those since.
	Strain float64 `json:"strain"`
	Moves  int     `json:"moves"`
}

// spellOf returns a node's spell, which starts anew once the load is lower.
func (p *pass) spellOf(node string) spell {
	strain := p.load.Nodes[node].Strain
	for _, s := range p.Journal.entries.Spells {
		if s.Node == node && strain >= s.Strain*(1-leastRelief) {
			return s
		}
	}
	return spell{Node: node, Strain: strain}
}

// checkProgress stops the moves off a node whose load comes from something that does not move.
func (p *pass) checkProgress(node *corev1.Node) *moves.Obstacle {
	if p.spellOf(node.Name).Moves < moves.MaxMisses {
		return nil
	}
	return moves.Block("%d moves have not lowered its load, so it keeps its pods until the load falls: look for what cannot move, such as a StatefulSet, a DaemonSet or a hung mount", moves.MaxMisses)
}

// spellsAfterMove returns the spells with one more move off a node.
func (p *pass) spellsAfterMove(node string) []spell {
	next := p.spellOf(node)
	next.Moves++
	return append(slices.DeleteFunc(slices.Clone(p.Journal.entries.Spells), func(s spell) bool { return s.Node == node }), next)
}

// ongoingSpells leaves out those of nodes that are normal again, or gone.
func (p *pass) ongoingSpells() []spell {
	return slices.DeleteFunc(slices.Clone(p.Journal.entries.Spells), func(s spell) bool {
		return p.node(s.Node) == nil || p.load.Nodes[s.Node].State == loadwatcher.Normal
	})
}
