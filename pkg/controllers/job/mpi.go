package job

import (
	"cmp"
	"flag"
	"strings"

	corev1 "k8s.io/api/core/v1"
	volcano "volcano.sh/apis/pkg/apis/batch/v1alpha1"
)

// mpi gives the pods that run mpiexec the list of workers.
type mpi struct {
	master, worker string
	port           int32
}

func (m *mpi) addFlags(flags *flag.FlagSet) {
	flags.StringVar(&m.master, "master", "master", "")
	flags.StringVar(&m.worker, "worker", "worker", "")
	portFlag(flags, &m.port, "port", 22)
}

func (m *mpi) validate(job *volcano.Job) error {
	return cmp.Or(requireTask(job, "master", m.master), requireTask(job, "worker", m.worker))
}

func (m *mpi) configurePod(job *volcano.Job, pod *corev1.Pod, at replica) []corev1.EnvVar {
	declarePort(pod, 0, "mpijob-port", m.port)
	if job.Spec.Tasks[at.task].Name != m.master {
		return nil
	}
	return []corev1.EnvVar{{Name: "MPI_HOST", Value: strings.Join(hostsOf(job, &job.Spec.Tasks[taskIndex(job, m.worker)]), ",")}}
}
