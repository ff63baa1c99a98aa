package integration

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

func TestEmptyDomainIsRefilled(t *testing.T) {
	w := newWorld(t)
	w.start(pt.Policy("web", "9/0"), deployment("web", 9, annotated(localcluster.StartAfter, "300ms")), "9/0/0")
	evicted := w.countEvictions()
	w.deschedule()
	stop := w.always(atLeastReady(8))
	w.within(5*time.Second, func() { w.reshape(pt.Policy("web", "6/3")) }, func() { evicted.reach(1) })
	w.rest("6/3/0")
	stop()
	evicted.are(3)
	w.expectEvent("Moving", "from zone a to zone b, because zone b has 0 of 3 (a 9/6)")
}

func TestPolicyAdoptsRunningPods(t *testing.T) {
	w := newWorld(t)
	w.start(pt.Policy("web", "3/3/3"), deployment("web", 9), "3/3/3")
	w.delete(w.policy("web"))
	w.expectCosts(map[string]string{})
	evicted := w.countEvictions()
	w.deschedule()
	w.create(policy().Obj())
	w.rest("6/1/2")
	evicted.are(3)
}

// repelFrom creates a pod that keeps the pods of web out of a zone: those of its own namespace, or of the selected ones.
func (w *world) repelFrom(zone string, namespaces *metav1.LabelSelector) *corev1.Pod {
	w.Helper()
	rival := barePod("rival", "rival")
	rival.Spec.NodeName = w.nodeName(zone, 0)
	rival.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
		TopologyKey: corev1.LabelTopologyZone, NamespaceSelector: namespaces, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}},
	}}}}
	w.createPods(rival)
	return rival
}

func TestNoEvictionWithoutADestination(t *testing.T) {
	// Each bars zone b, and returns what opens it again.
	for reason, bar := range map[string]func(w *world) (open func()){
		"untolerated taint": func(w *world) func() {
			w.taint("b", []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}})
			return func() { w.taint("b", nil) }
		},
		"were unschedulable": func(w *world) func() {
			w.cordon("b", true)
			return func() { w.cordon("b", false) }
		},
		"0/2 nodes fit: 2 Insufficient cpu": func(w *world) func() {
			fillers := w.fill("b")
			return func() { w.delete(fillers[0]) }
		},
		"anti-affinity": func(w *world) func() {
			rival := w.repelFrom("b", nil)
			return func() { w.delete(rival) }
		},
		"no nodes": func(w *world) func() {
			w.must(cluster.DeleteAllOf(w.Context(), &corev1.Node{}, client.MatchingLabels{corev1.LabelTopologyZone: "b"}))
			return func() { w.addNodes("b", 1, map[string]string{corev1.LabelTopologyZone: "b"}) }
		},
	} {
		t.Run(strings.ReplaceAll(reason, "/", " of "), func(t *testing.T) {
			w := newWorld(t)
			open := bar(w)
			w.misplace("7/0/2")
			evicted := w.countEvictions()
			w.deschedule()
			w.expectEvent("MoveBlocked", "zone b has 0 of 1 (a 7/6, c 2/2); zone b: ", reason)
			evicted.areNoneAndIdle()
			w.within(5*time.Second, open, func() { evicted.reach(1) })
			w.rest("6/1/2")
			evicted.are(1)
		})
	}
}

// Probes are off here. The scheduler would bind a probe's pod when the zone opens, whether or not the descheduler noticed.
func TestAnIdleDeschedulerNoticesThatAMoveFits(t *testing.T) {
	// Each bars zone b, and returns what opens it again.
	for change, bar := range map[string]func(w *world) (open func()){
		"a kubelet reports a resize in place": func(w *world) func() {
			filler := w.fill("b")[0].(*corev1.Pod)
			w.eventually(func() error { return atLeastReady(2)(byName(w.pods("app=filler"))) })
			report := func(cpu string) {
				w.patchStatus(filler, fmt.Sprintf(`{"containerStatuses": [{"name": "main", "resources": {"requests": {"cpu": %q}}}]}`, cpu))
			}
			report(filler.Spec.Containers[0].Resources.Requests.Cpu().String())
			w.must(cluster.SubResource("resize").Patch(w.Context(), filler, client.RawPatch(types.JSONPatchType,
				[]byte(`[{"op": "replace", "path": "/spec/containers/0/resources/requests/cpu", "value": "1m"}]`))))
			return func() { report("1m") }
		},
		"the namespace gets a label": func(w *world) func() {
			w.repelFrom("b", &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "trusted", Operator: metav1.LabelSelectorOpDoesNotExist}}})
			return func() { w.kubectl("label", "namespace", w.namespace, "trusted=true") }
		},
	} {
		t.Run(change, func(t *testing.T) {
			w := newWorld(t)
			open := bar(w)
			w.misplace("7/0/2")
			evicted := w.countEvictions()
			w.deschedule(w.policyFlag(ourProfile("probeTimeout: 0s")))
			w.expectEvent("MoveBlocked", "zone b has 0 of 1")
			evicted.areNoneAndIdle()
			open()
			w.rest("6/1/2") // That is long before the next interval.
			evicted.are(1)
		})
	}
}

func TestMovesBackAfterAnOutage(t *testing.T) {
	const stableFor = 4 * time.Second
	w := newWorld(t)
	w.start(pt.Policy("web", "2/2").Fallback(time.Second), deployment("web", 4, annotated(localcluster.StartAfter, "300ms")), "2/2/0")
	evicted := w.countEvictions()
	w.deschedule(w.policyFlag(ourProfile("nodeStableFor: " + stableFor.String())))
	w.setReady("a", false)
	for _, pod := range w.podsIn("a") {
		w.delete(&pod)
	}
	w.expect(web, "0/4/0")
	w.eventually(func() error { return cluster.RolledOut(t.Context(), w.namespace, "web") })
	w.expectEvent("MoveBlocked", "zone a has 0 of 2")

	stop := w.always(atLeastReady(3))
	restored := time.Now().Truncate(time.Second) // As a node's condition has it.
	w.setReady("a", true)
	evicted.reach(1)
	if waited := time.Since(restored); waited < stableFor {
		t.Errorf("the first pod moved after %s, before nodeStableFor", waited)
	}
	w.rest("2/2/0")
	stop()
	evicted.are(2)
}

func TestBrokenZoneIsEvacuated(t *testing.T) {
	w := newWorld(t)
	w.start(policy(), deployment("web", 9), "6/1/2")
	w.setReady("a", false)
	for _, pod := range w.podsIn("a") {
		w.patchStatus(&pod, `{"conditions": [{"type": "Ready", "status": "False"}]}`)
	}
	evicted := w.countEvictions()
	w.deschedule()
	w.reshape(policy().Edit(func(spec *v1alpha1.TopologySchedulingPolicySpec) { spec.DeployPlacement = spec.DeployPlacement[1:] }))
	w.rest("0/3/6")
	evicted.are(6)
}

func TestJobPodsStay(t *testing.T) {
	w := newWorld(t)
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "train"}, Spec: batchv1.JobSpec{Parallelism: new(int32(9)), Template: podTemplate("web")}}
	job.Spec.Template.Spec.RestartPolicy, job.Spec.Template.Labels[v1alpha1.PolicyLabel] = corev1.RestartPolicyNever, "web"
	w.create(policy().Obj(), job)
	w.eventually(func() error { return atLeastReady(9)(byName(w.pods(web))) })
	evicted := w.countEvictions()
	w.deschedule()
	// With b and c done first, a is above its target for what is left.
	for i, pod := range slices.Concat(w.podsIn("b"), w.podsIn("c"), w.podsIn("a")) {
		w.patchStatus(&pod, `{"phase": "Succeeded"}`)
		if i < 7 {
			w.expectEvent("MoveBlocked", fmt.Sprintf("a %d/", min(6, 8-i)), "Job/train is a Job or a gang, and moveJobs is off")
		}
	}
	evicted.are(0)
}

func TestWaitsForARollout(t *testing.T) {
	w := newWorld(t)
	w.start(pt.Policy("web", "3/3/3"), surgeOnly(deployment("web", 9)), "3/3/3")
	// The first new pod is Ready, but not available for minutes.
	edit(w, "web", func(d *appsv1.Deployment) {
		d.Spec.MinReadySeconds = 500
		labelled("version", "2")(&d.Spec.Template)
	})
	w.eventually(func() error { return atLeastReady(10)(byName(w.pods(web))) })
	evicted := w.countEvictions()
	w.reshape(policy())
	w.deschedule()
	w.expectEvent("MoveDelayed", "is rolling out")
	evicted.are(0)
}

func TestPinnedPodStays(t *testing.T) {
	// Without a volume, web-1 would move: its ordinal's slot is in b.
	for name, tc := range map[string]struct {
		volumeOfTheSibling string
		evicted            int
		want               []string
	}{"a sibling moves": {"a,b", 1, []string{"b", "a"}}, "nothing moves": {"a", 0, []string{"a", "a"}}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.create(pt.Policy("web", "2/0").Obj(), w.withVolumes(statefulSet(2), tc.volumeOfTheSibling, "a"))
			w.expectZones("a", "a")
			evicted := w.countEvictions()
			w.deschedule()
			w.reshape(pt.Policy("web", "1/1"))
			if tc.evicted == 0 {
				w.expectEvent("MoveBlocked", "volumes pin pods to zone a")
			} else {
				w.rest("1/1/0")
			}
			w.expectZones(tc.want...)
			evicted.are(tc.evicted)
		})
	}
}

func (w *world) budget(name string, selector map[string]string, maxUnavailable int32) {
	w.Helper()
	w.create(&policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: policyv1.PodDisruptionBudgetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: selector}, MaxUnavailable: new(intstr.FromInt32(maxUnavailable)),
	}})
}

func TestBudgetRefusalIsRetried(t *testing.T) {
	w := newWorld(t)
	w.misplace("3/3/3")
	w.budget("web", map[string]string{"app": "web"}, 0)
	evicted := w.countEvictions()
	w.deschedule(w.policyFlag(ourProfile(evictFirst)))
	w.expectEvent("MoveBlocked", "a disruption budget rejects the eviction", "needs 9 healthy pods")
	evicted.are(0)
	if moves := w.policy("web").Status.Moves; len(moves) > 0 {
		t.Errorf("a refusal has left the record %+v", moves)
	}
	w.within(5*time.Second, func() {
		edit(w, "web", func(b *policyv1.PodDisruptionBudget) { b.Spec.MaxUnavailable = new(intstr.FromInt32(1)) })
	}, func() { evicted.reach(1) })
	w.rest("6/1/2")
	evicted.are(3)
}

func TestARefusedPodMakesWayForTheNext(t *testing.T) {
	w := newWorld(t)
	w.create(pt.Policy("web", "3/0").Obj(), statefulSet(3))
	w.expectZones("a", "a", "a")
	w.budget("one", map[string]string{appsv1.StatefulSetPodNameLabel: "web-1"}, 0)
	w.deschedule()
	w.reshape(pt.Policy("web", "2/1"))
	w.expectZones("a", "a", "b")
}

func TestWrongSchedulerCannotCauseALoop(t *testing.T) {
	// In the large workload, maxUnavailable or maxSurge alone would allow four moves at once.
	for _, tc := range []struct {
		size     int
		strategy string
	}{{9, "Evict"}, {45, "Evict"}, {45, "Surge"}} {
		t.Run(fmt.Sprint(tc.size, " pods by ", tc.strategy), func(t *testing.T) {
			w := newWorld(t)
			w.runScheduler("zone-a-only.yaml", cluster.Kubeconfig)
			w.create(policy().Obj(), deployment("web", tc.size, scheduledBy("zone-a-only")))
			w.eventually(func() error { return cluster.RolledOut(t.Context(), w.namespace, "web") })
			// Each move makes one replacement.
			var seen sync.Map
			replacements := func() (count int) {
				for range seen.Range {
					count++
				}
				return count - tc.size
			}
			record := func(pods podsByName) error {
				for name := range pods {
					seen.Store(name, nil)
				}
				return nil
			}
			stop, flag := w.always(record), w.policyFlag(ourProfile("missBackoff: 500ms, moveStrategy: "+tc.strategy))
			first := w.deschedule(flag)
			w.expectEvent("MoveMissed", "failed move 3 of 3", "check that it is assigned a domain, or that its scheduler has the TopologyScheduling plugin")
			w.expectEvent("MovesStopped", "stopped until its policy or pod template changes")
			w.expectReleased(0)

			first.Kill()
			w.eventually(func() error { return cluster.RolledOut(t.Context(), w.namespace, "web") })
			w.descheduleOnce(flag)
			stop()
			if replacements() != 3 {
				t.Errorf("%d pods were replaced, want 3", replacements())
			}
			w.deschedule(flag)
			w.reshape(pt.Policy("web", "1/1/1"))
			w.expectEvent("Moving", fmt.Sprintf("has 0 of %d (a %d/%[1]d", tc.size/3, tc.size))
		})
	}
}

func TestAReplacementThatWaitsIsAMiss(t *testing.T) {
	w := newWorld(t)
	scheduler := w.runScheduler("two-profiles.yaml", cluster.Kubeconfig)
	w.misplace("7/0/2", scheduledBy("first"), func(t *corev1.PodTemplateSpec) { t.Spec.TerminationGracePeriodSeconds = new(int64(1)) })
	scheduler.Stop()
	evicted := w.countEvictions()
	w.deschedule(w.policyFlag(ourProfile(evictFirst + ", replacementTimeout: 1s")))
	w.expectEvent("MoveMissed", "failed move 1 of 3", "found no node in time")
	evicted.are(1)
}

func TestAnOutageDuringThreeMovesDoesNotStopRebalancing(t *testing.T) {
	for _, strategy := range []string{"Surge", "Evict"} {
		t.Run(strategy, func(t *testing.T) {
			w := newWorld(t)
			scheduler := w.runScheduler("two-profiles.yaml", cluster.Kubeconfig)
			d := deployment("web", 12, scheduledBy("first"), func(t *corev1.PodTemplateSpec) { t.Spec.TerminationGracePeriodSeconds = new(int64(1)) })
			w.start(pt.Policy("web", "12/0"), d, "12/0/0")
			scheduler.Stop()
			w.deschedule(w.policyFlag(ourProfile("replacementTimeout: 8s, missBackoff: 100ms, maxUnavailable: 3, moveStrategy: " + strategy)))
			w.reshape(pt.Policy("web", "9/3"))
			w.eventually(func() error {
				return containsAll(w.kubectl("get", "tsp", "web", "-o=jsonpath={.status.moves[0].inFlight[*].strategy}"), strings.Repeat(strategy+" ", 2)+strategy)
			})
			w.cordon("b", true)
			w.expectEvent("MoveMissed", "found no node in time", "a node changed meanwhile")
			if misses := w.policy("web").Status.Moves[0].Misses; misses != 2 {
				t.Fatalf("%d failed moves are recorded, want 2", misses)
			}
			w.runScheduler("two-profiles.yaml", cluster.Kubeconfig)
			probe := barePod("probe", "none") // The last try must not start before the scheduler does.
			probe.Spec.SchedulerName = "first"
			w.createPods(probe)
			w.eventually(func() error { return containsAll(w.pods("app=none")[0].Spec.NodeName, w.namespace) })
			w.cordon("b", false)
			w.expect(web, "9/3/0")
		})
	}
}

func TestRestartRepeatsNothing(t *testing.T) {
	w := newWorld(t)
	// A StatefulSet creates the replacement only when the evicted pod has stopped.
	w.create(pt.Policy("web", "7/0/2").Obj(), statefulSet(9, annotated(localcluster.StopAfter, "4s")))
	w.eventually(func() error { return atLeastReady(9)(byName(w.pods(web))) })
	w.reshape(policy())
	evicted, flag := w.countEvictions(), w.policyFlag(ourProfile("maxUnavailable: 100%"))
	first := w.deschedule(flag)
	evicted.reach(1)
	first.Kill()
	w.deschedule(flag)
	w.must(w.hasShape(web, "6/0/2"))
	w.rest("6/1/2")
	evicted.are(1)
}

func TestRoomIsKeptForAReplacementThatIsStillToCome(t *testing.T) {
	w := newWorld(t)
	whole := func(t *corev1.PodTemplateSpec) {
		t.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = *resource.NewQuantity(localcluster.NodeCPUs, resource.DecimalSI)
	}
	// Both want the one free node of b. The first to move takes a long time to stop.
	w.delete(w.fill("b")[0])
	other := pt.Policy("web2", "1/0").Selecting("app", "other").Obj()
	w.create(pt.Policy("web", "1/0").Obj(), other, statefulSet(1, whole, expendable, annotated(localcluster.StopAfter, "1h")),
		deployment("other", 1, whole, expendable, labelled("app", "other")))
	w.eventually(func() error { return atLeastReady(2)(byName(w.pods("app in (web, other)"))) })
	evicted := w.countEvictions()
	first := w.deschedule()
	w.reshape(pt.Policy("web", "0/1"))
	evicted.reach(1)
	first.Kill()
	edit(w, "web2", func(p *v1alpha1.TopologySchedulingPolicy) {
		p.Spec.DeployPlacement = pt.Policy("", "0/1").Spec.DeployPlacement
	})
	w.deschedule()
	w.expectEvent("MoveBlocked", "zone b: 0/2 nodes fit: 2 Insufficient cpu")
	evicted.are(1)
}

func TestWhatIsLeftAlone(t *testing.T) {
	emptyDir := func(t *corev1.PodTemplateSpec) {
		t.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	}
	w := newWorld(t)
	w.misplace("7/0/2")
	dryRun := func(args ...string) string { return strings.Join(w.descheduleOnce(append(args, "--dry-run")...), "\n") }
	w.must(containsAll(dryRun(), "would evict"))
	w.must(containsAll(dryRun("--scheduler-config="+cluster.Path("manifests/topologyscheduling/scheduler-config.yaml")), "would evict"))
	for _, body := range []string{
		ourProfile("namespaces: {exclude: [" + w.namespace + "]}"),
		ourProfile("labelSelector: {matchLabels: {app: other}}"),
		ourProfile("") + "nodeSelector: " + corev1.LabelTopologyZone + "!=a",
	} {
		if got := dryRun(w.policyFlag(body)); got != "" {
			t.Errorf("%s\ngot %s", body, got)
		}
	}
	blocked := func(got, want string) {
		t.Helper()
		if !strings.Contains(got, want) || strings.Contains(got, "would evict") {
			t.Errorf("got %q, want only %q", got, want)
		}
	}
	blocked(dryRun("--scheduler-config=testdata/two-profiles.yaml"), "pods have the scheduler super-scheduler")

	w.reshape(policy().Edit(func(spec *v1alpha1.TopologySchedulingPolicySpec) { spec.Rebalance = v1alpha1.RebalanceNever }))
	blocked(dryRun(), "the policy has rebalance: Never")

	edit(w, "web", func(d *appsv1.Deployment) { emptyDir(&d.Spec.Template) })
	w.settle("6/1/2")
	w.reshape(pt.Policy("web", "3/3/3"))
	blocked(dryRun(), "DefaultEvictor protects")
}
