package job

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	volcano "volcano.sh/apis/pkg/apis/batch/v1alpha1"
)

// maxHostBytes limits the total length of a Job's host names. Linux cannot start a program with a longer environment variable.
const maxHostBytes = 130_000

func validateHosts(job *volcano.Job) (errs field.ErrorList) {
	if len(validation.IsDNS1035Label(job.Name)) > 0 {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), job.Name, "with the plugin svc it names a Service, so it must start with a letter and have no dot"))
	}
	size := 0
	for _, task := range job.Spec.Tasks {
		name := cmp.Or(len(task.Template.Spec.Hostname), len(job.Name)+len(task.Name)+len("--9999"))
		size += hostCount(task) * (name + len(".,") + len(cmp.Or(task.Template.Spec.Subdomain, job.Name)))
	}
	if size > maxHostBytes {
		errs = append(errs, field.Invalid(field.NewPath("spec", "plugins", "svc"), field.OmitValueType{},
			fmt.Sprintf("the host names may take at most %d bytes: shorten the names of the Job and its tasks, and any hostname or subdomain", maxHostBytes)))
	}
	return errs
}

// hostCount is 1 for a task whose template has a hostname, which all its pods then share. Volcano lists it once too.
func hostCount(task volcano.TaskSpec) int {
	if task.Template.Spec.Hostname != "" {
		return int(min(task.Replicas, 1))
	}
	return int(task.Replicas)
}

func hostsName(job *volcano.Job) string { return job.Name + "-svc" }

func underscored(task string) string { return strings.ReplaceAll(task, "-", "_") }

func variable(task, suffix string) string {
	return "VC_" + strings.ToUpper(underscored(task)) + "_" + suffix
}

// hostOf returns the name by which the Job's other pods reach a replica.
func hostOf(job *volcano.Job, task *volcano.TaskSpec, index int) string {
	return cmp.Or(task.Template.Spec.Hostname, podName(job, task.Name, index)) + "." + cmp.Or(task.Template.Spec.Subdomain, job.Name)
}

func hostsOf(job *volcano.Job, task *volcano.TaskSpec) []string {
	hosts := make([]string, hostCount(*task))
	for i := range hosts {
		hosts[i] = hostOf(job, task, i)
	}
	return hosts
}

// mountHosts gives a pod its host name, and mounts the ConfigMap of all of them.
func mountHosts(job *volcano.Job, pod *corev1.Pod) {
	pod.Spec.Hostname, pod.Spec.Subdomain = cmp.Or(pod.Spec.Hostname, pod.Name), cmp.Or(pod.Spec.Subdomain, job.Name)
	hosts := corev1.LocalObjectReference{Name: hostsName(job)}
	mount(&pod.Spec, corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: hosts}}, corev1.VolumeMount{Name: "job-hosts", MountPath: "/etc/volcano"})
}

// hostVariables returns variables that refer to the ConfigMap of host names. Copying the lists into each pod would take quadratic space.
func hostVariables(job *volcano.Job) (variables []corev1.EnvVar) {
	hosts := corev1.LocalObjectReference{Name: hostsName(job)}
	for _, task := range job.Spec.Tasks {
		for _, name := range []string{variable(task.Name, "HOSTS"), variable(task.Name, "NUM")} {
			variables = append(variables, corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{LocalObjectReference: hosts, Key: name}}})
		}
	}
	return variables
}

func newHosts(job *volcano.Job) *corev1.ConfigMap {
	data := map[string]string{}
	for _, task := range job.Spec.Tasks {
		hosts := hostsOf(job, &task)
		// Scripts written for Volcano have a task's hyphens as underscores.
		data[task.Name+".host"], data[underscored(task.Name)+".host"] = strings.Join(hosts, "\n"), strings.Join(hosts, "\n")
		data[variable(task.Name, "HOSTS")], data[variable(task.Name, "NUM")] = strings.Join(hosts, ","), strconv.Itoa(len(hosts))
	}
	return &corev1.ConfigMap{ObjectMeta: owned(job, hostsName(job)), Data: data}
}

func newService(job *volcano.Job, p plugins) *corev1.Service {
	return &corev1.Service{ObjectMeta: owned(job, job.Name), Spec: corev1.ServiceSpec{
		ClusterIP: corev1.ClusterIPNone, Selector: jobLabels(job), PublishNotReadyAddresses: p.publishNotReady,
	}}
}

// newNetworkPolicy lets only the Job's own pods reach its pods.
func newNetworkPolicy(job *volcano.Job) *networkingv1.NetworkPolicy {
	own := metav1.LabelSelector{MatchLabels: jobLabels(job)}
	return &networkingv1.NetworkPolicy{ObjectMeta: owned(job, job.Name), Spec: networkingv1.NetworkPolicySpec{
		PodSelector: own, PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
		Ingress: []networkingv1.NetworkPolicyIngressRule{{From: []networkingv1.NetworkPolicyPeer{{PodSelector: &own}}}},
	}}
}
