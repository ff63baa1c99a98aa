package integration

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins/topologypolicy"
)

func drainProfile(args string) string {
	return fmt.Sprintf("profiles: [{name: p, pluginConfig: [{name: %s, args: {%s}}], plugins: {balance: {enabled: [%[1]s]}}}]\n", drainPlugin, args)
}

// guardedReplica runs a Deployment of one pod with a budget that keeps it, and no policy. It returns the pod's node.
func (w *world) guardedReplica(d *appsv1.Deployment) string {
	w.Helper()
	w.create(d)
	w.makeReady(1)
	w.eventually(func() error { return cluster.RolledOut(w.Context(), w.namespace, "web") })
	w.keepAvailable("1")
	return w.pods(web)[0].Spec.NodeName
}

func (w *world) expectNodeEvent(node, reason string, parts ...string) {
	w.Helper()
	w.eventually(func() error {
		return w.hasEvent(metav1.NamespaceDefault, "involvedObject.name="+node+",reason="+reason, parts...)
	})
}

func (w *world) expectMovedOff(node string) {
	w.Helper()
	w.eventually(func() error {
		if pods := w.pods(web); len(pods) != 1 || pods[0].Spec.NodeName == node {
			return fmt.Errorf("%d pods run, and one is on %s", len(pods), node)
		}
		return cluster.RolledOut(w.Context(), w.namespace, "web")
	})
}

func TestBlockedDrainFinishes(t *testing.T) {
	w := newWorld(t)
	node := w.guardedReplica(deployment("web", 1, slowStart))
	w.deschedule(w.policyFlag(drainProfile("")))
	stopServed, stopReady := w.alwaysServed(), w.always(atLeastReady(1))
	w.kubectl("drain", node)
	stopServed()
	stopReady()
	w.expectMovedOff(node)
	w.expectNodeEvent(node, "Moving", "is draining, and the disruption budget web allows no eviction; by surge")
}

func TestAPodLeavesANodeThatAnAutoscalerRemoves(t *testing.T) {
	for _, key := range []string{"karpenter.sh/disrupted", "ToBeDeletedByClusterAutoscaler"} {
		t.Run(path.Base(key), func(t *testing.T) {
			w := emptyWorld(t)
			w.addNodes("old", 1, nil)
			node := w.guardedReplica(deployment("web", 1, slowStart))
			descheduler, stop := w.deschedule(w.policyFlag(drainProfile(""))), w.always(atLeastReady(1))
			edit(w, node, func(node *corev1.Node) {
				node.Spec.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}
			})
			// The replacement waits for the autoscaler's new node, and a restart does not disturb it.
			w.expectWaiting(1, "untolerated taint")
			both := slices.Sorted(maps.Keys(byName(w.pods(web))))
			descheduler.Kill()
			w.deschedule(w.policyFlag(drainProfile("")))
			w.addNodes("new", 1, nil)
			w.expectMovedOff(node)
			stop()
			if left := w.pods(web)[0].Name; !slices.Contains(both, left) {
				t.Errorf("the pod %s is neither of %v", left, both)
			}
		})
	}
}

func TestADrainHelperLeavesOtherPodsAlone(t *testing.T) {
	w := emptyWorld(t)
	w.addNodes("old", 1, nil)
	recreate := deployment("web", 1)
	recreate.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	node := w.guardedReplica(recreate)
	w.create(deployment("free", 1, labelled("app", "free")))
	w.eventually(func() error { return cluster.RolledOut(t.Context(), w.namespace, "free") })
	w.addNodes("new", 1, nil)
	evicted := w.countEvictions()
	w.deschedule(w.policyFlag(drainProfile("")))
	w.kubectl("cordon", node)
	w.expectNodeEvent(node, "MoveBlocked", "a disruption budget blocks the drain", "cannot be moved by surge, because Deployment web has the strategy Recreate")
	if pods := w.pods(""); len(pods) != 2 || len(w.released()) > 0 {
		t.Errorf("there are %d pods, and %d are released", len(pods), len(w.released()))
	}
	evicted.are(0)
}

func TestADrainHelperKeepsTryingUntilTheDrainEnds(t *testing.T) {
	w := emptyWorld(t)
	w.addNodes("old", 1, nil)
	node := w.guardedReplica(deployment("web", 1))
	before, stop := w.pods(web), w.always(atLeastReady(1))
	metrics := w.descheduleWithMetrics(w.policyFlag(drainProfile("replacementTimeout: 1s, missBackoff: 0s")))
	w.kubectl("cordon", node)
	w.expectNodeEvent(node, "MoveMissed", "found no node in time; the surge is undone")
	w.eventually(func() error {
		return containsAll(metrics(), `moves_total{reason="draining",result="missed",strategy="Surge"} 4`)
	})
	w.expectReleased(1)
	w.kubectl("taint", "node", node, "closed=true:NoSchedule") // So no replacement can start there.
	w.kubectl("uncordon", node)
	w.expectRestored(before)
	stop()
}

func TestADrainHelperSaysWhenAPodIsInItsOwnWay(t *testing.T) {
	w := emptyWorld(t)
	rack := map[string]string{"rack": "1"}
	w.addNodes("old", 1, rack)
	node := w.guardedReplica(deployment("web", 1, func(t *corev1.PodTemplateSpec) {
		t.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: "rack", LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}},
		}}}
	}))
	w.addNodes("new", 1, rack)
	stop := w.always(releasing(0))
	w.deschedule(w.policyFlag(drainProfile("")))
	w.kubectl("cordon", node)
	w.expectNodeEvent(node, "MoveBlocked", "a replacement fits only once it is gone", "anti-affinity")
	stop()
}

func TestADrainHelperBoundsItsMoves(t *testing.T) {
	w := emptyWorld(t)
	w.addNodes("old", 1, nil)
	node := w.guardedReplica(deployment("web", 1))
	w.create(deployment("other", 1, labelled("app", "other")))
	w.eventually(func() error { return cluster.RolledOut(t.Context(), w.namespace, "other") })
	w.kubectl("create", "poddisruptionbudget", "other", "--selector=app=other", "--min-available=1")
	w.deschedule(w.policyFlag(drainProfile("maxConcurrentMoves: 1")))
	w.kubectl("cordon", node)
	w.expectNodeEvent(node, "MoveDelayed", "maxConcurrentMoves")
	w.expectReleased(1)
	w.addNodes("new", 1, nil)
	w.kubectl("drain", node)
}

func TestAProbeGivesWayToADrain(t *testing.T) {
	for name, ofProbe := range map[string]bool{"of its own node": true, "of another node of the workload": false} {
		t.Run(name, func(t *testing.T) {
			w := byNodeAffinity.newWorld(t)
			pods := w.fallenBack()
			w.keepAvailable("9")
			w.deschedule(w.policyFlag(fmt.Sprintf("profiles: [{name: p, pluginConfig: [{name: %s}, {name: %s}], plugins: {balance: {enabled: [%[1]s, %[2]s]}}}]\n", drainPlugin, topologypolicy.Name)))
			probing, stop := w.expectReleased(1)[0], w.always(atLeastReady(9))
			node := pods[slices.IndexFunc(pods, func(pod corev1.Pod) bool { return (pod.Spec.NodeName == probing.Spec.NodeName) == ofProbe })].Spec.NodeName
			w.kubectl("cordon", node)
			w.expectEvent("MoveUndone", "the probe of b with pod "+probing.Name, "a node of the workload is draining")
			w.kubectl("drain", node)
			stop()
		})
	}
}
