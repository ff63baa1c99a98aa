package framework

import (
	"fmt"

	fwk "k8s.io/kube-scheduler/framework"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
)

// ProfileOf returns the profile behind a handle. Unlike the handle, it can list the PreEnqueue plugins and run the PreFilter ones.
func ProfileOf(handle fwk.Handle) (kubeframework.Framework, error) {
	profile, ok := handle.(kubeframework.Framework)
	if !ok {
		return nil, fmt.Errorf("want a handle that is a framework.Framework, got %T", handle)
	}
	return profile, nil
}

// SimulatedSnapshot takes the place of the scheduler's snapshot for plugins that run on a simulated cluster.
type SimulatedSnapshot interface {
	// Scheduler returns the handle of the profile that is simulated, or nil outside a scheduler.
	Scheduler() fwk.Handle
}

// SchedulerOf returns the handle that shows the real cluster, for a plugin that may have been built for a simulation.
func SchedulerOf(handle fwk.Handle) fwk.Handle {
	if snapshot, ok := handle.SnapshotSharedLister().(SimulatedSnapshot); ok && snapshot.Scheduler() != nil {
		return snapshot.Scheduler()
	}
	return handle
}
