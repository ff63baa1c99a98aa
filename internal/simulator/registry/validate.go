package registry

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	ourconfig "github.com/super-scheduling/super-scheduling/apis/config"
	"github.com/super-scheduling/super-scheduling/apis/config/validation"
	"github.com/super-scheduling/super-scheduling/internal/schedulerplugins"
	batchplugin "github.com/super-scheduling/super-scheduling/pkg/batch/plugin"
	"github.com/super-scheduling/super-scheduling/pkg/multicluster"
	"github.com/super-scheduling/super-scheduling/pkg/nputopology"
	"github.com/super-scheduling/super-scheduling/pkg/topologyscheduling"
)

// Validate rejects a configuration that kube-scheduler would accept and then get wrong.
func Validate(c *config.KubeSchedulerConfiguration) error {
	known := plugins.NewInTreeRegistry()
	if err := known.Merge(ForScheduler()); err != nil {
		return err
	}
	for i, profile := range c.Profiles {
		for j, pluginConfig := range profile.PluginConfig {
			if err := checkName(known, pluginConfig.Name); err != nil {
				return fmt.Errorf("profiles[%d].pluginConfig[%d].name: %w", i, j, err)
			}
		}
		set := profile.Plugins
		for _, name := range slices.Concat(set.Names(), namesOf(set.MultiPoint.Enabled)) {
			if err := checkName(known, name); err != nil {
				return fmt.Errorf("profiles[%d].plugins: %w", i, err)
			}
		}
		if Enabled(set, set.PreFilter, topologyscheduling.Name) != Enabled(set, set.Filter, topologyscheduling.Name) {
			return fmt.Errorf("profiles[%d].plugins: enable %s at both preFilter and filter, or at multiPoint", i, topologyscheduling.Name)
		}
		if err := cmp.Or(checkContradictions(set), checkBesideGang(set), checkBatch(set), checkQueueSort(set), checkOrder(set)); err != nil {
			return fmt.Errorf("profiles[%d].plugins: %w", i, err)
		}
		if err := checkSchedulerPluginsArgs(profile); err != nil {
			return fmt.Errorf("profiles[%d].pluginConfig: %w", i, err)
		}
		if err := checkMembers(profile); err != nil {
			return fmt.Errorf("profiles[%d]: %s: %w", i, multicluster.Name, err)
		}
	}
	return nil
}

// checkName rejects a plugin that is neither in the registry nor among those that the scheduler has from scheduler-plugins.
func checkName(known frameworkruntime.Registry, name string) error {
	_, isTheirs := schedulerplugins.Plugins[name]
	switch {
	case known[name] != nil || isTheirs:
		return nil
	case slices.Contains(schedulerplugins.Missing, name):
		return fmt.Errorf("scheduler-plugins' %s is not built into this scheduler: remove it, or keep their scheduler for the pods that need it", name)
	}
	return fmt.Errorf("there is no plugin %q: correct the spelling or remove it", name)
}

func checkBatch(set *config.Plugins) error {
	for _, name := range []string{batchplugin.GangName, batchplugin.FairQueueName, nputopology.Name} {
		if slices.Contains(set.Names(), name) && !slices.Contains(namesOf(set.MultiPoint.Enabled), name) {
			return fmt.Errorf("%s works only as a whole: add it to multiPoint.enabled", name)
		}
	}
	switch {
	case !Enabled(set, set.Permit, batchplugin.GangName):
		return nil
	case Enabled(set, set.PostFilter, names.DefaultPreemption):
		return fmt.Errorf("%s would take gangs below their minimum, and %s preempts in its place: add it to multiPoint.disabled", names.DefaultPreemption, batchplugin.GangName)
	case Enabled(set, set.QueueSort, names.PrioritySort) && Enabled(set, set.QueueSort, batchplugin.GangName):
		return fmt.Errorf("%s sorts the queue: add %s to multiPoint.disabled", batchplugin.GangName, names.PrioritySort)
	case Enabled(set, set.Filter, multicluster.Name):
		return fmt.Errorf("%s cannot plan for member clusters: remove it or %s", batchplugin.GangName, multicluster.Name)
	}
	return nil
}

// checkContradictions rejects one of our plugins that is disabled where it is enabled. kube-scheduler would run it.
func checkContradictions(set *config.Plugins) error {
	for _, name := range namesOf(set.MultiPoint.Disabled) {
		if ForScheduler()[name] != nil && slices.Contains(namesOf(set.MultiPoint.Enabled), name) {
			return fmt.Errorf("%s is in both multiPoint.enabled and multiPoint.disabled, and would run: remove it from one", name)
		}
	}
	return nil
}

// checkOrder makes sure that a queue can reject a pod before its gang is planned, and that preemption is the last PostFilter plugin.
func checkOrder(set *config.Plugins) error {
	type orderRule struct {
		point       string
		plugins     config.PluginSet
		first, then string
	}
	rules := []orderRule{
		{"preFilter", set.PreFilter, batchplugin.FairQueueName, batchplugin.GangName},
		{"postFilter", set.PostFilter, topologyscheduling.Name, batchplugin.GangName},
		{"postFilter", set.PostFilter, nputopology.Name, batchplugin.GangName},
	}
	for _, preemptor := range preemptorsOf(set) {
		rules = append(rules, orderRule{"postFilter", set.PostFilter, nputopology.Name, preemptor})
	}
	for _, rule := range rules {
		order := namesOf(slices.Concat(rule.plugins.Enabled, set.MultiPoint.Enabled))
		if Enabled(set, rule.plugins, rule.first) && Enabled(set, rule.plugins, rule.then) && slices.Index(order, rule.first) > slices.Index(order, rule.then) {
			return fmt.Errorf("%s must run before %s: list it earlier in multiPoint.enabled, or first in %s.enabled", rule.first, rule.then, rule.point)
		}
	}
	return nil
}

func checkMembers(profile config.KubeSchedulerProfile) error {
	set := profile.Plugins
	i := slices.IndexFunc(profile.PluginConfig, func(c config.PluginConfig) bool { return c.Name == multicluster.Name })
	if i < 0 {
		return nil
	}
	args, ok := profile.PluginConfig[i].Args.(*ourconfig.MultiClusterSchedulingArgs)
	if !ok {
		return errors.New("its pluginConfig needs args")
	}
	if !Enabled(set, set.Filter, multicluster.Name) {
		return errors.New("it has args, but is not enabled: add it to plugins.filter.enabled, or remove them")
	}
	errs := []error{validation.ValidateMultiClusterSchedulingArgs(field.NewPath("args"), args)}
	if errs[0] != nil {
		return errs[0]
	}
	for _, name := range args.HostFilters {
		if Enabled(set, set.Filter, name) || !Enabled(set, set.PreFilter, name) {
			errs = append(errs, fmt.Errorf("args.hostFilters has %s, so disable that at filter and keep it at preFilter", name))
		}
	}
	return errors.Join(errs...)
}

// Enabled tells whether a plugin runs at an extension point that it implements.
func Enabled(all *config.Plugins, point config.PluginSet, name string) bool {
	has := func(list []config.Plugin, name string) bool { return slices.Contains(namesOf(list), name) }
	return has(point.Enabled, name) || (has(all.MultiPoint.Enabled, name) && !has(point.Disabled, name) && !has(point.Disabled, "*"))
}

func namesOf(list []config.Plugin) []string {
	names := make([]string, len(list))
	for i, plugin := range list {
		names[i] = plugin.Name
	}
	return names
}
