package e2e

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/test/kube"
)

// gitURL commits the checkout's manifests to a repository elsewhere, and returns the URL of a directory in it.
func gitURL(t *testing.T, directory string) string {
	u, repository := &user{T: t}, filepath.Join(t.TempDir(), "super-scheduling.git")
	u.run("git", "init", "--quiet", "--initial-branch=main", repository)
	u.run("cp", "-R", filepath.Join(root, "manifests"), repository)
	u.run("git", "-C", repository, "add", ".")
	u.run("git", "-C", repository, "-c", "user.name=e2e", "-c", "user.email=e2e@example.com", "-c", "commit.gpgsign=false", "commit", "--quiet", "--message=Manifests")
	return "file://" + repository + "//" + directory + "?ref=main"
}

func TestSecondScheduler(t *testing.T) {
	url := gitURL(t, "manifests/install")
	t.Cleanup(func() { (&user{T: t}).uninstall("-k", url) })
	runFeature(t, "kustomize",
		step{"installs from a git URL", func(u *user) {
			u.kubectl("apply", "-k", url)
			u.awaitInstall()
		}},
		step{"exact counts by zone", unaided(func(u *user) {
			u.apply("zones.yaml")
			u.settle("web", kube.Zones, "6/1/2")
			u.expectScheduler("web", "super-scheduler")
		})},
		step{"exact counts by region", unaided(func(u *user) {
			u.apply("regions.yaml")
			u.settle("api", regions, "7/3")
		})},
		step{"other pods stay with kube-scheduler", func(u *user) {
			u.apply("stock-spread.yaml")
			u.eventually(func() error { return cluster.RolledOut(interrupted, u.namespace, "stock") })
			u.expectScheduler("stock", corev1.DefaultSchedulerName)
			u.kubectl("delete", "deployment", "stock", "api", "--namespace", u.namespace)
		}},
		step{"a rollout keeps the shape", unaided(func(u *user) {
			u.restart("web")
			u.settle("web", kube.Zones, "6/1/2")
		})},
		step{"scale-in keeps the shape", unaided(func(u *user) {
			u.scale("web", 5)
			u.settle("web", kube.Zones, "3/1/1")
			u.scale("web", 3)
			u.settle("web", kube.Zones, "2/0/1")
		})},
		step{"a cordoned zone holds only its own pod", unaided(cordonedZone)},
		step{"the leader is deleted in a burst", unaided(leaderDeletedInABurst)},
		step{"it follows the Scheduler object", followsTheSettings("super-scheduler")},
		step{"the roles suffice", (*user).expectNoRefusals},
	)
}

func cordonedZone(u *user) {
	u.kubectl("patch", "tsp", "web", "--namespace", u.namespace, "--type=merge", "--patch", `{"spec": {"fallback": null}}`)
	u.kubectl("cordon", "--selector", corev1.LabelTopologyZone+"=b")
	u.scale("web", 9)
	u.eventually(func() error {
		const want = "policy web: zone b has 0 of 1 (a 6/6, c 2/2)"
		if messages := u.kubectl("get", "pods", "--namespace", u.namespace, "-o", "jsonpath={..status.conditions[*].message}"); !strings.Contains(messages, want) {
			return fmt.Errorf("no pod says %q: %s", want, messages)
		}
		return u.hasShape("web", kube.Zones, "6/0/2 +1 pending")
	})
	u.kubectl("uncordon", "--selector", corev1.LabelTopologyZone+"=b")
	u.settle("web", kube.Zones, "6/1/2")
}

func leaderDeletedInABurst(u *user) {
	leader := func() string {
		lease, err := cluster.Core.CoordinationV1().Leases(ours).Get(interrupted, "super-scheduler", metav1.GetOptions{})
		u.must(err)
		pod, _, _ := strings.Cut(*lease.Spec.HolderIdentity, "_")
		return pod
	}
	first, size := leader(), 27
	u.scale("web", size)
	u.must(cluster.Core.CoreV1().Pods(ours).Delete(interrupted, first, metav1.DeleteOptions{}))
	// The burst goes on while the leader stops, and its last pods come when it has.
	u.eventually(func() error {
		if now := leader(); now != first {
			return nil
		}
		size = min(size+3, 63)
		u.scale("web", size)
		return errors.New("the deleted pod still leads")
	})
	u.scale("web", 72)
	u.settle("web", kube.Zones, "48/8/16")
	if second := leader(); second == first || second == "" {
		u.Errorf("the leader is %q, want another replica", second)
	}
	u.kubectl("rollout", "status", "deployments", "--namespace", ours, "--timeout", patience.String())
}
