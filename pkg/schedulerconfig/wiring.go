package schedulerconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	ourconfig "github.com/super-scheduling/super-scheduling/apis/config"
	"github.com/super-scheduling/super-scheduling/apis/config/validation"
	"github.com/super-scheduling/super-scheduling/pkg/batch/live"
	"github.com/super-scheduling/super-scheduling/pkg/fairqueue"
	"github.com/super-scheduling/super-scheduling/pkg/gang"
	"github.com/super-scheduling/super-scheduling/pkg/multicluster"
	"github.com/super-scheduling/super-scheduling/pkg/nputopology"
	"github.com/super-scheduling/super-scheduling/pkg/topologyscheduling"
)

// Plugins returns our scheduler plugins, for one scheduler. Gang can be built only for the profiles that are given.
func Plugins(profiles ...config.KubeSchedulerProfile) frameworkruntime.Registry {
	roster := &live.Shared{}
	planned := frameworkruntime.Registry{topologyscheduling.Name: topologyscheduling.New, nputopology.Name: new(nputopology.Factory).New}
	all := frameworkruntime.Registry{
		multicluster.Name: new(multicluster.Members).New,
		fairqueue.Name:    (&fairqueue.Factory{Roster: roster}).New,
		gang.Name:         (&gang.Factory{Roster: roster, Profiles: profiles, Filters: planned}).New,
	}
	maps.Copy(all, planned)
	return all
}

// Filters returns those of our plugins that decide whether a pod fits on a node, for whoever plans outside the scheduler.
// Members builds the check of member clusters. The other plugins decide which pod goes first, or to which domain.
func Filters(members frameworkruntime.PluginFactory) frameworkruntime.Registry {
	return frameworkruntime.Registry{multicluster.Name: members, nputopology.Name: (&nputopology.Factory{ChecksOnly: true}).New}
}

// checkWiring refuses what kube-scheduler would accept and then get wrong.
func checkWiring(c *config.KubeSchedulerConfiguration) error {
	known := plugins.NewInTreeRegistry()
	if err := known.Merge(Plugins()); err != nil {
		return err
	}
	for i, profile := range c.Profiles {
		for j, pluginConfig := range profile.PluginConfig {
			if known[pluginConfig.Name] == nil {
				return fmt.Errorf("profiles[%d].pluginConfig[%d].name: there is no plugin %q: correct the spelling or remove it", i, j, pluginConfig.Name)
			}
		}
		set := profile.Plugins
		for _, name := range slices.Concat(set.Names(), namesOf(set.MultiPoint.Enabled)) {
			if known[name] == nil {
				return fmt.Errorf("profiles[%d].plugins: there is no plugin %q: correct the spelling or remove it", i, name)
			}
		}
		if enabled(set, set.PreFilter, topologyscheduling.Name) != enabled(set, set.Filter, topologyscheduling.Name) {
			return fmt.Errorf("profiles[%d].plugins: enable %s at both preFilter and filter, or at multiPoint", i, topologyscheduling.Name)
		}
		if err := cmp.Or(checkContradictions(set), checkBatch(set), checkOrder(set)); err != nil {
			return fmt.Errorf("profiles[%d].plugins: %w", i, err)
		}
		if err := checkMembers(profile); err != nil {
			return fmt.Errorf("profiles[%d]: %s: %w", i, multicluster.Name, err)
		}
	}
	return nil
}

func checkBatch(set *config.Plugins) error {
	for _, name := range []string{gang.Name, fairqueue.Name, nputopology.Name} {
		if slices.Contains(set.Names(), name) && !slices.Contains(namesOf(set.MultiPoint.Enabled), name) {
			return fmt.Errorf("%s works only as a whole: add it to multiPoint.enabled", name)
		}
	}
	switch {
	case !enabled(set, set.Permit, gang.Name):
		return nil
	case enabled(set, set.PostFilter, names.DefaultPreemption):
		return fmt.Errorf("%s would take gangs below their minimum, and %s preempts in its place: add it to multiPoint.disabled", names.DefaultPreemption, gang.Name)
	case enabled(set, set.QueueSort, names.PrioritySort) && enabled(set, set.QueueSort, gang.Name):
		return fmt.Errorf("%s sorts the queue: add %s to multiPoint.disabled", gang.Name, names.PrioritySort)
	case enabled(set, set.Filter, multicluster.Name):
		return fmt.Errorf("%s cannot plan for member clusters: remove it or %s", gang.Name, multicluster.Name)
	}
	return nil
}

// checkContradictions refuses one of our plugins that is disabled where it is enabled. kube-scheduler would run it.
func checkContradictions(set *config.Plugins) error {
	for _, name := range namesOf(set.MultiPoint.Disabled) {
		if Plugins()[name] != nil && slices.Contains(namesOf(set.MultiPoint.Enabled), name) {
			return fmt.Errorf("%s is in both multiPoint.enabled and multiPoint.disabled, and would run: remove it from one", name)
		}
	}
	return nil
}

// checkOrder wants a queue to refuse a pod before its gang is planned, and every other plugin to have its say before a pod preempts.
func checkOrder(set *config.Plugins) error {
	for _, rule := range []struct {
		point       string
		plugins     config.PluginSet
		first, then string
	}{
		{"preFilter", set.PreFilter, fairqueue.Name, gang.Name},
		{"postFilter", set.PostFilter, topologyscheduling.Name, gang.Name},
		{"postFilter", set.PostFilter, nputopology.Name, gang.Name},
		{"postFilter", set.PostFilter, nputopology.Name, names.DefaultPreemption},
	} {
		order := namesOf(slices.Concat(rule.plugins.Enabled, set.MultiPoint.Enabled))
		if enabled(set, rule.plugins, rule.first) && enabled(set, rule.plugins, rule.then) && slices.Index(order, rule.first) > slices.Index(order, rule.then) {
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
	if !enabled(set, set.Filter, multicluster.Name) {
		return errors.New("it has args, but is not enabled: add it to plugins.filter.enabled, or remove them")
	}
	errs := []error{validation.ValidateMultiClusterSchedulingArgs(field.NewPath("args"), args)}
	if errs[0] != nil {
		return errs[0]
	}
	for _, name := range args.HostFilters {
		if enabled(set, set.Filter, name) || !enabled(set, set.PreFilter, name) {
			errs = append(errs, fmt.Errorf("args.hostFilters has %s, so disable that at filter and keep it at preFilter", name))
		}
	}
	return errors.Join(errs...)
}

// Warnings returns what is allowed in a configuration, but seldom meant.
func (c *Configuration) Warnings() []string {
	var warnings []string
	for _, profile := range c.Profiles {
		set := profile.Plugins
		if enabled(set, set.Filter, topologyscheduling.Name) && !enabled(set, set.PreEnqueue, topologyscheduling.Name) {
			warnings = append(warnings, fmt.Sprintf("Profile %s does not enable %s at preEnqueue, so pods that are created together "+
				"with their policy, and do not name it by label, may be placed before it is seen", profile.SchedulerName, topologyscheduling.Name))
		}
		off := slices.DeleteFunc(
			[]string{names.NodeUnschedulable, names.TaintToleration, names.NodeAffinity, names.NodeResourcesFit, names.VolumeBinding},
			func(name string) bool { return enabled(set, set.Filter, name) })
		if len(off) > 0 {
			warnings = append(warnings, fmt.Sprintf("Profile %s turns off built-in filters, among them %v, so it binds pods to nodes "+
				"that cannot run them. Remove them, or \"*\", from plugins.filter.disabled", profile.SchedulerName, off))
		}
	}
	if len(c.SchedulersWith(topologyscheduling.Name)) == 0 {
		warnings = append(warnings, "No profile enables "+topologyscheduling.Name+", so policies are ignored. Add it to plugins.multiPoint.enabled")
	}
	lease := c.LeaderElection
	replacesStock := slices.ContainsFunc(c.Profiles, func(p config.KubeSchedulerProfile) bool { return p.SchedulerName == corev1.DefaultSchedulerName })
	if lease.LeaderElect && !replacesStock &&
		lease.ResourceNamespace == metav1.NamespaceSystem && lease.ResourceName == schedulerv1.SchedulerDefaultLockObjectName {
		warnings = append(warnings, "Leader election uses kube-scheduler's own lease, so only one of the two can schedule. "+
			"If both run, set leaderElection.resourceName")
	}
	return warnings
}

// SchedulersWith returns the names of the profiles that filter with a plugin.
func (c *Configuration) SchedulersWith(plugin string) []string {
	var schedulers []string
	for _, profile := range c.Profiles {
		if enabled(profile.Plugins, profile.Plugins.Filter, plugin) {
			schedulers = append(schedulers, profile.SchedulerName)
		}
	}
	return schedulers
}

// enabled tells whether a plugin runs at an extension point that it implements.
func enabled(all *config.Plugins, point config.PluginSet, name string) bool {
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
