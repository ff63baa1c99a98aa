package integration

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/test/kube"
)

// Each deletion has all pods tried again, the heavy queue's first. The next one often comes when only the light queue's are left.
func TestEveryFreedSlotGoesByTheShares(t *testing.T) {
	const slots = 40
	w := newBatchWorld(t)
	w.addNode("a", slots)
	w.plainPods("filler", slots)
	w.expectBound(fmt.Sprint("filler:", slots))
	w.team("light", 1, 60)
	w.team("heavy", 1000, slots)
	w.expectWaiting(60+slots, "Insufficient cpu")
	for i := range slots {
		w.must(cluster.Delete(w.Context(), w.batchPod("filler", i), client.GracePeriodSeconds(0)))
		time.Sleep(time.Duration(i%8) * 10 * time.Millisecond)
	}
	w.expectWaiting(60, "Insufficient cpu")
	// A queue that holds nothing is below any share.
	w.must(w.hasBound(fmt.Sprintf("heavy:%d light:1", slots-1)))
}

// Each deletion wakes the pods of the queue that holds nothing, and so stands first.
func TestPodsThatFitNowhereStarveNoQueue(t *testing.T) {
	w := newBatchWorld(t)
	node := w.addNode("a", 8)
	for i := range 200 { // They make each try slow enough for the next deletion to come before the last try.
		w.addNode(fmt.Sprint("b", i), 0)
	}
	w.team("small", 1, 1)
	w.team("large", 1, 0)
	w.members(kube.Volcano, "large", 600, requesting("9"))
	w.expectWaiting(600, "Insufficient cpu")

	comeAndGo := func(i int) error {
		pod := w.batchPod("brief", i, func(t *corev1.PodTemplateSpec) { t.Spec.NodeName = node.Name })
		return errors.Join(cluster.Create(t.Context(), pod), cluster.Delete(t.Context(), pod, client.GracePeriodSeconds(0)))
	}
	w.must(comeAndGo(0))
	churning, stop := context.WithCancel(t.Context())
	var churn errgroup.Group
	defer func() { stop(); w.must(churn.Wait()) }()
	churn.Go(func() (err error) {
		for i := 1; err == nil && churning.Err() == nil; i++ {
			err = comeAndGo(i)
		}
		return err
	})
	for i := range 5 {
		w.create(kube.Volcano.Join(w.batchPod("small", 1+i), "small"))
	}
	w.eventually(func() error {
		if bound := w.bound()["small"]; bound != 6 {
			return fmt.Errorf("%d small pods are bound, want 6", bound)
		}
		return nil
	})
}

func TestAPodThatGoesLastStillPreempts(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 3)
	urgent := w.priority(100, corev1.PreemptLowerPriority)
	w.team("team", 1, 1)
	w.plainPods("equal", 1, urgent)
	w.plainPods("low", 1)
	w.expectBound("equal:1 low:1 team:1")
	w.create(kube.Volcano.Join(w.batchPod("large", 0, urgent, requesting("2")), "team"))
	w.expectMessage("large", "Insufficient cpu")
	w.remove("app=equal")
	w.expectBound("large:1 team:1")
}

// A turn that went to a pod whose claim is missing would stand unused for seconds, and all of them for minutes.
func TestPodsThatLoseTheirClaimHoldUpNoQueue(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 3)
	w.team("plain", 1, 1)
	w.plainPods("filler", 2)
	w.expectBound("filler:2 plain:1")
	claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: "device"}}
	w.create(claim)
	w.team("claiming", 1, 0)
	w.members(kube.Volcano, "claiming", 60, func(t *corev1.PodTemplateSpec) {
		t.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "device", ResourceClaimName: &claim.Name}}
	})
	w.expectWaiting(60, "Insufficient cpu")
	w.delete(claim)
	w.create(kube.Volcano.Join(w.batchPod("plain", 1), "plain"))
	w.expectMessage("plain", "Insufficient cpu")
	w.remove("app=filler")
	w.expectBound("plain:2")
}
