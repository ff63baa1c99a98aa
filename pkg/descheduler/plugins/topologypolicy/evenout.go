package topologypolicy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// A workload that is split by capacity type leaves an evacuated zone, and is then in shape without it. Only its own spread
// constraint wants it back. So once a policy is at its target, a pod also moves inside its domain, but only by surge.

// labelValues caches the values that a label has on the nodes of a domain, for one pass.
type labelValues map[domainLabel]sets.Set[string]

type domainLabel struct {
	topology, key string
	domain        int
}

// crowdedPods returns the pods that should move inside their domains.
func (c *policyPass) crowdedPods(nodes labelValues) []placement.Crowding {
	if d := c.distribution; !c.args.Surges() || d.Open()+d.UncountedPods > 0 || d.Total() != d.Size {
		return nil
	}
	if slices.ContainsFunc(c.records(), func(record v1alpha1.WorkloadMoves) bool { return record.EvenOutAfter != nil }) {
		return nil
	}
	policy := c.distribution.Policy
	return c.distribution.Crowded(func(domain int, key string) sets.Set[string] {
		id := domainLabel{policy.Topology(), key, domain}
		if nodes[id] == nil {
			nodes[id] = sets.New[string]()
			all, _ := c.Nodes.List(labels.Everything()) // A lister's List does not fail.
			for _, node := range all {
				if value, labelled := node.Labels[key]; labelled && policy.DomainOf(node) == domain {
					nodes[id].Insert(value)
				}
			}
		}
		return nodes[id]
	})
}

// evenOut moves the first crowded pod that can move. The others wait for it. Its reasons are only logged, because the policy is satisfied.
func (p *Planner) evenOut(ctx context.Context, mover Mover) (blockReasons []*moves.BlockReason) {
	for _, c := range p.Crowded {
		blocked := p.moveInside(ctx, mover, c)
		if blocked == nil {
			break
		}
		blocked.Log(ctx, c.Pod)
		blockReasons = append(blockReasons, &moves.BlockReason{Quiet: true, RetryIn: blocked.RetryIn})
	}
	return blockReasons
}

func (p *Planner) moveInside(ctx context.Context, mover Mover, c placement.Crowding) *moves.BlockReason {
	permit, blocked := mover.Check(c.Pod)
	if blocked != nil || permit.Release == nil {
		return cmp.Or(blocked, moves.Skip("a pod moves inside its domain only by surge"))
	}
	policy, retryIn := p.PodDistribution.Policy, time.Duration(0)
	result, err := p.Simulation.Keeping(permit.Release.Applied(c.Pod)).FindIn(ctx, c.Pod, policy, c.Domain, func(node *corev1.Node) bool {
		if !c.Emptier.Has(node.Labels[c.Key]) {
			return false
		}
		unstable := unstableFor(node, p.StableSince) > 0
		if unstable && placement.IsNodeReady(node) {
			retryIn = recheckNodes
		}
		return !unstable
	})
	if err != nil || result.Node == nil {
		return &moves.BlockReason{Text: "no stable node would even out the pod's own spread", RetryIn: retryIn}
	}
	p.moveCount(c.MatchingPod, c.Domain, placement.Unplaced)
	defer p.moveCount(c.MatchingPod, placement.Unplaced, c.Domain)
	blocked = mover.CarryOut(ctx, moves.Move{Pod: c.Pod, Node: result.Node.Name, Cause: moves.Uneven, Release: permit.Release,
		Reason: fmt.Sprintf("inside %s, because its own spread by %s is uneven", policy.Describe(c.Domain), c.Key)})
	if blocked == nil {
		p.Simulation.Book(c.Pod, result.Node.Name)
	}
	return blocked
}
