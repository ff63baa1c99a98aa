package registry

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/super-scheduling/super-scheduling/internal/schedulerplugins"
	batchplugin "github.com/super-scheduling/super-scheduling/pkg/batch/plugin"
)

// SchedulerPluginsOf returns the names of scheduler-plugins' plugins that a profile enables at any extension point, sorted.
func SchedulerPluginsOf(set *config.Plugins) []string {
	enabled := slices.Concat(set.Names(), namesOf(set.MultiPoint.Enabled))
	return slices.DeleteFunc(slices.Sorted(maps.Keys(schedulerplugins.Plugins)), func(name string) bool { return !slices.Contains(enabled, name) })
}

// IgnoredByGangs returns the scoring plugins of a profile that have no say in where its gangs go.
func IgnoredByGangs(set *config.Plugins) []string {
	if !Enabled(set, set.Permit, batchplugin.GangName) {
		return nil
	}
	return slices.DeleteFunc(SchedulerPluginsOf(set), func(name string) bool {
		return !schedulerplugins.Plugins[name].Scores || !Enabled(set, set.Score, name)
	})
}

// preemptorsOf returns the plugins, other than Gang, that preempt in a profile.
func preemptorsOf(set *config.Plugins) []string {
	preemptors := slices.DeleteFunc(SchedulerPluginsOf(set), func(name string) bool { return !schedulerplugins.Plugins[name].Preempts })
	return slices.DeleteFunc(append(preemptors, names.DefaultPreemption), func(name string) bool { return !Enabled(set, set.PostFilter, name) })
}

// checkBesideGang rejects those of scheduler-plugins' plugins that would work against Gang.
func checkBesideGang(set *config.Plugins) error {
	if !Enabled(set, set.Permit, batchplugin.GangName) {
		return nil
	}
	for _, name := range SchedulerPluginsOf(set) {
		var reason string
		switch {
		case name == schedulerplugins.Coscheduling:
			reason = "each would hold the pods of a PodGroup and release them by its own rules. Gang reads Coscheduling's PodGroups too"
		case slices.Contains(preemptorsOf(set), name):
			reason = "its preemption would take gangs below their minimum"
		case name == schedulerplugins.CapacityScheduling, name == schedulerplugins.NetworkOverhead && Enabled(set, set.Filter, name):
			reason = "a gang's plan does not ask it, so it could reject members of a gang that has started"
		default:
			continue
		}
		return fmt.Errorf("%s cannot be combined with %s, because %s: remove one of them", name, batchplugin.GangName, reason)
	}
	return nil
}

// checkQueueSort rejects a second queue sorter. kube-scheduler does too, but names neither the plugins nor the fix.
func checkQueueSort(set *config.Plugins) error {
	theirs := slices.DeleteFunc(SchedulerPluginsOf(set), func(name string) bool { return !schedulerplugins.Plugins[name].Sorts })
	sorters := slices.DeleteFunc(slices.Concat([]string{names.PrioritySort, batchplugin.GangName}, theirs), func(name string) bool {
		return !Enabled(set, set.QueueSort, name)
	})
	if len(sorters) < 2 {
		return nil
	}
	return fmt.Errorf("%s each sort the queue, and only one plugin can: add all but one to queueSort.disabled", strings.Join(sorters, " and "))
}

// checkSchedulerPluginsArgs validates the arguments of those of scheduler-plugins' plugins that a profile enables.
func checkSchedulerPluginsArgs(profile config.KubeSchedulerProfile) error {
	enabled := SchedulerPluginsOf(profile.Plugins)
	for _, pluginConfig := range profile.PluginConfig {
		if !slices.Contains(enabled, pluginConfig.Name) {
			continue
		}
		if err := schedulerplugins.ValidateArgs(pluginConfig.Args); err != nil {
			return fmt.Errorf("the args of %s: %w", pluginConfig.Name, err)
		}
	}
	return nil
}
