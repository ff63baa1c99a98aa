package peers

import (
	"fmt"
	"testing"
)

const (
	oldPods = "app=web,version=old"
	newPods = "app=web,version=new"
	// rolloutState is a Rollout's phase and its numbers of pods: all, updated and available.
	rolloutState = "{.status.phase} {.status.replicas} {.status.updatedReplicas} {.status.availableReplicas}"
)

// startRollout starts Argo Rollouts, and a Rollout of nine pods.
func (w *zonedWorld) startRollout() peerObject {
	w.Helper()
	w.installCRDs("argo-rollouts", "github.com/argoproj/argo-rollouts", "manifests/crds")
	w.runPeer("argo-rollouts", "--leader-elect=false", "--metricsPort="+w.freePort(), "--healthzPort="+w.freePort())
	rollout := w.readPeerObject("rollout.yaml").set("spec.template.spec.schedulerName", w.schedulerName()).create()
	rollout.expect(rolloutState, "Healthy 9 9 9")
	w.expectShape(oldPods, "6/1/2")
	w.expectStatus("a 6/6, b 1/1, c 2/2")
	w.awaitCosts(oldPods, "4/1/1")
	return rollout
}

// pauseCanary starts a new revision, and waits until it is paused with a third of the pods.
func (w *zonedWorld) pauseCanary(rollout peerObject) {
	w.Helper()
	rollout.patch(`{"spec": {"template": {"metadata": {"labels": {"version": "new"}}}}}`)
	rollout.expect(rolloutState, "Paused 9 3 9")
	w.expectShape(newPods, "2/0/1")
	w.expectShape(oldPods, "4/1/1")
	w.expectStatus("RollingOut: a 2/6, b 0/1, c 1/2, 6 older")
}

// expectOneRevision waits until some pods are all that is left, in shape. They must keep it through a scale-in and a scale-out.
func (w *zonedWorld) expectOneRevision(rollout peerObject, selector string) {
	w.Helper()
	w.expectShape(selector, "6/1/2")
	w.expectShape(webPods, "6/1/2")
	w.expectStatus("a 6/6, b 1/1, c 2/2")
	w.awaitCosts(selector, "3/1/1")
	for _, size := range [][3]int{{3, 1, 1}, {12, 2, 4}} {
		a, b, c := size[0], size[1], size[2]
		rollout.patch(fmt.Sprintf(`{"spec": {"replicas": %d}}`, a+b+c))
		w.expectShape(selector, fmt.Sprintf("%d/%d/%d", a, b, c))
		w.expectStatus(fmt.Sprintf("a %d/%[1]d, b %d/%[2]d, c %d/%[3]d", a, b, c))
	}
	// The descheduler has been running, and could have repaired a wrong shape.
	w.expectEvicted()
}

func TestArgoCanaryIsPromoted(t *testing.T) {
	underBothMethods(t, func(w *zonedWorld) {
		rollout := w.startRollout()
		w.pauseCanary(rollout)
		// This is `kubectl argo rollouts promote`.
		rollout.patchStatus(`{"status": {"pauseConditions": null}}`)
		rollout.expect(rolloutState, "Healthy 9 9 9")
		w.expectOneRevision(rollout, newPods)
	})
}

func TestArgoCanaryIsAborted(t *testing.T) {
	underBothMethods(t, func(w *zonedWorld) {
		rollout := w.startRollout()
		w.pauseCanary(rollout)
		// This is `kubectl argo rollouts abort`.
		rollout.patchStatus(`{"status": {"abort": true}}`)
		rollout.expect(rolloutState, "Degraded 9  9")
		w.expectOneRevision(rollout, oldPods)
	})
}
