package job

import (
	"errors"
	"flag"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	volcano "volcano.sh/apis/pkg/apis/batch/v1alpha1"
)

// ray starts a Ray cluster: it sets the commands of the head and the workers, and has a Service for the head.
type ray struct {
	head, headContainer, worker, workerContainer string
	port, dashboardPort, clientPort              int32
}

func headServiceName(job *volcano.Job) string { return job.Name + "-head-svc" }

func (r *ray) addFlags(flags *flag.FlagSet) {
	flags.StringVar(&r.head, "head", "head", "")
	flags.StringVar(&r.headContainer, "headContainer", "head", "")
	flags.StringVar(&r.worker, "worker", "worker", "")
	flags.StringVar(&r.workerContainer, "workerContainer", "worker", "")
	portFlag(flags, &r.port, "port", 6379)
	portFlag(flags, &r.dashboardPort, "dashboardPort", 8265)
	portFlag(flags, &r.clientPort, "clientPort", 10001)
}

func (r *ray) validate(job *volcano.Job) error {
	if name := headServiceName(job); len(name) > validation.DNS1035LabelMaxLength {
		return fmt.Errorf("the Service name %s must have at most 63 characters: shorten the name of the Job", name)
	}
	if r.port == r.dashboardPort || r.port == r.clientPort || r.dashboardPort == r.clientPort {
		return errors.New("--port, --dashboardPort and --clientPort must differ")
	}
	return requireTask(job, "head", r.head)
}

func (r *ray) ports() []corev1.ServicePort {
	return []corev1.ServicePort{{Name: "gcs", Port: r.port}, {Name: "dashboard", Port: r.dashboardPort}, {Name: "client-server", Port: r.clientPort}}
}

func (r *ray) configurePod(job *volcano.Job, pod *corev1.Pod, at replica) []corev1.EnvVar {
	for i := range pod.Spec.Containers {
		switch c, task := &pod.Spec.Containers[i], job.Spec.Tasks[at.task].Name; {
		case task == r.head && c.Name == r.headContainer:
			c.Command = []string{"sh", "-c", fmt.Sprintf(
				"ray start --head --block --dashboard-host=0.0.0.0 --port=%d --dashboard-port=%d --ray-client-server-port=%d", r.port, r.dashboardPort, r.clientPort)}
			for _, port := range r.ports() {
				declarePort(pod, i, port.Name, port.Port)
			}
		case task == r.worker && c.Name == r.workerContainer:
			head := hostOf(job, &job.Spec.Tasks[taskIndex(job, r.head)], 0)
			c.Command = []string{"sh", "-c", fmt.Sprintf("ray start --block --address=%s:%d", head, r.port)}
		}
	}
	return nil
}

func (r *ray) newHeadService(job *volcano.Job) *corev1.Service {
	selector := jobLabels(job)
	selector[volcano.TaskSpecKey] = r.head
	return &corev1.Service{ObjectMeta: owned(job, headServiceName(job)), Spec: corev1.ServiceSpec{Selector: selector, Ports: r.ports()}}
}
