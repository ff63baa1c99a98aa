// Package registry lists our scheduler plugins, and checks how a configuration combines them. No other package knows them all.
package registry

import (
	"maps"

	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/super-scheduling/super-scheduling/internal/schedulerplugins"
	batchplugin "github.com/super-scheduling/super-scheduling/pkg/batch/plugin"
	"github.com/super-scheduling/super-scheduling/pkg/multicluster"
	"github.com/super-scheduling/super-scheduling/pkg/nputopology"
	"github.com/super-scheduling/super-scheduling/pkg/topologyscheduling"
)

// ForScheduler returns our plugins for one scheduler. Its profiles share their state. Gang can be built only for the profiles that are given.
func ForScheduler(profiles ...config.KubeSchedulerProfile) frameworkruntime.Registry {
	// A gang's plan obeys these. It cannot cover member clusters.
	all := frameworkruntime.Registry{topologyscheduling.Name: new(topologyscheduling.Factory).New, nputopology.Name: new(nputopology.Factory).New}
	maps.Copy(all, batchplugin.Registry(profiles, maps.Clone(all)))
	all[multicluster.Name] = new(multicluster.MemberClusters).New
	return all
}

// ForSimulator returns the plugins that decide whether a pod fits on a node, for a process that plans outside the scheduler.
// The others decide which pod goes first, or to which domain. With nil for members, every member cluster is taken to have free capacity.
func ForSimulator(members *multicluster.MemberClusters) frameworkruntime.Registry {
	filters := frameworkruntime.Registry{
		multicluster.Name:                multicluster.NewBlindCheck,
		nputopology.Name:                 (&nputopology.Factory{ChecksOnly: true}).New,
		schedulerplugins.NetworkOverhead: schedulerplugins.NewNetworkOverheadCheck,
	}
	if members != nil {
		filters[multicluster.Name] = members.NewCheck
	}
	return filters
}
