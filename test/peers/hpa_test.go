package peers

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

const unreleasedPods = webPods + ",!" + v1alpha1.ReleasedLabel

func TestHPAScalesThroughASurge(t *testing.T) {
	underBothMethods(t, func(w *zonedWorld) {
		// A pod is Ready only when the test says so, which holds a surge open for as long as the autoscaler takes.
		d := kube.Deployment(namespace, "web", 5, corev1.PodSpec{SchedulerName: w.schedulerName(), Containers: []corev1.Container{{Name: "main", Image: "example.com/app"}}})
		d.Spec.Template.Annotations = map[string]string{localcluster.NeverReady: "true"}
		d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(1))}
		w.must(w.cluster.Create(w.Context(), d))
		w.makeReady(5)
		load := w.serveMetrics()
		load.milliCPUs.Store(900)
		hpa := w.readPeerObject("hpa.yaml").create()
		w.makeReady(9)
		w.expect("web", kube.Zones, "6/1/2")

		// A scale-out leaves the surge in flight.
		history := w.watchPods("web")
		moved := w.startSurge("5/2/2")
		w.expectShape(unreleasedPods, "5/2/2")
		load.milliCPUs.Store(1800)
		w.expectShape(unreleasedPods, "10/4/4")
		w.expectStatus("a 10/10, b 4/4, c 4/4, 1 released")
		w.expectEvicted()
		w.makeReady(19)
		w.expect("web", kube.Zones, "10/4/4")
		w.expectStatus("a 10/10, b 4/4, c 4/4")
		w.expectEvicted(moved)
		if h := history(); h.LowestReady != 9 || len(h.Created) != 10 {
			w.Errorf("as few as %d pods were Ready and %d were created, want 9 and 10", h.LowestReady, len(h.Created))
		}

		// A scale-in undoes the surge, and leaves the shape with no further move.
		history = w.watchPods("web")
		w.startSurge("6/1/2")
		w.expectShape(unreleasedPods, "11/3/4")
		w.awaitCosts(unreleasedPods, "3/1/1")
		load.milliCPUs.Store(500)
		w.expect("web", kube.Zones, "3/1/1")
		w.expectStatus("a 3/3, b 1/1, c 1/1")
		w.expectEvent("reason=MoveUndone", "scaled in")
		hpa.expect("{.status.currentReplicas} {.status.desiredReplicas} {.status.currentMetrics[0].resource.current.averageValue}", "5 5 100m")
		w.expectEvicted(moved)
		if h := history(); h.LowestReady != 5 || len(h.Created) != 1 {
			w.Errorf("as few as %d pods were Ready and %d were created, want 5 and 1", h.LowestReady, len(h.Created))
		}
	})
}

// startSurge gives the policy another shape, and returns the name of the pod that the descheduler releases.
func (w *zonedWorld) startSurge(shape string) (name string) {
	w.Helper()
	w.must(kube.Edit(w.Context(), w.cluster.Client, namespace, "web", func(policy *v1alpha1.TopologySchedulingPolicy) {
		policy.Spec.DeployPlacement = pt.Policy("web", shape).Spec.DeployPlacement
	}))
	w.eventually(func() error {
		released := w.pods(v1alpha1.ReleasedLabel)
		if len(released) != 1 {
			return fmt.Errorf("%d pods are released, want one", len(released))
		}
		name = released[0].Name
		return nil
	})
	return name
}

// makeReady waits for a number of the policy's pods to run, and makes them Ready.
func (w *zonedWorld) makeReady(count int) {
	w.Helper()
	w.eventually(func() error { return w.cluster.MakeReady(w.Context(), namespace, webPods, count) })
}
