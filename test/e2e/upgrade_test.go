package e2e

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/test/kube"
)

// TestUpgrade needs the earlier release that `make e2e-upgrade` builds.
func TestUpgrade(t *testing.T) {
	chart := useChart(t)
	earlier, err := filepath.Glob(output("..", "earlier", "release", ours+"-*.tgz"))
	if err != nil || len(earlier) != 1 {
		t.Fatalf("want one chart of the earlier release, got %v, %v: run `make e2e-upgrade`", earlier, err)
	}
	undisturbed := func(change func(*user)) func(*user) {
		return unaided(func(u *user) {
			before := u.identities(u.namespace)
			change(u)
			after := u.identities(u.namespace)
			maps.DeleteFunc(after, func(uid types.UID, _ int32) bool { _, ran := before[uid]; return !ran })
			if diff := cmp.Diff(before, after); diff != "" || len(before) == 0 {
				u.Errorf("of %d running pods, some changed:\n%s", len(before), diff)
			}
		})
	}
	gated := func(u *user, want int) {
		u.Helper()
		u.eventually(func() error {
			pods := slices.DeleteFunc(u.pods("web"), func(pod corev1.Pod) bool { return len(pod.Spec.SchedulingGates) == 0 })
			if len(pods) != want {
				return fmt.Errorf("%d pods are gated, want %d", len(pods), want)
			}
			return nil
		})
	}
	runFeature(t, "chart",
		step{"the earlier release runs workloads", func(u *user) {
			u.must(cluster.LoadImages(filepath.Dir(earlier[0])))
			u.helm("install", ours, earlier[0], "--wait")
			u.awaitInstall()
			u.apply("zones.yaml")
			u.apply("regions.yaml")
			u.settle("web", kube.Zones, "6/1/2")
			u.settle("api", regions, "7/3")
			u.expectScheduler("web", "super-scheduler")
		}},
		step{"the upgrade restarts no pod", undisturbed(func(u *user) {
			u.helm("upgrade", ours, chart, "--wait")
			u.awaitInstall()
			u.awaitDescheduler()
			u.settle("web", kube.Zones, "6/1/2")
		})},
		step{"old and new pods keep one shape", unaided(func(u *user) {
			u.scale("api", 20)
			u.settle("api", regions, "14/6")
			u.scale("api", 10)
			u.settle("api", regions, "7/3")
		})},
		step{"the next rollout keeps the shape", unaided(func(u *user) {
			u.restart("web")
			u.settle("web", kube.Zones, "6/1/2")
			u.expectScheduler("web", corev1.DefaultSchedulerName)
			u.expectNothingForbidden()
		})},
		step{"switching the method leaves no pod gated", undisturbed(func(u *user) {
			u.editPolicy(func(spec *v1alpha1.TopologySchedulingPolicySpec) {
				for i, domain := range spec.DeployPlacement {
					spec.DeployPlacement[i].MaxReplicas = new(domain.Replicas)
				}
				spec.Rebalance = v1alpha1.RebalanceNever
			})
			u.scale("web", 11)
			gated(u, 2)
			u.helm("upgrade", ours, chart, "--wait", "--set", "routing.method=Scheduler")
			u.eventually(func() error { return cluster.RolledOut(interrupted, u.namespace, "web") })
		})},
		step{"uninstalling leaves no pod gated", undisturbed(func(u *user) {
			u.helm("upgrade", ours, chart, "--wait", "--reset-values")
			u.awaitInstall()
			u.scale("web", 14)
			gated(u, 3)
			u.helm("uninstall", ours, "--wait")
			gated(u, 0)
			u.eventually(func() error { return cluster.RolledOut(interrupted, u.namespace, "web") })
			if marks := u.marks(); len(marks) > 0 {
				u.Errorf("these are left: %v", marks)
			}
		})},
	)
}
