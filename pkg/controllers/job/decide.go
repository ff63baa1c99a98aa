package job

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	volcano "volcano.sh/apis/pkg/apis/batch/v1alpha1"
	bus "volcano.sh/apis/pkg/apis/bus/v1alpha1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"
)

// facts are all that a decision depends on.
type facts struct {
	// job has its defaults.
	job  *volcano.Job
	pods []*corev1.Pod
	// group and command may be nil. The command is the oldest for the Job.
	group   *scheduling.PodGroup
	command *bus.Command
	// obstacle is why the last attempt to create something failed, if it did.
	obstacle string
	now      time.Time
}

// decision is carried out only once its status is stored. It follows from that status, so it can be repeated.
type decision struct {
	status volcano.JobStatus
	create []place
	remove []*corev1.Pod
	// wantsGroup and dropsGroup are both false for a Job that is invalid.
	wantsGroup, dropsGroup bool
	// minMember is the group's. It leaves out the pods that have succeeded and are gone, which the scheduler cannot count.
	minMember int32
	// ignored says why the command has no effect, if that is so.
	ignored string
	// restarted says why a task is restarted, if one is.
	restarted string
	expired   bool
	// recheck is when time alone will change the decision, or 0.
	recheck time.Duration
}

// keptConditions bounds a Job's history of phases.
const keptConditions = 32

// decide is the whole state machine.
func decide(f facts) decision {
	d := decision{status: *f.job.Status.DeepCopy()}
	n := notes{}
	maps.Copy(n, d.status.ControlledResources)
	if d.status.State.Phase == "" {
		d.enter(volcano.Pending, "", "", f.now)
	}
	invalid := validate(f.job)

	// 1. Act on a command, or else on a policy.
	before := d.life()
	if f.command != nil && n[commandNote] != string(f.command.UID) {
		n[commandNote] = string(f.command.UID)
		d.obey(f, n)
	}
	if invalid == nil && d.life() == before && before.active() {
		var o *order
		incidents := takeCensus(f.job, d.status.Version, n, f.pods).incidents(f.job, n, f.group)
		o, d.recheck = firstDue(f.job, incidents, n, f.now)
		if o != nil {
			d.carryOut(*o, f, n)
		}
	}
	d.status.ControlledResources = n
	if invalid != nil && d.life().active() {
		d.status.State.Reason, d.status.State.Message = "Invalid", invalid.Error()
		return d
	}

	if invalid != nil && d.life().finished() {
		d.expire(f) // It ran under Volcano, and is left as it is.
		return d
	}

	// 2. Follow the pods.
	job := f.job
	if invalid != nil {
		job = &volcano.Job{} // Its size may be past the limit. All its pods go.
	}
	c := takeCensus(job, d.status.Version, n, f.pods)
	if phase := d.life().phase; !d.life().active() && phase != volcano.Restarting {
		maps.DeleteFunc(c.stale, func(_ string, pod *corev1.Pod) bool { return hasEnded(pod) })
	}
	t := c.count(job, &d.status)
	t.hasGroup, d.status.MinAvailable = f.group != nil, job.Spec.MinAvailable
	// Each phase is stored before the next begins, so that whoever watches sees them all.
	if d.status.State.Phase == f.job.Status.State.Phase {
		g := goal{totalPods(job), int(job.Spec.MinAvailable), int(ptr.Deref(job.Spec.MinSuccess, 0))}
		if phase, why := d.life().advance(t, g); why == "" {
			d.enter(phase, d.status.State.Reason, d.status.State.Message, f.now)
		} else if phase == volcano.Completed || d.recheck == 0 { // A policy that waits out its timeout may yet restart it.
			d.enter(phase, "PodsEnded", why, f.now)
		}
	}

	// 3. Make the pods follow.
	l := d.life()
	d.remove, d.wantsGroup, d.dropsGroup = c.unwanted(l.active()), l.active(), !l.active()
	if l.active() {
		d.minMember = max(job.Spec.MinAvailable-int32(c.departed), 1)
		vacant := c.vacant(job, n)
		d.status.State.Reason, d.status.State.Message = whyWaiting(f, len(vacant) == 0 && t.failed > 0)
		if isAdmitted(f.group) || l.phase == volcano.Running || t.pending+t.running+t.succeeded+t.failed > 0 {
			d.create = vacant
		}
	}
	d.expire(f)
	return d
}

func (d *decision) expire(f facts) {
	if ttl := f.job.Spec.TTLSecondsAfterFinished; ttl != nil && d.life().finished() {
		d.recheck = d.status.State.LastTransitionTime.Add(time.Duration(*ttl) * time.Second).Sub(f.now)
		d.expired = d.recheck <= 0
	}
}

func (d *decision) life() life {
	return life{d.status.State.Phase, d.status.Version, d.status.RetryCount}
}

func (d *decision) obey(f facts, n notes) {
	action, before := bus.Action(f.command.Action), d.life()
	if action == bus.RestartTaskAction || !slices.Contains(knownActions, action) {
		d.ignored = fmt.Sprintf("the action %.63q is not one of AbortJob, CompleteJob, RestartJob, ResumeJob and TerminateJob", action)
		return
	}
	text := "Command " + f.command.Name
	if said := cmp.Or(f.command.Message, f.command.Reason); said != "" {
		text += fmt.Sprintf(" (%.200s)", said)
	}
	d.carryOut(order{action: action, reason: string(bus.CommandIssuedEvent), text: text}, f, n)
	if d.life() == before {
		d.ignored = fmt.Sprintf("%s does not apply to a Job that is %s", action, before.phase)
	}
}

func (d *decision) carryOut(o order, f facts, n notes) {
	before := d.life()
	after, message := before.act(o.action, f.job.Spec.MaxRetry), fmt.Sprintf("%s: %s", o.action, o.text)
	switch {
	case after.version != before.version:
		n.restartJob()
	case after.phase == volcano.Failed && after != before:
		message = fmt.Sprintf("%s, and retryCount has reached maxRetry (%d)", o.text, f.job.Spec.MaxRetry)
	case after.retries != before.retries:
		n.restartTask(o.task)
		d.restarted = fmt.Sprintf("task %s is restarted, as retry %d: %s", o.task, after.retries, o.text)
	}
	d.status.Version, d.status.RetryCount = after.version, after.retries
	d.enter(after.phase, o.reason, message, f.now)
}

// enter does nothing for the phase that the Job is in.
func (d *decision) enter(phase volcano.JobPhase, reason, message string, now time.Time) {
	if phase == d.status.State.Phase {
		return
	}
	at := metav1.NewTime(now.Truncate(time.Second))
	if d.status.State.Phase == volcano.Running {
		d.status.RunningDuration = &metav1.Duration{Duration: at.Sub(d.status.State.LastTransitionTime.Time)}
	}
	d.status.State = volcano.JobState{Phase: phase, Reason: reason, Message: message, LastTransitionTime: at}
	d.status.Conditions = append(d.status.Conditions[max(len(d.status.Conditions)-keptConditions+1, 0):], volcano.JobCondition{Status: phase, LastTransitionTime: &at})
}

func isAdmitted(group *scheduling.PodGroup) bool {
	return group != nil && group.DeletionTimestamp == nil && group.Status.Phase != "" && group.Status.Phase != scheduling.PodGroupPending
}

// whyWaiting tells that the gang lacks pods only if those have failed. Otherwise we are creating them.
func whyWaiting(f facts, lacksForGood bool) (reason, message string) {
	if f.obstacle != "" {
		return "FailedCreate", f.obstacle
	}
	if f.group != nil {
		for _, condition := range f.group.Status.Conditions {
			if condition.Type == scheduling.PodGroupUnschedulableType && (lacksForGood || condition.Reason != scheduling.NotEnoughPodsReason) {
				return condition.Reason, condition.Message
			}
		}
	}
	return "", ""
}
