package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kindexec "sigs.k8s.io/kind/pkg/exec"

	"github.com/super-scheduling/super-scheduling/test/kube"
)

func TestReleaseManifest(t *testing.T) {
	// Only the one file leaves the checkout.
	manifest := filepath.Join(t.TempDir(), "install.yaml")
	outside := &user{T: t}
	outside.run("cp", output("release", "install.yaml"), manifest)
	t.Cleanup(func() { outside.uninstall("-f", manifest) })
	runFeature(t, "install.yaml",
		step{"installs", func(u *user) {
			u.kubectl("apply", "-f", manifest)
			u.awaitInstall()
		}},
		step{"exact counts", unaided(func(u *user) {
			u.apply("zones.yaml")
			u.settle("web", kube.Zones, "6/1/2")
		})},
		step{"the release's kubectl plugin shows them", usesThePlugin},
	)
}

// useChart returns the release's chart, and makes a namespace for it that enforces the restricted level.
func useChart(t *testing.T) string {
	u := &user{T: t}
	u.kubectl("apply", "-f", filepath.Join(root, "manifests", "install", "namespace.yaml"))
	t.Cleanup(func() {
		u.helm("uninstall", ours, "--ignore-not-found")
		u.kubectl("delete", "--ignore-not-found", "namespace/"+ours)
		u.kubectl("delete", "--ignore-not-found", "-f", filepath.Join(root, "manifests", "crds"))
	})
	return releasedChart(t, ours)
}

func releasedChart(t *testing.T, name string) string {
	charts, err := filepath.Glob(output("release", name+"-*.tgz"))
	if err != nil || len(charts) != 1 {
		t.Fatalf("want one chart %s in the release, got %v, %v", name, charts, err)
	}
	return charts[0]
}

func TestHelm(t *testing.T) {
	chart := useChart(t)
	var before map[types.UID]int32
	survives := func(u *user) {
		u.Helper()
		u.kubectl("get", "tsp", "web", "--namespace", u.namespace)
		if diff := cmp.Diff(before, u.identities(u.namespace)); diff != "" || len(before) != 9 {
			u.Errorf("of %d running pods, some changed:\n%s", len(before), diff)
		}
	}
	runFeature(t, "chart",
		step{"installs", func(u *user) {
			u.helm("install", ours, chart, "--wait")
			u.awaitInstall()
			u.apply("zones.yaml")
			u.settle("web", kube.Zones, "6/1/2")
			before = u.identities(u.namespace)
		}},
		step{"upgrades, and policies and pods survive", func(u *user) {
			old := u.identities(ours)
			u.helm("upgrade", ours, chart, "--wait", "--set", "scheduler.config.percentageOfNodesToScore=100,controller.extraArgs={-v=2},descheduler.cmdOptions.v=3,loadwatcher.agent.interval=10s,service.enabled=true")
			u.awaitInstall()
			for uid := range u.identities(ours) {
				if _, kept := old[uid]; kept {
					u.Errorf("our pod %s was not replaced", uid)
				}
			}
			survives(u)
		}},
		step{"works after the upgrade", func(u *user) {
			u.restart("web")
			u.settle("web", kube.Zones, "6/1/2")
			before = u.identities(u.namespace)
			u.expectNothingForbidden()
		}},
		step{"uninstalls, and policies and pods survive", func(u *user) {
			u.helm("uninstall", ours, "--wait")
			u.eventually(func() error {
				kinds := "deployments,daemonsets,jobs,leases,validatingadmissionpolicies,validatingadmissionpolicybindings,pods,services,configmaps,clusterroles,clusterrolebindings,priorityclasses,mutatingadmissionpolicies,mutatingadmissionpolicybindings"
				if left := u.kubectl("get", kinds, "--all-namespaces", "--selector", "app.kubernetes.io/instance="+ours, "-o", "name"); left != "" {
					return fmt.Errorf("these are left: %s", left)
				}
				return nil
			})
			survives(u)
		}},
		step{"new pods go back to kube-scheduler", func(u *user) {
			u.restart("web")
			u.eventually(func() error { return cluster.RolledOut(interrupted, u.namespace, "web") })
			u.expectScheduler("web", corev1.DefaultSchedulerName)
		}},
	)
}

func TestReplacementScheduler(t *testing.T) {
	chart := useChart(t)
	runFeature(t, "kubeadm",
		step{"replaces kube-scheduler", func(u *user) {
			u.helm("install", ours, chart, "--wait", "--set", "mode=Replacement,routing.method=Scheduler")
			u.swapScheduler("/scheduler:")
		}},
		step{"exact counts under the default scheduler's name", unaided(func(u *user) {
			u.apply("zones.yaml")
			u.settle("web", kube.Zones, "6/1/2")
			u.expectScheduler("web", corev1.DefaultSchedulerName)
		})},
		step{"a rollout and scale-in keep the shape", unaided(func(u *user) {
			u.restart("web")
			u.settle("web", kube.Zones, "6/1/2")
			u.scale("web", 5)
			u.settle("web", kube.Zones, "3/1/1")
		})},
		step{"it follows the Scheduler object", followsTheSettings(corev1.DefaultSchedulerName)},
		step{"other pods are scheduled too", func(u *user) {
			u.apply("stock-spread.yaml")
			u.eventually(func() error { return cluster.RolledOut(interrupted, u.namespace, "stock") })
			u.expectNothingForbidden()
		}},
		step{"undo brings kube-scheduler back", func(u *user) {
			u.swapScheduler("/kube-scheduler:", "--undo")
			u.restart("stock")
			u.eventually(func() error { return cluster.RolledOut(interrupted, u.namespace, "stock") })
		}},
	)
}

// swapScheduler runs the release's script on the control-plane node, and waits for the static pod to have an image.
func (u *user) swapScheduler(image string, args ...string) {
	u.Helper()
	node, err := cluster.ControlPlane()
	u.must(err)
	archive, err := os.ReadFile(output("release", "kubeadm.tar.gz"))
	u.must(err)
	script := append([]string{"-ec", `cd /root; tar -xz; kubeadm/replace-scheduler.sh "$@"`, "sh"}, args...)
	if printed, err := kindexec.CombinedOutputLines(node.Command("sh", script...).SetStdin(bytes.NewReader(archive))); err != nil {
		u.Fatalf("%v: %s", err, printed)
	}
	u.eventually(func() error {
		pod, err := cluster.Core.CoreV1().Pods(metav1.NamespaceSystem).Get(interrupted, "kube-scheduler-"+node.String(), metav1.GetOptions{})
		if err == nil && (!strings.Contains(pod.Spec.Containers[0].Image, image) || len(pod.Status.ContainerStatuses) == 0 || !pod.Status.ContainerStatuses[0].Ready) {
			err = fmt.Errorf("the static pod has the image %s and the status %+v", pod.Spec.Containers[0].Image, pod.Status.ContainerStatuses)
		}
		return err
	})
}
