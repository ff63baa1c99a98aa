package integration

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

const evictAnnotation = "descheduler.alpha.kubernetes.io/evict"

// expendable lets a workload's only pod be moved.
var expendable = annotated(evictAnnotation, "true")

func withEmptyDirs(names ...string) templateEdit {
	return func(t *corev1.PodTemplateSpec) {
		for _, name := range names {
			t.Spec.Volumes = append(t.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
		}
	}
}

func TestTheOnlyReadyPodStays(t *testing.T) {
	w := newWorld(t)
	w.start(pt.Policy("web", "1/0"), deployment("web", 1), "1/0/0")
	w.reshape(pt.Policy("web", "0/1"))
	evicted := w.countEvictions()
	w.deschedule(w.policyFlag(ourProfile(evictFirst + ", maxUnavailable: 100%")))
	w.expectEvent("MoveBlocked", "has no other Ready pod", evictAnnotation)
	evicted.are(0)
	w.kubectl("annotate", "pods", "--all", evictAnnotation+"=true")
	w.rest("0/1/0")
}

func TestLoadReliefObeysWhatHoldsAPod(t *testing.T) {
	const safe, safeVolumes = "cluster-autoscaler.kubernetes.io/safe-to-evict", "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
	for name, tc := range map[string]struct {
		pods  int
		edits []templateEdit
		// message is empty if a pod moves.
		message []string
	}{
		"the only pod":        {1, nil, []string{"has no other Ready pod", evictAnnotation}},
		"do not disrupt":      {2, []templateEdit{annotated("karpenter.sh/do-not-disrupt", "true"), expendable}, []string{"karpenter.sh/do-not-disrupt"}},
		"for a time":          {2, []templateEdit{annotated("karpenter.sh/do-not-disrupt", "4h")}, []string{"karpenter.sh/do-not-disrupt"}},
		"for a time now past": {2, []templateEdit{annotated("karpenter.sh/do-not-disrupt", "30m")}, nil},
		"not safe":            {2, []templateEdit{annotated(safe, "false")}, []string{safe + `: "false"`}},
		"prefers to stay":     {2, []templateEdit{annotated("descheduler.alpha.kubernetes.io/prefer-no-eviction", "")}, []string{"prefer-no-eviction", evictAnnotation}},
		"local storage":       {2, []templateEdit{withEmptyDirs("a")}, []string{"local storage", safe + `: "true"`}},
		"safe":                {2, []templateEdit{withEmptyDirs("a"), annotated(safe, "true")}, nil},
		"safe volumes":        {2, []templateEdit{withEmptyDirs("a", "b"), annotated(safeVolumes, "a, b")}, nil},
		"one is not listed":   {2, []templateEdit{withEmptyDirs("a", "b"), annotated(safeVolumes, "a")}, []string{"local storage"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newLoadWorld(t)
			w.crowd(deployment("web", tc.pods, tc.edits...))
			w.addNode("b")
			if tc.pods == 1 {
				w.watch(evictFirst)
			} else {
				w.watch("")
			}
			if tc.message == nil {
				w.until(0, w.layout("a 1, b 1"))
				return
			}
			w.until(0, w.nodeEvent("a", "MoveBlocked", tc.message...))
			w.evicted.are(0)
		})
	}
}

func TestPolicyMovesObeyWhatHoldsAPod(t *testing.T) {
	w := newWorld(t)
	w.misplace("7/0/2", annotated("karpenter.sh/do-not-disrupt", "true"))
	evicted := w.countEvictions()
	w.deschedule(w.policyFlag("profiles: [{name: p, pluginConfig: [{name: DefaultEvictor, args: {minReplicas: 10}}], plugins: {balance: {enabled: [" + ourPlugin + "]}}}]"))
	w.expectEvent("MoveBlocked", "karpenter.sh/do-not-disrupt")
	w.kubectl("annotate", "pods", "--all", "karpenter.sh/do-not-disrupt-")
	w.expectEvent("MoveBlocked", "less than minReplicas of 10", evictAnnotation)
	evicted.are(0)
}

func TestNoPodIsMovedWhileTheControllerIsDown(t *testing.T) {
	w := byNodeAffinity.newWorld(t)
	w.misplace("7/0/2")
	w.stopController()
	evicted := w.countEvictions()
	w.deschedule("--routing-method=NodeAffinity")
	w.expectEvent("MoveBlocked", "the controller is not running")
	evicted.are(0)
	w.runController()
	w.rest("6/1/2")
}

func TestUpstreamsPluginsDoNotFightAPolicy(t *testing.T) {
	zoneSpread := func(t *corev1.PodTemplateSpec) {
		t.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}},
		}}
	}
	// Each plugin would evict from zone a, or the last from b. The number is of its evictions once a has a second node.
	for plugin, tc := range map[string]struct {
		args   string
		useful int
	}{
		"RemoveDuplicates":                            {"", 3},
		"LowNodeUtilization":                          {"thresholds: {cpu: 5}, targetThresholds: {cpu: 7}", 3},
		"RemovePodsViolatingTopologySpreadConstraint": {"constraints: [ScheduleAnyway]", 0},
		"HighNodeUtilization":                         {"thresholds: {cpu: 5}", 0},
	} {
		t.Run(plugin, func(t *testing.T) {
			w := emptyWorld(t)
			for _, zone := range w.domains.Values {
				w.addNodes(zone, 1, map[string]string{corev1.LabelTopologyZone: zone})
			}
			w.start(policy(), deployment("web", 9, zoneSpread, requesting(fmt.Sprint(localcluster.NodeCPUs*30, "m"))), "6/1/2")
			flag := w.policyFlag(fmt.Sprintf("profiles: [{name: p, pluginConfig: [{name: %s, args: {%s}}], plugins: {balance: {enabled: [%[1]s]}}}]", plugin, tc.args))
			evicted := w.countEvictions()
			process := w.deschedule(flag)
			w.eventually(func() error { return containsAll(process.Output(), "which has no better node") })
			evicted.are(0)
			process.Stop()

			w.addNodes("a2", 1, map[string]string{corev1.LabelTopologyZone: "a"})
			if lines := w.descheduleOnce(flag, "--dry-run"); len(lines) != tc.useful {
				t.Errorf("got %q, want %d evictions", lines, tc.useful)
			}
		})
	}
}

// evictionWebhook serves a webhook for the namespace's evictions.
func (w *world) evictionWebhook(deny func(*admissionv1.AdmissionRequest) string) {
	w.Helper()
	w.webhook(admissionregistrationv1.Create, "pods/eviction", deny, func() error {
		return cluster.Core.CoreV1().Pods(w.namespace).EvictV1(w.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: "probe"}})
	})
}

func TestWebhooksSeeOneRealEvictionForEachMove(t *testing.T) {
	w := newWorld(t)
	w.misplace("8/1/0")
	var forReal atomic.Int32
	w.evictionWebhook(func(request *admissionv1.AdmissionRequest) string {
		if !*request.DryRun {
			forReal.Add(1)
		}
		return ""
	})
	w.deschedule()
	w.rest("6/1/2")
	if forReal.Load() != 2 {
		t.Errorf("the webhook saw %d real evictions for two moves", forReal.Load())
	}
}

func TestADeniedEvictionBacksOff(t *testing.T) {
	w := newLoadWorld(t)
	w.crowd(deployment("web", 3))
	w.addNode("b")
	var denials atomic.Int32
	w.evictionWebhook(func(request *admissionv1.AdmissionRequest) string {
		if *request.DryRun {
			return ""
		}
		denials.Add(1)
		return "the operator will restart it"
	})
	w.watch(evictFirst)
	w.until(0, w.nodeEvent("a", "MoveBlocked", "the eviction is denied", "the operator will restart it"))
	for _, step := range []struct {
		later time.Duration
		want  int32
	}{{29 * time.Second, 1}, {time.Second, 2}, {59 * time.Second, 2}, {time.Second, 3}} {
		w.pass(step.later)
		if denials.Load() != step.want {
			t.Fatalf("the webhook has denied %d evictions, want %d", denials.Load(), step.want)
		}
	}
}

func TestMovesThatDoNotLowerTheLoadStop(t *testing.T) {
	w := newLoadWorld(t)
	w.crowd(deployment("web", 8))
	w.addNode("b")
	w.watch("")
	for moved := 1; moved <= 3; moved++ {
		w.until(nodeBackoff, w.layout(fmt.Sprintf("a %d, b %d", 8-moved, moved)))
	}
	w.watch("")
	w.until(48*time.Hour, w.nodeEvent("a", "MoveBlocked", "3 moves have not lowered its load"))
	w.evicted.are(3)
	w.setLoad("a", 17)
	w.until(time.Minute, w.layout("a 4, b 4"))
}

func TestEachChangeOfTheLoadTaintIsAnEvent(t *testing.T) {
	w := newLoadWorld(t)
	w.addNode("a")
	w.watch("")
	for range 2 {
		w.setLoad("a", 5)
		w.until(time.Minute, w.tainted("a"))
		w.setLoad("a", 0)
		w.until(time.Minute, w.tainted())
	}
	for _, reason := range []string{"LoadTaintAdded", "LoadTaintRemoved"} {
		events, err := cluster.Core.CoreV1().Events(metav1.NamespaceDefault).List(t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + w.node("a") + ",reason=" + reason})
		w.must(err)
		if len(events.Items) != 2 {
			t.Errorf("got %d events %s, want 2", len(events.Items), reason)
		}
	}
}

func TestAReplacementThatComesBackIsNotEvictedAgain(t *testing.T) {
	w := emptyWorld(t)
	w.addNodes("a", 2, map[string]string{corev1.LabelTopologyZone: "a"})
	// The plugin would pack the pod beside the resident, and the scheduler spreads it.
	resident := barePod("resident", "other")
	resident.Spec.NodeName = w.nodeName("a", 0)
	resident.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = *resource.NewQuantity(localcluster.NodeCPUs/2, resource.DecimalSI)
	w.createPods(resident)
	w.start(pt.Policy("web", "1"), deployment("web", 1), "1/0/0")
	evicted := w.countEvictions()
	process := w.deschedule("--descheduling-interval=1s", w.policyFlag(
		"profiles: [{name: p, pluginConfig: [{name: HighNodeUtilization, args: {thresholds: {cpu: 20}}}], plugins: {balance: {enabled: [HighNodeUtilization]}}}]"))
	w.eventually(func() error { return containsAll(process.Output(), "came to its node after a sibling was evicted") })
	evicted.are(1)
}
