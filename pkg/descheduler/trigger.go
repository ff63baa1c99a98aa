package descheduler

import (
	"errors"
	"maps"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/kubectl/pkg/util/podutils"
	"k8s.io/utils/clock"
	nodeutil "sigs.k8s.io/descheduler/pkg/descheduler/node"

	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

// trigger asks for a pass between intervals. A change that can misplace a pod always fires it. A change that
// can only unblock a move, such as the end of any pod, fires it only if the last pass was requeued.
type trigger struct {
	clock clock.Clock
	fired informer.Signal
	// idle is false while a pass runs, and after one that was requeued.
	idle atomic.Bool

	// requeued and due are what the current pass has asked for. Only the loop's goroutine uses them.
	requeued bool
	due      time.Time
}

func newTrigger(clock clock.Clock) *trigger {
	return &trigger{clock: clock, fired: informer.NewSignal()}
}

func (t *trigger) fire() { t.fired.Raise() }

func (t *trigger) fireIfRequeued() {
	if !t.idle.Load() {
		t.fire()
	}
}

// reset must be called before a pass reads anything, so that every later change fires the trigger again.
func (t *trigger) reset() {
	t.idle.Store(false)
	t.requeued, t.due = false, time.Time{}
	select {
	case <-t.fired:
	default:
	}
}

// requeue notes that the pass leaves work to do, and when to try again if retryIn is not 0.
func (t *trigger) requeue(retryIn time.Duration) {
	t.requeued = true
	if due := t.clock.Now().Add(retryIn); retryIn > 0 && (t.due.IsZero() || due.Before(t.due)) {
		t.due = due
	}
}

// wait ends a pass. It returns the channels that ask for the next: one for changes and one for time.
func (t *trigger) wait() (<-chan struct{}, <-chan time.Time) {
	t.idle.Store(!t.requeued)
	if t.due.IsZero() {
		return t.fired, nil
	}
	return t.fired, t.clock.After(t.due.Sub(t.clock.Now()))
}

// watch calls markChanged, before it fires, with each namespace in which a policy's counts or target may have changed. That may be NamespaceAll.
func (t *trigger) watch(factory informers.SharedInformerFactory, policies *placementcache.Cache, markChanged func(namespace string)) error {
	policies.OnPolicyChange(func(string) { t.fire() })
	core, apps := factory.Core().V1(), factory.Apps().V1()
	_, podErr := informer.Handle(core.Pods().Informer(), func(before, after *corev1.Pod) {
		markChanged(informer.Latest(before, after).Namespace)
		if before != nil && after != nil && sameForMoves(before, after) {
			return
		}
		hasPolicy := func(pod *corev1.Pod) bool { return pod != nil && len(policies.Policies().Concerned(pod)) > 0 }
		if hasPolicy(before) || hasPolicy(after) {
			t.fire()
		} else {
			t.fireIfRequeued()
		}
	})
	_, nodeErr := informer.Handle(core.Nodes().Informer(), func(before, after *corev1.Node) {
		if before == nil || after == nil || !maps.Equal(before.Labels, after.Labels) || moves.IsDraining(before) != moves.IsDraining(after) {
			markChanged(corev1.NamespaceAll)
			t.fire()
		} else if nodeutil.IsReady(before) != nodeutil.IsReady(after) || !equality.Semantic.DeepEqual(before.Spec, after.Spec) ||
			!equality.Semantic.DeepEqual(before.Status.Allocatable, after.Status.Allocatable) {
			t.fireIfRequeued()
		}
	})
	_, replicaSetErr := informer.Handle(apps.ReplicaSets().Informer(), func(before, after *appsv1.ReplicaSet) {
		markChanged(informer.Latest(before, after).Namespace)
		t.fireIfRequeued()
	})
	_, statefulSetErr := informer.Handle(apps.StatefulSets().Informer(), func(before, after *appsv1.StatefulSet) {
		markChanged(informer.Latest(before, after).Namespace)
		t.fireIfRequeued()
	})
	return errors.Join(podErr, nodeErr, replicaSetErr, statefulSetErr,
		policies.OnWorkloadChange(factory, func(k placement.Key) {
			markChanged(k.Namespace)
			t.fire()
		}),
		watchIfRequeued[policyv1.PodDisruptionBudget](t, factory.Policy().V1().PodDisruptionBudgets().Informer()),
		watchIfRequeued[corev1.Namespace](t, core.Namespaces().Informer()),
		watchIfRequeued[corev1.PersistentVolumeClaim](t, core.PersistentVolumeClaims().Informer()))
}

// watchSurgeSources watches what can make a pod qualify for a surge, or end one.
func (t *trigger) watchSurgeSources(factory informers.SharedInformerFactory) error {
	return errors.Join(
		watchIfRequeued[appsv1.Deployment](t, factory.Apps().V1().Deployments().Informer()),
		watchIfRequeued[corev1.Service](t, factory.Core().V1().Services().Informer()),
		watchIfRequeued[corev1.ResourceQuota](t, factory.Core().V1().ResourceQuotas().Informer()),
		watchIfRequeued[networkingv1.NetworkPolicy](t, factory.Networking().V1().NetworkPolicies().Informer()))
}

func watchIfRequeued[T any](t *trigger, objects cache.SharedInformer) error {
	_, err := informer.Handle(objects, func(_, _ *T) { t.fireIfRequeued() })
	return err
}

func sameForMoves(a, b *corev1.Pod) bool {
	return a.Spec.NodeName == b.Spec.NodeName && placement.HoldsSlot(a) == placement.HoldsSlot(b) && a.Status.Phase == b.Status.Phase &&
		podutils.IsPodReady(a) == podutils.IsPodReady(b) && maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) &&
		equality.Semantic.DeepEqual(a.OwnerReferences, b.OwnerReferences) && equality.Semantic.DeepEqual(heldResources(a), heldResources(b))
}

// heldResources returns what a pod takes of its node. After a resize in place, that shrinks only once the kubelet reports it.
func heldResources(pod *corev1.Pod) corev1.ResourceList {
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: true})
}
