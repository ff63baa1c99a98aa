package e2e

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/kube/podwatch"
)

func (u *user) watchEvictions() *kube.Evictions {
	u.Helper()
	evictions, err := cluster.WatchEvictions(u.Context(), u.namespace)
	u.must(err)
	return evictions
}

func (u *user) evicted(evictions *kube.Evictions) []string {
	u.Helper()
	pods, err := evictions.UpToNow(interrupted)
	u.must(err)
	return pods
}

func (u *user) expectEvictions(evictions *kube.Evictions, want int) {
	u.Helper()
	if pods := u.evicted(evictions); len(pods) != want {
		u.Errorf("%d pods were evicted, want %d: %v", len(pods), want, pods)
	}
}

func (u *user) watchPods(app string) *podwatch.Watch {
	u.Helper()
	watch, err := podwatch.Start(u.Context(), cluster.Client, u.namespace, app)
	u.must(err)
	return watch
}

func (u *user) history(watch *podwatch.Watch) podwatch.History {
	u.Helper()
	history, err := watch.Stop(interrupted)
	u.must(err)
	return history
}

func (u *user) expectNoDip(watch *podwatch.Watch, replicas int) {
	u.Helper()
	if lowest := u.history(watch).LowestReady; lowest != replicas {
		u.Errorf("as few as %d pods were Ready, want %d", lowest, replicas)
	}
}

// released returns the pods that are moving by surge.
func (u *user) released() []corev1.Pod {
	u.Helper()
	pods, err := cluster.Pods(interrupted, u.namespace, v1alpha1.ReleasedLabel)
	u.must(err)
	return pods
}

// awaitProbe waits until the pods of web have fallen back to one of the shapes and are Ready, and one more waits for a lost zone as a probe.
func (u *user) awaitProbe(shapes ...string) {
	u.Helper()
	u.eventually(func() error {
		if slices.ContainsFunc(u.pods("web"), func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" && !podwatch.IsReady(&pod) }) {
			return errors.New("a pod that has a node is not Ready")
		}
		if released := u.released(); len(released) != 1 || !strings.Contains(released[0].Annotations[v1alpha1.ReleaseAnnotation], `"probe"`) {
			return fmt.Errorf("%d pods are released, want one for a probe", len(released))
		}
		var errs []error
		for _, shape := range shapes {
			err := u.hasShape("web", kube.Zones, shape+" +1 pending")
			if err == nil {
				return nil
			}
			errs = append(errs, err)
		}
		return errors.Join(errs...)
	})
}

// unaided makes sure that the descheduler has not covered up for the scheduler or the controller.
func unaided(do func(*user)) func(*user) {
	return func(u *user) {
		evictions := u.watchEvictions()
		do(u)
		if released := u.released(); len(released) > 0 {
			u.Errorf("%d pods are moving by surge", len(released))
		}
		u.expectEvictions(evictions, 0)
	}
}

// reach waits for the descheduler to bring the Deployment web to a shape, and to have judged its last move.
func (u *user) reach(shape string) {
	u.Helper()
	u.eventually(func() error {
		if moves := u.kubectl("get", "tsp", "web", "--namespace", u.namespace, "-o", "jsonpath={.status.moves}"); moves != "" {
			return fmt.Errorf("the record of moves is %s", moves)
		}
		return errors.Join(u.hasShape("web", kube.Zones, shape), cluster.RolledOut(interrupted, u.namespace, "web"))
	})
	u.settle("web", kube.Zones, shape)
}

func (u *user) editPolicy(edit func(*v1alpha1.TopologySchedulingPolicySpec)) {
	u.Helper()
	u.must(kube.Edit(interrupted, cluster.Client, u.namespace, "web", func(p *v1alpha1.TopologySchedulingPolicy) { edit(&p.Spec) }))
}

// awaitDescheduler waits until one leads, and the nodes are older than the default nodeStableFor.
func (u *user) awaitDescheduler() {
	u.Helper()
	u.eventually(func() error {
		if !strings.Contains(u.kubectl("logs", "--namespace", ours, "--selector", "app.kubernetes.io/name=descheduler", "--tail=-1"), `"Descheduling"`) {
			return errors.New("no descheduler leads")
		}
		for since := range strings.FieldsSeq(u.kubectl("get", "nodes", "-o", `jsonpath={..conditions[?(@.type=="Ready")].lastTransitionTime}`)) {
			if ready, err := time.Parse(time.RFC3339, since); err != nil || time.Since(ready) < time.Minute {
				return fmt.Errorf("a node has been Ready only since %s", since)
			}
		}
		return nil
	})
}

func TestDescheduler(t *testing.T) {
	chart := useChart(t)
	runFeature(t, "chart",
		step{"installs", func(u *user) {
			u.helm("install", ours, chart, "--wait")
			u.awaitInstall()
			u.awaitDescheduler()
			u.apply("zones.yaml")
			u.settle("web", kube.Zones, "6/1/2")
		}},
		step{"a policy edit takes three surges, the first within five seconds", func(u *user) {
			evictions, watch := u.watchEvictions(), u.watchPods("web")
			u.editPolicy(func(spec *v1alpha1.TopologySchedulingPolicySpec) {
				spec.DeployPlacement, spec.Fallback.After.Duration = pt.Policy("web", "3/3/3").Spec.DeployPlacement, 2*time.Second
			})
			start := time.Now()
			u.must(kube.Eventually(interrupted, 5*time.Second, func() error {
				if len(u.released()) == 0 {
					return errors.New("no pod is released")
				}
				return nil
			}))
			u.Logf("the first surge came after %s", time.Since(start).Round(10*time.Millisecond))
			u.reach("3/3/3")
			u.expectNoDip(watch, 9)
			u.expectEvictions(evictions, 3)
		}},
		step{"a drained and restored zone gets its pods back", func(u *user) {
			const zone = corev1.LabelTopologyZone + "=c"
			u.kubectl("drain", "--selector", zone, "--pod-selector", "app=web")
			// Zones a and b tie for the third pod, and a hash of the namespace's random name decides.
			u.awaitProbe("5/4/0", "4/5/0")
			evictions, watch := u.watchEvictions(), u.watchPods("web")
			u.kubectl("uncordon", "--selector", zone)
			u.reach("3/3/3")
			u.expectNoDip(watch, 9)
			u.expectEvictions(evictions, 3)
		}},
		step{"pods that kube-scheduler placed are adopted", func(u *user) {
			u.kubectl("delete", "tsp", "web", "--namespace", u.namespace)
			u.awaitRouting("web", false)
			u.restart("web")
			u.eventually(func() error { return cluster.RolledOut(interrupted, u.namespace, "web") })
			u.expectScheduler("web", corev1.DefaultSchedulerName)
			policy := pt.Policy("web", "6/1/2").Obj()
			policy.Namespace = u.namespace
			u.must(cluster.Create(interrupted, policy))
			u.reach("6/1/2")
		}},
		step{"the roles suffice", (*user).expectNothingForbidden},
	)
}

// The descheduler chart is alone here: the cluster has neither our CRD nor our scheduler.
func TestDeschedulerChartAlone(t *testing.T) {
	useChart(t)
	chart := releasedChart(t, "descheduler")
	values := filepath.Join(root, "test", "e2e", "testdata", "upstream-chart-values.yaml")
	const crowded, others = corev1.LabelTopologyZone + "=a", corev1.LabelTopologyZone + " in (b, c)"
	runFeature(t, "upstream's values",
		step{"one node is crowded", func(u *user) {
			u.kubectl("cordon", "--selector", others)
			u.apply("stock-spread.yaml")
			// Eight pods take 80% of the node's CPU.
			allocatable := resource.MustParse(u.kubectl("get", "nodes", "--selector", crowded, "-o", "jsonpath={.items[0].status.allocatable.cpu}"))
			u.must(kube.Edit(interrupted, cluster.Client, u.namespace, "stock", func(d *appsv1.Deployment) {
				d.Spec.Replicas = new(int32(8))
				d.Spec.Template.Spec.Containers[0].Resources.Requests = corev1.ResourceList{
					corev1.ResourceCPU: *resource.NewMilliQuantity(allocatable.MilliValue()/10, resource.DecimalSI),
				}
			}))
			u.running("stock", kube.Zones, "8/0/0")
			u.kubectl("uncordon", "--selector", others)
		}},
		step{"they install unchanged, and LowNodeUtilization moves pods", func(u *user) {
			evictions := u.watchEvictions()
			u.helm("install", ours, chart, "--wait", "--values", values)
			u.eventually(func() error {
				shape, err := cluster.Shape(interrupted, u.namespace, "app=stock", kube.Zones)
				if err == nil && shape.Counts[0] > 5 {
					err = fmt.Errorf("the pods are %s, so zone a is still above 50%%", shape)
				}
				return errors.Join(err, cluster.RolledOut(interrupted, u.namespace, "stock"))
			})
			u.Logf("evicted: %v", evictions.Seen())
			if events := u.kubectl("events", "--namespace", u.namespace); !strings.Contains(events, "LowNodeUtilization") {
				u.Errorf("no event names the plugin:\n%s", events)
			}
			u.expectNothingForbidden()
		}},
		step{"as a CronJob it runs once and exits", func(u *user) {
			u.helm("upgrade", ours, chart, "--wait", "--values", values, "--set", "kind=CronJob,suspend=true")
			u.kubectl("create", "job", "once", "--namespace", ours, "--from", "cronjob/"+ours+"-descheduler")
			u.kubectl("wait", "job/once", "--namespace", ours, "--for=condition=Complete", "--timeout", patience.String())
		}},
	)
}
