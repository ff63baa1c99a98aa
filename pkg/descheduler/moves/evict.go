package moves

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/descheduler/pkg/descheduler/evictions"

	"github.com/super-scheduling/super-scheduling/pkg/descheduler/eviction"
)

// rejectionRetry is how soon a rejected or failed eviction is retried, if no event comes first.
const rejectionRetry = 30 * time.Second

// evict returns nil if it has evicted the pod. It calls save just before the eviction, and revert if the API server then rejects it.
func (t *MoveTracker) evict(ctx context.Context, move Move, save, revert func(context.Context) error) *BlockReason {
	if blocked := cmp.Or(t.Env.Denials.blocked(move.Pod.UID), t.Env.Denials.blocked(ControllerOf(move.Pod))); blocked != nil {
		return blocked
	}
	recorded := false
	attempt := &eviction.Attempt{Pod: move.Pod, Why: move.Reason, Before: func(ctx context.Context) error {
		recorded = true
		return save(ctx)
	}}
	err := t.Evictor.Evict(eviction.WithAttempt(ctx, attempt), move.Pod, evictions.EvictOptions{StrategyName: t.Plugin})
	switch {
	case err == nil && attempt.Sent && attempt.Err == nil:
		move.Cause.count(resultEvicted, 1)
		return nil
	case err == nil:
		return &BlockReason{Text: "a pod is being evicted in the background", Temporary: true, InvalidatesPlan: true}
	case !attempt.Sent:
		return Delay("%v, until the next interval", err)
	}

	// After a time-out or a server's error the eviction may have happened. The record then stays, and Follow finds out.
	err = attempt.Err
	var status apierrors.APIStatus
	rejected := errors.As(err, &status) && (status.Status().Code < http.StatusInternalServerError || isDenial(err))
	if recorded && rejected {
		err = errors.Join(err, revert(ctx))
	}
	if rejected && isDenial(attempt.Err) {
		move.Cause.count(resultRejected, 1)
		if recorded {
			// The webhook allowed the dry run, so it may have acted on the real request. It would do the same to the workload's other pods.
			return t.Env.Denials.add(ControllerOf(move.Pod), attempt.Err)
		}
		return t.Env.Denials.add(move.Pod.UID, attempt.Err)
	}
	if apierrors.IsNotFound(attempt.Err) || apierrors.IsConflict(attempt.Err) {
		return &BlockReason{Text: "the pod is gone or has been replaced", Quiet: true, Temporary: true, InvalidatesPlan: true, RetryIn: time.Second}
	}
	if cause, byBudget := apierrors.StatusCause(attempt.Err, policyv1.DisruptionBudgetCause); byBudget {
		move.Cause.count(resultRejected, 1)
		return &BlockReason{Text: "a disruption budget rejects the eviction: " + cause.Message, ByBudget: true, RetryIn: rejectionRetry}
	}
	move.Cause.count(resultEvictionFailed, 1)
	return &BlockReason{Text: fmt.Sprintf("an eviction failed: %v", err), InvalidatesPlan: recorded && !rejected, RetryIn: rejectionRetry}
}
