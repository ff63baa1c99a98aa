// Package moves has the steps that every move by our plugins goes through.
// We make one only when we have shown that it helps, and then check that it did.
//
//  1. Check: the pod may be moved, and by which strategies ([Checker.Check]).
//  2. Plan: the replacement fits where it is wanted, by surge if it can ([Permit.Plan]).
//  3. Act: record the move in the API server, and then release or evict the pod ([MoveTracker.Start]).
//  4. Follow the replacement. Evict a released pod once that is available, and back off if the move fails ([MoveTracker.Follow]).
//
// A surge is undone by dropping its record: [MoveTracker.RestoreUntracked] gives back each released pod that has none.
package moves

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/surge"
)

// Move is a plan for one pod.
type Move struct {
	Pod *corev1.Pod
	// Node has free capacity for the replacement. The scheduler may pick another that is as good. It is empty if none has.
	Node  string
	Cause Cause
	// Reason says where the pod should go, and why.
	Reason string
	// StuckIn is the member cluster in which the pod finds no node, if that is why it moves.
	StuckIn string
	// ExtraWait extends the time that the replacement may have no node: for a fallback's wait, or for an autoscaler.
	ExtraWait time.Duration
	// Release is set for a surge. Otherwise NoSurge says why the pod is evicted first.
	Release *surge.Release
	NoSurge NoSurge
}

// Strategy returns the strategy that the move takes.
func (m Move) Strategy() v1alpha1.MoveStrategy {
	if m.Release != nil {
		return v1alpha1.MoveBySurge
	}
	return v1alpha1.MoveByEviction
}

// Explain returns the move's reason and its strategy.
func (m Move) Explain() string {
	if m.Release != nil {
		return m.Reason + "; by surge, so the pod serves until its replacement is available"
	}
	return m.Reason + "; by eviction, because " + m.NoSurge.Text
}

// Note returns the text of the event for a move that has started. The caller gives the pod's name, with its namespace if that is needed.
func (m Move) Note(pod string) string {
	if m.Release != nil {
		return "released pod " + pod + "; " + m.Explain()
	}
	return "evicted pod " + pod + "; " + m.Explain()
}

// BlockReason is why a pod is not moved now.
type BlockReason struct {
	Text string
	// Quiet is true if the reason is only logged, and appears in no event.
	Quiet bool
	// Temporary is true if the reason should go away by itself.
	Temporary bool
	// ByBudget is true if a disruption budget rejected the eviction, as it would for any pod with the same labels and readiness.
	ByBudget bool
	// InvalidatesPlan is true if the pod is or may be gone, so that the rest of the plan is based on wrong counts.
	InvalidatesPlan bool
	// RetryIn is set if the reason ends with time, so that no event would trigger a pass.
	RetryIn time.Duration
}

// CacheChanged ends a plan because a pod has left the cache during the pass.
var CacheChanged = &BlockReason{Text: "the cache has changed during the pass", Quiet: true, InvalidatesPlan: true}

// Block returns a reason that lasts until someone acts.
func Block(format string, args ...any) *BlockReason {
	return &BlockReason{Text: fmt.Sprintf(format, args...)}
}

// Delay returns a temporary reason.
func Delay(format string, args ...any) *BlockReason {
	return &BlockReason{Text: fmt.Sprintf(format, args...), Temporary: true}
}

// Skip returns a reason that is only logged.
func Skip(text string) *BlockReason { return &BlockReason{Text: text, Quiet: true} }

// Log writes why a pod is not moved. It does nothing on a nil reason.
func (b *BlockReason) Log(ctx context.Context, pod *corev1.Pod) {
	if logger := klog.FromContext(ctx).V(4); b != nil && logger.Enabled() {
		logger.Info("Move blocked", "pod", klog.KObj(pod), "node", klog.KRef("", pod.Spec.NodeName), "reason", b.Text, "temporary", b.Temporary, "retryIn", b.RetryIn)
	}
}

// Summarize returns the event and the note that report some reasons. The note is empty if all are quiet.
func Summarize(blockReasons []*BlockReason) (Event, string) {
	texts, event := sets.New[string](), Delayed
	for _, blocked := range blockReasons {
		if !blocked.Quiet {
			texts.Insert(blocked.Text)
			if !blocked.Temporary {
				event = Blocked
			}
		}
	}
	return event, strings.Join(sets.List(texts), "; ")
}
