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
	placesPods(t, install{
		directory: "install-scheduler-routing", scheduler: "super-scheduler", lease: "super-scheduler", waiting: "policy web: zone b has 0 of 1 (a 6/6, c 2/2)",
	}, step{"it follows the Scheduler object", followsTheSettings("super-scheduler")})
}

func TestAssignmentWithNoSchedulerOfOurs(t *testing.T) {
	placesPods(t, install{
		directory: "install-no-scheduler", scheduler: corev1.DefaultSchedulerName, lease: "super-scheduling-controller", waiting: "policy web assigned the pod to zone b",
	})
}

// install is a directory of manifests, with what differs between the routing methods.
type install struct {
	directory string
	// scheduler binds the pods of a policy, and the holder of lease chooses their domains.
	scheduler, lease string
	// waiting is in an event of a pod that waits for zone b.
	waiting string
}

func placesPods(t *testing.T, in install, further ...step) {
	url := gitURL(t, "manifests/"+in.directory)
	t.Cleanup(func() { (&user{T: t}).uninstall("-k", url) })
	steps := []step{
		{"installs from a git URL", func(u *user) {
			u.kubectl("apply", "-k", url)
			u.awaitInstall()
		}},
		{"exact counts by zone", unaided(func(u *user) {
			u.apply("zones.yaml")
			u.settle("web", kube.Zones, "6/1/2")
			u.expectScheduler("web", in.scheduler)
		})},
		{"exact counts by region", unaided(func(u *user) {
			u.apply("regions.yaml")
			u.settle("api", regions, "7/3")
		})},
		{"other pods stay with kube-scheduler", func(u *user) {
			u.apply("stock-spread.yaml")
			u.eventually(func() error { return cluster.RolledOut(interrupted, u.namespace, "stock") })
			u.expectScheduler("stock", corev1.DefaultSchedulerName)
			u.kubectl("delete", "deployment", "stock", "api", "--namespace", u.namespace)
		}},
		{"a rollout keeps the shape", unaided(func(u *user) {
			u.restart("web")
			u.settle("web", kube.Zones, "6/1/2")
		})},
		{"scale-in keeps the shape", unaided(func(u *user) {
			u.scale("web", 5)
			u.settle("web", kube.Zones, "3/1/1")
			u.scale("web", 3)
			u.settle("web", kube.Zones, "2/0/1")
		})},
		{"a cordoned zone holds only its own pod", unaided(in.cordonedZone)},
		{"the leader is deleted in a burst", unaided(in.leaderDeletedInABurst)},
	}
	runFeature(t, "kustomize", append(append(steps, further...), step{"the roles suffice", (*user).expectNothingForbidden})...)
}

func (in install) cordonedZone(u *user) {
	u.kubectl("patch", "tsp", "web", "--namespace", u.namespace, "--type=merge", "--patch", `{"spec": {"fallback": null}}`)
	u.kubectl("cordon", "--selector", corev1.LabelTopologyZone+"=b")
	u.scale("web", 9)
	u.eventually(func() error {
		if events := u.kubectl("events", "--namespace", u.namespace); !strings.Contains(events, in.waiting) {
			return fmt.Errorf("no event says %q: %s", in.waiting, events)
		}
		return u.hasShape("web", kube.Zones, "6/0/2 +1 pending")
	})
	u.kubectl("uncordon", "--selector", corev1.LabelTopologyZone+"=b")
	u.settle("web", kube.Zones, "6/1/2")
}

func (in install) leaderDeletedInABurst(u *user) {
	leader := func() string {
		lease, err := cluster.Core.CoordinationV1().Leases(ours).Get(interrupted, in.lease, metav1.GetOptions{})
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
