package batch

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	volcanojobs "volcano.sh/apis/pkg/apis/batch/v1alpha1"
)

// TaskOf returns the task, such as a launcher or a worker, under which a PodGroup's minTaskMember counts a pod.
func TaskOf(pod *corev1.Pod) string {
	return cmp.Or(pod.Annotations[volcanojobs.TaskSpecKey], pod.Labels[volcanojobs.TaskSpecKey])
}

// tally counts some of a group's members.
type tally struct {
	// have are those that count toward a minimum, and tooLarge those of the waiting ones that no node could take if it were empty.
	have, waiting, tooLarge int
}

func (t *tally) add(m *Member, sign int) {
	switch m.State() {
	case Assumed, Bound, Succeeded:
		t.have += sign
	case Waiting:
		t.waiting += sign
		if m.suitableNode == "" {
			t.tooLarge += sign
		}
	}
}

// Lacking is how many more pods a gang needs of each task that is below its own minimum.
type Lacking map[string]int

// Total returns the sum.
func (l Lacking) Total() (total int) {
	for _, pods := range l {
		total += pods
	}
	return total
}

// Allows tells whether a pod may be one of the next so many that complete the gang: all but those that the tasks lack may be any.
func (l Lacking) Allows(pod *corev1.Pod, need int) bool {
	return l[TaskOf(pod)] > 0 || need > l.Total()
}

// Count notes that the gang has a further pod.
func (l Lacking) Count(pod *corev1.Pod) {
	if task := TaskOf(pod); l[task] > 0 {
		l[task]--
	}
}

// Lacking returns a new map, or nil if the group's tasks have no minimums.
func (g *Group) Lacking() Lacking {
	if g.Spec == nil || len(g.Spec.MinTaskMember) == 0 {
		return nil
	}
	lacking := Lacking{}
	for task := range g.Spec.MinTaskMember {
		if spare := g.SpareOf(task); spare < 0 {
			lacking[task] = -spare
		}
	}
	return lacking
}

// SpareOf returns by how many members a task is above its own minimum.
func (g *Group) SpareOf(task string) int { return g.tasks[task].have - g.Spec.MinTaskMember[task] }

// SparePods returns the least important of the bound members, as many as the group and its tasks can lose together.
func (g *Group) SparePods() (pods []*corev1.Pod) {
	taken := map[string]int{}
	for _, pod := range slices.Backward(g.Pods(Bound)) {
		if task := TaskOf(pod); len(pods) < g.Spare() && taken[task] < g.SpareOf(task) {
			pods = append(pods, pod)
			taken[task]++
		}
	}
	return pods
}

// minimumFirst moves to the front the first pods that complete the gang.
func (g *Group) minimumFirst(pods []*corev1.Pod) []*corev1.Pod {
	var minimum, rest []*corev1.Pod
	need, lacking := g.Need(), g.Lacking()
	for _, pod := range pods {
		if lacking.Allows(pod, need-len(minimum)) {
			minimum = append(minimum, pod)
			lacking.Count(pod)
		} else {
			rest = append(rest, pod)
		}
	}
	return append(minimum, rest...)
}
