package moves

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// MaxMisses is the number of misses in a row after which a workload is left alone.
const MaxMisses = 3

// Spent tells that a workload may start no further move. No more are in flight than it has
// misses left, so that MaxMisses bounds the wasted evictions however large the workload is.
func Spent(record v1alpha1.WorkloadMoves) bool {
	return len(record.InFlight)+int(record.Misses) >= MaxMisses
}

// Begin returns the record with one more move in flight.
func (l *Limits) Begin(record v1alpha1.WorkloadMoves, move Move, openAfter int, now time.Time) v1alpha1.WorkloadMoves {
	// A StatefulSet's replacement is not even created before the pod has stopped.
	grace := time.Duration(ptr.Deref(move.Pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)) * time.Second
	record.InFlight = append(slices.Clone(record.InFlight), v1alpha1.Move{
		Pod: move.Pod.Name, UID: move.Pod.UID, Node: move.Node, OpenAfter: int32(openAfter), StuckIn: move.StuckIn,
		Deadline: metav1.NewTime(now.Add(grace + l.ReplacementTimeout.Duration)).Rfc3339Copy(),
	})
	return record
}

// Progress is what has become of the moves of a record.
type Progress struct {
	// Standing counts the evicted pods that still seem to run: our cache is behind, or the eviction was never made.
	Standing int
	// Unplaced counts the workload's pods that are not created yet or have no node.
	Unplaced int
	// Open counts the places that the moves were to fill, and any like them, that are still empty.
	Open int
}

// Verdict is the outcome of moves that are over.
type Verdict struct {
	Landed, Missed int
	// Waited tells that a replacement had no node in time.
	Waited bool
}

// Follow judges the moves in flight. While they are not over, it returns the record as it is, and how long they may still take.
func (l *Limits) Follow(record v1alpha1.WorkloadMoves, progress Progress, now time.Time) (v1alpha1.WorkloadMoves, Verdict, time.Duration) {
	last := record.InFlight[len(record.InFlight)-1]
	lacking := progress.Open - int(last.OpenAfter)
	if left := last.Deadline.Sub(now); left > 0 && (progress.Standing > 0 || (lacking > 0 && progress.Unplaced > 0)) {
		return record, Verdict{}, left
	}
	made := len(record.InFlight) - progress.Standing
	missed := min(max(lacking-progress.Standing, 0), made)
	record.InFlight = nil
	switch {
	case missed > 0:
		record.Misses = min(record.Misses+int32(missed), MaxMisses)
		record.RetryAfter = new(metav1.NewTime(now.Add(l.MissBackoff.Duration << (record.Misses - 1))).Rfc3339Copy())
	case made > 0:
		record.Misses, record.RetryAfter = 0, nil
	}
	return record, Verdict{Landed: made - missed, Missed: missed, Waited: missed > 0 && progress.Unplaced > 0}, 0
}
