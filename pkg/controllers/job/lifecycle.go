package job

import (
	"fmt"

	volcano "volcano.sh/apis/pkg/apis/batch/v1alpha1"
	bus "volcano.sh/apis/pkg/apis/bus/v1alpha1"
)

// lifecycle is the part of a Job's status that actions change. Each restart of the whole Job increments version.
type lifecycle struct {
	phase            volcano.JobPhase
	version, retries int32
}

// active tells whether the Job should have its pods.
func (l lifecycle) active() bool { return l.phase == volcano.Pending || l.phase == volcano.Running }

// finished tells whether nothing can start the Job again.
func (l lifecycle) finished() bool {
	return l.phase == volcano.Completed || l.phase == volcano.Failed || l.phase == volcano.Terminated
}

var (
	stoppingPhases = map[bus.Action]volcano.JobPhase{
		bus.AbortJobAction: volcano.Aborting, bus.TerminateJobAction: volcano.Terminating, bus.CompleteJobAction: volcano.Completing,
	}
	stoppedPhases = map[volcano.JobPhase]volcano.JobPhase{
		volcano.Aborting: volcano.Aborted, volcano.Terminating: volcano.Terminated, volcano.Completing: volcano.Completed,
	}
)

// act returns the lifecycle after an action, unchanged if the action does not apply in this phase.
func (l lifecycle) act(action bus.Action, maxRetry int32) lifecycle {
	switch phase, stops := stoppingPhases[action]; {
	case action == bus.ResumeJobAction && (l.phase == volcano.Aborting || l.phase == volcano.Aborted):
		return lifecycle{volcano.Restarting, l.version + 1, l.retries}
	case stops && (l.active() || l.phase == volcano.Restarting):
		l.phase = phase
	case !l.active() || (action != bus.RestartJobAction && action != bus.RestartTaskAction && action != bus.RestartPodAction):
	case l.retries+1 >= maxRetry:
		return lifecycle{volcano.Failed, l.version, l.retries + 1}
	case action == bus.RestartJobAction:
		return lifecycle{volcano.Restarting, l.version + 1, l.retries + 1}
	default:
		l.retries++
	}
	return l
}

// podCounts is what exists of a Job. The counts by phase include only the pods of its current version.
type podCounts struct {
	pending, running, succeeded, failed int
	// terminating counts the pods that are being deleted, and the stale ones that will be.
	terminating int
	hasGroup    bool
	// waiting counts the replicas of the tasks that wait for their dependencies, and wait describes the first such task.
	waiting int
	wait    string
	// shortfall describes the first task that has fewer successes than its own minimum, if there is one.
	shortfall string
}

// thresholds are the pod counts from a Job's spec. minSuccess is 0 if it is unset.
type thresholds struct{ total, minAvailable, minSuccess int }

// advance returns the phase that follows from the pod counts, which may be the current one. If the pods end the Job, it also says why.
func (l lifecycle) advance(pods podCounts, spec thresholds) (volcano.JobPhase, string) {
	ended := pods.succeeded + pods.failed
	switch next, stopping := stoppedPhases[l.phase]; {
	case stopping && pods.pending+pods.running+pods.terminating == 0:
		return next, ""
	case l.phase == volcano.Restarting && pods.terminating == 0 && !pods.hasGroup:
		return volcano.Pending, ""
	case spec.total == 0: // A Job that is scaled to zero keeps its phase.
	case l.phase == volcano.Pending && pods.running+ended >= max(spec.minAvailable, 1):
		return volcano.Running, ""
	case !l.active():
	case spec.minSuccess > 0 && pods.succeeded >= spec.minSuccess:
		return volcano.Completed, fmt.Sprintf("%d pods have succeeded, and minSuccess is %d", pods.succeeded, spec.minSuccess)
	case pods.waiting > 0 && ended+pods.waiting >= spec.total:
		return volcano.Failed, "all pods have ended, and " + pods.wait
	case ended >= spec.total && spec.minSuccess > 0:
		return volcano.Failed, fmt.Sprintf("all pods have ended; %d succeeded, and minSuccess is %d", pods.succeeded, spec.minSuccess)
	case ended >= spec.total && pods.succeeded >= spec.minAvailable && pods.shortfall != "":
		return volcano.Failed, "all pods have ended; " + pods.shortfall
	case ended >= spec.total:
		why := fmt.Sprintf("all pods have ended; %d succeeded, and minAvailable is %d", pods.succeeded, spec.minAvailable)
		if pods.succeeded >= spec.minAvailable {
			return volcano.Completed, why
		}
		return volcano.Failed, why
	}
	return l.phase, ""
}
