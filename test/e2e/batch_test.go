package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
	volcanojobs "volcano.sh/apis/pkg/apis/batch/v1alpha1"

	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
)

func TestWorkersFindEachOther(t *testing.T) {
	outside := &user{T: t}
	t.Cleanup(func() {
		outside.kubectl("delete", "--ignore-not-found", "-f", filepath.Join(root, "manifests", "crds", "batch"))
	})
	chart := useChart(t)
	runFeature(t, "batch",
		step{"installs", func(u *user) {
			u.helm("install", ours, chart, "--wait", "--set", "batch.enabled=true,loadwatcher.enabled=false")
			u.awaitInstall()
		}},
		step{"a gang follows its policy", gangFollowsItsPolicy},
		step{"a Job's pods hold the right hosts, index and key, and it completes", jobCompletes},
		step{"the roles suffice", (*user).expectNothingForbidden},
	)
}

func gangFollowsItsPolicy(u *user) {
	policy := pt.Policy("web", "6/1/2").Obj()
	policy.Namespace = u.namespace
	d := kube.Deployment(u.namespace, "web", 9, corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: workloadImage, ImagePullPolicy: corev1.PullNever}}})
	d.Spec.Template.ObjectMeta = kube.Volcano.Join(&corev1.Pod{ObjectMeta: d.Spec.Template.ObjectMeta}, "web").ObjectMeta
	zoneB := []string{"--selector", corev1.LabelTopologyZone + "=b"}
	u.kubectl(append([]string{"cordon"}, zoneB...)...)
	for _, object := range []client.Object{policy, kube.Volcano.PodGroup(u.namespace, "web", 9), d} {
		u.must(cluster.Create(interrupted, object))
	}
	u.prints("8 of 9 pods fit", "get", "pg", "web", "-o", "wide")
	err := u.hasShape("web", kube.Zones, "0/0/0 +9 pending")
	u.kubectl(append([]string{"uncordon"}, zoneB...)...)
	u.must(err)
	u.settle("web", kube.Zones, "6/1/2")
	u.must(cluster.Delete(interrupted, &appsv1.Deployment{ObjectMeta: d.ObjectMeta}))
}

// prints waits until kubectl, in the user's namespace, prints a text. It returns all that was printed.
func (u *user) prints(text string, args ...string) (printed string) {
	u.Helper()
	u.eventually(func() error {
		printed = u.kubectl(append(args, "--namespace", u.namespace)...)
		if !strings.Contains(printed, text) {
			return fmt.Errorf("kubectl %v printed %q, want %q in it", args, printed, text)
		}
		return nil
	})
	return printed
}

func jobCompletes(u *user) {
	objects, err := kube.ReadObjects(filepath.Join(root, "manifests", "examples", "job.yaml"))
	job := &volcanojobs.Job{}
	u.must(errors.Join(err, runtime.DefaultUnstructuredConverter.FromUnstructured(objects[0].Object, job)))
	for i, lifetime := range []string{"20s", "1h"} {
		job.Spec.Tasks[i].Template.Spec.Containers[0] = corev1.Container{
			Name: "main", Image: workloadImage, ImagePullPolicy: corev1.PullNever, SecurityContext: &corev1.SecurityContext{RunAsUser: new(int64(0))},
			Args: []string{"-for", lifetime, "/etc/hostname", "/etc/volcano/worker.host", "/root/.ssh/authorized_keys", "/root/.ssh/id_rsa"},
		}
	}
	manifest, err := yaml.Marshal(job)
	path := filepath.Join(u.TempDir(), "job.yaml")
	u.must(errors.Join(err, os.WriteFile(path, manifest, 0o600)))
	u.kubectl("apply", "-f", path, "--namespace", u.namespace)
	u.prints("Running 3", "get", "vcjob", "train", "-o", "jsonpath={.status.state.phase} {.status.running}")

	keys := map[string]bool{}
	for pod, index := range map[string]string{"train-launcher-0": "0", "train-worker-0": "0", "train-worker-1": "1"} {
		log := u.prints("END RSA PRIVATE KEY", "logs", pod)
		for _, want := range []string{
			"VC_TASK_INDEX=" + index, "VK_TASK_INDEX=" + index, "VC_WORKER_NUM=2", "VC_LAUNCHER_HOSTS=train-launcher-0.train",
			"VC_WORKER_HOSTS=train-worker-0.train,train-worker-1.train", "/etc/hostname: " + pod, "worker.host: train-worker-0.train\ntrain-worker-1.train",
		} {
			if !strings.Contains(log, want+"\n") {
				u.Errorf("pod %s did not print %q:\n%s", pod, want, log)
			}
		}
		keys[regexp.MustCompile(`(?s)ssh-rsa .*`).FindString(log)] = true
	}
	if len(keys) != 1 || keys[""] {
		u.Errorf("the pods have %d different pairs of keys, or none", len(keys))
	}
	u.prints("Completed", "get", "vj", "train")
	if left := u.kubectl("get", "pods", "--namespace", u.namespace, "--selector", volcanojobs.JobNameKey, "-o", "name"); left != "pod/train-launcher-0\n" {
		u.Errorf("these pods are left: %s", left)
	}
	u.kubectl("delete", "vcjob", "train", "--namespace", u.namespace)
	u.eventually(func() error {
		if left := u.kubectl("get", "pods,services,configmaps,secrets,networkpolicies", "--namespace", u.namespace, "--selector", volcanojobs.JobNameKey, "-o", "name"); left != "" {
			return fmt.Errorf("these are left: %s", left)
		}
		return nil
	})
}
