// Package plugin has two scheduler plugins. Gang binds a PodGroup's minMember pods together, or none of them.
// FairQueue lets the pods of Volcano's PodGroups go in a fair order, and within their queue's capability.
//
// Both are thin (gang.go, fairqueue.go): they hand each extension point to one machine, which all profiles share.
// state.go has the states that a gang goes through, and queue.go the order in which waiting groups are served.
package plugin

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/profile"
	"k8s.io/utils/clock"

	ourconfig "github.com/super-scheduling/super-scheduling/apis/config"
	"github.com/super-scheduling/super-scheduling/apis/config/validation"
	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
	batchcache "github.com/super-scheduling/super-scheduling/pkg/batch/cache"
)

// The plugins' names in a KubeSchedulerConfiguration.
const (
	GangName      = "Gang"
	FairQueueName = "FairQueue"
)

// Registry returns both plugins, for one scheduler. Building either fails if PodGroups or Queues cannot be read.
//
// The profiles are the scheduler's, defaulted: a gang's plan needs the other plugins' arguments, which a handle does not give.
// The filters are the plugins beyond Kubernetes' own that a plan obeys, where a profile enables them.
func Registry(profiles []config.KubeSchedulerProfile, filters frameworkruntime.Registry) frameworkruntime.Registry {
	f := &factory{profiles: profiles, filters: filters}
	return frameworkruntime.Registry{GangName: f.newGang, FairQueueName: f.newFairQueue}
}

// Streamline saves the API server a write and a connection for each member of a large gang.
// Call it on a scheduler that is built and does not run yet. Gang is correct without it.
func Streamline(profiles profile.Map) { framework.StreamlinePermit(profiles, GangName, isMember) }

type factory struct {
	profiles []config.KubeSchedulerProfile
	filters  frameworkruntime.Registry
	machine  *machine
}

// start builds the machine when the first plugin is built.
func (f *factory) start(ctx context.Context, handle fwk.Handle) error {
	if f.machine != nil {
		return nil
	}
	if err := preflight.Check(ctx, handle.KubeConfig(), batchcache.Permissions()...); err != nil {
		return err
	}
	clients, err := batchcache.NewClients(handle.KubeConfig())
	if err != nil {
		return err
	}
	f.machine = newMachine(ctx, handle, clock.RealClock{})
	return f.machine.start(ctx, clients)
}

func (f *factory) newGang(ctx context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	args, ok := object.(*ourconfig.GangArgs)
	if !ok {
		return nil, fmt.Errorf("want args of type GangArgs, got %T: import apis/config/scheme", object)
	}
	if err := validation.ValidateGangArgs(field.NewPath("args"), args); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(f.profiles, func(p config.KubeSchedulerProfile) bool { return p.SchedulerName == handle.ProfileName() })
	if i < 0 {
		return nil, fmt.Errorf("the registry was not given the profile %s", handle.ProfileName())
	}
	if err := f.start(ctx, handle); err != nil {
		return nil, err
	}
	simulation, err := simulator.NewPlanner(ctx, handle, f.profiles[i], f.filters)
	if err != nil {
		return nil, err
	}
	f.machine.gangTimeouts[handle.ProfileName()] = time.Duration(args.ScheduleTimeoutSeconds) * time.Second
	// Queues are shared between profiles, so what one of them says about reclaim holds for all.
	f.machine.Update(func(index *batch.Index) { index.Reclaims = index.Reclaims || args.Reclaim })
	pl := &Gang{
		machine: f.machine, handle: handle, planner: planner{simulation}, preemptsWholeGangs: args.PreemptWholeGangs,
		disruptionBudgets: handle.SharedInformerFactory().Policy().V1().PodDisruptionBudgets().Lister(),
	}
	pl.defaultPreemption, err = pl.newDefaultPreemption(ctx)
	return pl, err
}

func (f *factory) newFairQueue(ctx context.Context, _ runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	profile, err := framework.ProfileOf(handle)
	if err != nil {
		return nil, err
	}
	if err := f.start(ctx, handle); err != nil {
		return nil, err
	}
	f.machine.enforcesQueues = true
	return &FairQueue{f.machine, profile}, nil
}

func isMember(pod *corev1.Pod) bool {
	_, member := batch.KeyOf(pod)
	return member
}
