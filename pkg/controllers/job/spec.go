package job

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	volcano "volcano.sh/apis/pkg/apis/batch/v1alpha1"
	bus "volcano.sh/apis/pkg/apis/bus/v1alpha1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"
)

// Our CRD and admission policy have the same rules and defaults. This file is for clusters with Volcano's own CRD, or without the policy.

// The limits of a Job's size.
const (
	maxPods  = 5000
	maxTasks = 64
)

var (
	knownEvents  = []bus.Event{bus.AnyEvent, bus.PodFailedEvent, bus.PodEvictedEvent, bus.PodPendingEvent, bus.JobUnknownEvent, bus.TaskCompletedEvent}
	knownActions = []bus.Action{
		bus.AbortJobAction, bus.CompleteJobAction, bus.RestartJobAction, bus.RestartPodAction, bus.RestartTaskAction, bus.ResumeJobAction, bus.TerminateJobAction,
	}
)

// withDefaults returns a shallow copy of a Job with defaults applied. As in Volcano, 0 means unset.
func withDefaults(stored *volcano.Job, schedulerName string) *volcano.Job {
	job := new(*stored)
	spec := &job.Spec
	spec.Tasks = slices.Clone(spec.Tasks)
	for i := range spec.Tasks {
		spec.Tasks[i].Name = cmp.Or(spec.Tasks[i].Name, volcano.DefaultTaskSpec+strconv.Itoa(i))
	}
	spec.Queue, spec.SchedulerName = cmp.Or(spec.Queue, scheduling.DefaultQueue), cmp.Or(spec.SchedulerName, schedulerName)
	spec.MaxRetry, spec.MinAvailable = cmp.Or(spec.MaxRetry, 3), cmp.Or(spec.MinAvailable, int32(min(sumOfTaskMinimums(job), maxPods)))
	return job
}

func totalPods(job *volcano.Job) (total int) {
	for _, task := range job.Spec.Tasks {
		total += int(task.Replicas)
	}
	return total
}

// validate checks a Job that has its defaults applied.
func validate(job *volcano.Job) error {
	spec, path, total := &job.Spec, field.NewPath("spec"), totalPods(job)
	if len(spec.Tasks) == 0 || len(spec.Tasks) > maxTasks || total > maxPods {
		return field.Invalid(path.Child("tasks"), field.OmitValueType{}, fmt.Sprintf("a Job must have 1 to %d tasks, and at most %d pods in all", maxTasks, maxPods))
	}
	errs := slices.Concat(
		unimplemented(path, map[string]bool{"runningEstimate": spec.RunningEstimate != nil}),
		validatePolicies(path.Child("policies"), spec.Policies), validateVolumes(path.Child("volumes"), spec.Volumes))
	// A Job or a task that is scaled to zero keeps its minimum for later.
	if total > 0 && int(spec.MinAvailable) > total {
		errs = append(errs, field.Invalid(path.Child("minAvailable"), spec.MinAvailable, "must not be above the total of the tasks' replicas"))
	}
	if total > 0 && spec.MinSuccess != nil && int(*spec.MinSuccess) > total {
		errs = append(errs, field.Invalid(path.Child("minSuccess"), *spec.MinSuccess, "must not be above the total of the tasks' replicas"))
	}
	names := sets.New[string]()
	for i, task := range spec.Tasks {
		path := path.Child("tasks").Index(i)
		if names.Has(task.Name) {
			errs = append(errs, field.Duplicate(path.Child("name"), task.Name))
		}
		names.Insert(task.Name)
		if last := podName(job, task.Name, max(int(task.Replicas)-1, 0)); len(last) > validation.DNS1123LabelMaxLength {
			errs = append(errs, field.Invalid(path.Child("name"), task.Name, "the pod name "+last+" must have at most 63 characters"))
		}
		if task.Replicas > 0 && ptr.Deref(task.MinAvailable, 0) > task.Replicas {
			errs = append(errs, field.Invalid(path.Child("minAvailable"), *task.MinAvailable, "must not be above replicas"))
		}
		if len(task.Template.Spec.Containers) == 0 {
			errs = append(errs, field.Required(path.Child("template", "spec", "containers"), ""))
		}
		errs = slices.Concat(errs, validatePolicies(path.Child("policies"), task.Policies), unimplemented(path, map[string]bool{
			"maxRetry":       task.MaxRetry != 0 && task.MaxRetry != 3, // Volcano writes 3 into every task.
			"topologyPolicy": task.TopologyPolicy != "", "partitionPolicy": task.PartitionPolicy != nil,
		}))
	}
	if names.Len() == len(spec.Tasks) {
		errs = append(errs, validateDependencies(job)...)
	}
	_, pluginErrs := pluginsOf(job)
	return append(errs, pluginErrs...).ToAggregate()
}

func unimplemented(path *field.Path, set map[string]bool) (errs field.ErrorList) {
	for _, name := range slices.Sorted(maps.Keys(set)) {
		if set[name] {
			errs = append(errs, field.Forbidden(path.Child(name), "is not implemented: remove it"))
		}
	}
	return errs
}

func eventsOf(policy volcano.LifecyclePolicy) []bus.Event {
	if policy.Event == "" {
		return policy.Events
	}
	return append([]bus.Event{policy.Event}, policy.Events...)
}

func validatePolicies(path *field.Path, policies []volcano.LifecyclePolicy) (errs field.ErrorList) {
	for i, policy := range policies {
		path := path.Index(i)
		if !slices.Contains(knownActions, policy.Action) {
			errs = append(errs, field.NotSupported(path.Child("action"), policy.Action, knownActions))
		}
		for _, event := range eventsOf(policy) {
			if !slices.Contains(knownEvents, event) {
				errs = append(errs, field.NotSupported(path.Child("event"), event, knownEvents))
			}
		}
		if (len(eventsOf(policy)) > 0) == (policy.ExitCode != nil) {
			errs = append(errs, field.Invalid(path, field.OmitValueType{}, "set either events or an exitCode"))
		}
		if policy.ExitCode != nil && *policy.ExitCode == 0 {
			errs = append(errs, field.Invalid(path.Child("exitCode"), 0, "0 is no failure: use the event TaskCompleted"))
		}
	}
	return errs
}

func validateVolumes(path *field.Path, volumes []volcano.VolumeSpec) (errs field.ErrorList) {
	paths := sets.New[string]()
	for i, volume := range volumes {
		// Both are set once Volcano has created the PVC, and written its name.
		if volume.VolumeClaimName == "" && volume.VolumeClaim == nil {
			errs = append(errs, field.Invalid(path.Index(i), field.OmitValueType{}, "set either volumeClaimName or volumeClaim"))
		}
		if paths.Has(volume.MountPath) {
			errs = append(errs, field.Duplicate(path.Index(i).Child("mountPath"), volume.MountPath))
		}
		paths.Insert(volume.MountPath)
	}
	return errs
}
