package integration

import (
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/kubectl/pkg/util/podutils"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

func TestRolloutsKeepTheShape(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		// Old pods linger, as real ones do.
		w.start(policy(), deployment("web", 9, annotated(localcluster.StopAfter, "1s")), "6/1/2")
		for range 20 {
			w.restart("web")
			w.settle("6/1/2")
		}
	})
}

func TestRolloutKeepsASmallDomainServed(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		w.start(pt.Policy("web", "2/8"), surgeOnly(deployment("web", 10, annotated(localcluster.StartAfter, "1s"))), "2/8/0")
		zoneOf := w.domainOfNodes()
		stop := w.always(func(pods podsByName) error {
			ready := 0
			for _, pod := range pods {
				if zoneOf[pod.Spec.NodeName] == "a" && podutils.IsPodReady(pod) {
					ready++
				}
			}
			if ready < 2 {
				return fmt.Errorf("zone a has %d Ready pods", ready)
			}
			return nil
		})
		w.restart("web")
		w.settle("2/8/0")
		stop()
	})
}

// stall rolls out pods that never turn Ready. A Deployment of 9 stops at 7 old pods and 5 new ones.
func (w *world) stall() {
	w.Helper()
	edit(w, "web", func(d *appsv1.Deployment) {
		annotated(localcluster.NeverReady, "true")(&d.Spec.Template)
		labelled("version", "bad")(&d.Spec.Template)
	})
	w.eventually(func() error {
		bad := slices.DeleteFunc(w.pods("version=bad"), func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" })
		if old := w.pods("!version"); len(old) != 7 || len(bad) != 5 {
			return fmt.Errorf("%d old and %d bad pods", len(old), len(bad))
		}
		return nil
	})
}

func TestRollbackKeepsTheShape(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		w.start(policy(), deployment("web", 9), "6/1/2")
		w.stall()
		if status := w.expectCondition("web", v1alpha1.ConditionSatisfied, v1alpha1.ReasonRollingOut, "7 pods of older revisions"); status.Older != 7 {
			t.Errorf("status has %d older pods, want 7", status.Older)
		}
		w.kubectl("rollout", "undo", "deployment/web")
		w.settle("6/1/2")
	})
}

func TestUndoOfAFinishedRolloutKeepsTheShape(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		w.start(policy(), deployment("web", 9), "6/1/2")
		w.restart("web")
		w.settle("6/1/2")
		w.kubectl("rollout", "undo", "deployment/web")
		w.settle("6/1/2")
		w.scaleThrough("3/1/1")
	})
}

func TestStalledRolloutReplacesOldPods(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		for name, p := range map[string]pt.PolicyBuilder{
			"replicas": policy(),
			"weights":  pt.Policy("web", "0/0/0").Weights("6/1/2"),
			"caps":     policy().Capped(),
		} {
			t.Run(name, func(t *testing.T) {
				w := m.newWorld(t)
				w.start(p, deployment("web", 9), "6/1/2")
				w.stall()
				w.must(w.hasShape("!version", "4/1/2"))
				w.deletePods("!version")
				w.expect("!version", "4/1/2")
			})
		}
	})
}

func TestWorkloadsShareAPolicy(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		w.create(policy().Obj(), deployment("five", 5), deployment("four", 4))
		w.settle("6/1/2", "five", "four")
		for range 5 {
			w.restart("five")
			w.restart("four")
			w.settle("6/1/2", "five", "four")
		}
	})
}

func TestSurgeOnlyRolloutOnAFullDomainSaysWhatToDo(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		w.start(pt.Policy("web", "1"), surgeOnly(deployment("web", 1)), "1/0/0")
		w.fill("a")
		w.restart("web")
		w.expectCondition("web", v1alpha1.ConditionSatisfied, v1alpha1.ReasonRolloutStalled, "zone a has 0 of 1", "Insufficient cpu", "fallback", "maxUnavailable")
		edit(w, "web", func(d *appsv1.Deployment) { d.Spec.Strategy.RollingUpdate.MaxUnavailable = new(intstr.FromInt32(1)) })
		w.settle("1/0/0")
	})
}
