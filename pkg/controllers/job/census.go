package job

import (
	"cmp"
	"maps"
	"math/big"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	volcano "volcano.sh/apis/pkg/apis/batch/v1alpha1"
)

// census sorts a Job's pods by the places that they fill.
type census struct {
	// tasks has for each task a pod or nil at each index. They are of the current run, and may be terminating.
	tasks [][]*corev1.Pod
	// stale are the others, by name.
	stale map[string]*corev1.Pod
	// departed counts the pods that have succeeded and were deleted since. Each has a stand-in among the tasks.
	departed int
}

// takeCensus also notes the successes that it finds.
func takeCensus(job *volcano.Job, version int32, n notes, pods []*corev1.Pod) census {
	c := census{stale: make(map[string]*corev1.Pod, len(pods))}
	for _, pod := range pods {
		c.stale[pod.Name] = pod
	}
	for _, task := range job.Spec.Tasks {
		places, run := make([]*corev1.Pod, task.Replicas), strconv.Itoa(n.number(runNote(task.Name)))
		noted, done := n.bits(doneNote(task.Name)), new(big.Int)
		for i := range places {
			name := podName(job, task.Name, i)
			if pod := c.stale[name]; pod != nil && pod.Annotations[volcano.JobVersion] == strconv.Itoa(int(version)) && cmp.Or(pod.Annotations[runAnnotation], "0") == run {
				places[i] = pod
				delete(c.stale, name)
			}
			if noted.Bit(i) == 1 && phaseOf(places[i]) == "" {
				places[i] = &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodSucceeded}}
				c.departed++
			}
			if phaseOf(places[i]) == corev1.PodSucceeded {
				done.SetBit(done, i, 1)
			}
		}
		n.setBits(doneNote(task.Name), done)
		c.tasks = append(c.tasks, places)
	}
	return c
}

// phaseOf is empty for a pod that is missing or terminating.
func phaseOf(pod *corev1.Pod) corev1.PodPhase {
	switch {
	case pod == nil || pod.DeletionTimestamp != nil:
		return ""
	case pod.Status.Phase == "":
		return corev1.PodPending
	}
	return pod.Status.Phase
}

func hasEnded(pod *corev1.Pod) bool {
	return phaseOf(pod) == corev1.PodSucceeded || phaseOf(pod) == corev1.PodFailed
}

// count fills in the counts of a status, and returns the same for the lifecycle.
func (c census) count(job *volcano.Job, status *volcano.JobStatus) tally {
	phases, terminating := map[corev1.PodPhase]int32{}, len(c.stale)
	status.TaskStatusCount = map[string]volcano.TaskState{}
	for i, places := range c.tasks {
		own := map[corev1.PodPhase]int32{}
		for _, pod := range places {
			if phase := phaseOf(pod); phase != "" {
				own[phase]++
				phases[phase]++
			} else if pod != nil {
				terminating++
			}
		}
		if len(own) > 0 {
			status.TaskStatusCount[job.Spec.Tasks[i].Name] = volcano.TaskState{Phase: own}
		}
	}
	status.Pending, status.Running, status.Unknown = phases[corev1.PodPending], phases[corev1.PodRunning], phases[corev1.PodUnknown]
	status.Succeeded, status.Failed, status.Terminating = phases[corev1.PodSucceeded], phases[corev1.PodFailed], int32(terminating)
	return tally{
		pending: int(status.Pending + status.Unknown), running: int(status.Running), succeeded: int(status.Succeeded), failed: int(status.Failed), leaving: terminating,
	}
}

// unwanted returns the pods to delete. A Job that is over keeps those that have ended, for their logs.
func (c census) unwanted(active bool) []*corev1.Pod {
	var pods []*corev1.Pod
	for _, name := range slices.Sorted(maps.Keys(c.stale)) {
		pods = append(pods, c.stale[name])
	}
	if !active {
		pods = append(pods, slices.DeleteFunc(slices.Concat(c.tasks...), hasEnded)...)
	}
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return phaseOf(pod) == "" })
}

// place is where a pod belongs in a Job.
type place struct{ task, index int }

// vacant returns the places whose pod can be created, and notes how many of each task's pods have been seen.
func (c census) vacant(job *volcano.Job, n notes) []place {
	var vacant []place
	for t, places := range c.tasks {
		name := job.Spec.Tasks[t].Name
		seen := min(n.number(seenNote(name)), len(places))
		if !slices.ContainsFunc(places, func(pod *corev1.Pod) bool { return phaseOf(pod) == "" }) {
			seen = len(places)
		}
		n.setNumber(seenNote(name), seen)
		for i, pod := range places {
			if pod == nil && c.stale[podName(job, name, i)] == nil {
				vacant = append(vacant, place{t, i})
			}
		}
	}
	return vacant
}
