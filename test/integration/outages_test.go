package integration

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

// operated starts pods in zone a under a controller that replaces none, and a policy that wants them in b.
func (w *world) operated(count int, restart corev1.RestartPolicy) {
	w.Helper()
	for i := range count {
		pod := barePod(fmt.Sprint("operated-", i), "web")
		pod.OwnerReferences = pt.ControlledBy("example.com/v1", "PodSet", "set")
		pod.Spec.NodeName, pod.Spec.RestartPolicy, pod.Spec.TerminationGracePeriodSeconds = w.nodeName("a", 0), restart, new(int64(1))
		w.createPods(pod)
	}
	w.eventually(func() error { return atLeastReady(count)(byName(w.pods(web))) })
	w.create(pt.Policy("web", "0/1").Obj())
}

func TestAControllerThatReplacesNothingLosesOnlyThreePods(t *testing.T) {
	w := newWorld(t)
	w.operated(10, corev1.RestartPolicyAlways)
	evicted := w.countEvictions()
	w.deschedule(w.policyFlag(ourProfile("replacementTimeout: 1s, missBackoff: 0s")))
	w.expectEvent("MovesStopped", "PodSet/set")
	evicted.are(3)
}

func TestPodsThatRunToCompletionStay(t *testing.T) {
	w := newWorld(t)
	w.operated(2, corev1.RestartPolicyNever)
	evicted := w.countEvictions()
	w.must(containsAll(strings.Join(w.descheduleOnce("--dry-run"), ""), "pods of PodSet/set run to completion"))
	w.descheduleOnce()
	evicted.are(0)
}

func TestSeveralWorkloadsOfAPolicyDoNotGoDownTogether(t *testing.T) {
	w := newWorld(t)
	names := []string{"first", "second", "third"}
	w.create(pt.Policy("web", "1/0").Obj())
	for _, name := range names {
		w.create(deployment(name, 1, expendable, annotated(localcluster.StartAfter, "2s")))
	}
	w.settle("3/0/0", names...)
	stop := w.always(atLeastReady(2))
	w.deschedule()
	w.reshape(pt.Policy("web", "0/1"))
	w.rest("0/3/0")
	stop()
}

func TestAPodThatPrefersToStayGoesLast(t *testing.T) {
	w := newWorld(t)
	w.start(pt.Policy("web", "4/0"), deployment("web", 4), "4/0/0")
	w.reshape(pt.Policy("web", "3/1"))
	first := func() string { return strings.Fields(w.descheduleOnce("--dry-run")[0])[2] }
	spared := first()
	w.kubectl("annotate", "pod", strings.TrimPrefix(spared, w.namespace+"/"), "descheduler.alpha.kubernetes.io/prefer-no-eviction=")
	if first() == spared {
		t.Errorf("%s still goes first", spared)
	}
}

func TestATemplateThatNamesANodeIsNotTried(t *testing.T) {
	w := newWorld(t)
	w.start(pt.Policy("web", "1/0"), deployment("web", 1, func(t *corev1.PodTemplateSpec) { t.Spec.NodeName = w.nodeName("a", 0) }), "1/0/0")
	w.reshape(pt.Policy("web", "0/1"))
	w.must(containsAll(strings.Join(w.descheduleOnce("--dry-run"), ""), "has a nodeName"))
}
