package job

import (
	"encoding/json"
	"flag"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	volcano "volcano.sh/apis/pkg/apis/batch/v1alpha1"
)

// tensorflow sets TF_CONFIG.
type tensorflow struct {
	chief, worker, ps, evaluator string
	port                         int32
}

// tfConfig is TensorFlow's format.
type tfConfig struct {
	Cluster map[string][]string `json:"cluster"`
	Task    tfTask              `json:"task"`
}

type tfTask struct {
	Type  string `json:"type"`
	Index int    `json:"index"`
}

func (f *tensorflow) addFlags(flags *flag.FlagSet) {
	flags.StringVar(&f.chief, "chief", "chief", "")
	flags.StringVar(&f.worker, "worker", "worker", "")
	flags.StringVar(&f.ps, "ps", "ps", "")
	flags.StringVar(&f.evaluator, "evaluator", "evaluator", "")
	portFlag(flags, &f.port, "port", 2222)
}

// roleOf returns a task's type in TF_CONFIG, and whether it is part of the cluster.
func (f *tensorflow) roleOf(task string) (string, bool) {
	switch task {
	case f.chief:
		return "chief", true
	case f.worker:
		return "worker", true
	case f.ps:
		return "ps", true
	case f.evaluator:
		return "evaluator", true
	}
	return task, false
}

func (f *tensorflow) validate(job *volcano.Job) error {
	size := 0
	for t := range job.Spec.Tasks {
		task := &job.Spec.Tasks[t]
		if _, inCluster := f.roleOf(task.Name); inCluster {
			size += int(task.Replicas) * (len(hostOf(job, task, int(task.Replicas))) + len(`":65535",`))
		}
	}
	if size > maxHostBytes {
		return fmt.Errorf("the addresses in TF_CONFIG may take at most %d bytes: shorten the names of the Job and its tasks", maxHostBytes)
	}
	return nil
}

func (f *tensorflow) configurePod(job *volcano.Job, _ *corev1.Pod, at replica) []corev1.EnvVar {
	if len(job.Spec.Tasks) == 1 && totalPods(job) == 1 {
		return nil // Without TF_CONFIG, TensorFlow runs alone.
	}
	role, _ := f.roleOf(job.Spec.Tasks[at.task].Name)
	config := tfConfig{Cluster: map[string][]string{}, Task: tfTask{role, at.index}}
	for t := range job.Spec.Tasks {
		task := &job.Spec.Tasks[t]
		if role, inCluster := f.roleOf(task.Name); inCluster {
			for i := range int(task.Replicas) {
				config.Cluster[role] = append(config.Cluster[role], fmt.Sprintf("%s:%d", hostOf(job, task, i), f.port))
			}
		}
	}
	encoded, _ := json.Marshal(config) // It has only strings and a number.
	return []corev1.EnvVar{{Name: "TF_CONFIG", Value: string(encoded)}}
}
