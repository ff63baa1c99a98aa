package job

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	volcano "volcano.sh/apis/pkg/apis/batch/v1alpha1"
)

func dependenciesOf(task *volcano.TaskSpec) []string {
	if task.DependsOn == nil {
		return nil
	}
	return task.DependsOn.Name
}

// taskIndex returns -1 if the Job has no such task.
func taskIndex(job *volcano.Job, name string) int {
	return slices.IndexFunc(job.Spec.Tasks, func(task volcano.TaskSpec) bool { return task.Name == name })
}

// dependencyOrder returns the indexes of the tasks, each after those that it depends on. It omits a task that is in a cycle or behind one.
func dependencyOrder(job *volcano.Job) []int {
	var order []int
	ordered := sets.New[string]()
	for before := -1; before < len(order); {
		before = len(order)
		for t := range job.Spec.Tasks {
			if task := &job.Spec.Tasks[t]; !ordered.Has(task.Name) && ordered.HasAll(dependenciesOf(task)...) {
				ordered.Insert(task.Name)
				order = append(order, t)
			}
		}
	}
	return order
}

// validateDependencies checks a Job whose tasks have unique names.
func validateDependencies(job *volcano.Job) (errs field.ErrorList) {
	tasks := field.NewPath("spec", "tasks")
	for t, task := range job.Spec.Tasks {
		if task.DependsOn == nil {
			continue
		}
		path, iterations := tasks.Index(t).Child("dependsOn"), []volcano.Iteration{volcano.IterationAll, volcano.IterationAny}
		if iteration := task.DependsOn.Iteration; iteration != "" && !slices.Contains(iterations, iteration) {
			errs = append(errs, field.NotSupported(path.Child("iteration"), iteration, iterations))
		}
		for _, name := range task.DependsOn.Name {
			if taskIndex(job, name) < 0 {
				errs = append(errs, field.Invalid(path.Child("name"), name, "is no task of this Job"))
			}
		}
	}
	if len(errs) == 0 && len(dependencyOrder(job)) < len(job.Spec.Tasks) {
		errs = append(errs, field.Invalid(tasks, field.OmitValueType{}, "dependsOn must not form a cycle"))
	}
	return errs
}

// waitingTasks tells for each task whether it waits for its dependencies. A task that has a pod does not.
// A dependency is ready when its minimum of pods are Ready or have succeeded.
func waitingTasks(job *volcano.Job, pods [][]*corev1.Pod) []bool {
	waiting, ready := make([]bool, len(pods)), sets.New[string]()
	for _, t := range dependencyOrder(job) {
		task := &job.Spec.Tasks[t]
		var existing, readyPods int32
		for _, pod := range pods[t] {
			phase := phaseOf(pod)
			if phase != "" {
				existing++
			}
			if phase == corev1.PodSucceeded || (phase == corev1.PodRunning && podutil.IsPodReady(pod)) {
				readyPods++
			}
		}
		if names := dependenciesOf(task); len(names) > 0 && existing == 0 {
			waiting[t] = !ready.HasAll(names...) && (task.DependsOn.Iteration != volcano.IterationAny || !ready.HasAny(names...))
		}
		if !waiting[t] && readyPods >= taskMinimum(task) {
			ready.Insert(task.Name)
		}
	}
	return waiting
}

// describeWait names the first task whose pods wait for other tasks, or returns "".
func (p jobPods) describeWait(job *volcano.Job) string {
	for _, t := range dependencyOrder(job) {
		if task := &job.Spec.Tasks[t]; p.waiting[t] && task.Replicas > 0 {
			separator := " and "
			if task.DependsOn.Iteration == volcano.IterationAny {
				separator = " or "
			}
			return fmt.Sprintf("task %s waits for %s to be ready", task.Name, strings.Join(task.DependsOn.Name, separator))
		}
	}
	return ""
}
