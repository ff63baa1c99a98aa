package topologypolicy

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// A pod on a virtual node is stuck if the member cluster behind it has no node for it, refuses it, or
// is lost. It holds its slot all the same, so only an eviction lets the policy's fallback have its effect.

// stuckMembers returns the pods that have been stuck for longer than the fallback's wait.
func (c *policyCase) stuckMembers() []placement.MatchingPod {
	policy := c.survey.Policy
	if policy.Object.Spec.Fallback == nil || len(c.Members.All()) == 0 {
		return nil
	}
	var stuck []placement.MatchingPod
	for _, m := range c.survey.Pods {
		cluster := c.Members.Behind(c.node(m.Pod.Spec.NodeName))
		if cluster == nil || m.Pod.Status.Phase != corev1.PodPending {
			continue
		}
		since, nodeless := cluster.StuckSince(m.Pod)
		switch left := since.Add(policy.FallbackAfter()).Sub(c.Clock.Now()); {
		case !nodeless:
			c.Unsettled(0) // It may yet be, and only the member will tell.
		case left > 0:
			c.Unsettled(left)
		default:
			stuck = append(stuck, m)
		}
	}
	return stuck
}

// boundOutside counts a controller's pods that have a node which does not stand for a member cluster of that name.
func (c *policyCase) boundOutside(cluster string, controller types.UID) int {
	count := 0
	for _, pod := range c.byController[controller] {
		if behind := c.Members.Behind(c.node(pod.Spec.NodeName)); pod.Spec.NodeName != "" && (behind == nil || behind.Name() != cluster) {
			count++
		}
	}
	return count
}

// freeStuck offers the gate a move for each stuck pod. It returns those that left, and what keeps the others.
func (p *Planner) freeStuck(ctx context.Context, gate Gate) (sets.Set[types.UID], []*moves.BlockReason) {
	left, known := sets.New[types.UID](), map[likeness]*moves.BlockReason{}
	var obstacles []*moves.BlockReason
	for _, m := range p.Stuck {
		obstacle := p.try(ctx, m, gate, known, p.outOfMember)
		if obstacle == nil {
			left.Insert(m.Pod.UID)
		} else if obstacles = append(obstacles, obstacle); obstacle.Outdates {
			break
		}
	}
	return left, obstacles
}

func (p *Planner) outOfMember(ctx context.Context, m placement.MatchingPod, before *placement.Distribution) (moves.Move, int, *moves.BlockReason) {
	from := p.Members.Behind(p.Room.Cluster.Node(m.Pod.Spec.NodeName))
	if from == nil {
		return moves.Move{}, 0, silent // The node has changed during the pass.
	}
	to, node, obstacle := p.destination(ctx, m, placement.Fallback)
	switch {
	case obstacle != nil:
		obstacle.Text = fmt.Sprintf("pods are stuck in %s, and %s", from.Name(), obstacle.Text)
		return moves.Move{}, 0, obstacle
	case p.Members.Behind(node) == from:
		return moves.Move{}, 0, moves.Block("pods are stuck in %s although they seem to fit there, so a replacement would go back: look at them in the member, and at its provider", from.Name())
	}
	return moves.Move{Pod: m.Pod, Node: node.Name, Cause: moves.Stuck, StuckIn: from.Name(), Reason: fmt.Sprintf("from %s to %s, because it finds no node in %s",
		before.Policy.Describe(m.Domain), before.Policy.Describe(to), from.Name())}, to, nil
}
