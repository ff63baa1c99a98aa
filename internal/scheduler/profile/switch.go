// Package profile makes a running scheduler follow the profile of the cluster's Scheduler object.
//
// No restart is needed. Each scheduling cycle runs on a wrapper of its profile's framework that applies the current
// settings, so the queue, the caches, the plugins' state and the lease all survive a switch.
package profile

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/clusterconfig"
	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned"
)

const firstReadTimeout = 20 * time.Second

// settings are the part of the object that a scheduler applies, with defaults filled in.
type settings struct {
	profile v1alpha1.SchedulerProfile
	devices v1alpha1.Enablement
}

func settingsOf(object *v1alpha1.Scheduler) settings {
	var spec v1alpha1.SchedulerSpec
	if object != nil {
		spec = object.Spec
	}
	return settings{cmp.Or(spec.Profile, v1alpha1.LowNodeUtilization), cmp.Or(spec.ProfileCustomizations.DynamicResourceAllocation, v1alpha1.Enabled)}
}

type switcher struct {
	// object is the current Scheduler object, or nil.
	object  atomic.Pointer[v1alpha1.Scheduler]
	changed informer.Signal    // raised for each version of the object
	scorers map[string]scorers // by scheduler name
}

// Attach makes a scheduler, built from profiles and not yet running, follow the Scheduler object. It returns the context to run the scheduler with.
// It waits for the first read of the object, so that no pod is scheduled with the wrong settings after a restart.
func Attach(ctx context.Context, sched *scheduler.Scheduler, profiles []config.KubeSchedulerProfile, client versioned.Interface) (context.Context, error) {
	s := &switcher{changed: informer.NewSignal(), scorers: map[string]scorers{}}
	for _, profile := range profiles {
		s.scorers[profile.SchedulerName] = newScorers(profile, sched.Profiles[profile.SchedulerName])
	}
	names := slices.Sorted(maps.Keys(sched.Profiles))
	// Only the leader reports, because only it schedules.
	framework.OnLeading(sched, func() { s.keepReporting(ctx, client, names) })
	logger := klog.FromContext(ctx)
	reading, hasRead := context.WithTimeout(ctx, firstReadTimeout)
	defer hasRead()
	go clusterconfig.Follow(ctx, client, func(object *v1alpha1.Scheduler) {
		before, now := settingsOf(s.object.Swap(object)), settingsOf(object)
		if before != now {
			logger.Info("Switched", "profile", now.profile, "dynamicResourceAllocation", now.devices)
		}
		if before.devices != now.devices {
			sched.SchedulingQueue.MoveAllToActiveOrBackoffQueue(logger, kubeframework.EventForceActivate, nil, nil, nil)
		}
		s.changed.Raise()
		hasRead()
	})
	<-reading.Done()
	if errors.Is(reading.Err(), context.DeadlineExceeded) {
		logger.Error(nil, "The cluster-wide settings cannot be read yet, so scheduling starts on the configuration file")
	}
	return framework.SetView(ctx, sched, s.view), ctx.Err()
}

// view wraps a profile in the current settings. With the default settings, the result filters and scores as the profile does.
func (s *switcher) view(name string, profile kubeframework.Framework) kubeframework.Framework {
	now, scorers := settingsOf(s.object.Load()), s.scorers[name]
	switch {
	case now.profile == v1alpha1.HighNodeUtilization:
		profile = packing{&rescored{Framework: profile, scorer: scorers.packer}, scorers.spreadsByDefault}
	case now.profile == v1alpha1.NoScoring:
		profile = unscored{profile}
	case scorers.configured != nil:
		profile = &rescored{Framework: profile, scorer: scorers.configured}
	}
	if now.devices == v1alpha1.Disabled {
		profile = &withoutDevices{Framework: profile}
	}
	return profile
}
