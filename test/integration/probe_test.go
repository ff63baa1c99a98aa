package integration

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/internal/surge"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

// fallenBack runs 6/1/2 with no node in b, so that its pod has fallen back.
func (w *world) fallenBack() []corev1.Pod {
	w.Helper()
	w.must(cluster.DeleteAllOf(w.Context(), &corev1.Node{}, client.MatchingLabels{corev1.LabelTopologyZone: "b"}))
	w.create(policy().Fallback(0, "a").Obj(), deployment("web", 9, slowStart))
	w.eventually(func() error { return cluster.RolledOut(w.Context(), w.namespace, "web") })
	w.must(w.hasShape(web, "7/0/2"))
	return w.pods(web)
}

func TestAProbeWaitsWhileOtherPodsFallBack(t *testing.T) {
	w := byNodeAffinity.newWorld(t)
	w.fallenBack()
	w.must(containsAll(strings.Join(w.descheduleOnce("--dry-run"), "\n"), "a probe would ask for a node in zone b"))
	w.deschedule(w.policyFlag(ourProfile("nodeStableFor: 2s")))
	w.expectWaiting(1, "assigned the pod to zone b", "it is a probe")
	w.expectEvent("Moving", "from zone a to zone b, as a probe")
	w.must(containsAll(w.topology("status"), "a probe waits for a node in b"))

	// Zone b gets a second slot, and that pod is needed now.
	w.scale("web", 14)
	w.eventually(func() error { return atLeastReady(14)(byName(w.pods(web))) })
	w.expectWaiting(1, "it is a probe")

	stop := w.always(atLeastReady(14))
	w.addNodes("b", 1, map[string]string{corev1.LabelTopologyZone: "b"})
	w.rest("9/2/3")
	stop()
}

func TestFailedProbesBackOff(t *testing.T) {
	const timeout = 2 * time.Second
	w := byNodeAffinity.newWorld(t)
	before, flag := w.fallenBack(), w.policyFlag(ourProfile("probeTimeout: "+timeout.String()))
	evicted, stop := w.countEvictions(), w.always(all(atLeastReady(9), releasing(1)))
	descheduler := w.deschedule(flag)
	var notBefore time.Time
	for failures, pause := range []time.Duration{timeout, 2 * timeout, 4 * timeout} {
		probe, err := surge.Of(&w.expectReleased(1)[0])
		w.must(err)
		if probe.Time.Time.Before(notBefore) {
			t.Errorf("probe %d started at %s, want it after %s", failures+1, probe.Time, notBefore)
		}
		w.eventually(func() error {
			records := w.policy("web").Status.Moves
			if len(records) != 1 || records[0].Misses > 0 || len(records[0].Probes) != 1 || int(records[0].Probes[0].Failures) != failures+1 {
				return fmt.Errorf("the record of moves is %+v", records)
			}
			notBefore = records[0].Probes[0].RetryAfter.Time
			return nil
		})
		// Times are stored in whole seconds.
		if least := probe.Time.Add(timeout + pause - time.Second); notBefore.Before(least) {
			t.Errorf("after probe %d, the next may start at %s, want %s or later", failures+1, notBefore, least)
		}
		w.eventually(func() error {
			if slices.ContainsFunc(w.released(), func(pod corev1.Pod) bool { release, _ := surge.Of(&pod); return release.Time.Equal(&probe.Time) }) {
				return errors.New("the pod is still released")
			}
			return nil
		})
		descheduler.Kill()
		descheduler = w.deschedule(flag)
	}
	descheduler.Stop()
	w.expectRestored(before)
	stop()
	evicted.are(0)
	w.expectEvent("MoveUndone", "the probe of b with pod web-", "found no node in time")
	if w.hasEvent(w.namespace, "reason=MoveMissed") == nil {
		t.Error("a probe counted as a failed move")
	}
}

func TestOnlyAssignedPodsProbe(t *testing.T) {
	w := newWorld(t)
	w.fallenBack()
	stop := w.always(releasing(0))
	w.deschedule()
	w.expectEvent("MoveBlocked", "zone b: no nodes")
	stop()
}

func TestNoProbeWhereANewNodeCannotHelp(t *testing.T) {
	w := byNodeAffinity.newWorld(t)
	w.start(pt.Policy("web", "1/1"), deployment("web", 2, func(t *corev1.PodTemplateSpec) {
		t.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: corev1.LabelTopologyZone, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}},
		}}}
	}), "1/1/0")
	stop := w.always(releasing(0))
	w.deschedule()
	w.reshape(pt.Policy("web", "2/0"))
	w.expectEvent("MoveBlocked", "anti-affinity")
	stop()
}
