package job

import (
	"fmt"

	volcano "volcano.sh/apis/pkg/apis/batch/v1alpha1"
	bus "volcano.sh/apis/pkg/apis/bus/v1alpha1"
)

// life is a Job's place in its lifecycle. Each full restart begins a new version of its pods.
type life struct {
	phase            volcano.JobPhase
	version, retries int32
}

// active tells whether the Job should have its pods.
func (l life) active() bool { return l.phase == volcano.Pending || l.phase == volcano.Running }

// finished tells whether nothing can start the Job again.
func (l life) finished() bool {
	return l.phase == volcano.Completed || l.phase == volcano.Failed || l.phase == volcano.Terminated
}

var (
	windDowns = map[bus.Action]volcano.JobPhase{
		bus.AbortJobAction: volcano.Aborting, bus.TerminateJobAction: volcano.Terminating, bus.CompleteJobAction: volcano.Completing,
	}
	woundDown = map[volcano.JobPhase]volcano.JobPhase{
		volcano.Aborting: volcano.Aborted, volcano.Terminating: volcano.Terminated, volcano.Completing: volcano.Completed,
	}
)

// act returns the life after an action. That is the same one if the action does not apply in this phase.
func (l life) act(action bus.Action, maxRetry int32) life {
	switch phase, windsDown := windDowns[action]; {
	case action == bus.ResumeJobAction && (l.phase == volcano.Aborting || l.phase == volcano.Aborted):
		return life{volcano.Restarting, l.version + 1, l.retries}
	case windsDown && (l.active() || l.phase == volcano.Restarting):
		l.phase = phase
	case !l.active() || (action != bus.RestartJobAction && action != bus.RestartTaskAction):
	case l.retries+1 >= maxRetry:
		return life{volcano.Failed, l.version, l.retries + 1}
	case action == bus.RestartJobAction:
		return life{volcano.Restarting, l.version + 1, l.retries + 1}
	default:
		l.retries++
	}
	return l
}

// tally is what a Job has. The first four count the pods of its current version.
type tally struct {
	pending, running, succeeded, failed int
	// leaving counts the pods that are being deleted or are to be.
	leaving  int
	hasGroup bool
}

// goal is what a Job's spec asks for. minSuccess is 0 if it is unset.
type goal struct{ total, minAvailable, minSuccess int }

// advance returns the next phase that follows from the pods alone, and why. That is the same phase if none does.
func (l life) advance(t tally, g goal) (volcano.JobPhase, string) {
	ended := t.succeeded + t.failed
	switch next, windingDown := woundDown[l.phase]; {
	case windingDown && t.pending+t.running+t.leaving == 0:
		return next, ""
	case l.phase == volcano.Restarting && t.leaving == 0 && !t.hasGroup:
		return volcano.Pending, ""
	case l.phase == volcano.Pending && t.running+ended >= g.minAvailable:
		return volcano.Running, ""
	case !l.active():
	case g.minSuccess > 0 && t.succeeded >= g.minSuccess:
		return volcano.Completed, fmt.Sprintf("%d pods have succeeded, and minSuccess is %d", t.succeeded, g.minSuccess)
	case ended >= g.total && g.minSuccess > 0:
		return volcano.Failed, fmt.Sprintf("all pods have ended; %d succeeded, and minSuccess is %d", t.succeeded, g.minSuccess)
	case ended >= g.total:
		why := fmt.Sprintf("all pods have ended; %d succeeded, and minAvailable is %d", t.succeeded, g.minAvailable)
		if t.succeeded >= g.minAvailable {
			return volcano.Completed, why
		}
		return volcano.Failed, why
	}
	return l.phase, ""
}
