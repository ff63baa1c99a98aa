package moves

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/descheduler/pkg/descheduler/evictions"

	"github.com/super-scheduling/super-scheduling/pkg/descheduler/eviction"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// rejectionRetry is how soon a rejected or failed eviction is retried, if no event comes first.
const rejectionRetry = 30 * time.Second

// podChanged ends a plan because the API server has another version of the pod, or none.
var podChanged = &BlockReason{Text: "the pod has changed or is gone", Quiet: true, Temporary: true, InvalidatesPlan: true, RetryIn: conflictRetry}

// evict returns nil if it has evicted the pod. It calls save just before the eviction, and revert if the API server then rejects it.
// Both are nil at the end of a surge, which is already recorded.
func (t *MoveTracker) evict(ctx context.Context, move Move, save, revert func(context.Context) error) *BlockReason {
	if blocked := t.Env.Denials.check(move.Pod); blocked != nil {
		return blocked
	}
	recorded := false
	// The eviction would be a dip if someone has just given a released pod back, or if a pod has just turned Ready.
	attempt := &eviction.Attempt{Pod: move.Pod, Why: move.Explain(), OnlyIfUnchanged: placement.IsReleased(move.Pod) || move.NoSurge.code == notReady}
	if save != nil {
		attempt.Before = func(ctx context.Context) error {
			recorded = true
			return save(ctx)
		}
	}
	err := t.Evictor.Evict(eviction.WithAttempt(ctx, attempt), move.Pod, evictions.EvictOptions{StrategyName: t.Plugin})
	switch {
	case err == nil && attempt.Sent && attempt.Err == nil:
		move.count(resultEvicted)
		return nil
	case err == nil:
		return &BlockReason{Text: "a pod is being evicted in the background", Temporary: true, InvalidatesPlan: true}
	case !attempt.Sent:
		return Delay("%v, until the next interval", err)
	}

	// After a time-out or a server's error the eviction may have happened. The record then stays, and Follow finds out.
	err = attempt.Err
	if recorded && isRejection(err) {
		err = errors.Join(err, revert(ctx))
	}
	return t.whyNotEvicted(move, err, recorded || save == nil)
}

// isRejection tells whether a request has certainly had no effect.
func isRejection(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) && (status.Status().Code < http.StatusInternalServerError || isDenial(err))
}

// whyNotEvicted counts and explains the error of an eviction. PassedDryRun is true if a dry run had been allowed.
func (t *MoveTracker) whyNotEvicted(move Move, err error, passedDryRun bool) *BlockReason {
	if isRejection(err) && isDenial(err) {
		move.count(resultRejected)
		denied := move.Pod.UID
		if passedDryRun {
			// The webhook may have acted on the real request. It would do the same to the workload's other pods.
			denied = ControllerOf(move.Pod)
		}
		return t.Env.Denials.add(denied, "the eviction is denied: "+err.Error())
	}
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return podChanged
	}
	if cause, byBudget := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); byBudget {
		move.count(resultRejected)
		return move.NoSurge.addTo(&BlockReason{Text: "a disruption budget rejects the eviction: " + cause.Message, ByBudget: true, RetryIn: rejectionRetry})
	}
	move.count(resultRequestFailed)
	return &BlockReason{Text: fmt.Sprintf("an eviction failed: %v", err), InvalidatesPlan: passedDryRun && !isRejection(err), RetryIn: rejectionRetry}
}
