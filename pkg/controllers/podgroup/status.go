package podgroup

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	cosched "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// wait is why a group is below its minimum. It is empty if it is not, or if nothing is known to be in its way.
type wait struct{ reason, message string }

// action differs with the message. Events that differ only in their note are taken for one, and keep the first note.
func (w wait) action() string {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(w.message))
	return fmt.Sprintf("Scheduling-%08x", hash.Sum32())
}

// whyWaiting takes the scheduler's message from the first waiting pod, which always has the latest. The queue may be nil.
func whyWaiting(g *batch.Group, q *batch.Queue) wait {
	switch {
	case g.Ended():
		return wait{}
	case !g.Admitted():
		return wait{batch.ReasonNotAdmitted, q.WhyNotAdmit(g)}
	case g.Need() == 0:
		return wait{}
	case g.Incomplete() != "":
		return wait{volcano.NotEnoughPodsReason, g.Incomplete()}
	}
	_, scheduled := podutil.GetPodCondition(&g.Pods(batch.Waiting)[0].Status, corev1.PodScheduled)
	if scheduled == nil {
		return wait{}
	}
	return wait{volcano.NotEnoughResourcesReason, scheduled.Message}
}

func volcanoPhase(g *batch.Group) volcano.PodGroupPhase {
	switch {
	case g.Ended():
		return volcano.PodGroupCompleted
	case !g.Admitted():
		return volcano.PodGroupPending
	case g.Count(batch.Bound) > 0 && !g.PartiallyBound():
		return volcano.PodGroupRunning
	case g.HasReachedMinimum():
		return volcano.PodGroupUnknown
	}
	return volcano.PodGroupInqueue
}

func running(g *batch.Group) (count int32) {
	for _, pod := range g.Pods(batch.Bound) {
		if pod.Status.Phase == corev1.PodRunning {
			count++
		}
	}
	return count
}

// volcanoStatus has the condition Unschedulable while the group waits, and Scheduled while it runs.
// A growing gang has both. Its Scheduled is the record of the minimum that it still has.
func volcanoStatus(g *batch.Group, old volcano.PodGroupStatus, w wait, now metav1.Time) volcano.PodGroupStatus {
	status := volcano.PodGroupStatus{Phase: volcanoPhase(g), Running: running(g), Succeeded: int32(g.Count(batch.Succeeded)), Failed: int32(g.Count(batch.Failed))}
	add := func(condition volcano.PodGroupCondition) {
		condition.Status, condition.LastTransitionTime = corev1.ConditionTrue, now
		if i := slices.IndexFunc(old.Conditions, func(c volcano.PodGroupCondition) bool { return c.Type == condition.Type }); i >= 0 {
			condition.LastTransitionTime = old.Conditions[i].LastTransitionTime
		}
		status.Conditions = append(status.Conditions, condition)
	}
	if status.Phase != volcano.PodGroupRunning && w.message != "" {
		add(volcano.PodGroupCondition{Type: volcano.PodGroupUnschedulableType, Reason: w.reason, Message: w.message})
	}
	if status.Phase == volcano.PodGroupRunning || g.Growing() {
		add(volcano.PodGroupCondition{Type: volcano.PodGroupScheduled, Reason: batch.ReasonMinimumReached, TransitionID: strconv.Itoa(g.LastMinimum())})
	}
	return status
}

func coschedulingStatus(g *batch.Group, old cosched.PodGroupStatus, now metav1.Time) cosched.PodGroupStatus {
	status := cosched.PodGroupStatus{
		Running: running(g), Succeeded: int32(g.Count(batch.Succeeded)), Failed: int32(g.Count(batch.Failed)),
		OccupiedBy: old.OccupiedBy, ScheduleStartTime: old.ScheduleStartTime,
	}
	switch minimum := int32(g.Spec.MinMember); {
	case g.Ended() && (old.Phase == cosched.PodGroupFinished || old.Phase == cosched.PodGroupFailed):
		status.Phase = old.Phase // Its pods may have been cleaned up.
	case g.Ended() && status.Succeeded >= max(minimum, 1):
		status.Phase = cosched.PodGroupFinished
	case status.Failed > 0 && (g.Ended() || g.Count(batch.Waiting) < g.Need()):
		status.Phase = cosched.PodGroupFailed
	case status.Running > 0 && status.Running+status.Succeeded >= minimum:
		status.Phase = cosched.PodGroupRunning
	case g.Count(batch.Bound) > 0 && !g.PartiallyBound():
		status.Phase = cosched.PodGroupScheduling
	case g.HasReachedMinimum():
		status.Phase = cosched.PodGroupUnknown
	default:
		status.Phase = cosched.PodGroupPending
	}
	if bound := g.Pods(batch.Bound); len(bound) > 0 && status.ScheduleStartTime.IsZero() {
		status.ScheduleStartTime = now
		if owner := metav1.GetControllerOfNoCopy(bound[0]); owner != nil {
			status.OccupiedBy = g.Key.Namespace + "/" + owner.Name
		}
	}
	return status
}
