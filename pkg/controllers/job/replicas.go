package job

import (
	"cmp"
	"fmt"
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
	// stale has the remaining pods by name: those of an earlier run, those that RestartPod replaces, and those of a replica that the spec no longer has.
	stale map[string]*corev1.Pod
	// deletedSucceeded counts each task's pods that succeeded and were then deleted. Each has a placeholder in tasks.
	deletedSucceeded []int32
	// waiting tells for each task whether it waits for its dependencies.
	waiting []bool
}

// classifyPods indexes a Job's pods, and records in the checkpoint which have succeeded or been replaced.
func classifyPods(job *volcano.Job, version int32, cp checkpoint, pods []*corev1.Pod) jobPods {
	p := jobPods{stale: make(map[string]*corev1.Pod, len(pods)), deletedSucceeded: make([]int32, len(job.Spec.Tasks))}
	for _, pod := range pods {
		p.stale[pod.Name] = pod
	}
	for t, task := range job.Spec.Tasks {
		replicas, run := make([]*corev1.Pod, task.Replicas), strconv.Itoa(cp.number(runKey(task.Name)))
		recorded, done := cp.bits(doneKey(task.Name)), new(big.Int)
		for i := range replicas {
			name, replaced := podName(job, task.Name, i), replacedKey(task.Name, i)
			pod := p.stale[name]
			isOfThisRun := pod != nil && pod.Annotations[volcano.JobVersion] == strconv.Itoa(int(version)) && cmp.Or(pod.Annotations[runAnnotation], "0") == run
			if uid, isReplaced := cp[replaced]; isOfThisRun && (!isReplaced || uid != string(pod.UID)) {
				replicas[i] = pod
				delete(p.stale, name)
				delete(cp, replaced)
			}
			if recorded.Bit(i) == 1 && phaseOf(replicas[i]) == "" {
				replicas[i] = &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodSucceeded}}
				p.deletedSucceeded[t]++
			}
			if phaseOf(replicas[i]) == corev1.PodSucceeded {
				done.SetBit(done, i, 1)
			}
		}
		cp.setBits(doneKey(task.Name), done)
		p.tasks = append(p.tasks, replicas)
	}
	p.waiting = waitingTasks(job, p.tasks)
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
	counts, byTask := podCounts{wait: p.describeWait(job)}, taskMinimumsApply(job)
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
		task := &job.Spec.Tasks[i]
		if len(own) > 0 {
			status.TaskStatusCount[task.Name] = volcano.TaskState{Phase: own}
		}
		if p.waiting[i] {
			counts.waiting += len(replicas)
		}
		if succeeded := own[corev1.PodSucceeded]; byTask && succeeded < taskMinimum(task) && counts.shortfall == "" {
			counts.shortfall = fmt.Sprintf("%d of task %s succeeded, and its minAvailable is %d", succeeded, task.Name, taskMinimum(task))
		}
	}
	status.Pending, status.Running, status.Unknown = phases[corev1.PodPending], phases[corev1.PodRunning], phases[corev1.PodUnknown]
	status.Succeeded, status.Failed, status.Terminating = phases[corev1.PodSucceeded], phases[corev1.PodFailed], int32(terminating)
	counts.pending, counts.running, counts.terminating = int(status.Pending+status.Unknown), int(status.Running), terminating
	counts.succeeded, counts.failed = int(status.Succeeded), int(status.Failed)
	return counts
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
			if pod == nil && !p.waiting[t] && p.stale[podName(job, name, i)] == nil {
				missing = append(missing, replica{t, i})
			}
		}
	}
	return missing
}
