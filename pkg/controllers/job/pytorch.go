package job

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	volcano "volcano.sh/apis/pkg/apis/batch/v1alpha1"
)

// pytorch sets the variables that torch.distributed reads.
type pytorch struct {
	master, worker string
	port           int32

	waitForMaster bool
	waitSeconds   uint
	waitImage     string
}

const (
	waitContainer = "wait-for-master"
	// waitScript takes a host, a port and a number of seconds. The redirection is for an image that has bash and no nc.
	waitScript = `deadline=$(($(date +%%s) + %[3]d))
until nc -z -w 2 %[1]s %[2]d || (exec 3<>/dev/tcp/%[1]s/%[2]d); do
  if [ "$(date +%%s)" -ge "$deadline" ]; then
    echo "%[1]s:%[2]d did not answer within %[3]d seconds"
    exit 1
  fi
  sleep 2
done 2>/dev/null`
)

func (p *pytorch) addFlags(flags *flag.FlagSet) {
	flags.StringVar(&p.master, "master", "master", "")
	flags.StringVar(&p.worker, "worker", "worker", "")
	portFlag(flags, &p.port, "port", 23456)
	flags.BoolVar(&p.waitForMaster, "wait-master-enabled", false, "")
	flags.UintVar(&p.waitSeconds, "wait-master-timeout", 300, "")
	flags.StringVar(&p.waitImage, "wait-master-image", "busybox:1.36.1", "")
}

func (p *pytorch) validate(*volcano.Job) error {
	if p.waitForMaster && p.waitImage == "" {
		return errors.New("--wait-master-image must not be empty")
	}
	return nil
}

func (p *pytorch) configurePod(job *volcano.Job, pod *corev1.Pod, at replica) []corev1.EnvVar {
	master := taskIndex(job, p.master)
	if master < 0 {
		return nil // Volcano runs such a Job too. An admission policy warns of it.
	}
	var worldSize int32
	for _, task := range job.Spec.Tasks {
		if task.Name == p.master || task.Name == p.worker {
			worldSize += task.Replicas
		}
	}
	declarePort(pod, 0, "pytorchjob-port", p.port)
	address := hostOf(job, &job.Spec.Tasks[master], 0)
	variables := []corev1.EnvVar{{Name: "MASTER_ADDR", Value: address}, {Name: "MASTER_PORT", Value: fmt.Sprint(p.port)}, {Name: "WORLD_SIZE", Value: fmt.Sprint(worldSize)}}
	switch job.Spec.Tasks[at.task].Name {
	case p.master:
		return append(variables, corev1.EnvVar{Name: "RANK", Value: strconv.Itoa(at.index)})
	case p.worker:
		if p.waitForMaster && !slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == waitContainer }) {
			pod.Spec.InitContainers = append(pod.Spec.InitContainers, corev1.Container{
				Name: waitContainer, Image: p.waitImage, Command: []string{"sh", "-c", fmt.Sprintf(waitScript, address, p.port, p.waitSeconds)},
			})
		}
		return append(variables, corev1.EnvVar{Name: "RANK", Value: strconv.Itoa(int(job.Spec.Tasks[master].Replicas) + at.index)})
	}
	return variables
}
