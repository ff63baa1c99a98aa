package moves

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/internal/surge"
)

// conflictRetry is how soon a write is tried again that has met a newer version of its pod.
const conflictRetry = time.Second

// IsSurge tells whether a record has moves in flight, and they are surges.
func IsSurge(record v1alpha1.WorkloadMoves) bool {
	return len(record.InFlight) > 0 && record.InFlight[0].Strategy == v1alpha1.MoveBySurge
}

// release returns nil if it has released the pod. It calls save just before, and revert if the API server then rejects the patch.
func (t *MoveTracker) release(ctx context.Context, move Move, save, revert func(context.Context) error) *BlockReason {
	if blocked := t.Env.Denials.check(move.Pod); blocked != nil {
		return blocked
	}
	// Whatever would stop the eviction at the end, except a budget that waits for the replacement, stops the surge now.
	if err := t.Env.Evictions.CheckLimits(move.Pod, slices.DeleteFunc(t.Env.Released.All(), t.Env.Evictions.Evicted)); err != nil {
		return Delay("%v, until the next interval", err)
	}
	if err := t.Env.Evictions.Ask(ctx, move.Pod); err != nil && !apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause) {
		return t.whyNotEvicted(move, err, false)
	}
	if err := save(ctx); err != nil {
		return &BlockReason{Text: err.Error(), RetryIn: rejectionRetry}
	}
	if blocked := t.checkLiveDeployment(ctx, move); blocked != nil {
		if err := revert(ctx); err != nil {
			return &BlockReason{Text: err.Error(), InvalidatesPlan: true, RetryIn: rejectionRetry}
		}
		return blocked
	}
	release := *move.Release
	release.Plugin, release.Deadline = t.Plugin, metav1.NewTime(release.Deadline.Add(move.ExtraWait))
	err := t.Env.Released.release(ctx, move.Pod, release)
	if err == nil {
		move.count(resultReleased)
		return nil
	}
	// After a time-out or a server's error the pod may have been released. The record then stays, and Follow finds out.
	var revertErr error
	if isRejection(err) {
		revertErr = revert(ctx)
	}
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return podChanged
	}
	move.count(resultRequestFailed)
	text := fmt.Sprintf("a pod cannot be released from its ReplicaSet: %v", errors.Join(err, revertErr))
	if isRejection(err) {
		return t.Env.Denials.add(ControllerOf(move.Pod), text+"; allow that, or set moveStrategy: Evict")
	}
	return &BlockReason{Text: text, InvalidatesPlan: true, RetryIn: conflictRetry}
}

// checkLiveDeployment keeps a pod from being released while its ReplicaSet scales in: see [surge.WasDeletedNotEvicted]. The cache could be too old to tell.
func (t *MoveTracker) checkLiveDeployment(ctx context.Context, move Move) *BlockReason {
	live, err := t.Env.Released.client.AppsV1().Deployments(move.Pod.Namespace).Get(ctx, move.Release.Deployment.Name, metav1.GetOptions{})
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return &BlockReason{Text: "the Deployment cannot be read: " + err.Error(), InvalidatesPlan: true, RetryIn: rejectionRetry}
	case err != nil || live.Status.ObservedGeneration < live.Generation || move.Release.WhyOutdated(live) != "":
		return &BlockReason{Text: "the Deployment has just changed", Quiet: true, Temporary: true, InvalidatesPlan: true, RetryIn: conflictRetry}
	}
	return nil
}

// followSurge decides what becomes of a record's surges, and evicts their pods if the replacements are available.
// The surges of one record end together, because nothing links a replacement to the pod that it replaces.
func (t *MoveTracker) followSurge(ctx context.Context, record v1alpha1.WorkloadMoves, seen Observation) Outcome {
	o := Outcome{Observation: seen, Before: record, After: record}
	released := slices.DeleteFunc(t.Env.Released.Of(record.UID), func(pod *corev1.Pod) bool { return t.Env.Evictions.Evicted(pod) || !isInFlight(pod, record) })
	placed := t.evaluate(record, seen)
	switch {
	case seen.StillRunning > 0:
		return t.undo(o, "it was interrupted, and the pod is with its ReplicaSet")
	case len(released) == 0 && o.Probed() != "" && placed.Succeeded == 0:
		return t.undo(o, "the pod is gone")
	case len(released) == 0:
		return placed // We or someone else have evicted them, so only the replacements' places are left to judge.
	}
	release, _ := surge.Of(released[0]) // The pod was found by its annotation.
	deployment := t.Env.Surge.deployment(released[0].Namespace, release.Deployment.Name)
	if why := cmp.Or(release.WhyOutdated(deployment), seen.Outdated); why != "" {
		return t.undo(o, why)
	}
	for _, pod := range released {
		if blocked := cmp.Or(checkAnnotations(pod, record.Workload, t.Env.Clock.Now()), t.Env.Surge.checkNeverBudgets(pod)); blocked != nil {
			return t.undo(o, blocked.Text)
		}
	}
	if o.Probed() != "" && seen.Unplaced > 0 && t.Env.IsLeftToDrainHelper(slices.Concat(released, seen.Workload.pods)) {
		return t.undo(o, "a node of the workload is draining")
	}

	o.Why = placed.Why
	if isMisplaced := placed.Failed+placed.Undone > 0; !isMisplaced {
		wait := t.finish(ctx, placed, released, release)
		if wait == nil {
			return placed
		}
		o.Why = wait.Text
		if left := release.Deadline.Sub(t.Env.Clock.Now()); left > 0 {
			t.Env.Requeue(min(left, cmp.Or(wait.RetryIn, left)))
			return o
		}
	}
	if seen.Workload.Size != int(release.Replicas) {
		return t.undo(o, "its Deployment has been scaled") // The pod that did not start may be one that was added.
	}
	return t.end(o, 0, max(placed.Failed, 1))
}

// finish evicts released pods, and returns nil, if their replacements are in place and available.
// Otherwise the text of its result says how the move would fail at its deadline.
func (t *MoveTracker) finish(ctx context.Context, placed Outcome, released []*corev1.Pod, release surge.Release) *BlockReason {
	if len(placed.After.InFlight) > 0 {
		return &BlockReason{Text: placed.Workload.whyUnplaced()}
	}
	if available, retryIn := placed.Workload.isAvailable(release.Time.Time, t.Env.Clock.Now()); !available {
		return &BlockReason{Text: "did not become available in time", RetryIn: retryIn}
	}
	if placed.NodeUnstableFor > 0 {
		return &BlockReason{Text: "had no stable node in time", RetryIn: placed.NodeUnstableFor}
	}
	for _, pod := range released {
		if blocked := t.evict(ctx, Move{Pod: pod, Cause: placed.Cause, Release: &release, Reason: "the pod's replacement is available"}, nil, nil); blocked != nil {
			return &BlockReason{Text: "was available, but " + blocked.Text, RetryIn: blocked.RetryIn}
		}
		klog.FromContext(ctx).V(2).Info("Released pod evicted", "pod", klog.KObj(pod))
	}
	return nil
}

// undo ends a record's surges through no fault of theirs.
func (t *MoveTracker) undo(o Outcome, why string) Outcome {
	o.Why, o.Undone = why, len(o.Before.InFlight)
	return t.end(o, 0, 0)
}

func isInFlight(pod *corev1.Pod, record v1alpha1.WorkloadMoves) bool {
	return slices.ContainsFunc(record.InFlight, func(m v1alpha1.Move) bool { return m.UID == pod.UID })
}

// RestoreUntracked gives back each pod that the plugin has released in some namespaces, and that none of its records has in flight.
// That is the only way in which the plugin undoes a surge, so a crash at any step ends as a failed move or a deleted policy does.
// It also gives back the pods of other plugins and deschedulers, if their moves are overdue.
func (t *MoveTracker) RestoreUntracked(ctx context.Context, namespaces Namespaces, records []v1alpha1.WorkloadMoves) error {
	if t.Env.DryRun {
		return nil
	}
	var errs []error
	for _, pod := range t.Env.Released.All() {
		release, err := surge.Of(pod)
		tracked := slices.ContainsFunc(records, func(record v1alpha1.WorkloadMoves) bool { return isInFlight(pod, record) })
		if err != nil || tracked || !namespaces.Has(pod.Namespace) || t.Env.Evictions.Evicted(pod) {
			continue // The controller reports a damaged annotation.
		}
		if release.Plugin != t.Plugin && !release.IsOverdue(t.Env.Clock.Now()) {
			t.Env.Requeue(release.Deadline.Sub(t.Env.Clock.Now()) + surge.Grace + time.Second)
			continue
		}
		klog.FromContext(ctx).V(2).Info("Giving a released pod back to its ReplicaSet", "pod", klog.KObj(pod))
		t.Env.FollowsSurge = true // Until the cache shows that it is restored.
		t.Env.Requeue(conflictRetry)
		_, err = surge.RestoreFor(ctx, t.Env.Released.client, pod, t.Env.Surge.deployment(pod.Namespace, release.Deployment.Name))
		errs = append(errs, informer.IgnoreOutdated(err))
	}
	return errors.Join(errs...)
}
