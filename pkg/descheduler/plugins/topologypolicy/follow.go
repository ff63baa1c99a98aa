package topologypolicy

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// follow brings each record of the policy up to date. A dry run leaves them to the descheduler that wrote them.
func (c *policyCase) follow(ctx context.Context) error {
	if c.DryRun {
		return nil
	}
	var errs []error
	for _, record := range c.Journal.of(c.survey.Policy) {
		next, verdict := c.judge(record)
		if err := c.Journal.put(ctx, c.survey.Policy, next); err != nil {
			errs = append(errs, err)
			continue
		}
		cause, astray := moves.Misplaced, "did not go to a domain below its target; check that it is assigned a domain, or that its scheduler has the TopologyScheduling plugin"
		if len(record.InFlight) > 0 && record.InFlight[0].StuckIn != "" {
			cause, astray = moves.Stuck, "went back to "+record.InFlight[0].StuckIn+"; check that its scheduler has the MultiClusterScheduling plugin"
		}
		cause.Count(verdict)
		c.ReportMisses(ctx, c.reference(), record, next, verdict, astray)
	}
	return errors.Join(errs...)
}

// judge returns the record as it should be now.
func (c *policyCase) judge(record v1alpha1.WorkloadMoves) (v1alpha1.WorkloadMoves, moves.Verdict) {
	kind, name, _ := strings.Cut(record.Workload, "/")
	controller, pods := placement.Owner{Kind: kind, Name: name, UID: record.UID}, c.byController[record.UID]
	w := moves.Describe(c.survey.Policy.Namespace(), controller, pods, c.Placement)

	next, verdict := record, moves.Verdict{}
	if len(record.InFlight) > 0 {
		var left time.Duration
		next, verdict, left = c.args.Follow(record, c.progress(record, w), c.Clock.Now())
		if left > 0 {
			c.Unsettled(left)
			return record, verdict
		}
	}
	if w.Size == 0 || record.Version != c.versionOf(w) {
		return v1alpha1.WorkloadMoves{UID: record.UID}, moves.Verdict{}
	}
	return next, verdict
}

// progress judges by counts, because nothing ties a replacement to the pod that it replaces.
func (c *policyCase) progress(record v1alpha1.WorkloadMoves, w *moves.Workload) moves.Progress {
	pods := c.byController[record.UID]
	if len(pods) == 0 {
		// No census knows a workload without pods, but none of its replacements can have landed.
		return moves.Progress{Unplaced: len(record.InFlight), Open: math.MaxInt32}
	}
	progress := moves.Progress{Unplaced: w.Size, Open: c.survey.Policy.DistributionFor(pods[0], c.survey.CountsByOwner, c.Placement).Open()}
	last := record.InFlight[len(record.InFlight)-1]
	if last.StuckIn != "" {
		progress.Open = int(last.ElsewhereAfter) - c.boundOutside(last.StuckIn, record.UID)
	}
	if placement.OwnerOf(pods[0]) == (placement.Owner{}) {
		// We cannot ask another kind of controller how many pods are still to come, so only the deadline ends the wait.
		// Its target shrinks with each pod that is not replaced, so open slots alone would show no gap.
		progress.Unplaced++
		if lost := int(last.Pods) - countBound(pods); lost > 0 {
			progress.Open = max(progress.Open, int(last.OpenAfter)+lost)
		}
	}
	for _, pod := range pods {
		if pod.Spec.NodeName != "" {
			progress.Unplaced = max(progress.Unplaced-1, 0)
		}
		if slices.ContainsFunc(record.InFlight, func(m v1alpha1.Move) bool { return m.UID == pod.UID }) {
			progress.Standing++
		}
	}
	return progress
}

func countBound(pods []*corev1.Pod) (bound int) {
	for _, pod := range pods {
		if pod.Spec.NodeName != "" {
			bound++
		}
	}
	return bound
}

func (c *policyCase) versionOf(w *moves.Workload) string {
	return fmt.Sprintf("%d/%s", c.survey.Policy.Object.Generation, w.Template)
}
