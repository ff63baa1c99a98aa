package integration

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/kubectl/pkg/util/podutils"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

func TestOnlyPodMovesWithNoDip(t *testing.T) {
	w := newWorld(t)
	d := deployment("web", 1, slowStart)
	w.start(pt.Policy("web", "1/0"), d, "1/0/0")
	w.keepAvailable("1")
	w.must(cluster.Get(t.Context(), client.ObjectKeyFromObject(d), d))
	before, evicted := d.DeepCopy(), w.countEvictions()
	metrics := w.descheduleWithMetrics()
	stopServed, stopReady := w.alwaysServed(), w.always(atLeastReady(1))

	w.reshape(pt.Policy("web", "0/1"))
	w.rest("0/1/0")
	stopServed()
	stopReady()
	evicted.are(1)
	w.expectEvent("Moving", "released pod web-", "from zone a to zone b", "by surge")
	for _, result := range []string{"released", "evicted", "landed"} {
		w.eventually(func() error {
			return containsAll(metrics(), `super_scheduling_moves_total{reason="misplaced",result="`+result+`",strategy="Surge"} 1`)
		})
	}
	w.must(cluster.Get(t.Context(), client.ObjectKeyFromObject(d), d))
	writers := func(d *appsv1.Deployment) (managers []string) {
		for _, entry := range d.ManagedFields {
			managers = append(managers, entry.Manager)
		}
		return managers
	}
	if d.Generation != before.Generation || !maps.Equal(d.Labels, before.Labels) || !slices.Equal(writers(d), writers(before)) {
		t.Errorf("the Deployment was written: %s", cmp.Diff(before.ObjectMeta, d.ObjectMeta))
	}
}

func TestManyPodsMoveWithNoDip(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		d := deployment("web", 9, slowStart)
		d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(2))}
		w.start(pt.Policy("web", "9/0/0"), d, "9/0/0")
		w.budget("web", map[string]string{"app": "web"}, 1)
		evicted := w.countEvictions()
		w.deschedule()
		twoAtOnce := false
		stop := w.always(all(atLeastReady(9), atMost(11), releasing(2), func(pods podsByName) error {
			twoAtOnce = twoAtOnce || releasing(1)(pods) != nil
			return nil
		}))
		w.reshape(policy())
		w.rest("6/1/2")
		stop()
		if !twoAtOnce {
			t.Error("the pods moved one at a time, although maxSurge allows two")
		}
		evicted.are(3)
	})
}

func TestASurgeWaitsForMinReadySeconds(t *testing.T) {
	w := newWorld(t)
	d := deployment("web", 1)
	d.Spec.MinReadySeconds = 3
	w.start(pt.Policy("web", "1/0"), d, "1/0/0")
	evicted := w.countEvictions()
	w.deschedule()
	w.reshape(pt.Policy("web", "0/1"))
	evicted.reach(1)
	if replacement := w.podsIn("b"); len(replacement) != 1 || !podutils.IsPodAvailable(&replacement[0], 3, metav1.Now()) {
		t.Errorf("the pod was evicted before its replacement was available: %+v", replacement)
	}
}

func TestUnreadyReplacementIsUndone(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		before := w.runningButStuck("2/0/0", progressDeadline(3))
		evicted, stop := w.countEvictions(), w.always(atLeastReady(2))
		w.deschedule(w.policyFlag(ourProfile("missBackoff: 1h")))
		w.reshape(pt.Policy("web", "1/1"))
		w.expectEvent("MoveMissed", "failed move 1 of 3", "did not become available in time; the surge is undone")
		w.expectRestored(before)
		stop()
		evicted.are(0)
	})
}

func TestAReleasedPodHoldsNoSlot(t *testing.T) {
	w := newWorld(t)
	w.runningButStuck("3/0/0")
	w.deschedule()
	w.reshape(pt.Policy("web", "2/1"))
	released := w.expectReleased(1)[0]
	w.expect(web, "3/1/0")
	w.eventually(func() error {
		if status := w.policy("web").Status; status.Released != 1 || status.Shape != "a 2/2, b 1/1" {
			return fmt.Errorf("the status is %+v", status)
		}
		return nil
	})
	w.must(containsAll(w.topology("status"), "pod "+released.Name+" is moving by surge"))
	w.must(containsAll(w.topology("explain", released.Name), "released from its ReplicaSet"))
	w.makeReady(4)
	w.rest("2/1/0")
}

func TestSurgeSurvivesAKill(t *testing.T) {
	// The descheduler dies when the API server has carried out its nth write of a kind, before it has the answer.
	type step struct {
		path   string
		nth    int32
		undone bool
	}
	for name, s := range map[string]step{
		"recorded":           {"/status", 1, false},
		"released":           {"/pods/web-", 1, false},
		"evicted":            {"/eviction", 1, false},
		"finished":           {"/status", 2, false},
		"recorded as failed": {"/status", 2, true},
		"restored":           {"/pods/web-", 2, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			var before []corev1.Pod
			if s.undone {
				before = w.runningButStuck("1/0/0", progressDeadline(2))
			} else {
				w.start(pt.Policy("web", "1/0"), deployment("web", 1, slowStart), "1/0/0")
			}
			w.keepAvailable("1")
			evicted, stop, flag := w.countEvictions(), w.always(all(atLeastReady(1), atMost(2))), w.policyFlag(ourProfile("missBackoff: 1h"))
			var writes atomic.Int32
			var victim atomic.Pointer[localcluster.Process]
			victim.Store(w.run("descheduler", "--secure-port=0", flag, "--kubeconfig="+w.proxy(func(response http.ResponseWriter, request *http.Request, apiServer http.Handler) {
				if request.Method == http.MethodGet || request.URL.Query().Has("dryRun") || !strings.Contains(request.URL.Path, s.path) {
					apiServer.ServeHTTP(response, request)
					return
				}
				answer := httptest.NewRecorder()
				apiServer.ServeHTTP(answer, request)
				if answer.Code < http.StatusMultipleChoices && writes.Add(1) == s.nth {
					victim.Load().Kill()
				}
				maps.Copy(response.Header(), answer.Header())
				response.WriteHeader(answer.Code)
				_, _ = answer.Body.WriteTo(response)
			})))
			w.reshape(pt.Policy("web", "0/1"))
			select {
			case <-victim.Load().Ended():
			case <-time.After(patience):
				t.Fatalf("the descheduler made only %d such writes", writes.Load())
			}

			w.deschedule(flag)
			if s.undone {
				w.expectEvent("MoveDelayed", "is backing off after a failed move")
				w.expectRestored(before)
				evicted.are(0)
			} else {
				w.rest("0/1/0")
				evicted.are(1)
			}
			w.expectReleased(0)
			stop()
		})
	}
}

func TestReleasedPodFollowsItsDeployment(t *testing.T) {
	gone := func(w *world, _ []corev1.Pod) { w.expectRestored(nil) }
	rolledOut := func(w *world, _ []corev1.Pod) { w.settle("0/1/0") }
	newTemplate := func(d *appsv1.Deployment) { delete(d.Spec.Template.Annotations, localcluster.NeverReady) }
	for name, tc := range map[string]struct {
		change    func(*world)
		invariant func(podsByName) error
		end       func(*world, []corev1.Pod)
	}{
		"scaled to zero": {func(w *world) { w.scale("web", 0) }, atMost(2), gone},
		"rolled out":     {func(w *world) { edit(w, "web", newTemplate) }, atLeastReady(1), rolledOut},
		"deleted":        {func(w *world) { w.kubectl("delete", "deployment", "web") }, atMost(2), gone},
		"made Recreate": {func(w *world) {
			edit(w, "web", func(d *appsv1.Deployment) {
				d.Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
			})
		}, atLeastReady(1), (*world).expectRestored},
	} {
		for _, who := range []string{"descheduler", "controller"} {
			t.Run(name+", with only the "+who, func(t *testing.T) {
				w := newWorld(t)
				before := w.runningButStuck("1/0/0")
				// With no replica wanted, this budget would never allow the released pod's eviction.
				w.keepAvailable("1")
				descheduler := w.deschedule()
				w.reshape(pt.Policy("web", "0/1"))
				w.expectReleased(1)
				w.expect(web, "1/1/0")
				if who == "controller" {
					descheduler.Kill()
				} else {
					w.stopController()
				}
				stop := w.always(tc.invariant)
				tc.change(w)
				w.expectReleased(0)
				if who == "descheduler" {
					w.runController() // It writes the policy's status.
				}
				tc.end(w, before)
				stop()
			})
		}
	}
}

func TestNoPodIsLeftReleased(t *testing.T) {
	cleanUp := func(binary, command string) func(*world, *localcluster.Process) {
		return func(w *world, descheduler *localcluster.Process) {
			descheduler.Kill()
			if code, err := w.run(binary, command, "--kubeconfig="+cluster.Kubeconfig).Wait(patience); err != nil || code != 0 || len(w.released()) > 0 {
				w.Fatalf("%s %s ended with %d, %v, and left %d pods released", binary, command, code, err, len(w.released()))
			}
		}
	}
	for name, tc := range map[string]struct {
		deadline int32
		change   func(*world, *localcluster.Process)
	}{
		"the policy is deleted":      {600, func(w *world, _ *localcluster.Process) { w.delete(w.policy("web")) }},
		"the policy is edited back":  {600, func(w *world, _ *localcluster.Process) { w.reshape(pt.Policy("web", "1/0")) }},
		"the descheduler stays dead": {3, func(_ *world, descheduler *localcluster.Process) { descheduler.Kill() }},
		"surges are turned off": {600, func(w *world, descheduler *localcluster.Process) {
			descheduler.Stop()
			w.deschedule(w.policyFlag(ourProfile(evictFirst)))
		}},
		"the descheduler is uninstalled": {600, cleanUp("descheduler", "restore")},
		"everything is uninstalled":      {600, cleanUp("controller", "unmark")},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			before := w.runningButStuck("1/0/0", progressDeadline(tc.deadline))
			descheduler, stop := w.deschedule(), w.always(atLeastReady(1))
			w.reshape(pt.Policy("web", "0/1"))
			w.expectReleased(1)
			tc.change(w, descheduler)
			w.expectRestored(before)
			stop()
		})
	}
}

func TestASingleRunFinishesItsSurges(t *testing.T) {
	w := newWorld(t)
	w.misplace("3/3/3", slowStart)
	evicted, stop := w.countEvictions(), w.always(atLeastReady(9))
	w.descheduleOnce()
	if released := w.released(); len(released) > 0 {
		t.Errorf("%d pods are still released", len(released))
	}
	w.rest("6/1/2")
	stop()
	evicted.are(3)
}

func TestBudgetOfNeverIsObeyed(t *testing.T) {
	for reason, create := range map[string]func(*world){
		"maxUnavailable 0":  func(w *world) { w.budget("web", map[string]string{"app": "web"}, 0) },
		"minAvailable 100%": func(w *world) { w.keepAvailable("100%") },
	} {
		t.Run(strings.TrimSuffix(reason, "%"), func(t *testing.T) {
			w := newWorld(t)
			w.misplace("9/0/0")
			create(w)
			evicted, stop := w.countEvictions(), w.always(all(atLeastReady(9), atMost(9), releasing(0)))
			w.deschedule()
			w.expectEvent("MoveBlocked", "the disruption budget web never allows an eviction", reason)
			stop()
			evicted.are(0)
		})
	}
}

func TestRecreateDeploymentIsNotSurged(t *testing.T) {
	for name, tc := range map[string]struct {
		before      func(*world, *appsv1.Deployment)
		after       func(*world)
		reason, why string
	}{
		"Recreate": {
			func(_ *world, d *appsv1.Deployment) { d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType }, func(*world) {},
			"Deployment web has the strategy Recreate", "no_max_surge",
		},
		"a single-writer volume": {
			func(w *world, d *appsv1.Deployment) {
				volume := pt.ZonalVolume(w.namespace, "a", "b")
				size, modes := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
				volume.Spec.Capacity, volume.Spec.AccessModes, volume.Spec.Local = size, modes, &corev1.LocalVolumeSource{Path: "/data"}
				w.create(volume, &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
					VolumeName: volume.Name, AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size},
				}})
				d.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
					PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"},
				}}}
			}, func(*world) {},
			"the volume data takes a single writer", "single_writer_volume",
		},
		"a Service on the hash": {
			func(*world, *appsv1.Deployment) {}, func(w *world) {
				w.create(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "blue"}, Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: w.pods(web)[0].Labels}})
			},
			"Service blue selects on pod-template-hash", "selected_by_hash",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			d := deployment("web", 1)
			tc.before(w, d)
			w.start(pt.Policy("web", "1/0"), d, "1/0/0")
			tc.after(w)
			evicted, stop := w.countEvictions(), w.always(all(atMost(1), releasing(0)))
			metrics := w.descheduleWithMetrics()
			w.reshape(pt.Policy("web", "0/1"))
			w.expectEvent("MoveBlocked", "has no other Ready pod", "no surge, because "+tc.reason)
			evicted.are(0)

			edit(w, w.pods(web)[0].Name, func(pod *corev1.Pod) { metav1.SetMetaDataAnnotation(&pod.ObjectMeta, moves.EvictAnnotation, "") })
			w.rest("0/1/0")
			stop()
			evicted.are(1)
			w.expectEvent("Moving", "evicted pod web-", "by eviction, because "+tc.reason)
			w.must(containsAll(metrics(), `super_scheduling_moves_without_surge_total{why="`+tc.why+`"} 1`))
		})
	}
}

func TestFullQuotaIsNoDip(t *testing.T) {
	w := newWorld(t)
	w.start(pt.Policy("web", "1/0"), deployment("web", 1), "1/0/0")
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "team"}, Spec: corev1.ResourceQuotaSpec{
		Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1")},
	}}
	w.create(quota)
	w.eventually(func() error {
		return containsAll(w.kubectl("get", "resourcequota", "team", "-o=jsonpath={.status.used.pods}"), "1")
	})
	before, stop := w.pods(web), w.always(atLeastReady(1))
	w.deschedule()
	w.reshape(pt.Policy("web", "0/1"))
	w.expectEvent("MoveBlocked", "has no other Ready pod", "ResourceQuota team allows no further pod")
	w.expectRestored(before)

	edit(w, "team", func(q *corev1.ResourceQuota) { q.Spec.Hard[corev1.ResourcePods] = resource.MustParse("2") })
	w.rest("0/1/0")
	w.delete(quota)
	stop()
}

func TestAPodInTheWayOfItsReplacementIsEvicted(t *testing.T) {
	w := emptyWorld(t)
	// Each rack spans both zones, and takes one pod.
	for _, rack := range []string{"1", "2"} {
		for _, zone := range []string{"a", "b"} {
			w.addNodes(zone+rack, 1, map[string]string{corev1.LabelTopologyZone: zone, "rack": rack})
		}
	}
	w.start(pt.Policy("web", "2/0"), deployment("web", 2, func(t *corev1.PodTemplateSpec) {
		t.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: "rack", LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}},
		}}}
	}), "2/0/0")
	stop := w.always(all(atLeastReady(1), releasing(0)))
	w.deschedule()
	w.reshape(pt.Policy("web", "1/1"))
	w.rest("1/1/0")
	stop()
	w.expectEvent("Moving", "by eviction, because a replacement fits only once the pod is gone", "anti-affinity")
}

func TestPlansNameTheStrategy(t *testing.T) {
	w := newWorld(t)
	w.misplace("7/0/2")
	file := w.save(w.kubectl("get", "tsp", "web", "-o=yaml"))
	check := func(want string) {
		t.Helper()
		w.must(containsAll(strings.Join(w.descheduleOnce("--dry-run"), "\n"), "would evict", want))
		w.must(containsAll(strings.Join(strings.Fields(w.topology("plan", "-f", file)), " "), "from a to b, "+want))
	}
	check("by surge")
	edit(w, "web", func(d *appsv1.Deployment) { d.Spec.Strategy.RollingUpdate.MaxSurge = new(intstr.FromInt32(0)) })
	w.eventually(func() error { return cluster.RolledOut(t.Context(), w.namespace, "web") })
	check("by eviction, because Deployment web has a maxSurge of 0")
}

func TestASurgeThatComesBackToAHotNodeIsUndone(t *testing.T) {
	w := newLoadWorld(t)
	w.crowd(deployment("web", 1, slowStart, func(t *corev1.PodTemplateSpec) {
		t.Spec.Tolerations, t.Spec.Affinity = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}, preferring(w.node("a"))
	}))
	w.addNode("b")
	stop := w.always(atLeastReady(1))
	w.watch("")
	w.until(0, w.nodeEvent("a", "MoveMissed", "failed move 1 of 3", "went to a hot node", "the surge is undone"))
	w.until(0, w.layout("a 1"))
	w.expectReleased(0)
	stop()
	w.evicted.are(0)
}

func TestOverloadedNodeIsRelievedWithNoDip(t *testing.T) {
	w := newLoadWorld(t)
	w.crowd(deployment("web", 1, slowStart))
	w.keepAvailable("1")
	w.addNode("b")
	stop := w.always(atLeastReady(1))
	w.watch("")
	w.until(0, w.layout("b 1"))
	stop()
	w.must(w.nodeEvent("a", "Moving", "released pod", "by surge")())
	w.evicted.are(1)
}
