package job

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	volcano "volcano.sh/apis/pkg/apis/batch/v1alpha1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// groupAnnotations are copied from a Job to its PodGroup.
var groupAnnotations = []string{v1alpha1.RequiredTopologyAnnotation, v1alpha1.PreferredTopologyAnnotation}

// gang is the part of a Job's PodGroup that changes with its pods.
type gang struct {
	minMember     int32
	minTaskMember map[string]int32
	minResources  batch.Resources
}

// taskMinimum returns a task's minAvailable, which defaults to its replicas. A task that is scaled to zero has none.
func taskMinimum(task *volcano.TaskSpec) int32 {
	return min(ptr.Deref(task.MinAvailable, task.Replicas), task.Replicas)
}

func sumOfTaskMinimums(job *volcano.Job) (sum int) {
	for t := range job.Spec.Tasks {
		sum += int(taskMinimum(&job.Spec.Tasks[t]))
	}
	return sum
}

// taskMinimumsApply tells whether each task must reach its own minimum. As in Volcano, that is so unless the Job's is below their sum.
func taskMinimumsApply(job *volcano.Job) bool {
	return sumOfTaskMinimums(job) <= int(job.Spec.MinAvailable)
}

// gangOf returns the minimum of a Job's gang. It leaves out the succeeded pods that have been deleted, which the scheduler cannot count.
//
// A task that waits for its dependencies has no pods, so it joins minMember only when its wait ends. It is in minResources from
// the start, or a queue could admit the first tasks of so many Jobs that none could start its last.
func gangOf(job *volcano.Job, pods jobPods, classes []*schedulingv1.PriorityClass) gang {
	g, byTask := gang{minTaskMember: map[string]int32{}, minResources: batch.Resources{}}, taskMinimumsApply(job)
	var spares []sparePods
	var required, startable, startableRequired int32
	wanted := job.Spec.MinAvailable
	for t := range job.Spec.Tasks {
		task, deleted := &job.Spec.Tasks[t], pods.deletedSucceeded[t]
		var own int32
		if byTask {
			own = max(taskMinimum(task)-deleted, 0)
		}
		request := requestOf(&task.Template.Spec)
		g.minResources.Add(request, int64(own))
		spares = append(spares, sparePods{
			count: task.Replicas - deleted - own, request: request, isDependent: len(dependenciesOf(task)) > 0,
			priority: priorityOf(cmp.Or(task.Template.Spec.PriorityClassName, job.Spec.PriorityClassName), classes),
		})
		wanted -= deleted
		required += own
		if !pods.waiting[t] {
			startable += task.Replicas - deleted
			startableRequired += own
			g.minTaskMember[task.Name] = own
		}
	}
	spare := max(max(wanted, 1)-required, 0)
	g.minMember = max(min(startableRequired+spare, startable), 1)
	g.minResources.Add(leastRequest(spares, spare), 1)
	maps.DeleteFunc(g.minTaskMember, func(_ string, own int32) bool { return own == 0 })
	if !slices.ContainsFunc(job.Spec.Tasks, func(task volcano.TaskSpec) bool { return task.MinAvailable != nil }) {
		g.minTaskMember = nil // The gang needs all pods or has no minimum by task, and minMember says either.
	}
	return g
}

// sparePods are the pods of a task beyond its own minimum.
type sparePods struct {
	count       int32
	request     batch.Resources
	priority    int32
	isDependent bool
}

// compareSpares puts first the pods that a gang's minimum takes first: those that wait for no other task, then those of a higher priority.
func compareSpares(a, b sparePods) int {
	switch {
	case a.isDependent == b.isDependent:
		return cmp.Compare(b.priority, a.priority)
	case a.isDependent:
		return 1
	}
	return -1
}

// leastRequest returns, for each resource, the least that the first count pods ask for in any order that compareSpares allows.
// Each resource has its own cheapest choice, because which of them is scarce is not known here.
func leastRequest(spares []sparePods, count int32) batch.Resources {
	least := batch.Resources{}
	for _, spare := range spares {
		maps.Copy(least, spare.request)
	}
	for name := range least {
		slices.SortFunc(spares, func(a, b sparePods) int {
			return cmp.Or(compareSpares(a, b), cmp.Compare(a.request[name], b.request[name]))
		})
		least[name] = 0
		left := count
		for _, spare := range spares {
			taken := min(spare.count, left)
			least[name] += int64(taken) * spare.request[name]
			left -= taken
		}
	}
	return least
}

// priorityOf returns the priority that the API server gives a pod of a class. Without a class, that is the lowest global default.
func priorityOf(className string, classes []*schedulingv1.PriorityClass) int32 {
	var values []int32
	for _, class := range classes {
		if class.Name == className || (className == "" && class.GlobalDefault) {
			values = append(values, class.Value)
		}
	}
	if len(values) == 0 {
		return 0
	}
	return slices.Min(values)
}

// requestOf returns a pod template's requests. A missing request defaults to the limit, as in the API server.
func requestOf(template *corev1.PodSpec) batch.Resources {
	pod := &corev1.Pod{Spec: *template.DeepCopy()}
	eachContainer(&pod.Spec, func(c *corev1.Container) {
		requests := corev1.ResourceList{}
		maps.Copy(requests, c.Resources.Limits)
		maps.Copy(requests, c.Resources.Requests)
		c.Resources.Requests = requests
	})
	return batch.Request(pod)
}

// updatedGroup returns the PodGroup that a Job should have. have is the one that it has, or nil.
func updatedGroup(job *volcano.Job, g gang, have *scheduling.PodGroup) *scheduling.PodGroup {
	group := cmp.Or(have.DeepCopy(), &scheduling.PodGroup{ObjectMeta: owned(job, groupName(job))})
	if group.Spec.Queue != job.Spec.Queue {
		group.Status = scheduling.PodGroupStatus{} // The new queue has not admitted it.
	}
	group.Spec = scheduling.PodGroupSpec{
		MinMember: g.minMember, MinTaskMember: g.minTaskMember, MinResources: new(g.minResources.List()),
		Queue: job.Spec.Queue, PriorityClassName: job.Spec.PriorityClassName,
	}
	if topology := job.Spec.NetworkTopology; topology != nil {
		group.Spec.NetworkTopology = &scheduling.NetworkTopologySpec{
			Mode:               cmp.Or(scheduling.NetworkTopologyMode(topology.Mode), scheduling.HardNetworkTopologyMode),
			HighestTierAllowed: topology.HighestTierAllowed, HighestTierName: topology.HighestTierName,
		}
	}
	for _, key := range groupAnnotations {
		delete(group.Annotations, key)
		if value, ok := job.Annotations[key]; ok {
			metav1.SetMetaDataAnnotation(&group.ObjectMeta, key, value)
		}
	}
	return group
}
