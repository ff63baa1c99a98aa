package topologypolicy

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// A pod on a virtual node is stuck if the member cluster behind it has no node for it, rejects it, or
// is unreachable. The pod still holds its slot, so the policy's fallback applies only after an eviction.

// stuckPods returns the pods that have been stuck for longer than fallback.after.
func (c *policyPass) stuckPods() []placement.MatchingPod {
	policy := c.distribution.Policy
	if policy.Object.Spec.Fallback == nil || len(c.Members.All()) == 0 {
		return nil
	}
	var stuck []placement.MatchingPod
	for _, m := range c.distribution.Pods {
		cluster := c.Members.ForNode(c.Node(m.Pod.Spec.NodeName))
		if cluster == nil || m.Pod.Status.Phase != corev1.PodPending {
			continue
		}
		since, isStuck := cluster.StuckSince(m.Pod)
		switch left := since.Add(policy.FallbackAfter()).Sub(c.Clock.Now()); {
		case !isStuck:
			c.Requeue(0) // The pod may get stuck later, which only a change in the member cluster shows.
		case left > 0:
			c.Requeue(left)
		default:
			stuck = append(stuck, m)
		}
	}
	return stuck
}

// moveStuckPods offers the mover a move for each stuck pod. It returns the pods that moved, and why the others did not.
func (p *Planner) moveStuckPods(ctx context.Context, mover Mover) (sets.Set[types.UID], []*moves.BlockReason) {
	left, known := sets.New[types.UID](), map[equivalenceKey]*moves.BlockReason{}
	var blockReasons []*moves.BlockReason
	for _, m := range p.Stuck {
		blocked := p.try(ctx, m, mover, known, p.outOfMemberCluster)
		if blocked == nil {
			left.Insert(m.Pod.UID)
			continue
		}
		blockReasons = append(blockReasons, blocked)
		if blocked.InvalidatesPlan {
			break
		}
	}
	return left, blockReasons
}

func (p *Planner) outOfMemberCluster(ctx context.Context, simulation *simulator.Simulation, m placement.MatchingPod, before *placement.Distribution) (moves.Move, int, *moves.BlockReason) {
	from := p.Members.ForNode(p.Simulation.Cluster.Node(m.Pod.Spec.NodeName))
	if from == nil {
		return moves.Move{}, 0, moves.Skip("the pod's node has changed during the pass")
	}
	to, node, blocked := p.destination(ctx, simulation, m, placement.Fallback)
	switch {
	case blocked != nil:
		blocked.Text = fmt.Sprintf("pods are stuck in %s, and %s", from.Name(), blocked.Text)
		return moves.Move{}, 0, blocked
	case p.Members.ForNode(node) == from:
		return moves.Move{}, 0, moves.Block("pods are stuck in %s although they seem to fit there, so a replacement would go back: look at them in the member, and at its provider", from.Name())
	}
	return moves.Move{Pod: m.Pod, Node: node.Name, Cause: moves.Stuck, StuckIn: from.Name(), ExtraWait: before.Policy.FallbackAfter(),
		Reason: fmt.Sprintf("from %s to %s, because it finds no node in %s", before.Policy.Describe(m.Domain), before.Policy.Describe(to), from.Name())}, to, nil
}
