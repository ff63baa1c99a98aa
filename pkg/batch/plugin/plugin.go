// Package plugin has the scheduler plugins Gang and FairQueue.
package plugin

import (
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/profile"

	batchcache "github.com/super-scheduling/super-scheduling/pkg/batch/cache"
	"github.com/super-scheduling/super-scheduling/pkg/fairqueue"
	"github.com/super-scheduling/super-scheduling/pkg/gang"
)

// The plugins' names.
const GangName, FairQueueName = gang.Name, fairqueue.Name

// Registry returns both.
func Registry(profiles []config.KubeSchedulerProfile, filters frameworkruntime.Registry) frameworkruntime.Registry {
	roster := &batchcache.Shared{}
	return frameworkruntime.Registry{FairQueueName: (&fairqueue.Factory{Roster: roster}).New, GangName: (&gang.Factory{Roster: roster, Profiles: profiles, Filters: filters}).New}
}

// Streamline is optional.
func Streamline(profiles profile.Map) { gang.Streamline(profiles) }
