package job

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	volcano "volcano.sh/apis/pkg/apis/batch/v1alpha1"
	bus "volcano.sh/apis/pkg/apis/bus/v1alpha1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"
)

// inputs are all that a decision depends on.
type inputs struct {
	// job has its defaults applied.
	job  *volcano.Job
	pods []*corev1.Pod
	// group and command may be nil. The command is the oldest for the Job.
	group   *scheduling.PodGroup
	command *bus.Command
	classes []*schedulingv1.PriorityClass
	// createError is why the last attempt to create something failed, if it did.
	createError string
	now         time.Time
}

// decision is the result of decide. Its status is stored first. All other writes follow from that status, so they are safe to repeat.
type decision struct {
	status volcano.JobStatus
	create []replica
	remove []*corev1.Pod
	group  groupAction
	// gang is set if group is ensureGroup.
	gang gang
	// ignored says why the command has no effect, if that is so.
	ignored string
	// restarted says why a task or a pod is restarted, if one is, and restartReason is the reason of that event.
	restarted, restartReason string
	expired                  bool
	// requeueAfter is the time until a timeout or the TTL changes the decision, or 0.
	requeueAfter time.Duration
}

// groupAction is what a decision does with the Job's PodGroup. It is empty for an invalid Job whose pods are not touched either.
type groupAction string

const (
	ensureGroup groupAction = "ensure"
	deleteGroup groupAction = "delete"
)

// keptConditions bounds a Job's history of phases.
const keptConditions = 32

// decide is the Job's state machine. It is pure: it returns the new status and the writes to make.
func decide(in inputs) decision {
	d := decision{status: *in.job.Status.DeepCopy()}
	cp := checkpoint{}
	maps.Copy(cp, d.status.ControlledResources)
	if d.status.State.Phase == "" {
		d.enter(volcano.Pending, "", "", in.now)
	}
	invalid := validate(in.job)

	// 1. Act on a command, or else on a policy.
	before := d.lifecycle()
	if in.command != nil && cp[commandKey] != string(in.command.UID) {
		cp[commandKey] = string(in.command.UID)
		d.applyCommand(in, cp)
	}
	if invalid == nil && d.lifecycle() == before && before.active() {
		var request *actionRequest
		events := classifyPods(in.job, d.status.Version, cp, in.pods).events(in.job, cp, in.group)
		request, d.requeueAfter = firstDue(in.job, events, cp, in.now)
		if request != nil {
			d.applyAction(*request, in, cp)
		}
	}
	d.status.ControlledResources = cp
	if invalid != nil && d.lifecycle().active() {
		d.status.State.Reason, d.status.State.Message = "Invalid", invalid.Error()
		return d
	}
	if invalid != nil && d.lifecycle().finished() {
		d.expire(in) // The Job may have run under Volcano's controller. Only its TTL applies.
		return d
	}

	// 2. Count the pods, and move to the phase that follows from them.
	job := in.job
	if invalid != nil {
		job = &volcano.Job{} // The Job may be too large to index. With an empty spec, all its pods count as stale.
	}
	pods := classifyPods(job, d.status.Version, cp, in.pods)
	if phase := d.lifecycle().phase; !d.lifecycle().active() && phase != volcano.Restarting {
		maps.DeleteFunc(pods.stale, func(_ string, pod *corev1.Pod) bool { return hasEnded(pod) })
	}
	counts := pods.count(job, &d.status)
	counts.hasGroup, d.status.MinAvailable = in.group != nil, job.Spec.MinAvailable
	// At most one phase change is made per decision, so that a watcher sees every phase.
	if d.status.State.Phase == in.job.Status.State.Phase {
		spec := thresholds{totalPods(job), int(job.Spec.MinAvailable), int(ptr.Deref(job.Spec.MinSuccess, 0))}
		if phase, why := d.lifecycle().advance(counts, spec); why == "" {
			d.enter(phase, d.status.State.Reason, d.status.State.Message, in.now)
		} else if phase == volcano.Completed || d.requeueAfter == 0 { // Do not fail a Job that a policy may restart after its timeout.
			d.enter(phase, "PodsEnded", why, in.now)
		}
	}

	// 3. Choose the pods to create and delete.
	l := d.lifecycle()
	if invalid != nil && l.active() { // A restart has just ended. Nothing may be created from the empty spec.
		d.status.State.Reason, d.status.State.Message = "Invalid", invalid.Error()
		return d
	}
	d.remove, d.group = pods.unwanted(l.active()), deleteGroup
	if l.active() {
		d.keepActive(in, pods, counts, pods.missing(job, cp))
	}
	d.expire(in)
	return d
}

// keepActive gives an active Job its PodGroup, and those of its missing pods that may be created now.
func (d *decision) keepActive(in inputs, pods jobPods, counts podCounts, missing []replica) {
	state := &d.status.State
	if totalPods(in.job) == 0 { // Without a PodGroup, it holds nothing of its queue.
		state.Reason, state.Message = "ScaledToZero", "no task has any replicas"
		return
	}
	d.group, d.gang = ensureGroup, gangOf(in.job, pods, in.classes)
	state.Reason, state.Message = whyWaiting(in, len(missing) == 0 && counts.failed > 0)
	if state.Reason == "" && counts.wait != "" {
		state.Reason, state.Message = "WaitingForTasks", counts.wait
	}
	if in.group != nil && in.group.Spec.MinMember < d.gang.minMember {
		// A task whose wait has ended joins the minimum before its pods exist, or they would be placed one by one.
		missing = slices.DeleteFunc(missing, func(at replica) bool { return len(dependenciesOf(&in.job.Spec.Tasks[at.task])) > 0 })
	}
	if isAdmitted(in.group) || state.Phase == volcano.Running || counts.pending+counts.running+counts.succeeded+counts.failed > 0 {
		d.create = missing
	}
}

func (d *decision) expire(in inputs) {
	if ttl := in.job.Spec.TTLSecondsAfterFinished; ttl != nil && d.lifecycle().finished() {
		d.requeueAfter = d.status.State.LastTransitionTime.Add(time.Duration(*ttl) * time.Second).Sub(in.now)
		d.expired = d.requeueAfter <= 0
	}
}

func (d *decision) lifecycle() lifecycle {
	return lifecycle{d.status.State.Phase, d.status.Version, d.status.RetryCount}
}

func (d *decision) applyCommand(in inputs, cp checkpoint) {
	action, before := bus.Action(in.command.Action), d.lifecycle()
	if action == bus.RestartTaskAction || action == bus.RestartPodAction || !slices.Contains(knownActions, action) {
		d.ignored = fmt.Sprintf("the action %.63q is not one of AbortJob, CompleteJob, RestartJob, ResumeJob and TerminateJob", action)
		return
	}
	text := "Command " + in.command.Name
	if detail := cmp.Or(in.command.Message, in.command.Reason); detail != "" {
		text += fmt.Sprintf(" (%.200s)", detail)
	}
	d.applyAction(actionRequest{action: action, reason: string(bus.CommandIssuedEvent), text: text}, in, cp)
	if d.lifecycle() == before {
		d.ignored = fmt.Sprintf("%s does not apply to a Job that is %s", action, before.phase)
	}
}

func (d *decision) applyAction(request actionRequest, in inputs, cp checkpoint) {
	before := d.lifecycle()
	after, message := before.act(request.action, in.job.Spec.MaxRetry), fmt.Sprintf("%s: %s", request.action, request.text)
	switch {
	case after.version != before.version:
		cp.restartJob()
	case after.phase == volcano.Failed && after != before:
		message = fmt.Sprintf("%s, and retryCount has reached maxRetry (%d)", request.text, in.job.Spec.MaxRetry)
	case after.retries != before.retries && request.action == bus.RestartPodAction:
		cp.restartPod(request.task, request.pod.index, request.pod.uid)
		d.restartReason, d.restarted = "RestartingPod", fmt.Sprintf("%s, and is restarted as retry %d", request.text, after.retries)
	case after.retries != before.retries:
		cp.restartTask(request.task)
		d.restartReason, d.restarted = "RestartingTask", fmt.Sprintf("task %s is restarted, as retry %d: %s", request.task, after.retries, request.text)
	}
	d.status.Version, d.status.RetryCount = after.version, after.retries
	d.enter(after.phase, request.reason, message, in.now)
}

// enter moves the Job to a phase and records it in the history. It does nothing if the Job is already in that phase.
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

// whyWaiting returns why an active Job's pods cannot start, if that is known. It passes on the PodGroup's
// "not enough pods" only if pods have failed, since otherwise the controller is still creating them.
func whyWaiting(in inputs, hasFailedPods bool) (reason, message string) {
	if in.createError != "" {
		return "FailedCreate", in.createError
	}
	if in.group != nil {
		for _, condition := range in.group.Status.Conditions {
			if condition.Type == scheduling.PodGroupUnschedulableType && (hasFailedPods || condition.Reason != scheduling.NotEnoughPodsReason) {
				return condition.Reason, condition.Message
			}
		}
	}
	return "", ""
}
