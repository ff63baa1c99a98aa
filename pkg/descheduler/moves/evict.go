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
	frameworktypes "sigs.k8s.io/descheduler/pkg/framework/types"

	"github.com/super-scheduling/super-scheduling/pkg/descheduler/eviction"
)

// refusalRetry is when a refused or failed eviction is tried again, if no event comes first.
const refusalRetry = 30 * time.Second

// Mover evicts for one plugin of one profile.
type Mover struct {
	Plugin  string
	Evictor frameworktypes.Evictor
	Denials *Denials
}

// Evict makes a move, and returns nil or why it was not made. It calls record just before the eviction,
// so that no crash can lose one. If it then knows that there was none, it calls forget.
func (m Mover) Evict(ctx context.Context, move Move, record, forget func(context.Context) error) *BlockReason {
	if obstacle := cmp.Or(m.Denials.obstacle(move.Pod.UID), m.Denials.obstacle(ControllerOf(move.Pod))); obstacle != nil {
		return obstacle
	}
	recorded := false
	attempt := &eviction.Attempt{Pod: move.Pod, Why: move.Reason, Before: func(ctx context.Context) error {
		recorded = true
		return record(ctx)
	}}
	err := m.Evictor.Evict(eviction.WithAttempt(ctx, attempt), move.Pod, evictions.EvictOptions{StrategyName: m.Plugin})
	switch {
	case err == nil && attempt.Sent && attempt.Err == nil:
		move.Cause.count(resultEvicted, 1)
		return nil
	case err == nil:
		return &BlockReason{Text: "a pod is being evicted in the background", Passing: true, Outdates: true}
	case !attempt.Sent:
		return Delay("%v, until the next interval", err)
	}

	// After a time-out or a server's error the eviction may have happened. The record then stays, and Follow finds out.
	err = attempt.Err
	var status apierrors.APIStatus
	refused := errors.As(err, &status) && (status.Status().Code < http.StatusInternalServerError || isDenial(err))
	if recorded && refused {
		err = errors.Join(err, forget(ctx))
	}
	if refused && isDenial(attempt.Err) {
		move.Cause.count(resultRefused, 1)
		if recorded {
			// The webhook let the trial pass, so it may have acted on this request. It would do the same to the pod's siblings.
			return m.Denials.add(ControllerOf(move.Pod), attempt.Err)
		}
		return m.Denials.add(move.Pod.UID, attempt.Err)
	}
	if apierrors.IsNotFound(attempt.Err) || apierrors.IsConflict(attempt.Err) {
		return &BlockReason{Passing: true, Outdates: true, RetryIn: time.Second}
	}
	if cause, byBudget := apierrors.StatusCause(attempt.Err, policyv1.DisruptionBudgetCause); byBudget {
		move.Cause.count(resultRefused, 1)
		return &BlockReason{Text: "a disruption budget refuses: " + cause.Message, ByBudget: true, RetryIn: refusalRetry}
	}
	move.Cause.count(resultFailed, 1)
	return &BlockReason{Text: fmt.Sprintf("an eviction failed: %v", err), Outdates: recorded && !refused, RetryIn: refusalRetry}
}
