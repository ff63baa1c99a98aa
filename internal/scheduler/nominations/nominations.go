// Package nominations makes our scheduler keep the capacity that another scheduler has preempted for.
// kube-scheduler's own code tracks only the nominations of the pods that it schedules itself.
package nominations

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// ShareWithOtherSchedulers makes a scheduler count other schedulers' nominated pods in filtering and preemption. Call it before the scheduler runs.
func ShareWithOtherSchedulers(ctx context.Context, sched *scheduler.Scheduler, factory informers.SharedInformerFactory) error {
	// byNode is read for every node that is filtered, so the map is replaced and never changed.
	var byNode atomic.Pointer[map[string][]fwk.PodInfo]
	byNode.Store(&map[string][]fwk.PodInfo{})
	framework.AddNominatedPods(sched, func(node string) []fwk.PodInfo { return (*byNode.Load())[node] })
	nominatedTo := func(pod *corev1.Pod) string {
		if pod == nil || pod.Spec.NodeName != "" || !placement.HoldsSlot(pod) || sched.Profiles.HandlesSchedulerName(pod.Spec.SchedulerName) {
			return ""
		}
		return pod.Status.NominatedNodeName
	}
	_, err := informer.Handle(factory.Core().V1().Pods().Informer(), func(before, after *corev1.Pod) {
		from, to := nominatedTo(before), nominatedTo(after)
		if from == "" && to == "" {
			return
		}
		foreign := maps.Clone(*byNode.Load())
		if from != "" {
			foreign[from] = slices.DeleteFunc(slices.Clone(foreign[from]), func(info fwk.PodInfo) bool { return info.GetPod().UID == before.UID })
			if len(foreign[from]) == 0 {
				delete(foreign, from)
			}
		}
		if to != "" {
			info, _ := kubeframework.NewPodInfo(after) // As in the scheduler's cache, terms that do not parse are left out.
			info.CalculateResource()                   // It caches the result, which parallel filters would otherwise race to do.
			foreign[to] = append(slices.Clone(foreign[to]), info)
		}
		byNode.Store(&foreign)
		if from != "" && from != to {
			// This is how the scheduler announces the end of one of its own nominations.
			sched.SchedulingQueue.MoveAllToActiveOrBackoffQueue(klog.FromContext(ctx), kubeframework.EventAssignedPodDelete, before, nil, nil)
		}
	})
	return err
}
