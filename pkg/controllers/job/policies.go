package job

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	volcano "volcano.sh/apis/pkg/apis/batch/v1alpha1"
	bus "volcano.sh/apis/pkg/apis/bus/v1alpha1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"
)

// jobEvent is a condition that a lifecycle policy can match. Events are derived from the pods' current state, so a controller restart misses none.
type jobEvent struct {
	// task is nil for the whole Job.
	task      *volcano.TaskSpec
	event     bus.Event
	exitCodes []int32
	text      string
}

// events returns the current events, most urgent first. Task completions that complete the Job lead, because workers
// often fail once their launcher has exited. Failures and evictions come next, and then the other completions.
func (p jobPods) events(job *volcano.Job, cp checkpoint, group *scheduling.PodGroup) []jobEvent {
	var final, failures, completions []jobEvent
	for t, replicas := range p.tasks {
		task := &job.Spec.Tasks[t]
		// An eviction whose policy has a timeout lasts until all the task's pods run again.
		_, timed := cp[sinceKey(task.Name, bus.PodEvictedEvent)]
		succeeded, seen := 0, cp.number(seenKey(task.Name))
		for i, pod := range replicas {
			switch phase := phaseOf(pod); {
			case phase == corev1.PodSucceeded:
				succeeded++
			case phase == corev1.PodFailed:
				failures = append(failures, jobEvent{task, bus.PodFailedEvent, exitCodes(pod), "pod " + pod.Name + " failed"})
			case (phase == "" && i < seen) || (timed && phase != corev1.PodRunning):
				failures = append(failures, jobEvent{task, bus.PodEvictedEvent, nil, "pod " + podName(job, task.Name, i) + " was evicted"})
			}
		}
		if succeeded == 0 || succeeded < len(replicas) {
			continue
		}
		completion := jobEvent{task, bus.TaskCompletedEvent, nil, "task " + task.Name + " completed"}
		if policy := policyFor(job, completion); policy != nil && policy.Action == bus.CompleteJobAction {
			final = append(final, completion)
		} else {
			completions = append(completions, completion)
		}
	}
	if group != nil && group.Status.Phase == scheduling.PodGroupUnknown && slices.ContainsFunc(slices.Concat(p.tasks...), isUnschedulable) {
		failures = append(failures, jobEvent{nil, bus.JobUnknownEvent, nil, "the gang is below its minimum, and the missing pods find no node"})
	}
	return slices.Concat(final, failures, completions)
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
		events := eventsOf(policy)
		if slices.Contains(events, e.event) || slices.Contains(events, bus.AnyEvent) || (policy.ExitCode != nil && slices.Contains(e.exitCodes, *policy.ExitCode)) {
			return &policy
		}
	}
	return nil
}

// actionRequest is an action to take, on one task if it is RestartTask.
type actionRequest struct {
	action       bus.Action
	task         string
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
		request := &actionRequest{action: policy.Action, reason: string(e.event), text: e.text}
		if len(e.exitCodes) > 0 {
			request.text += fmt.Sprintf(" with exit code %d", e.exitCodes[0])
		}
		if e.task != nil {
			request.task = e.task.Name
		} else if request.action == bus.RestartTaskAction {
			request.action = bus.RestartJobAction
		}
		if policy.Timeout == nil {
			return request, 0
		}
		key := sinceKey(request.task, e.event)
		left := cp.since(key, now).Add(policy.Timeout.Duration).Sub(now)
		timed.Insert(key)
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
