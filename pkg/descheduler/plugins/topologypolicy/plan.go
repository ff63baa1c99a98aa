package topologypolicy

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/multicluster"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// Planner finds the moves that bring one policy to its target. Each takes a pod from a domain
// with too many to the domain that the scheduler will pick, which must be below its target.
// So every move fills one open slot, and no plan has fewer.
type Planner struct {
	// PodDistribution has the policy's pods. Run updates its counts with each planned move.
	PodDistribution *placement.PodDistribution
	Sources         placement.Sources
	Simulation      *simulator.Simulation
	// StableSince is the latest time at which a destination may have become Ready.
	StableSince time.Time
	// LookAhead takes evicted pods to be gone already, to show the whole plan at once.
	LookAhead bool
	// Stuck are the pods that should leave their member cluster for any domain that may take them. Members are those clusters.
	Stuck   []placement.MatchingPod
	Members *multicluster.MemberClusters
	// Crowded are the pods that should move inside their domains. There are none while any pod is misplaced.
	Crowded []placement.Crowding
	// ProbeTimeout is 0 if no domain is probed.
	ProbeTimeout time.Duration

	// withoutNode are the assigned pods that hold a slot in the counts while Run runs, but fit on no node of their domain.
	withoutNode []placement.MatchingPod
}

// Mover takes each pod of a plan through the check and act steps.
type Mover interface {
	// Check is called before the planner looks for a destination.
	Check(*corev1.Pod) (moves.Permit, *moves.BlockReason)
	// CheckProbe is called before the planner probes a domain.
	CheckProbe(*corev1.Pod, v1alpha1.DomainName) *moves.BlockReason
	// CarryOut makes the move.
	CarryOut(context.Context, moves.Move) *moves.BlockReason
}

// Run offers the mover each useful move, best first. It returns why the other misplaced pods stay.
func (p *Planner) Run(ctx context.Context, mover Mover) []*moves.BlockReason {
	p.placeWaitingPods(ctx)
	defer func() {
		for _, m := range p.withoutNode {
			p.moveCount(m, m.Domain, placement.Unplaced)
		}
	}()
	left, stuckReasons := p.moveStuckPods(ctx, mover)
	if slices.ContainsFunc(stuckReasons, func(o *moves.BlockReason) bool { return o.InvalidatesPlan }) {
		return stuckReasons
	}
	for candidates := slices.DeleteFunc(p.candidates(), func(m placement.MatchingPod) bool { return left.Has(m.Pod.UID) }); ; {
		var staying []placement.MatchingPod
		blockReasons := slices.Clone(stuckReasons)
		known := map[equivalenceKey]*moves.BlockReason{}
		moved := false
		for _, m := range candidates {
			if !p.distributionFor(m.Pod).Misplaced(m.Domain) {
				continue
			}
			if blocked := p.try(ctx, m, mover, known, p.towardsTarget); blocked != nil {
				staying, blockReasons = append(staying, m), append(blockReasons, blocked)
				if blocked.InvalidatesPlan {
					return blockReasons
				}
			} else {
				moved = true
				clear(known)
			}
		}
		// One move can clear the way for a pod that came before it.
		candidates = staying
		if !moved {
			return slices.Concat(blockReasons, p.probe(ctx, mover, staying), p.evenOut(ctx, mover))
		}
		if !p.LookAhead {
			return blockReasons
		}
	}
}

// equivalenceKey is the same for pods that would find the same destination, or none.
type equivalenceKey struct {
	owner  placement.Owner
	domain int
	name   string // empty for a ReplicaSet's pods that have no volumes or devices of their own
	// These are the strategies that are allowed.
	surge, evict bool
}

// route plans the move of a pod that the counts have as waiting, and returns its new domain. In before, the pod is still in its old one.
type route func(ctx context.Context, simulation *simulator.Simulation, m placement.MatchingPod, before *placement.Distribution) (moves.Move, int, *moves.BlockReason)

func (p *Planner) towardsTarget(ctx context.Context, simulation *simulator.Simulation, m placement.MatchingPod, before *placement.Distribution) (moves.Move, int, *moves.BlockReason) {
	to, node, blocked := p.destination(ctx, simulation, m, placement.BelowTarget)
	if blocked != nil {
		return moves.Move{}, 0, blocked
	}
	return moves.Move{Pod: m.Pod, Node: node.Name, Cause: moves.Misplaced, Reason: fmt.Sprintf("from %s to %s, because %s",
		before.Policy.Describe(m.Domain), before.Policy.Describe(to), before.Explain([]int{to}))}, to, nil
}

func (p *Planner) try(ctx context.Context, m placement.MatchingPod, mover Mover, known map[equivalenceKey]*moves.BlockReason, plan route) (blocked *moves.BlockReason) {
	defer func() { blocked.Log(ctx, m.Pod) }()
	permit, blocked := mover.Check(m.Pod)
	if blocked != nil {
		return blocked
	}
	key := equivalenceKey{owner: m.Owner, domain: m.Domain, surge: permit.Release != nil, evict: permit.NoEviction == nil}
	if m.Owner.Kind != placement.KindReplicaSet || len(m.Pod.Spec.ResourceClaims) > 0 || len(p.Sources.BoundVolumes(m.Pod)) > 0 {
		key.name = m.Pod.Name
	}
	if known[key] != nil {
		return known[key]
	}

	before := p.distributionFor(m.Pod)
	p.moveCount(m, m.Domain, placement.Unplaced)
	var to int
	move, blocked := permit.Plan(p.Simulation, m.Pod, func(simulation *simulator.Simulation) (move moves.Move, blocked *moves.BlockReason) {
		move, to, blocked = plan(ctx, simulation, m, before)
		return move, blocked
	})
	known[key] = blocked
	if blocked == nil {
		blocked = mover.CarryOut(ctx, move)
	}
	if blocked != nil {
		p.moveCount(m, placement.Unplaced, m.Domain)
		return blocked
	}
	p.moveCount(m, placement.Unplaced, to)
	p.Simulation.Book(m.Pod, move.Node)
	if p.LookAhead {
		p.Simulation.Vacate(m.Pod)
	}
	return nil
}

// placeWaitingPods books the slots and the capacity that pods which are already pending are about to take.
func (p *Planner) placeWaitingPods(ctx context.Context) {
	placed, unresolvable := sets.New[types.UID](), map[placement.Owner]bool{}
	for _, m := range p.PodDistribution.Pods {
		if m.Domain == placement.Unplaced && p.isAssignedToOpenSlot(m) {
			p.placeAssigned(ctx, m)
			placed.Insert(m.Pod.UID)
		}
	}
	for _, m := range p.PodDistribution.Pods {
		if m.Domain != placement.Unplaced || placed.Has(m.Pod.UID) || unresolvable[m.Owner] || len(placement.WithoutGate(m.Pod).Spec.SchedulingGates) > 0 {
			continue
		}
		if to, node, blocked := p.destination(ctx, p.Simulation, m, placement.BelowTarget); blocked == nil {
			p.moveCount(m, placement.Unplaced, to)
			p.Simulation.Book(m.Pod, node.Name)
		} else {
			unresolvable[m.Owner] = m.Owner.Kind == placement.KindReplicaSet
		}
	}
}

func (p *Planner) isAssignedToOpenSlot(m placement.MatchingPod) bool {
	domain := p.PodDistribution.Policy.AssignedDomain(m.Pod)
	return domain >= 0 && slices.Contains(p.distributionFor(m.Pod).BelowTarget(), domain)
}

// placeAssigned gives an assigned pod its slot, which it holds even if it fits on no node there.
func (p *Planner) placeAssigned(ctx context.Context, m placement.MatchingPod) {
	m.Domain = p.PodDistribution.Policy.AssignedDomain(m.Pod)
	p.moveCount(m, placement.Unplaced, m.Domain)
	if result, err := p.Simulation.Find(ctx, m.Pod, simulator.AnyNode); err == nil && result.Node != nil {
		p.Simulation.Book(m.Pod, result.Node.Name)
	} else {
		p.withoutNode = append(p.withoutNode, m)
	}
}

// openSlots returns how many slots of a pod's distribution will have no bound pod once the moves so far have succeeded.
func (p *Planner) openSlots(pod *corev1.Pod) int {
	distribution := p.distributionFor(pod)
	open := distribution.Open()
	for _, m := range p.withoutNode {
		if !distribution.Uncounted.Has(m.Owner) {
			open++
		}
	}
	return open
}

// destination predicts the scheduler's choice for a pod that the counts have as waiting.
func (p *Planner) destination(ctx context.Context, simulation *simulator.Simulation, m placement.MatchingPod, last placement.Step) (int, *corev1.Node, *moves.BlockReason) {
	policy := p.PodDistribution.Policy
	domain, anyNode, blocked := moves.PredictDomain(ctx, simulation, policy, p.PodDistribution.CountsByOwner, p.Sources, m, last)
	if blocked != nil {
		return 0, nil, blocked
	}
	if unstableFor(anyNode, p.StableSince) == 0 {
		return domain, anyNode, nil
	}
	// The scheduler would pick this domain, so a later one that is stable does not help.
	stable, err := simulation.FindIn(ctx, m.Pod, policy, domain, func(node *corev1.Node) bool { return unstableFor(node, p.StableSince) == 0 })
	if err != nil || stable.Node == nil {
		return 0, nil, &moves.BlockReason{Temporary: true, RetryIn: min(unstableFor(anyNode, p.StableSince), recheckNodes),
			Text: "no node with free capacity in " + policy.Describe(domain) + " has been Ready for nodeStableFor"}
	}
	return domain, stable.Node, nil
}

// recheckNodes bounds the wait for a node, because another may become stable sooner.
const recheckNodes = 5 * time.Second

// unstableFor returns how much longer a node must stay Ready, if it should have been since some time.
func unstableFor(node *corev1.Node, since time.Time) time.Duration {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
			return max(condition.LastTransitionTime.Sub(since), 0)
		}
	}
	return recheckNodes
}

func (p *Planner) distributionFor(pod *corev1.Pod) *placement.Distribution {
	return p.PodDistribution.Policy.DistributionFor(pod, p.PodDistribution.CountsByOwner, p.Sources)
}

func (p *Planner) moveCount(m placement.MatchingPod, from, to int) {
	p.PodDistribution.CountsByOwner.Move(p.PodDistribution.Policy, m.Owner, from, to)
}
