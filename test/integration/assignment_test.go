package integration

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

// gated returns the pods that have our gate.
func (w *world) gated() []corev1.Pod {
	w.Helper()
	return slices.DeleteFunc(w.pods(""), func(pod corev1.Pod) bool {
		return !slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: v1alpha1.SchedulingGate})
	})
}

// expectGated waits for exactly count pods to be gated, each with a label that says for what.
func (w *world) expectGated(count int, waitingFor v1alpha1.WaitingFor) []corev1.Pod {
	w.Helper()
	var pods []corev1.Pod
	w.eventually(func() error {
		pods = w.gated()
		if len(pods) != count || slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Labels[v1alpha1.WaitingForLabel] != string(waitingFor) }) {
			return fmt.Errorf("%d pods are gated, want %d that wait for %s", len(pods), count, waitingFor)
		}
		return nil
	})
	return pods
}

func TestStockSchedulerKeepsTheShape(t *testing.T) {
	w := byNodeAffinity.newWorld(t)
	var mu sync.Mutex
	writes := map[string]int{}
	w.decideThrough(w.proxy(func(response http.ResponseWriter, request *http.Request, apiServer http.Handler) {
		if request.Method != http.MethodGet && strings.Contains(request.URL.Path, w.namespace+"/pods/") {
			mu.Lock()
			writes[request.URL.Path]++
			mu.Unlock()
		}
		apiServer.ServeHTTP(response, request)
	}))
	w.start(policy(), deployment("web", 9), "6/1/2")
	w.restart("web")
	w.settle("6/1/2")
	w.scaleThrough("3/1/1")
	zoneOf := w.domainOfNodes()
	for _, pod := range w.pods(web) {
		if pod.Spec.SchedulerName != corev1.DefaultSchedulerName || pod.Annotations[v1alpha1.DomainAnnotation] != zoneOf[pod.Spec.NodeName] || metav1.HasLabel(pod.ObjectMeta, v1alpha1.WaitingForLabel) {
			t.Errorf("a pod in zone %s has the scheduler %s, the labels %v and the annotations %v", zoneOf[pod.Spec.NodeName], pod.Spec.SchedulerName, pod.Labels, pod.Annotations)
		}
	}
	mu.Lock()
	defer mu.Unlock()
	for pod, count := range writes {
		if count != 1 {
			t.Errorf("%s was written %d times", pod, count)
		}
	}
	if len(writes) != 18 {
		t.Errorf("%d pods were written, want 18", len(writes))
	}
}

func TestOwnAffinityIsKept(t *testing.T) {
	w := byNodeAffinity.emptyWorld(t)
	for _, zone := range w.domains.Values {
		for _, disk := range []string{"ssd", "nvme", "hdd"} {
			w.addNodes(zone+"-"+disk, 1, map[string]string{corev1.LabelTopologyZone: zone, "disk": disk, "pool": "web"})
		}
		w.addNodes(zone+"-other", 1, map[string]string{corev1.LabelTopologyZone: zone, "disk": "ssd"})
	}
	own := func(disk string) corev1.NodeSelectorRequirement {
		return corev1.NodeSelectorRequirement{Key: "disk", Operator: corev1.NodeSelectorOpIn, Values: []string{disk}}
	}
	w.start(policy(), deployment("web", 9, func(t *corev1.PodTemplateSpec) {
		t.Spec.NodeSelector = map[string]string{"pool": "web"}
		t.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{own("ssd")}}, {MatchExpressions: []corev1.NodeSelectorRequirement{own("nvme")}}},
		}}}
	}), "6/1/2")
	for _, pod := range w.pods(web) {
		zone := pod.Annotations[v1alpha1.DomainAnnotation]
		got := fmt.Sprint(pod.Spec.NodeSelector, pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms)
		want := fmt.Sprintf("map[pool:web] [{[{disk In [ssd]} {%[1]s In [%[2]s]}] []} {[{disk In [nvme]} {%[1]s In [%[2]s]}] []}]", corev1.LabelTopologyZone, zone)
		if got != want || strings.Contains(pod.Spec.NodeName, "hdd") || strings.Contains(pod.Spec.NodeName, "other") {
			t.Errorf("the pod on %s has\n%s, want\n%s", pod.Spec.NodeName, got, want)
		}
	}
}

func TestOwnAffinityNarrowsTheChoice(t *testing.T) {
	w := byNodeAffinity.newWorld(t)
	w.fill("c")
	w.create(policy().Capped().Obj(), deployment("web", 3, func(t *corev1.PodTemplateSpec) {
		t.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: "c"}
	}))
	w.expectGated(1, v1alpha1.WaitingForSlot)
	w.expectEvent("WaitingForSlot", "own node selector or affinity", "zone a, zone b")
	w.deletePods("app=filler")
	w.expect(web, "0/0/2 +1 pending")
}

func spreadByZone(t *corev1.PodTemplateSpec) {
	t.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}},
	}}
}

func TestOwnSpreadWorksInsideADomain(t *testing.T) {
	w := byNodeAffinity.emptyWorld(t)
	const capacityType = "example.com/capacity"
	p := pt.Policy("web", "6/3")
	p.Spec.TopologyKey = capacityType
	for i, kind := range []string{"spot", "on-demand"} {
		p.Spec.DeployPlacement[i].Name = v1alpha1.DomainName(kind)
		for _, zone := range w.domains.Values {
			w.addNodes(kind+"-"+zone, 1, map[string]string{corev1.LabelTopologyZone: zone, capacityType: kind, "cell": kind + "-" + zone})
		}
	}
	w.domains = kube.Domains{Key: "cell", Values: []string{"spot-a", "spot-b", "spot-c", "on-demand-a", "on-demand-b", "on-demand-c"}}
	w.start(p, deployment("web", 9, spreadByZone), "2/2/2/1/1/1")

	w.scale("web", 0)
	w.domains = kube.Zones
	w.expect(web, "0/0/0")
	w.reshape(policy())
	w.expectCondition("web", v1alpha1.ConditionSatisfied, v1alpha1.ReasonNoMembers)
	w.scaleThrough("6/1/2")

	// The descheduler judges a domain in the same way, or the constraint would forbid every move into a.
	w.deschedule()
	w.reshape(pt.Policy("web", "8/0/1"))
	w.rest("8/0/1")
}

func TestOverlappingSelectorsAreWrittenApart(t *testing.T) {
	w := byNodeAffinity.emptyWorld(t)
	w.domains = kube.Domains{Key: "group", Values: []string{"first", "second", "rest"}}
	// The first domain takes its nodes from the second, and the last has whatever is left.
	w.addNodes("first", 3, map[string]string{"group": "first", "spot": "true", "gpu": "true"})
	w.addNodes("second", 1, map[string]string{"group": "second", "spot": "true"})
	w.addNodes("rest", 1, map[string]string{"group": "rest", "gpu": "true"})
	p := pt.Policy("web", "1/4/4")
	both := pt.Selector("spot", "true")
	both.MatchLabels["gpu"] = "true"
	p.Spec.TopologyKey = ""
	for i, selector := range []*v1alpha1.LabelSelector{both, pt.Selector("spot", "true"), {}} {
		p.Spec.DeployPlacement[i].NodeSelector = selector
	}
	w.start(p, deployment("web", 9), "1/4/4")
}

func TestGateWaitsForOtherGates(t *testing.T) {
	// The other gate outlasts the fallback's wait, which is all that matters about its length.
	const after = 4 * time.Second
	w := byNodeAffinity.newWorld(t)
	w.fill("a")
	other := func(t *corev1.PodTemplateSpec) {
		t.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/quota"}}
	}
	bare := barePod("bare", "solo")
	bare.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/quota"}}
	w.create(pt.Policy("web", "1/0").Fallback(after, "b").Obj(), pt.Policy("solo", "1/0").Fallback(after, "b").Obj(), deployment("web", 1, other), bare)
	w.expectGated(2, v1alpha1.WaitingForOtherGates)
	time.Sleep(after + time.Second)
	waiting := w.expectGated(2, v1alpha1.WaitingForOtherGates)

	edit(w, "web", func(d *appsv1.Deployment) { d.Spec.Paused = true })
	start := time.Now()
	for _, pod := range waiting {
		if pod.Annotations[v1alpha1.DomainAnnotation] != "" {
			t.Errorf("%s is assigned already", pod.Name)
		}
		edit(w, pod.Name, func(pod *corev1.Pod) { pod.Spec.SchedulingGates = pod.Spec.SchedulingGates[1:] })
	}
	w.expectEvent("WaitingForNode", "assigned the pod to zone a")
	w.expectEvent("WaitingForCapacity", "no node in zone a fits the pod")
	for _, effect := range []func(){func() { w.expect("app=solo", "0/1/0") }, func() { w.expectEvent("ReplacedUnbound", "zone b") }} {
		effect()
		if waited := time.Since(start); waited < after {
			t.Errorf("a pod fell back after %s", waited)
		}
	}
}

func TestSurplusPodsBuyNoNode(t *testing.T) {
	w := byNodeAffinity.newWorld(t)
	w.create(policy().Capped().Obj(), deployment("web", 12))
	w.expect(web, "6/1/2 +3 pending")
	for _, pod := range w.expectGated(3, v1alpha1.WaitingForSlot) {
		w.eventually(func() error {
			return containsAll(w.kubectl("describe", "pod", pod.Name), "waiting-for=slot", "WaitingForSlot", "every slot is taken (a 6/6, b 1/1, c 2/2)")
		})
	}
	status := w.expectCondition("web", v1alpha1.ConditionSatisfied, v1alpha1.ReasonNoSlot, "3 gated and waiting for a slot")
	if status.Gated != 3 {
		t.Errorf("status has %d gated pods", status.Gated)
	}
	w.shows("explain "+w.gated()[0].Name, "gated, and waiting for a slot", "which is its maxReplicas")
	w.shows("status", "3 pending (3 gated)", "no slot for 3 pods")

	// A slot that opens goes to one of them, and the others follow an edit.
	w.delete(&w.podsIn("b")[0])
	w.expect(web, "6/1/2 +3 pending")
	w.reshape(pt.Policy("web", "6/3/3").Capped())
	w.settle("6/3/3")
}

func TestBurstAcrossAChangeOfLeader(t *testing.T) {
	w := byNodeAffinity.newWorld(t)
	w.stopController()
	// The first is slow enough to be killed midway.
	first := w.runController("--kube-api-qps=50", "--kube-api-burst=10")
	w.eventually(func() error { return containsAll(first.Output(), "Watching policies") })
	w.runController()
	w.create(pt.Policy("web", "200/33/67").Obj(), deployment("web", 300))
	w.eventually(func() error {
		if assigned := len(w.pods(web + ",!" + v1alpha1.WaitingForLabel)); assigned < 100 {
			return fmt.Errorf("only %d pods are assigned", assigned)
		}
		return nil
	})
	first.Kill()
	if len(w.pods(web+",!"+v1alpha1.WaitingForLabel)) == 300 {
		t.Fatal("the first leader had finished")
	}
	w.settle("200/33/67")
	w.scaleThrough("20/3/7")
}

func TestLostAnswersToAssignmentsKeepTheShape(t *testing.T) {
	w := byNodeAffinity.newWorld(t)
	var patches atomic.Int32
	w.decideThrough(w.proxy(func(response http.ResponseWriter, request *http.Request, apiServer http.Handler) {
		if request.Method == http.MethodPatch && strings.Contains(request.URL.Path, "/pods/") {
			switch patches.Add(1) % 5 {
			case 1:
				apiServer.ServeHTTP(httptest.NewRecorder(), request)
				panic(http.ErrAbortHandler)
			case 2:
				http.Error(response, "injected failure", http.StatusInternalServerError)
				return
			case 3:
				http.Error(response, "injected denial", http.StatusForbidden)
				return
			}
		}
		if strings.HasSuffix(request.URL.Path, "/pods") && request.URL.Query().Has("watch") {
			response = delayedWriter{response, 20 * time.Millisecond}
		}
		apiServer.ServeHTTP(response, request)
	}))
	w.start(pt.Policy("web", "20/3/7"), deployment("web", 30), "20/3/7")
	w.expectEvent("AssignmentFailed", "injected")
}

func TestAssignedPodCanBeMoved(t *testing.T) {
	w := byNodeAffinity.newWorld(t)
	w.start(policy(), deployment("web", 9), "6/1/2")
	evicted := w.countEvictions()
	w.shows("plan -f "+w.file(pt.Policy("web", "3/3/3")), "moves 3 pods", "All fit")
	// The configuration knows no default-scheduler, and upstream's nodeFit looks for another node that the pod's affinity allows.
	w.deschedule("--scheduler-config=testdata/two-profiles.yaml",
		w.policyFlag(strings.Replace(ourProfile(""), "pluginConfig: [", "pluginConfig: [{name: DefaultEvictor, args: {nodeFit: true}}, ", 1)))
	w.cordon("a", true)
	w.reshape(pt.Policy("web", "3/3/3"))
	w.rest("3/3/3")
	evicted.are(3)
}

func TestUrgentPodPreemptsOnce(t *testing.T) {
	w := byNodeAffinity.newWorld(t)
	lowPods := w.fillWithDeployments(corev1.DefaultSchedulerName)
	w.start(pt.Policy("web", "0/1").Fallback(time.Second, "a"), deployment("web", 1, w.urgent(), requesting("16")), "0/1/0")
	w.expectVictims(lowPods, "b", 2)
}

// fillWithDeployments fills every node with four pods of low priority, which take from one to four seconds to stop. It returns their zones.
func (w *world) fillWithDeployments(scheduler string) map[string]string {
	w.Helper()
	w.create(deployment("low", 24, labelled("app", "low"), requesting("8"), scheduledBy(scheduler)))
	w.expect("app=low", "8/8/8")
	zoneOf, zones, onNode := w.domainOfNodes(), map[string]string{}, map[string]int{}
	for _, pod := range w.pods("app=low") {
		onNode[pod.Spec.NodeName]++
		zones[pod.Name] = zoneOf[pod.Spec.NodeName]
		edit(w, pod.Name, func(pod *corev1.Pod) {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, localcluster.StopAfter, fmt.Sprint(onNode[pod.Spec.NodeName], "s"))
		})
	}
	return zones
}

// expectVictims wants exactly count preemptions, all among the pods that were in a zone at the start.
func (w *world) expectVictims(zones map[string]string, zone string, count int) {
	w.Helper()
	w.eventually(func() error {
		events, err := cluster.Core.CoreV1().Events(w.namespace).List(w.Context(), metav1.ListOptions{FieldSelector: "reason=Preempted"})
		w.must(err)
		victims := sets.New[string]()
		for _, event := range events.Items {
			victims.Insert(event.InvolvedObject.Name)
			if zones[event.InvolvedObject.Name] != zone {
				return kube.Final(fmt.Errorf("%s was preempted, and was not in %s at the start", event.InvolvedObject.Name, zone))
			}
		}
		if victims.Len() != count {
			return fmt.Errorf("%v were preempted, want %d pods", sets.List(victims), count)
		}
		return nil
	})
}

func TestOurPluginCountsAssignedPodsWithoutANode(t *testing.T) {
	w := byNodeAffinity.worldWithoutScheduler(t)
	w.addZones()
	// No scheduler runs for these, so they hold their slots only by their assignment.
	w.create(pt.Policy("web", "2/1").Capped().Obj(), deployment("assigned", 2))
	w.expectCondition("web", v1alpha1.ConditionSatisfied, v1alpha1.ReasonPodsPending, "1 assigned to zone a, 1 assigned to zone b", "not yet tried by scheduler default-scheduler")
	w.runScheduler("two-profiles.yaml", cluster.Kubeconfig)
	// A pod that names a PodGroup is never gated, so the plugin decides.
	w.create(deployment("ungated", 2, scheduledBy("first"), labelled("scheduling.x-k8s.io/pod-group", "group")))
	w.expect("workload=ungated", "1/0/0 +1 pending")
	w.expectEvent("FailedScheduling", "every slot is taken (a 2/2, b 1/1)")
	w.within(promptly, func() { w.scale("assigned", 0) }, func() { w.expect("workload=ungated", "1/1/0") })
}

func TestAPodIsAssignedOnceItsVolumeIsBound(t *testing.T) {
	w := byNodeAffinity.newWorld(t)
	set := w.withVolumes(statefulSet(1))
	w.create(pt.Policy("web", "1/1/1").Obj(), set)
	w.expectGated(1, v1alpha1.WaitingForVolume)
	w.expectEvent("WaitingForVolume", "data-web-0")
	volume := pt.ZonalVolume(w.namespace, "c")
	claim := set.Spec.VolumeClaimTemplates[0].Spec
	volume.Spec.Capacity, volume.Spec.AccessModes = claim.Resources.Requests, claim.AccessModes
	volume.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: "disks.example.com", VolumeHandle: volume.Name}
	volume.Spec.ClaimRef = &corev1.ObjectReference{Namespace: w.namespace, Name: "data-web-0"}
	w.create(volume)
	w.expectZones("c")
}

func TestAClaimThatFollowsItsPodDoesNotHoldIt(t *testing.T) {
	w := byNodeAffinity.newWorld(t)
	class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: w.namespace}, Provisioner: "disks.example.com", VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer)}
	set := w.withVolumes(statefulSet(1))
	set.Spec.VolumeClaimTemplates[0].Spec.StorageClassName = &class.Name
	w.create(class, pt.Policy("web", "0/1").Obj(), set)
	w.eventually(func() error {
		return containsAll(w.kubectl("get", "pvc", "-o", "yaml"), "volume.kubernetes.io/selected-node: "+w.namespace+"-b-")
	})
}

func TestAPodWhoseVolumeHasNoNodeIsLeftToTheAutoscaler(t *testing.T) {
	w := byNodeAffinity.emptyWorld(t)
	p := pt.Policy("web", "1")
	p.Spec.TopologyKey = "example.com/capacity"
	w.create(p.Obj(), w.withVolumes(statefulSet(1), "b"))
	w.eventually(func() error {
		if pods := w.pods(web); len(pods) != 1 || scheduled(&pods[0]).Reason != corev1.PodReasonUnschedulable {
			return errors.New("no pod is unschedulable, so an autoscaler would add no node")
		}
		return nil
	})
	w.addNodes("b", 1, map[string]string{corev1.LabelTopologyZone: "b"})
	w.expectZones("b")
}
