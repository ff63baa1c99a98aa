package moves

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	frameworktypes "sigs.k8s.io/descheduler/pkg/framework/types"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// MaxFailedMoves is the number of failed moves in a row after which a workload's pods are no longer moved.
const MaxFailedMoves = 3

// MoveTracker starts the moves of one plugin in one profile, and follows each until it has succeeded or failed.
type MoveTracker struct {
	Env     *Environment
	Limits  *Limits
	Plugin  string
	Evictor frameworktypes.Evictor
}

// Store keeps a record per workload in the API server, with whatever its plugin needs to recognize a replacement.
type Store interface {
	// Add stores a record whose last move in flight is about to start. Even if it fails, undo restores what was stored before.
	Add(context.Context, v1alpha1.WorkloadMoves, Move) (undo func(context.Context) error, err error)
	// Observe compares a record with the cluster.
	Observe(v1alpha1.WorkloadMoves) Observation
	// Update stores the After of each outcome, and removes the records that are empty ([IsEmpty]).
	Update(context.Context, []Outcome) error
}

// Observation is what the cluster shows of one record's workload.
type Observation struct {
	Progress
	// ResetFailures is true if the workload is gone, or if its pod template or policy has changed.
	ResetFailures bool
	// IgnoreResult is true if the moves count as neither succeeded nor failed.
	IgnoreResult bool
	// Cause labels the metric. About gets the events, unless it is nil. WrongPlace completes "a replacement ..." in them.
	Cause      Cause
	About      *corev1.ObjectReference
	WrongPlace string
}

// Progress is what has become of a record's moves in flight.
type Progress struct {
	// StillRunning counts the evicted pods that seem to run: the cache is behind, or the eviction was never made.
	StillRunning int
	// Unplaced counts the workload's pods that are not created yet or have no node.
	Unplaced int
	// Open counts the slots that are still empty. If it is above the last move's OpenAfter, replacements are missing.
	Open int
	// Replacement is the new pod, if the plugin can tell which one it is.
	Replacement *corev1.Pod
}

// Outcome is a record before and after Follow, with the number of its moves that have just succeeded or failed.
type Outcome struct {
	Observation
	Before, After     v1alpha1.WorkloadMoves
	Succeeded, Failed int
}

// IsEmpty tells whether a record has nothing to remember.
func IsEmpty(record v1alpha1.WorkloadMoves) bool {
	return record.Misses == 0 && len(record.InFlight) == 0
}

// AtMoveLimit tells whether one more move in flight could take a workload past MaxFailedMoves.
// That bounds the wasted evictions however large the workload is.
func AtMoveLimit(record v1alpha1.WorkloadMoves) bool {
	return len(record.InFlight)+int(record.Misses) >= MaxFailedMoves
}

// Start adds a move to its workload's record and then evicts the pod, so that a crash loses no eviction.
// If the outcome of the eviction is unknown, the move is both blocked and in flight, and Follow finds out.
func (t *MoveTracker) Start(ctx context.Context, store Store, record v1alpha1.WorkloadMoves, move Move) (inFlight bool, blocked *BlockReason) {
	logger := klog.FromContext(ctx).WithValues("pod", klog.KObj(move.Pod), "workload", record.Workload, "cause", move.Cause)
	logger.V(3).Info("Move planned", "from", klog.KRef("", move.Pod.Spec.NodeName), "to", klog.KRef("", move.Node), "reason", move.Reason)
	var undo func(context.Context) error
	save := func(ctx context.Context) (err error) {
		undo, err = store.Add(ctx, t.withMove(record, move), move)
		inFlight = err == nil
		return err
	}
	revert := func(ctx context.Context) error {
		err := undo(ctx)
		inFlight = inFlight && err != nil
		return err
	}
	blocked = t.evict(ctx, move, save, revert)
	if blocked == nil {
		logger.V(2).Info("Pod evicted", "reason", move.Reason, "dryRun", t.Env.DryRun)
	}
	if inFlight {
		t.Env.Requeue(t.Limits.ReplacementTimeout.Duration)
	}
	return inFlight, blocked
}

func (t *MoveTracker) withMove(record v1alpha1.WorkloadMoves, move Move) v1alpha1.WorkloadMoves {
	// A StatefulSet's replacement is not even created before the pod has stopped.
	grace := time.Duration(ptr.Deref(move.Pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)) * time.Second
	record.InFlight = append(slices.Clone(record.InFlight), v1alpha1.Move{
		Pod: move.Pod.Name, UID: move.Pod.UID, Node: move.Node, StuckIn: move.StuckIn,
		Deadline: metav1.NewTime(t.Env.Clock.Now().Add(move.FallbackAfter + grace + t.Limits.ReplacementTimeout.Duration)).Rfc3339Copy(),
	})
	return record
}

// Follow brings records up to date with one Update, and reports the results only once they are stored.
// A dry run leaves the records to the descheduler that wrote them.
func (t *MoveTracker) Follow(ctx context.Context, store Store, records ...v1alpha1.WorkloadMoves) error {
	if t.Env.DryRun {
		return nil
	}
	var outcomes []Outcome
	for _, record := range records {
		outcomes = append(outcomes, t.evaluate(record, store.Observe(record)))
	}
	if err := store.Update(ctx, outcomes); err != nil {
		return err
	}
	for _, outcome := range outcomes {
		t.log(ctx, outcome)
		t.report(ctx, outcome)
	}
	return nil
}

// evaluate decides whether a record's moves are over, how many of them failed, and how long the workload backs off.
func (t *MoveTracker) evaluate(record v1alpha1.WorkloadMoves, seen Observation) Outcome {
	o := Outcome{Observation: seen, Before: record, After: record}
	if len(record.InFlight) > 0 {
		last, now := record.InFlight[len(record.InFlight)-1], t.Env.Clock.Now()
		missing := seen.Open - int(last.OpenAfter)
		if left := last.Deadline.Sub(now); left > 0 && (seen.StillRunning > 0 || (missing > 0 && seen.Unplaced > 0)) {
			t.Env.Requeue(left)
			return o
		}
		evicted := len(record.InFlight) - seen.StillRunning
		o.Failed = min(max(missing-seen.StillRunning, 0), evicted)
		o.Succeeded, o.After.InFlight = evicted-o.Failed, nil
		switch {
		case o.Failed > 0:
			o.After.Misses = min(record.Misses+int32(o.Failed), MaxFailedMoves)
			o.After.RetryAfter = new(metav1.NewTime(now.Add(t.Limits.MissBackoff.Duration << (o.After.Misses - 1))).Rfc3339Copy())
		case evicted > 0:
			o.After.Misses, o.After.RetryAfter = 0, nil
		}
	}
	if seen.ResetFailures {
		o.After = v1alpha1.WorkloadMoves{UID: record.UID}
	}
	return o
}

// report counts the moves that have ended, and writes the events for those that failed.
func (t *MoveTracker) report(ctx context.Context, o Outcome) {
	if o.IgnoreResult {
		return
	}
	o.Cause.count(resultSucceeded, o.Succeeded)
	o.Cause.count(resultMoveFailed, o.Failed)
	if o.Failed == 0 || o.About == nil {
		return
	}
	failures := min(int(o.Before.Misses)+o.Failed, MaxFailedMoves) // After may have been reset.
	t.Env.Reporter.Report(ctx, *o.About, Failed, fmt.Sprintf("failed move %d of %d for %s: after the eviction of %s, a replacement %s",
		failures, MaxFailedMoves, o.Before.Workload, o.evictedPods(), o.whyFailed()))
	if failures == MaxFailedMoves {
		t.Env.Reporter.Report(ctx, *o.About, Stopped, fmt.Sprintf("rebalancing of %s stopped until its policy or pod template changes (the last eviction was of %s)", o.Before.Workload, o.evictedPods()))
	}
}

func (*MoveTracker) log(ctx context.Context, o Outcome) {
	if len(o.Before.InFlight) == 0 && !o.ResetFailures {
		return
	}
	logger := klog.FromContext(ctx).WithValues("workload", o.Before.Workload, "pods", o.evictedPods(), "cause", o.Cause)
	if o.About != nil {
		logger = logger.WithValues("object", klog.KRef(o.About.Namespace, o.About.Name))
	}
	switch {
	case len(o.After.InFlight) > 0:
		logger.V(4).Info("Waiting for replacements", "stillRunning", o.StillRunning, "unplaced", o.Unplaced)
	case o.ResetFailures:
		logger.V(3).Info("Forgetting moves, because the workload or its policy has changed", "succeeded", o.Succeeded, "failed", o.Failed)
	case o.Failed > 0:
		logger.V(2).Info("Move failed, backing off", "reason", "a replacement "+o.whyFailed(), "succeeded", o.Succeeded, "failed", o.Failed,
			"failedInARow", o.After.Misses, "retryAfter", o.After.RetryAfter, "stopped", o.After.Misses >= MaxFailedMoves)
	case o.Succeeded > 0:
		logger.V(2).Info("Move succeeded", "succeeded", o.Succeeded)
	default:
		logger.V(2).Info("Move dropped, because the pod was not evicted")
	}
}

func (o Outcome) evictedPods() string {
	return placement.List(o.Before.InFlight, func(m v1alpha1.Move) string { return m.Pod })
}

func (o Outcome) whyFailed() string {
	if o.Unplaced > 0 {
		return "found no node in time"
	}
	return o.WrongPlace
}
