// Package gang is the scheduler plugin that binds a PodGroup's minMember pods together, or none of them.
//
// The first member to be tried plans the whole gang on a copy of the snapshot. Only if all fit is anything
// reserved: each member then goes to its planned node, and waits at Permit for the last. A gang that does
// not fit reserves nothing. Its verdict answers for its other members until something changes.
package gang

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	policylisters "k8s.io/client-go/listers/policy/v1"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/utils/clock"

	"github.com/super-scheduling/super-scheduling/apis/config"
	"github.com/super-scheduling/super-scheduling/apis/config/validation"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	batchcache "github.com/super-scheduling/super-scheduling/pkg/batch/cache"
)

// Name is the plugin's name in a KubeSchedulerConfiguration.
const Name = "Gang"

// Factory builds the plugin for each profile of one scheduler. They share what they know of gangs.
type Factory struct {
	Roster *batchcache.Shared
	// Profiles are the scheduler's, defaulted. A handle does not tell its plugins' arguments, which a plan needs.
	Profiles []schedulerconfig.KubeSchedulerProfile
	// Filters are the plugins beyond the built-in ones that a plan obeys, if the profile enables them.
	Filters frameworkruntime.Registry

	gangs *gangs
}

// Gang is the plugin.
type Gang struct {
	*gangs
	handle  fwk.Handle
	planner *simulator.Planner
	// stock preempts for pods that need no plan.
	stock   *defaultpreemption.DefaultPreemption
	budgets policylisters.PodDisruptionBudgetLister
	timeout time.Duration
}

var (
	_ fwk.QueueSortPlugin   = &Gang{}
	_ fwk.PreEnqueuePlugin  = &Gang{}
	_ fwk.EnqueueExtensions = &Gang{}
	_ fwk.PreFilterPlugin   = &Gang{}
	_ fwk.FilterPlugin      = &Gang{}
	_ fwk.PostFilterPlugin  = &Gang{}
	_ fwk.ReservePlugin     = &Gang{}
	_ fwk.PermitPlugin      = &Gang{}
	_ fwk.SignPlugin        = &Gang{}
)

// Name implements [fwk.Plugin].
func (*Gang) Name() string { return Name }

// New builds the plugin. It fails if PodGroups cannot be read.
func (f *Factory) New(ctx context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	args, ok := object.(*config.GangArgs)
	if !ok {
		return nil, fmt.Errorf("want args of type GangArgs, got %T: import apis/config/scheme", object)
	}
	if err := validation.ValidateGangArgs(field.NewPath("args"), args); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(f.Profiles, func(p schedulerconfig.KubeSchedulerProfile) bool { return p.SchedulerName == handle.ProfileName() })
	if i < 0 {
		return nil, fmt.Errorf("the factory was not given the profile %s", handle.ProfileName())
	}
	roster, err := f.Roster.Roster(ctx, handle)
	if err != nil {
		return nil, err
	}
	if f.gangs == nil {
		f.gangs, err = newGangs(ctx, roster, handle, clock.RealClock{})
		if err != nil {
			return nil, err
		}
	}
	f.gangs.schedulers.Insert(handle.ProfileName())
	pl := &Gang{
		gangs: f.gangs, handle: handle, timeout: time.Duration(args.ScheduleTimeoutSeconds) * time.Second,
		budgets: handle.SharedInformerFactory().Policy().V1().PodDisruptionBudgets().Lister(),
	}
	pl.planner, err = simulator.NewPlanner(ctx, handle, f.Profiles[i], f.Filters)
	if err != nil {
		return nil, err
	}
	pl.stock, err = pl.newStockPreemption(ctx)
	return pl, err
}
