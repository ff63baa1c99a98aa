package descheduler

import (
	"errors"
	"maps"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/kubectl/pkg/util/podutils"
	"k8s.io/utils/clock"
	nodeutil "sigs.k8s.io/descheduler/pkg/descheduler/node"

	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

// alarm asks for a pass between intervals. A change that can misplace a pod always rings it. One
// that can only clear a move's way, such as any pod's end, rings it only while some pod is misplaced.
type alarm struct {
	clock clock.Clock
	rung  informer.Signal
	// settled is false while a pass runs, and after one that left something to do.
	settled atomic.Bool

	// Only the loop uses these. They are what the current pass has asked for.
	wanted bool
	due    time.Time
}

func newAlarm(clock clock.Clock) *alarm { return &alarm{clock: clock, rung: informer.NewSignal()} }

func (a *alarm) ring() { a.rung.Raise() }

func (a *alarm) ringIfUnsettled() {
	if !a.settled.Load() {
		a.ring()
	}
}

// reset comes before a pass reads anything, so that every later change rings again.
func (a *alarm) reset() {
	a.settled.Store(false)
	a.wanted, a.due = false, time.Time{}
	select {
	case <-a.rung:
	default:
	}
}

// unsettle notes that the pass leaves something to do, and when to try again if retryIn is not 0.
func (a *alarm) unsettle(retryIn time.Duration) {
	a.wanted = true
	if due := a.clock.Now().Add(retryIn); retryIn > 0 && (a.due.IsZero() || due.Before(a.due)) {
		a.due = due
	}
}

// wait ends a pass. It returns the channels that ask for the next: one for changes and one for time.
func (a *alarm) wait() (<-chan struct{}, <-chan time.Time) {
	a.settled.Store(!a.wanted)
	if a.due.IsZero() {
		return a.rung, nil
	}
	return a.rung, a.clock.After(a.due.Sub(a.clock.Now()))
}

func (a *alarm) watch(factory informers.SharedInformerFactory, inv *placementcache.Cache) error {
	inv.OnPolicyChange(func(string) { a.ring() })
	core, apps := factory.Core().V1(), factory.Apps().V1()
	_, podErr := informer.Handle(core.Pods().Informer(), func(before, after *corev1.Pod) {
		if before != nil && after != nil && sameForMoves(before, after) {
			return
		}
		isMember := func(pod *corev1.Pod) bool { return pod != nil && len(inv.Policies().Concerned(pod)) > 0 }
		if isMember(before) || isMember(after) {
			a.ring()
		} else {
			a.ringIfUnsettled()
		}
	})
	_, nodeErr := informer.Handle(core.Nodes().Informer(), func(before, after *corev1.Node) {
		if before == nil || after == nil || !maps.Equal(before.Labels, after.Labels) {
			a.ring()
		} else if nodeutil.IsReady(before) != nodeutil.IsReady(after) || !equality.Semantic.DeepEqual(before.Spec, after.Spec) ||
			!equality.Semantic.DeepEqual(before.Status.Allocatable, after.Status.Allocatable) {
			a.ringIfUnsettled()
		}
	})
	return errors.Join(podErr, nodeErr,
		inv.OnWorkloadChange(factory, func(*placement.Policy) { a.ring() }),
		whileUnsettled[appsv1.ReplicaSet](a, apps.ReplicaSets().Informer()),
		whileUnsettled[appsv1.StatefulSet](a, apps.StatefulSets().Informer()),
		whileUnsettled[policyv1.PodDisruptionBudget](a, factory.Policy().V1().PodDisruptionBudgets().Informer()),
		whileUnsettled[corev1.PersistentVolumeClaim](a, core.PersistentVolumeClaims().Informer()))
}

func whileUnsettled[T any](a *alarm, objects cache.SharedInformer) error {
	_, err := informer.Handle(objects, func(_, _ *T) { a.ringIfUnsettled() })
	return err
}

func sameForMoves(a, b *corev1.Pod) bool {
	return a.Spec.NodeName == b.Spec.NodeName && placement.HoldsSlot(a) == placement.HoldsSlot(b) && a.Status.Phase == b.Status.Phase &&
		podutils.IsPodReady(a) == podutils.IsPodReady(b) && maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations)
}
