package job

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	volcano "volcano.sh/apis/pkg/apis/batch/v1alpha1"
	bus "volcano.sh/apis/pkg/apis/bus/v1alpha1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"
)

// jobEvent is a condition that a lifecycle policy can match. Events are derived from the pods' current state, so a controller restart misses none.
type jobEvent struct {
	// task is nil for the whole Job.
	task *volcano.TaskSpec
	// pod is nil for an event of a whole task or Job.
	pod       *podRef
	event     bus.Event
	exitCodes []int32
	text      string
	// since is when the event began, if the pod shows that. Otherwise the checkpoint records it.
	since time.Time
}

// podRef identifies a pod within its task. The UID is empty if the pod is gone.
type podRef struct {
	index int
	uid   types.UID
}

func podEvent(job *volcano.Job, task *volcano.TaskSpec, index int, pod *corev1.Pod, event bus.Event, what string) jobEvent {
	e := jobEvent{task: task, pod: &podRef{index: index}, event: event, text: "pod " + podName(job, task.Name, index) + " " + what}
	if pod != nil {
		e.pod.uid = pod.UID
	}
	switch event {
	case bus.PodFailedEvent:
		e.exitCodes = exitCodes(pod)
	case bus.PodPendingEvent:
		e.since = pod.CreationTimestamp.Add(time.Second) // The timestamp is rounded down, and a timeout must not end early.
	default:
	}
	return e
}

// events returns the current events, most urgent first. Task completions that complete the Job lead, because workers
// often fail once their launcher has exited. Failures and evictions come next, then the other completions, and last the pending pods.
func (p jobPods) events(job *volcano.Job, cp checkpoint, group *scheduling.PodGroup) []jobEvent {
	var final, failures, completions, pending []jobEvent
	for t, replicas := range p.tasks {
		task := &job.Spec.Tasks[t]
		// An eviction whose policy has a timeout lasts until all the task's pods run again, or with RestartPod until that pod does.
		_, isTaskTimed := cp[sinceKey(task.Name, bus.PodEvictedEvent)]
		watchesPending := policyFor(job, jobEvent{task: task, event: bus.PodPendingEvent}) != nil
		succeeded, seen := 0, cp.number(seenKey(task.Name))
		for i, pod := range replicas {
			_, isReplaced := cp[replacedKey(task.Name, i)]
			_, isPodTimed := cp[podSinceKey(task.Name, bus.PodEvictedEvent, i)]
			phase := phaseOf(pod)
			switch {
			case isReplaced:
			case phase == corev1.PodSucceeded:
				succeeded++
			case phase == corev1.PodFailed:
				failures = append(failures, podEvent(job, task, i, pod, bus.PodFailedEvent, "failed"))
			case (phase == "" && i < seen) || ((isTaskTimed || isPodTimed) && phase != corev1.PodRunning):
				failures = append(failures, podEvent(job, task, i, pod, bus.PodEvictedEvent, "was evicted"))
			}
			if watchesPending && phase == corev1.PodPending {
				pending = append(pending, podEvent(job, task, i, pod, bus.PodPendingEvent, "is still pending"))
			}
		}
		if succeeded == 0 || succeeded < len(replicas) {
			continue
		}
		completion := jobEvent{task: task, event: bus.TaskCompletedEvent, text: "task " + task.Name + " completed"}
		if policy := policyFor(job, completion); policy != nil && policy.Action == bus.CompleteJobAction {
			final = append(final, completion)
		} else {
			completions = append(completions, completion)
		}
	}
	if group != nil && group.Status.Phase == scheduling.PodGroupUnknown && p.lacksNodes(job) {
		failures = append(failures, jobEvent{event: bus.JobUnknownEvent, text: "the gang is below its minimum, and the missing pods find no node"})
	}
	return slices.Concat(final, failures, completions, pending)
}

// lacksNodes tells whether a pod finds no node. It ignores a dependent task that is yet to start: that raises the gang's minimum, and is no loss.
func (p jobPods) lacksNodes(job *volcano.Job) bool {
	isBound := func(pod *corev1.Pod) bool { return pod != nil && pod.Spec.NodeName != "" }
	for t, replicas := range p.tasks {
		isStarting := len(dependenciesOf(&job.Spec.Tasks[t])) > 0 && !slices.ContainsFunc(replicas, isBound)
		if !isStarting && slices.ContainsFunc(replicas, isUnschedulable) {
			return true
		}
	}
	return false
}

func isUnschedulable(pod *corev1.Pod) bool {
	return phaseOf(pod) == corev1.PodPending && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
	})
}

func exitCodes(pod *corev1.Pod) []int32 {
	var codes []int32
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if ended := container.State.Terminated; ended != nil && ended.ExitCode != 0 {
			codes = append(codes, ended.ExitCode)
		}
	}
	return codes
}

// policyFor returns the first policy that matches an event, trying the task's before the Job's, or nil.
func policyFor(job *volcano.Job, e jobEvent) *volcano.LifecyclePolicy {
	policies := job.Spec.Policies
	if e.task != nil {
		policies = slices.Concat(e.task.Policies, policies)
	}
	for _, policy := range policies {
		if matches(policy, e) {
			return &policy
		}
	}
	return nil
}

func matches(policy volcano.LifecyclePolicy, e jobEvent) bool {
	events := eventsOf(policy)
	if e.event == bus.PodPendingEvent { // Every pod starts as Pending, so only a policy that names the event and has a timeout means it.
		return slices.Contains(events, e.event) && policy.Timeout != nil
	}
	return slices.Contains(events, e.event) || slices.Contains(events, bus.AnyEvent) || (policy.ExitCode != nil && slices.Contains(e.exitCodes, *policy.ExitCode))
}

// actionRequest is an action to take, on one task if it is RestartTask and on one of its pods if it is RestartPod.
type actionRequest struct {
	action       bus.Action
	task         string
	pod          *podRef
	reason, text string
}

// firstDue returns the action for the first event whose policy is due. If none is, it returns the time until
// one will be, or 0. It records the start of each running timeout in the checkpoint, and drops the others.
func firstDue(job *volcano.Job, events []jobEvent, cp checkpoint, now time.Time) (*actionRequest, time.Duration) {
	var soonest time.Duration
	timed := sets.New[string]()
	for _, e := range events {
		policy := policyFor(job, e)
		if policy == nil || policy.Action == bus.ResumeJobAction { // An active Job has nothing to resume.
			continue
		}
		request := &actionRequest{action: policy.Action, pod: e.pod, reason: string(e.event), text: e.text}
		if len(e.exitCodes) > 0 {
			request.text += fmt.Sprintf(" with exit code %d", e.exitCodes[0])
		}
		if e.pod == nil && request.action == bus.RestartPodAction {
			request.action = bus.RestartTaskAction
		}
		if e.task != nil {
			request.task = e.task.Name
		} else if request.action == bus.RestartTaskAction {
			request.action = bus.RestartJobAction
		}
		if policy.Timeout == nil {
			return request, 0
		}
		if e.since.IsZero() {
			key := sinceKey(request.task, e.event)
			if request.action == bus.RestartPodAction {
				key = podSinceKey(request.task, e.event, e.pod.index)
			}
			e.since = cp.since(key, now)
			timed.Insert(key)
		}
		left := e.since.Add(policy.Timeout.Duration).Sub(now)
		if left <= 0 {
			return request, 0
		}
		if soonest == 0 || left < soonest {
			soonest = left
		}
	}
	maps.DeleteFunc(cp, func(key, _ string) bool { return strings.HasPrefix(key, "since/") && !timed.Has(key) })
	return nil, soonest
}
