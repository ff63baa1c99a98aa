package config

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/super-scheduling/super-scheduling/internal/schedulerplugins"
	"github.com/super-scheduling/super-scheduling/internal/simulator/registry"
	"github.com/super-scheduling/super-scheduling/pkg/topologyscheduling"
)

// Warnings describes the settings that are valid, but probably mistakes.
func (c *Configuration) Warnings() []string {
	var warnings []string
	for _, profile := range c.Profiles {
		set := profile.Plugins
		if registry.Enabled(set, set.Filter, topologyscheduling.Name) && !registry.Enabled(set, set.PreEnqueue, topologyscheduling.Name) {
			warnings = append(warnings, fmt.Sprintf("Profile %s does not enable %s at preEnqueue, so pods that are created together "+
				"with their policy, and do not name it by label, may be placed before it is seen", profile.SchedulerName, topologyscheduling.Name))
		}
		off := slices.DeleteFunc(
			[]string{names.NodeUnschedulable, names.TaintToleration, names.NodeAffinity, names.NodeResourcesFit, names.VolumeBinding},
			func(name string) bool { return registry.Enabled(set, set.Filter, name) })
		if len(off) > 0 {
			warnings = append(warnings, fmt.Sprintf("Profile %s turns off built-in filters, among them %v, so it binds pods to nodes "+
				"that cannot run them. Remove them, or \"*\", from plugins.filter.disabled", profile.SchedulerName, off))
		}
		if ignored := registry.IgnoredByGangs(set); len(ignored) > 0 {
			warnings = append(warnings, fmt.Sprintf("Profile %s scores with %v, which Gang does not ask when it chooses the nodes of a gang", profile.SchedulerName, ignored))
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

// SimulationWarnings describes where the scheduler may reject a pod for which a simulation with these profiles finds a node.
// Coscheduling is not among them: like Gang, it decides when a group starts, and not where its pods fit.
func (c *Configuration) SimulationWarnings() []string {
	var warnings []string
	for _, profile := range c.Profiles {
		if registry.Enabled(profile.Plugins, profile.Plugins.PreFilter, schedulerplugins.CapacityScheduling) {
			warnings = append(warnings, fmt.Sprintf("Profile %s has %s, but ElasticQuotas are not read here. "+
				"A pod that fits on a node may still wait for its quota", profile.SchedulerName, schedulerplugins.CapacityScheduling))
		}
	}
	return warnings
}

// SchedulersWith returns the names of the profiles that filter with a plugin.
func (c *Configuration) SchedulersWith(plugin string) []string {
	var schedulers []string
	for _, profile := range c.Profiles {
		if registry.Enabled(profile.Plugins, profile.Plugins.Filter, plugin) {
			schedulers = append(schedulers, profile.SchedulerName)
		}
	}
	return schedulers
}
