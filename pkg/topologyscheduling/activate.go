package topologyscheduling

import (
	"context"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

// Unschedulable pods are retried in two ways. What we read from the snapshot uses queueing hints, which run
// once the scheduler's cache has the change. The rest (policies, workloads, new pending pods, time) uses
// the activator, from our own handlers, which run once our own caches have the change.

// activationDelay gathers a burst of changes into one retry.
const activationDelay = 100 * time.Millisecond

// trigger stands for the unschedulable pods of a policy or of one of its workloads, or without a Name for those of a whole namespace.
type trigger = placement.Key

func (s *shared) watch(factory informers.SharedInformerFactory) error {
	s.policies.OnPolicyChange(func(namespace string) { s.activator.AddAfter(trigger{Namespace: namespace}, activationDelay) })
	err := s.policies.OnWorkloadChange(factory, func(k placement.Key) { s.activator.AddAfter(k, activationDelay) })
	if err != nil {
		return err
	}
	s.podEvents, err = informer.Handle(factory.Core().V1().Pods().Informer(), func(before, after *corev1.Pod) {
		if opened := s.pods.Observe(before, after, s.clock.Now()); opened != nil {
			s.activateAfter(opened, activationDelay)
		}
	})
	return err
}

// activateAfter retries a policy's unschedulable pods after a delay. Of two delays only
// the shorter is kept; a pod that still waits then asks again.
func (s *shared) activateAfter(policy *placement.Policy, delay time.Duration) {
	s.activator.AddAfter(policy.Key(), delay)
}

// EventsToRegister implements [fwk.EnqueueExtensions].
func (pl *TopologyScheduling) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		// Setting deletionTimestamp is only a generic Update.
		{Event: fwk.ClusterEvent{Resource: fwk.Pod, ActionType: fwk.Add | fwk.Update | fwk.Delete}, QueueingHintFn: framework.Hint(pl.podChangeHelps)},
		{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add | fwk.UpdateNodeLabel | fwk.Delete}, QueueingHintFn: framework.Hint(pl.nodeChangeHelps)},
		{Event: fwk.ClusterEvent{Resource: fwk.PersistentVolumeClaim, ActionType: fwk.Add | fwk.Update}, QueueingHintFn: framework.Hint(pvcChangeHelps)},
		{Event: fwk.ClusterEvent{Resource: fwk.PersistentVolume, ActionType: fwk.Add | fwk.Update}, QueueingHintFn: framework.Hint(volumeChangeHelps)},
	}, nil
}

func (pl *TopologyScheduling) podChangeHelps(pod, before, after *corev1.Pod) bool {
	changed := informer.Latest(before, after)
	if changed.Namespace != pod.Namespace {
		return false
	}
	if changed.UID == pod.UID {
		return before != nil && after != nil && !maps.Equal(before.Labels, after.Labels)
	}
	// A pod that we bound was counted while it waited. It can only take a slot, which helps
	// none but a pod with volumes: that may now be pinned.
	if before == nil && after.Spec.SchedulerName == pod.Spec.SchedulerName && !hasPVCs(pod) {
		return false
	}
	policies := pl.policies.Policies()
	policy, _ := policies.Of(pod)
	counts := func(other *corev1.Pod) bool {
		if other == nil || !placement.HoldsSlot(other) {
			return false
		}
		otherPolicy, _ := policies.Of(other)
		return otherPolicy == policy
	}
	if after == nil {
		// The last state of a deleted pod may be the first that shows it terminating or finished.
		lastPolicy, _ := policies.Of(before)
		return policy != nil && lastPolicy == policy
	}
	return policy != nil && counts(before) != counts(after)
}

func (pl *TopologyScheduling) nodeChangeHelps(pod *corev1.Pod, before, after *corev1.Node) bool {
	policy, _ := pl.policies.Policies().Of(pod)
	return policy != nil && (before == nil || after == nil || hasPVCs(pod) || policy.DomainOf(before) != policy.DomainOf(after))
}

func pvcChangeHelps(pod *corev1.Pod, _, pvc *corev1.PersistentVolumeClaim) bool {
	return pvc.Namespace == pod.Namespace && hasPVCs(pod)
}

func volumeChangeHelps(pod *corev1.Pod, _, volume *corev1.PersistentVolume) bool {
	return volume.Spec.ClaimRef != nil && volume.Spec.ClaimRef.Namespace == pod.Namespace && hasPVCs(pod)
}

func hasPVCs(pod *corev1.Pod) bool {
	return len(placementcache.PVCNames(pod)) > 0
}
