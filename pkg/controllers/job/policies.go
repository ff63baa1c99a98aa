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

// incident is an event that holds now. Events are read from the pods and not heard as they happen, so a restart misses none.
type incident struct {
	// task is nil for the whole Job.
	task      *volcano.TaskSpec
	event     bus.Event
	exitCodes []int32
	text      string
}

func (i incident) taskName() string {
	if i.task == nil {
		return ""
	}
	return i.task.Name
}

// incidents returns first the completions that complete the Job: workers often fail when their launcher has left.
// Failures and evictions come next, and then the other completions.
func (c census) incidents(job *volcano.Job, n notes, group *scheduling.PodGroup) []incident {
	var final, troubles, completions []incident
	for t, places := range c.tasks {
		task := &job.Spec.Tasks[t]
		// An eviction that waits out a timeout holds until the task's pods all run again.
		_, timed := n[sinceNote(task.Name, bus.PodEvictedEvent)]
		succeeded, seen := 0, n.number(seenNote(task.Name))
		for i, pod := range places {
			switch phase := phaseOf(pod); {
			case phase == corev1.PodSucceeded:
				succeeded++
			case phase == corev1.PodFailed:
				troubles = append(troubles, incident{task, bus.PodFailedEvent, exitCodes(pod), "pod " + pod.Name + " failed"})
			case (phase == "" && i < seen) || (timed && phase != corev1.PodRunning):
				troubles = append(troubles, incident{task, bus.PodEvictedEvent, nil, "pod " + podName(job, task.Name, i) + " was evicted"})
			}
		}
		if succeeded == 0 || succeeded < len(places) {
			continue
		}
		completion := incident{task, bus.TaskCompletedEvent, nil, "task " + task.Name + " completed"}
		if policy := policyFor(job, completion); policy != nil && policy.Action == bus.CompleteJobAction {
			final = append(final, completion)
		} else {
			completions = append(completions, completion)
		}
	}
	if group != nil && group.Status.Phase == scheduling.PodGroupUnknown && slices.ContainsFunc(slices.Concat(c.tasks...), isUnschedulable) {
		troubles = append(troubles, incident{nil, bus.JobUnknownEvent, nil, "the gang is below its minimum, and the missing pods find no node"})
	}
	return slices.Concat(final, troubles, completions)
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

// policyFor returns the first that matches among the task's policies and then the Job's, or nil.
func policyFor(job *volcano.Job, i incident) *volcano.LifecyclePolicy {
	policies := job.Spec.Policies
	if i.task != nil {
		policies = slices.Concat(i.task.Policies, policies)
	}
	for _, policy := range policies {
		events := eventsOf(policy)
		if slices.Contains(events, i.event) || slices.Contains(events, bus.AnyEvent) || (policy.ExitCode != nil && slices.Contains(i.exitCodes, *policy.ExitCode)) {
			return &policy
		}
	}
	return nil
}

// order is an action to take, on one task if it is RestartTask.
type order struct {
	action       bus.Action
	task         string
	reason, text string
}

// firstDue returns the order of the first incident whose policy is due. Failing that, it
// returns how long it is until one is, or 0. It keeps the notes of the timeouts that run.
func firstDue(job *volcano.Job, incidents []incident, n notes, now time.Time) (*order, time.Duration) {
	var soonest time.Duration
	timed := sets.New[string]()
	for _, i := range incidents {
		policy := policyFor(job, i)
		if policy == nil || policy.Action == bus.ResumeJobAction { // An active Job has nothing to resume.
			continue
		}
		o := &order{action: policy.Action, task: i.taskName(), reason: string(i.event), text: i.text}
		if len(i.exitCodes) > 0 {
			o.text += fmt.Sprintf(" with exit code %d", i.exitCodes[0])
		}
		if o.action == bus.RestartTaskAction && i.task == nil {
			o.action = bus.RestartJobAction
		}
		if policy.Timeout == nil {
			return o, 0
		}
		note := sinceNote(o.task, i.event)
		left := n.since(note, now).Add(policy.Timeout.Duration).Sub(now)
		timed.Insert(note)
		if left <= 0 {
			return o, 0
		}
		if soonest == 0 || left < soonest {
			soonest = left
		}
	}
	maps.DeleteFunc(n, func(key, _ string) bool { return strings.HasPrefix(key, "since/") && !timed.Has(key) })
	return nil, soonest
}
