package integration

import (
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

// In both scenarios the urgent pod needs two victims, which stop at different times.
// The capacity of the first must not go to its own replacement.

func twoSchedulersWorld(t *testing.T) *world {
	t.Helper()
	w := newWorld(t)
	scheduler, err := cluster.RunKubeScheduler()
	w.must(err)
	w.own("kube-scheduler", scheduler)
	return w
}

func TestKubeSchedulerDoesNotUndoOurPreemption(t *testing.T) {
	w := twoSchedulersWorld(t)
	lowPods := w.fillWithDeployments(corev1.DefaultSchedulerName)
	// TestAdmissionRoutesExactlyTheMembers shows that routing adds this.
	routed := func(t *corev1.PodTemplateSpec) {
		t.Spec.Tolerations = []corev1.Toleration{{Key: v1alpha1.PreemptionTaint, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}}
	}
	w.start(pt.Policy("web", "0/1"), deployment("web", 1, routed, w.urgent(), requesting("16")), "0/1/0")
	w.expectVictims(lowPods, "b", 2)
	w.eventually(func() error {
		if strings.Contains(w.kubectl("get", "nodes", "-o", "jsonpath={..taints}"), v1alpha1.PreemptionTaint) {
			return errors.New("a node is still tainted")
		}
		return nil
	})
}

func TestWeDoNotUndoKubeSchedulersPreemption(t *testing.T) {
	w := twoSchedulersWorld(t)
	lowPods := w.fillWithDeployments("super-scheduler")
	w.create(deployment("web", 1, scheduledBy(corev1.DefaultSchedulerName), w.urgent(), requesting("16"), func(t *corev1.PodTemplateSpec) {
		t.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: "b"}
	}))
	w.expect(web, "0/1/0")
	w.expectVictims(lowPods, "b", 2)
	w.scale("web", 0)
	w.expect("app=low", "8/8/8")
}
