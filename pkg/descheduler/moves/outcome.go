package moves

import (
	"context"
	"fmt"

	"k8s.io/klog/v2"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// Outcome is a record before and after Follow.
type Outcome struct {
	Observation
	Before, After v1alpha1.WorkloadMoves
	// These count the moves that have just ended. A surge that is Undone does not count against its workload.
	Succeeded, Failed, Undone int
	// Excused is true if moves have failed that were only worth a try: a probe, or a move inside a domain. They count as Undone.
	Excused bool
	// Why completes "a replacement ..." for moves that have failed, excused or not, and "because ..." for the others that are undone.
	Why string
}

// ProbeFailed tells whether a probe is undone because its replacement did not start.
func (o Outcome) ProbeFailed() bool { return o.Excused && o.Probed() != "" }

// getsAnotherTry tells whether moves that failed together would stop rebalancing, although one outage may explain them all.
// The try that follows is a single move, which gets no such excuse. That bounds the cost of a wrong guess.
func (o Outcome) getsAnotherTry(failed int) bool {
	return o.NodesChanged && failed > 1 && int(o.Before.Misses)+failed >= MaxFailedMoves
}

func (o Outcome) whyUndone() string {
	if o.Excused {
		return "its replacement " + o.Why
	}
	return o.Why
}

// Probed returns the domain that the move in flight was a probe of, if it was one.
func (o Outcome) Probed() v1alpha1.DomainName {
	if len(o.Before.InFlight) == 0 {
		return ""
	}
	return o.Before.InFlight[0].Probe
}

func (o Outcome) pods() string {
	return placement.List(o.Before.InFlight, func(m v1alpha1.Move) string { return m.Pod })
}

// report counts the moves that have ended, and writes the events for those that did not succeed.
func (t *MoveTracker) report(ctx context.Context, o Outcome) {
	if len(o.Before.InFlight) == 0 || (o.IgnoreResult && o.Undone == 0) {
		return
	}
	strategy, act, consequence := v1alpha1.MoveByEviction, "eviction", ""
	if IsSurge(o.Before) {
		strategy, act, consequence = v1alpha1.MoveBySurge, "release", "; the surge is undone"
	}
	o.Cause.count(strategy, resultSucceeded, o.Succeeded)
	o.Cause.count(strategy, resultMoveFailed, o.Failed)
	if o.Undone > 0 {
		o.Cause.count(strategy, resultUndone, o.Undone)
	}
	failures := min(int(o.Before.Misses)+o.Failed, MaxFailedMoves) // After may have been reset.
	failure := fmt.Sprintf("for %s: after the %s of %s, a replacement %s%s", o.Before.Workload, act, o.pods(), o.Why, consequence)
	switch {
	case o.About == nil:
	case o.Undone > 0 && o.Probed() != "":
		t.Env.Reporter.Report(ctx, *o.About, Undone, fmt.Sprintf("the probe of %s with pod %s is undone, because %s", o.Probed(), o.pods(), o.whyUndone()))
	case o.Undone > 0:
		t.Env.Reporter.Report(ctx, *o.About, Undone, fmt.Sprintf("the surge of %s is undone, because %s", o.pods(), o.whyUndone()))
	case o.getsAnotherTry(o.Failed):
		t.Env.Reporter.Report(ctx, *o.About, Failed, "failed move "+failure+"; a node changed meanwhile, so one more move will be tried")
	case o.Failed > 0 && t.KeepsTrying:
		t.Env.Reporter.Report(ctx, *o.About, Failed, "failed move "+failure)
	case o.Failed > 0:
		t.Env.Reporter.Report(ctx, *o.About, Failed, fmt.Sprintf("failed move %d of %d %s", failures, MaxFailedMoves, failure))
		if failures == MaxFailedMoves {
			t.Env.Reporter.Report(ctx, *o.About, Stopped, fmt.Sprintf("rebalancing of %s stopped until its policy or pod template changes (the last %s was of %s)", o.Before.Workload, act, o.pods()))
		}
	}
}

func (*MoveTracker) log(ctx context.Context, o Outcome) {
	if len(o.Before.InFlight) == 0 && !o.ResetFailures {
		return
	}
	logger := klog.FromContext(ctx).WithValues("workload", o.Before.Workload, "pods", o.pods(), "cause", o.Cause)
	if o.About != nil {
		logger = logger.WithValues("object", klog.KRef(o.About.Namespace, o.About.Name))
	}
	switch {
	case len(o.After.InFlight) > 0:
		logger.V(4).Info("Waiting for replacements", "stillRunning", o.StillRunning, "unplaced", o.Unplaced, "reasonIfTimeRunsOut", o.Why)
	case o.Undone > 0:
		logger.V(2).Info("Undoing a surge", "reason", o.whyUndone())
	case o.ResetFailures:
		logger.V(3).Info("Forgetting moves, because the workload or its policy has changed", "succeeded", o.Succeeded, "failed", o.Failed)
	case o.Failed > 0:
		logger.V(2).Info("Move failed, backing off", "reason", "a replacement "+o.Why, "succeeded", o.Succeeded, "failed", o.Failed,
			"failedInARow", o.After.Misses, "retryAfter", o.After.RetryAfter, "stopped", o.After.Misses >= MaxFailedMoves)
	case o.Succeeded > 0:
		logger.V(2).Info("Move succeeded", "succeeded", o.Succeeded)
	default:
		logger.V(2).Info("Move dropped, because the pod was not evicted")
	}
}
