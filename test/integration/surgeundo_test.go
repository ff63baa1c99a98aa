package integration

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

func TestAProtectionUndoesASurge(t *testing.T) {
	for name, tc := range map[string]struct {
		protect func(w *world, pod string)
		reason  string
	}{
		"an annotation": {func(w *world, pod string) { w.kubectl("annotate", "pod", pod, "karpenter.sh/do-not-disrupt=true") }, "karpenter.sh/do-not-disrupt"},
		"a budget":      {func(w *world, _ string) { w.budget("web", map[string]string{"app": "web"}, 0) }, "never allows an eviction"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			before := w.runningButStuck("1/0/0")
			edit(w, "web", func(d *appsv1.Deployment) { d.Spec.MinReadySeconds = 300 })
			w.patchStatus(&before[0], `{"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}]}`)
			evicted := w.countEvictions()
			w.deschedule()
			w.reshape(pt.Policy("web", "0/1"))
			w.expectReleased(1)
			// The replacement is Ready and in the right place, so only deletion costs keep the old pod.
			w.makeReady(2)
			w.eventually(func() error {
				if pods := w.podsIn("b"); len(pods) != 1 || pods[0].Annotations[corev1.PodDeletionCost] == "" {
					return fmt.Errorf("the replacement has no deletion cost: %+v", pods)
				}
				return nil
			})
			tc.protect(w, before[0].Name)
			w.expectEvent("MoveUndone", tc.reason)
			w.expectRestored(before)
			w.eventually(func() error {
				return containsAll(w.kubectl("get", "pod", before[0].Name, `-o=jsonpath=({.metadata.annotations.controller\.kubernetes\.io/pod-deletion-cost})`), "(1)")
			})
			evicted.are(0)
		})
	}
}

func TestAReleasedPodOutlivesItsOrphanedReplicaSet(t *testing.T) {
	w := newWorld(t)
	before := w.runningButStuck("1/0/0")
	w.deschedule()
	w.reshape(pt.Policy("web", "0/1"))
	w.expectReleased(1)
	w.expect(web, "1/1/0")
	stop := w.always(atLeastReady(1))
	w.kubectl("delete", "replicasets", "--all", "--cascade=orphan")
	w.expectEvent("MoveUndone", "its ReplicaSet is gone")
	// The move starts anew, from the new ReplicaSet.
	w.eventually(func() error {
		uid := w.kubectl("get", "replicasets", "-o=jsonpath={.items[0].metadata.uid}")
		return containsAll(w.kubectl("get", "pod", before[0].Name, "-o=yaml"), uid)
	})
	stop()
}

func TestAReplacementThatCannotBeCreatedIsNamed(t *testing.T) {
	w := newWorld(t)
	w.start(pt.Policy("web", "1/0"), deployment("web", 1), "1/0/0")
	before, stop := w.pods(web), w.always(atLeastReady(1))
	w.kubectl("label", "namespace", w.namespace, "pod-security.kubernetes.io/enforce=restricted", "--overwrite")
	w.deschedule(w.policyFlag(ourProfile("replacementTimeout: 2s, missBackoff: 1h")))
	w.reshape(pt.Policy("web", "0/1"))
	w.expectEvent("MoveMissed", "a replacement could not be created", "violates PodSecurity")
	w.expectRestored(before)
	w.kubectl("label", "namespace", w.namespace, "pod-security.kubernetes.io/enforce-") // The watch ends with a pod of its own.
	stop()
}

// A ReplicaSet that has deleted a pod waits until it sees that pod terminate as its own.
func TestAReleasedPodThatIsDeletedGoesBackToItsReplicaSet(t *testing.T) {
	w := newWorld(t)
	before := w.runningButStuck("1/0/0")
	w.kubectl("annotate", "pod", before[0].Name, localcluster.StopAfter+"=5s")
	w.deschedule()
	w.reshape(pt.Policy("web", "0/1"))
	w.expectReleased(1)
	w.kubectl("delete", "pod", before[0].Name, "--wait=false")
	w.eventually(func() error {
		return containsAll(w.kubectl("get", "pod", before[0].Name, "-o=jsonpath={.metadata.ownerReferences[0].kind}"), "ReplicaSet")
	})
}
