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

// jobPods indexes a Job's pods by task and replica.
type jobPods struct {
	// tasks[t][i] is the pod of replica i of task t, or nil. These pods belong to the current run, and may be terminating.
	tasks [][]*corev1.Pod
	// stale has the remaining pods by name: those of an earlier run, or of a replica that the spec no longer has.
	stale map[string]*corev1.Pod
	// deletedSucceeded counts the pods that succeeded and were then deleted. Each has a placeholder in tasks.
	deletedSucceeded int
}

// classifyPods indexes a Job's pods, and records the succeeded ones in the checkpoint.
func classifyPods(job *volcano.Job, version int32, cp checkpoint, pods []*corev1.Pod) jobPods {
	p := jobPods{stale: make(map[string]*corev1.Pod, len(pods))}
	for _, pod := range pods {
		p.stale[pod.Name] = pod
	}
	for _, task := range job.Spec.Tasks {
		replicas, run := make([]*corev1.Pod, task.Replicas), strconv.Itoa(cp.number(runKey(task.Name)))
		recorded, done := cp.bits(doneKey(task.Name)), new(big.Int)
		for i := range replicas {
			name := podName(job, task.Name, i)
			if pod := p.stale[name]; pod != nil && pod.Annotations[volcano.JobVersion] == strconv.Itoa(int(version)) && cmp.Or(pod.Annotations[runAnnotation], "0") == run {
				replicas[i] = pod
				delete(p.stale, name)
			}
			if recorded.Bit(i) == 1 && phaseOf(replicas[i]) == "" {
				replicas[i] = &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodSucceeded}}
				p.deletedSucceeded++
			}
			if phaseOf(replicas[i]) == corev1.PodSucceeded {
				done.SetBit(done, i, 1)
			}
		}
		cp.setBits(doneKey(task.Name), done)
		p.tasks = append(p.tasks, replicas)
	}
	return p
}

// phaseOf returns a pod's phase, or "" if the pod is nil or terminating.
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

// count sets the pod counts in a status, and returns them for lifecycle.advance.
func (p jobPods) count(job *volcano.Job, status *volcano.JobStatus) podCounts {
	phases, terminating := map[corev1.PodPhase]int32{}, len(p.stale)
	status.TaskStatusCount = map[string]volcano.TaskState{}
	for i, replicas := range p.tasks {
		own := map[corev1.PodPhase]int32{}
		for _, pod := range replicas {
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
	return podCounts{
		pending: int(status.Pending + status.Unknown), running: int(status.Running), succeeded: int(status.Succeeded), failed: int(status.Failed), terminating: terminating,
	}
}

// unwanted returns the pods to delete. A Job that is not active keeps those that have ended, for their logs.
func (p jobPods) unwanted(active bool) []*corev1.Pod {
	pods := slices.SortedFunc(maps.Values(p.stale), func(a, b *corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	if !active {
		pods = append(pods, slices.DeleteFunc(slices.Concat(p.tasks...), hasEnded)...)
	}
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return phaseOf(pod) == "" })
}

// replica identifies one pod of a Job by the index of its task and its index in that task.
type replica struct{ task, index int }

// missing returns the replicas whose pod can be created, and updates each task's seenKey in the checkpoint.
func (p jobPods) missing(job *volcano.Job, cp checkpoint) []replica {
	var missing []replica
	for t, replicas := range p.tasks {
		name := job.Spec.Tasks[t].Name
		seen := min(cp.number(seenKey(name)), len(replicas))
		if !slices.ContainsFunc(replicas, func(pod *corev1.Pod) bool { return phaseOf(pod) == "" }) {
			seen = len(replicas)
		}
		cp.setNumber(seenKey(name), seen)
		for i, pod := range replicas {
			if pod == nil && p.stale[podName(job, name, i)] == nil {
				missing = append(missing, replica{t, i})
			}
		}
	}
	return missing
}
