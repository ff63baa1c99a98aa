package moves

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	frameworktypes "sigs.k8s.io/descheduler/pkg/framework/types"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// MaxFailedMoves is the number of failed moves in a row after which a workload's pods are no longer moved. An outage can add one try.
const MaxFailedMoves = 3

// MoveTracker starts the moves of one plugin in one profile, and follows each until it has succeeded or failed.
type MoveTracker struct {
	Env     *Environment
	Limits  *Limits
	Plugin  string
	Evictor frameworktypes.Evictor
	// KeepsTrying is true if a workload only backs off, however many of its moves fail.
	KeepsTrying bool
}

// Store keeps a record per workload, with whatever its plugin needs to recognize a replacement.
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
	Workload *Workload
	// Outdated says why a surge is no longer wanted. It is empty otherwise.
	Outdated string
	// ResetFailures is true if the workload is gone, or if its pod template or policy has changed.
	ResetFailures bool
	// IgnoreResult is true if the moves count as neither succeeded nor failed.
	IgnoreResult bool
	// NodesChanged is true if the moves may have failed because of what became of a node: see [Environment.NodesChangedUnder].
	NodesChanged bool
	// Cause labels the metric. About gets the events, unless it is nil. WrongPlace completes "a replacement ..." in them.
	Cause      Cause
	About      *corev1.ObjectReference
	WrongPlace string
}

// Progress is what has become of a record's moves in flight.
type Progress struct {
	// StillRunning counts the moving pods that still seem to be their controller's: the cache is behind, or the request was never made.
	StillRunning int
	// Unplaced counts the workload's pods that are not created yet or have no node.
	Unplaced int
	// Open counts the slots that are still empty. If it is above the last move's OpenAfter, replacements are missing.
	Open int
	// Replacement is the new pod, if the plugin can tell which one it is.
	Replacement *corev1.Pod
	// Starting is true if the move should last, until its deadline, for replacements that have a node to turn Ready.
	Starting bool
	// NodeUnstableFor is how much longer a released pod must stay, because its replacement's node has only just become Ready.
	NodeUnstableFor time.Duration
}

// IsEmpty tells whether a record has nothing to remember.
func IsEmpty(record v1alpha1.WorkloadMoves) bool {
	return record.Misses == 0 && len(record.InFlight) == 0 && len(record.Probes) == 0 && record.EvenOutAfter == nil
}

// AtMoveLimit tells whether one more move in flight could take a workload past MaxFailedMoves.
// That bounds the wasted evictions however large the workload is.
func AtMoveLimit(record v1alpha1.WorkloadMoves) bool {
	return len(record.InFlight)+int(record.Misses) >= MaxFailedMoves
}

// Start adds a move to its workload's record and then releases or evicts the pod, so that a crash loses no move.
// If the outcome of that request is unknown, the move is both blocked and in flight, and Follow finds out.
func (t *MoveTracker) Start(ctx context.Context, store Store, record v1alpha1.WorkloadMoves, move Move) (inFlight bool, blocked *BlockReason) {
	logger := klog.FromContext(ctx).WithValues("pod", klog.KObj(move.Pod), "workload", record.Workload, "cause", move.Cause, "strategy", move.Strategy())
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
	// A dry run prints a surge as the eviction that ends it.
	act, done := t.evict, "Pod evicted"
	if move.Release != nil && !t.Env.DryRun {
		act, done = t.release, "Pod released"
	}
	blocked = act(ctx, move, save, revert)
	if blocked == nil {
		logger.V(2).Info(done, "reason", move.Explain(), "dryRun", t.Env.DryRun)
	}
	if inFlight {
		t.Env.FollowsSurge = t.Env.FollowsSurge || move.Release != nil
		t.Env.Requeue(t.Limits.ReplacementTimeout.Duration)
	}
	return inFlight, blocked
}

func (t *MoveTracker) withMove(record v1alpha1.WorkloadMoves, move Move) v1alpha1.WorkloadMoves {
	recorded := v1alpha1.Move{Pod: move.Pod.Name, UID: move.Pod.UID, Node: move.Node, StuckIn: move.StuckIn, Strategy: move.Strategy()}
	wait := move.ExtraWait + t.Limits.ReplacementTimeout.Duration
	if move.Release != nil {
		recorded.Probe = move.Release.Probe
	} else {
		// A StatefulSet's replacement is not even created before the pod has stopped.
		wait += time.Duration(ptr.Deref(move.Pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)) * time.Second
	}
	if recorded.Probe != "" {
		wait = move.ExtraWait
	}
	recorded.Deadline = metav1.NewTime(t.Env.Clock.Now().Add(wait)).Rfc3339Copy()
	record.InFlight = append(slices.Clone(record.InFlight), recorded)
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
		if IsSurge(record) {
			outcomes = append(outcomes, t.followSurge(ctx, record, store.Observe(record)))
		} else {
			outcomes = append(outcomes, t.evaluate(record, store.Observe(record)))
		}
	}
	if err := store.Update(ctx, outcomes); err != nil {
		return err
	}
	for _, outcome := range outcomes {
		t.Env.FollowsSurge = t.Env.FollowsSurge || IsSurge(outcome.After)
		t.log(ctx, outcome)
		t.report(ctx, outcome)
	}
	return nil
}

// evaluate decides from the replacements' places whether a record's moves are over, and how many of them failed.
func (t *MoveTracker) evaluate(record v1alpha1.WorkloadMoves, seen Observation) Outcome {
	o := Outcome{Observation: seen, Before: record, After: record}
	if len(record.InFlight) == 0 {
		return t.end(o, 0, 0)
	}
	last := record.InFlight[len(record.InFlight)-1]
	missing := seen.Open - int(last.OpenAfter)
	if left := last.Deadline.Sub(t.Env.Clock.Now()); left > 0 && (seen.StillRunning > 0 || seen.Starting || (missing > 0 && seen.Unplaced > 0)) {
		t.Env.Requeue(left)
		return o
	}
	gone := len(record.InFlight) - seen.StillRunning
	failed := min(max(missing-seen.StillRunning, 0), gone)
	o.Why = seen.WrongPlace
	if seen.Unplaced > 0 {
		o.Why = seen.Workload.whyUnplaced()
	}
	return t.end(o, gone-failed, failed)
}

// evenOutBackoff is the pause after a move inside a domain has failed.
const evenOutBackoff = 24 * time.Hour

// end takes a record's moves out of flight, and decides how long the workload backs off.
func (t *MoveTracker) end(o Outcome, succeeded, failed int) Outcome {
	o.Succeeded, o.After.InFlight = succeeded, nil
	switch {
	case failed > 0 && o.Probed() != "":
		o.Undone, o.Excused = failed, true
	case failed > 0 && o.Cause == Uneven:
		// The policy is satisfied without such a move, so it must not stop those that the policy needs.
		o.Undone, o.Excused, o.After.EvenOutAfter = failed, true, new(metav1.NewTime(t.Env.Clock.Now().Add(evenOutBackoff)).Rfc3339Copy())
	case failed > 0:
		most := int32(MaxFailedMoves)
		if t.KeepsTrying || o.getsAnotherTry(failed) {
			most--
		}
		o.Failed, o.After.Misses = failed, min(o.Before.Misses+int32(failed), most)
		o.After.RetryAfter = new(metav1.NewTime(t.Env.Clock.Now().Add(t.Limits.MissBackoff.Duration << (o.After.Misses - 1))).Rfc3339Copy())
	case succeeded > 0:
		o.After.Misses, o.After.RetryAfter = 0, nil
	}
	if o.After.EvenOutAfter != nil && t.Env.Clock.Now().After(o.After.EvenOutAfter.Time) {
		o.After.EvenOutAfter = nil
	}
	if o.ResetFailures {
		o.After = v1alpha1.WorkloadMoves{UID: o.Before.UID}
	}
	return o
}
