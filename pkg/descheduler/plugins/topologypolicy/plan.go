package topologypolicy

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/multicluster"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// Planner finds the moves that bring one policy to its target. Each takes a pod from a domain
// with too many to the domain that the scheduler will pick, which must be below its target.
// So every eviction fills one open slot, and no plan has fewer.
type Planner struct {
	// Survey's tallies follow the plan.
	Survey  *placement.PodDistribution
	Sources placement.Sources
	Room    *moves.Room
	// StableSince is the latest time at which a destination may have become Ready.
	StableSince time.Time
	// LookAhead takes evicted pods to be gone already, to show the whole plan at once.
	LookAhead bool
	// Stuck are the pods that should leave their member cluster for any domain that may take them, and Members those clusters.
	Stuck   []placement.MatchingPod
	Members *multicluster.Members

	// withoutNode are the assigned pods that hold a slot in the tallies while Run runs, but fit on no node of their domain.
	withoutNode []placement.MatchingPod
}

// Gate decides about each pod of a plan. An Obstacle with no text passes over a pod in silence.
type Gate interface {
	// Check is asked before a destination is looked for.
	Check(*corev1.Pod) *moves.BlockReason
	// CarryOut makes the move.
	CarryOut(context.Context, moves.Move) *moves.BlockReason
}

// Run offers the gate each useful move, best first. It returns what keeps the other misplaced pods in place.
func (p *Planner) Run(ctx context.Context, gate Gate) []*moves.BlockReason {
	p.placeWaitingPods(ctx)
	defer func() {
		for _, m := range p.withoutNode {
			p.shift(m, m.Domain, placement.Unplaced)
		}
	}()
	left, refusals := p.freeStuck(ctx, gate)
	if slices.ContainsFunc(refusals, func(o *moves.BlockReason) bool { return o.Outdates }) {
		return refusals
	}
	for candidates := slices.DeleteFunc(p.candidates(), func(m placement.MatchingPod) bool { return left.Has(m.Pod.UID) }); ; {
		var staying []placement.MatchingPod
		obstacles := slices.Clone(refusals)
		known := map[likeness]*moves.BlockReason{}
		moved := false
		for _, m := range candidates {
			if !p.censusFor(m).Misplaced(m.Domain) {
				continue
			}
			if obstacle := p.try(ctx, m, gate, known, p.towardsTarget); obstacle != nil {
				staying, obstacles = append(staying, m), append(obstacles, obstacle)
				if obstacle.Outdates {
					return obstacles
				}
			} else {
				moved = true
				clear(known)
			}
		}
		// One move can clear the way for a pod that came before it.
		candidates = staying
		if !moved || !p.LookAhead {
			return obstacles
		}
	}
}

// likeness is shared by pods that would find the same destination, or none.
type likeness struct {
	owner  placement.Owner
	domain int
	name   string // unless they are one ReplicaSet's, and have no volumes or devices of their own
}

// route plans the move of a member that the tallies have as waiting, and returns its domain. The census is from before that.
type route func(ctx context.Context, m placement.MatchingPod, before *placement.Distribution) (moves.Move, int, *moves.BlockReason)

func (p *Planner) towardsTarget(ctx context.Context, m placement.MatchingPod, before *placement.Distribution) (moves.Move, int, *moves.BlockReason) {
	to, node, obstacle := p.destination(ctx, m, placement.BelowTarget)
	if obstacle != nil {
		return moves.Move{}, 0, obstacle
	}
	return moves.Move{Pod: m.Pod, Node: node.Name, Cause: moves.Misplaced, Reason: fmt.Sprintf("from %s to %s, because %s",
		before.Policy.Describe(m.Domain), before.Policy.Describe(to), before.Explain([]int{to}))}, to, nil
}

func (p *Planner) try(ctx context.Context, m placement.MatchingPod, gate Gate, known map[likeness]*moves.BlockReason, plan route) *moves.BlockReason {
	if obstacle := gate.Check(m.Pod); obstacle != nil {
		return obstacle
	}
	like := likeness{owner: m.Owner, domain: m.Domain}
	if m.Owner.Kind != placement.KindReplicaSet || len(m.Pod.Spec.ResourceClaims) > 0 || len(p.Sources.BoundVolumes(m.Pod)) > 0 {
		like.name = m.Pod.Name
	}
	if known[like] != nil {
		return known[like]
	}

	before := p.censusFor(m)
	p.shift(m, m.Domain, placement.Unplaced)
	move, to, obstacle := plan(ctx, m, before)
	known[like] = obstacle
	if obstacle == nil {
		obstacle = gate.CarryOut(ctx, move)
	}
	if obstacle != nil {
		p.shift(m, placement.Unplaced, m.Domain)
		return obstacle
	}
	p.shift(m, placement.Unplaced, to)
	p.Room.Book(m.Pod, move.Node)
	if p.LookAhead {
		p.Room.Vacate(m.Pod)
	}
	return nil
}

// placeWaitingPods gives the members that are pending anyway the slots and the room that they are about to take.
func (p *Planner) placeWaitingPods(ctx context.Context) {
	placed, hopeless := sets.New[types.UID](), map[placement.Owner]bool{}
	for _, m := range p.Survey.Pods {
		if m.Domain == placement.Unplaced && p.isAssignedToOpenSlot(m) {
			p.placeAssigned(ctx, m)
			placed.Insert(m.Pod.UID)
		}
	}
	for _, m := range p.Survey.Pods {
		if m.Domain != placement.Unplaced || placed.Has(m.Pod.UID) || hopeless[m.Owner] || len(placement.WithoutGate(m.Pod).Spec.SchedulingGates) > 0 {
			continue
		}
		if to, node, obstacle := p.destination(ctx, m, placement.BelowTarget); obstacle == nil {
			p.shift(m, placement.Unplaced, to)
			p.Room.Book(m.Pod, node.Name)
		} else {
			hopeless[m.Owner] = m.Owner.Kind == placement.KindReplicaSet
		}
	}
}

func (p *Planner) isAssignedToOpenSlot(m placement.MatchingPod) bool {
	domain := p.Survey.Policy.AssignedDomain(m.Pod)
	return domain >= 0 && slices.Contains(p.censusFor(m).BelowTarget(), domain)
}

// placeAssigned gives an assigned pod its slot, which it holds even if it fits on no node there.
func (p *Planner) placeAssigned(ctx context.Context, m placement.MatchingPod) {
	m.Domain = p.Survey.Policy.AssignedDomain(m.Pod)
	p.shift(m, placement.Unplaced, m.Domain)
	if result, err := p.Room.Find(ctx, m.Pod, moves.AnyNode); err == nil && result.Node != nil {
		p.Room.Book(m.Pod, result.Node.Name)
	} else {
		p.withoutNode = append(p.withoutNode, m)
	}
}

// openSlots returns the slots of a pod's census that will have no bound pod once the moves so far have succeeded.
func (p *Planner) openSlots(pod *corev1.Pod) int {
	census := p.Survey.Policy.DistributionFor(pod, p.Survey.CountsByOwner, p.Sources)
	open := census.Open()
	for _, m := range p.withoutNode {
		if !census.Uncounted.Has(m.Owner) {
			open++
		}
	}
	return open
}

// destination predicts the scheduler's choice for a member that the tallies have as waiting.
func (p *Planner) destination(ctx context.Context, m placement.MatchingPod, last placement.Step) (int, *corev1.Node, *moves.BlockReason) {
	policy := p.Survey.Policy
	domain, anyNode, obstacle := p.Room.Domain(ctx, policy, p.Survey.CountsByOwner, p.Sources, m, last)
	if obstacle != nil {
		return 0, nil, obstacle
	}
	if p.unstableFor(anyNode) == 0 {
		return domain, anyNode, nil
	}
	// The scheduler would pick this domain, so a later one that is stable does not help.
	stable, err := p.Room.FindIn(ctx, m.Pod, policy, domain, func(node *corev1.Node) bool { return p.unstableFor(node) == 0 })
	if err != nil || stable.Node == nil {
		return 0, nil, &moves.BlockReason{Passing: true, RetryIn: min(p.unstableFor(anyNode), recheckNodes),
			Text: "no node with room in " + policy.Describe(domain) + " has been Ready for nodeStableFor"}
	}
	return domain, stable.Node, nil
}

// recheckNodes bounds the wait for a node, because another may become stable sooner.
const recheckNodes = 5 * time.Second

// unstableFor returns how much longer a node must stay Ready.
func (p *Planner) unstableFor(node *corev1.Node) time.Duration {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
			return max(condition.LastTransitionTime.Sub(p.StableSince), 0)
		}
	}
	return recheckNodes
}

func (p *Planner) censusFor(m placement.MatchingPod) *placement.Distribution {
	return p.Survey.Policy.DistributionFor(m.Pod, p.Survey.CountsByOwner, p.Sources)
}

func (p *Planner) shift(m placement.MatchingPod, from, to int) {
	p.Survey.CountsByOwner.Move(p.Survey.Policy, m.Owner, from, to)
}
