package topologyscheduling

import (
	"context"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

// Waiting pods are woken in two ways. What we read from the snapshot uses queueing hints, which
// fire once the scheduler's cache has the change. The rest (policies, workloads, new pending pods,
// time) uses Activate from our own handlers, which fire once our own caches have it.

// wakeDelay gathers a burst of changes into one retry.
const wakeDelay = 100 * time.Millisecond

// wakeUp is for the waiting pods of a policy, or of the whole namespace if policy is empty.
type wakeUp struct{ namespace, policy string }

func (pl *TopologyScheduling) watch() error {
	factory := pl.framework.SharedInformerFactory()
	pl.inventory.OnPolicyChange(func(namespace string) { pl.wakeUps.AddAfter(wakeUp{namespace: namespace}, wakeDelay) })
	err := pl.inventory.OnWorkloadChange(factory, func(policy *placement.Policy) { pl.wakePolicy(policy, wakeDelay) })
	if err != nil {
		return err
	}
	pl.podEvents, err = informer.Handle(factory.Core().V1().Pods().Informer(), func(before, after *corev1.Pod) {
		if opened := pl.ledger.Observe(before, after, pl.clock.Now()); opened != nil {
			pl.wakePolicy(opened, wakeDelay)
		}
	})
	return err
}

// wakePolicy retries the policy's waiting pods after a delay. Of two delays only
// the shorter is kept; a pod that still waits then asks again.
func (pl *TopologyScheduling) wakePolicy(policy *placement.Policy, delay time.Duration) {
	pl.wakeUps.AddAfter(wakeUp{policy.Namespace(), policy.Name()}, delay)
}

func (pl *TopologyScheduling) wakePods(ctx context.Context) {
	for {
		up, shutDown := pl.wakeUps.Get()
		if shutDown {
			return
		}
		if pods := pl.ledger.Sleepers(up); len(pods) > 0 {
			pl.framework.Activate(klog.FromContext(ctx), pods)
		}
		pl.wakeUps.Done(up)
	}
}

// EventsToRegister implements [fwk.EnqueueExtensions].
func (pl *TopologyScheduling) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		// Setting deletionTimestamp is only a generic Update.
		{Event: fwk.ClusterEvent{Resource: fwk.Pod, ActionType: fwk.Add | fwk.Update | fwk.Delete}, QueueingHintFn: hint(pl.podChangeHelps)},
		{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add | fwk.UpdateNodeLabel | fwk.Delete}, QueueingHintFn: hint(pl.nodeChangeHelps)},
		{Event: fwk.ClusterEvent{Resource: fwk.PersistentVolumeClaim, ActionType: fwk.Add | fwk.Update}, QueueingHintFn: hint(claimChangeHelps)},
		{Event: fwk.ClusterEvent{Resource: fwk.PersistentVolume, ActionType: fwk.Add | fwk.Update}, QueueingHintFn: hint(volumeChangeHelps)},
	}, nil
}

func hint[T any](helps func(pod *corev1.Pod, before, after *T) bool) fwk.QueueingHintFn {
	return func(_ klog.Logger, pod *corev1.Pod, oldObject, newObject any) (fwk.QueueingHint, error) {
		before, after, err := schedulerutil.As[*T](oldObject, newObject)
		if err != nil || helps(pod, before, after) {
			return fwk.Queue, err
		}
		return fwk.QueueSkip, nil
	}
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
	if before == nil && after.Spec.SchedulerName == pod.Spec.SchedulerName && !hasClaims(pod) {
		return false
	}
	policies := pl.inventory.Policies()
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
	policy, _ := pl.inventory.Policies().Of(pod)
	return policy != nil && (before == nil || after == nil || hasClaims(pod) || policy.DomainOf(before) != policy.DomainOf(after))
}

func claimChangeHelps(pod *corev1.Pod, _, claim *corev1.PersistentVolumeClaim) bool {
	return claim.Namespace == pod.Namespace && hasClaims(pod)
}

func volumeChangeHelps(pod *corev1.Pod, _, volume *corev1.PersistentVolume) bool {
	return volume.Spec.ClaimRef != nil && volume.Spec.ClaimRef.Namespace == pod.Namespace && hasClaims(pod)
}

func hasClaims(pod *corev1.Pod) bool {
	return len(placementcache.PVCNames(pod)) > 0
}
