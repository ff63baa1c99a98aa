package topologypolicy

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// Add implements [moves.Store]. It stores the counts that will show whether the move has succeeded.
func (c *policyPass) Add(ctx context.Context, record v1alpha1.WorkloadMoves, move moves.Move) (func(context.Context) error, error) {
	before, last := record, &record.InFlight[len(record.InFlight)-1]
	before.InFlight = record.InFlight[:len(record.InFlight)-1]
	if move.StuckIn == "" {
		// The planner already counts this pod as waiting, and every earlier move as succeeded.
		last.OpenAfter = int32(c.planner.openSlots(move.Pod) - 1)
	} else {
		last.ElsewhereAfter = int32(c.countBound(record.UID, move.StuckIn) + len(record.InFlight))
	}
	if move.Cause == moves.Uneven {
		last.Unevenness = c.distribution.Unevenness(record.UID)
	}
	if placement.OwnerOf(move.Pod) == (placement.Owner{}) {
		last.Pods = int32(c.countBound(record.UID, ""))
	}
	undo := func(ctx context.Context) error { return c.Store.put(ctx, c.distribution.Policy, before) }
	return undo, c.Store.put(ctx, c.distribution.Policy, record)
}

// Update implements [moves.Store].
func (c *policyPass) Update(ctx context.Context, outcomes []moves.Outcome) error {
	var errs []error
	for _, outcome := range outcomes {
		outcome.After.Probes = c.probesAfter(outcome)
		errs = append(errs, c.Store.put(ctx, c.distribution.Policy, outcome.After))
	}
	return errors.Join(errs...)
}

// Observe implements [moves.Store].
func (c *policyPass) Observe(record v1alpha1.WorkloadMoves) moves.Observation {
	w := moves.RecordedWorkload(c.namespaceOf(record), record, c.byController[record.UID], c.Placement)
	// The recorded counts mean nothing for another version of the workload or the policy.
	changed := w.Size == 0 || record.Version != w.Version(c.distribution.Policy)
	seen := moves.Observation{
		Workload: w, ResetFailures: changed, IgnoreResult: changed, Cause: moves.Misplaced, About: new(c.reference()),
		WrongPlace: "did not go to a domain below its target; check that it is assigned a domain, or that its scheduler has the TopologyScheduling plugin",
	}
	if w.Size == 0 {
		seen.Outdated = "its ReplicaSet is gone, or scaled to zero"
	} else if changed {
		seen.Outdated = "its policy, that policy's domains or an evacuation of them have changed"
	}
	// Thousands of workloads share one list of records, so those that no longer matter must leave it.
	if c.distribution.Policy.CountsByWorkload() && len(record.InFlight) == 0 && record.RetryAfter != nil && c.Clock.Since(record.RetryAfter.Time) > time.Hour {
		seen.ResetFailures = seen.ResetFailures || len(misplacedPods(c.distribution, c.Placement)) == 0
	}
	if len(record.InFlight) > 0 {
		seen.Progress, seen.NodesChanged = c.progress(record, w), c.NodesChangedUnder(record, w)
		// maxConcurrentMoves must bound the pods that are down, or a fleet of slow starters would restart almost at once.
		seen.Starting = c.distribution.Policy.CountsByWorkload() && !moves.IsSurge(record) && slices.ContainsFunc(c.byController[record.UID], c.isStarting)
		if record.InFlight[0].Probe != "" {
			seen.Cause, seen.NodeUnstableFor = moves.Probe, c.youngestNodeUnstableFor(record.UID)
		}
		if before := record.InFlight[0].Unevenness; before > 0 {
			seen.Cause, seen.WrongPlace = moves.Uneven, "did not even out the pod's own spread; make that constraint DoNotSchedule"
			if seen.Unplaced == 0 && c.distribution.Unevenness(record.UID) >= before {
				seen.Open = int(record.InFlight[0].OpenAfter) + 1
			}
		}
		if cluster := record.InFlight[0].StuckIn; cluster != "" {
			seen.Cause, seen.WrongPlace = moves.Stuck, "went back to "+cluster+"; check that its scheduler has the MultiClusterScheduling plugin"
		}
	}
	return seen
}

// youngestNodeUnstableFor applies nodeStableFor to the node of a workload's youngest pod. A probe's node is not known when it is planned.
func (c *policyPass) youngestNodeUnstableFor(controller types.UID) time.Duration {
	if pods := c.byController[controller]; len(pods) > 0 {
		if node := c.Node(slices.MaxFunc(pods, moves.ByAge).Spec.NodeName); node != nil {
			return unstableFor(node, c.stableSince())
		}
	}
	return 0
}

// progress compares counts, because nothing links a replacement to the pod that it replaces.
func (c *policyPass) progress(record v1alpha1.WorkloadMoves, w *moves.Workload) moves.Progress {
	pods := c.byController[record.UID]
	if len(pods) == 0 {
		// A workload without pods has no distribution, but none of its moves can have succeeded.
		return moves.Progress{Unplaced: len(record.InFlight), Open: math.MaxInt32}
	}
	distribution := c.distribution.Policy.DistributionFor(pods[0], c.distribution.CountsByOwner, c.Placement)
	progress := moves.Progress{Unplaced: w.Size, Open: distribution.Open()}
	last := record.InFlight[len(record.InFlight)-1]
	if last.StuckIn != "" {
		progress.Open = int(last.ElsewhereAfter) - c.countBound(record.UID, last.StuckIn)
	}
	if placement.OwnerOf(pods[0]) == (placement.Owner{}) {
		// We cannot ask another kind of controller how many pods are still to come, so only the deadline ends the wait.
		// Its target shrinks with each pod that is not replaced, so open slots alone would show no gap.
		progress.Unplaced++
		if lost := int(last.Pods) - c.countBound(record.UID, ""); lost > 0 {
			progress.Open = max(progress.Open, int(last.OpenAfter)+lost)
		}
	}
	for _, pod := range pods {
		if pod.Spec.NodeName != "" {
			progress.Unplaced = max(progress.Unplaced-1, 0)
		}
		if slices.ContainsFunc(record.InFlight, func(m v1alpha1.Move) bool { return m.UID == pod.UID }) {
			progress.StillRunning++
		}
	}
	// A lost or relabelled node also opens slots. That is not the fault of a replacement that went where it should.
	if last.StuckIn == "" && progress.Unplaced+progress.StillRunning == 0 {
		progress.Open = min(progress.Open, int(last.OpenAfter)+countStrayReplacements(distribution, pods, record.InFlight, c.Node))
	}
	return progress
}

// countStrayReplacements counts the youngest pods, one for each move, that are misplaced and not in a domain that a move was planned for.
// Creation times are in whole seconds, so any pod that is as young as those may be a replacement too.
func countStrayReplacements(d *placement.Distribution, pods []*corev1.Pod, inFlight []v1alpha1.Move, node func(name string) *corev1.Node) (strays int) {
	planned := sets.New[int]()
	for _, move := range inFlight {
		if n := node(move.Node); n != nil {
			planned.Insert(d.Policy.DomainOf(n))
		}
	}
	youngest := slices.SortedFunc(slices.Values(pods), func(a, b *corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	since := youngest[min(len(inFlight), len(youngest))-1].CreationTimestamp
	for _, pod := range youngest {
		n := node(pod.Spec.NodeName)
		if n == nil || pod.CreationTimestamp.Before(&since) {
			continue
		}
		if domain := d.Policy.DomainOf(n); d.Misplaced(domain) && !planned.Has(domain) && !planned.Has(d.Policy.AssignedDomain(pod)) {
			strays++
		}
	}
	return strays
}

// countBound counts a controller's pods that have a node. It leaves out those in one member cluster, if that is named.
func (c *policyPass) countBound(controller types.UID, exceptCluster string) int {
	count := 0
	for _, pod := range c.byController[controller] {
		if behind := c.Members.ForNode(c.Node(pod.Spec.NodeName)); pod.Spec.NodeName != "" && (behind == nil || behind.Name() != exceptCluster) {
			count++
		}
	}
	return count
}
