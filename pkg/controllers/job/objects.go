package job

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	volcano "volcano.sh/apis/pkg/apis/batch/v1alpha1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// runAnnotation on a pod says how often its task had been restarted when it was made.
const runAnnotation = v1alpha1.GroupName + "/task-run"

var jobKind = volcano.SchemeGroupVersion.WithKind("Job")

func podName(job *volcano.Job, task string, index int) string {
	return job.Name + "-" + task + "-" + strconv.Itoa(index)
}

func groupName(job *volcano.Job) string { return job.Name + "-" + string(job.UID) }

// jobLabels are on all of a Job's objects, and select its pods.
func jobLabels(job *volcano.Job) map[string]string {
	return map[string]string{volcano.JobNameKey: job.Name, volcano.JobNamespaceKey: job.Namespace}
}

// owned returns the metadata of an object that is garbage-collected with the Job.
func owned(job *volcano.Job, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: job.Namespace, Name: name, Labels: jobLabels(job), OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(job, jobKind)},
	}
}

func eachContainer(spec *corev1.PodSpec, edit func(*corev1.Container)) {
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			edit(&containers[i])
		}
	}
}

// mount adds a volume to a pod, and mounts it in each container that has nothing at that path.
func mount(spec *corev1.PodSpec, source corev1.VolumeSource, volumeMount corev1.VolumeMount) {
	if !slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == volumeMount.Name }) {
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: volumeMount.Name, VolumeSource: source})
	}
	eachContainer(spec, func(c *corev1.Container) {
		if !slices.ContainsFunc(c.VolumeMounts, func(own corev1.VolumeMount) bool { return own.MountPath == volumeMount.MountPath }) {
			c.VolumeMounts = append(c.VolumeMounts, volumeMount)
		}
	})
}

func pvcName(job *volcano.Job, index int) string {
	return cmp.Or(job.Spec.Volumes[index].VolumeClaimName, fmt.Sprintf("%s-volume-%d", job.Name, index))
}

// newPod returns the pod of a replica. The Job must already have the status of the decision that creates the pod.
func newPod(job *volcano.Job, p plugins, at replica) *corev1.Pod {
	task := &job.Spec.Tasks[at.task]
	template := task.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: owned(job, podName(job, task.Name, at.index)), Spec: template.Spec}
	common := map[string]string{
		volcano.JobNameKey: job.Name, volcano.QueueNameKey: job.Spec.Queue, volcano.TaskSpecKey: task.Name, volcano.TaskIndex: strconv.Itoa(at.index),
	}
	pod.Finalizers, pod.Labels = template.Finalizers, labels.Merge(labels.Merge(template.Labels, pod.Labels), common)
	if len(validation.IsValidLabelValue(job.Spec.Queue)) > 0 {
		delete(pod.Labels, volcano.QueueNameKey)
	}
	pod.Annotations = labels.Merge(labels.Merge(template.Annotations, common), map[string]string{
		scheduling.KubeGroupNameAnnotationKey: groupName(job), volcano.JobVersion: strconv.Itoa(int(job.Status.Version)),
		runAnnotation: strconv.Itoa(checkpoint(job.Status.ControlledResources).number(runKey(task.Name))),
	})
	pod.Spec.SchedulerName = cmp.Or(pod.Spec.SchedulerName, job.Spec.SchedulerName)
	if pod.Spec.HostNetwork && pod.Spec.DNSPolicy == "" {
		pod.Spec.DNSPolicy = corev1.DNSClusterFirstWithHostNet // Otherwise it could not resolve its peers' names.
	}
	pod.Spec.PriorityClassName = cmp.Or(pod.Spec.PriorityClassName, job.Spec.PriorityClassName)
	for i, volume := range job.Spec.Volumes {
		// A PVC that is mounted twice must be a single volume, or the kubelet waits for it forever.
		first := slices.IndexFunc(job.Spec.Volumes, func(v volcano.VolumeSpec) bool { return v.VolumeClaimName == pvcName(job, i) })
		if first < 0 {
			first = i
		}
		mount(&pod.Spec, corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pvcName(job, i)}},
			corev1.VolumeMount{Name: fmt.Sprint("job-volume-", first), MountPath: volume.MountPath})
	}
	p.configurePod(job, pod, at)
	return pod
}
