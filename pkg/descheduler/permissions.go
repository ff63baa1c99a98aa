package descheduler

import (
	"slices"

	"sigs.k8s.io/descheduler/pkg/api"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/defaultevictor"

	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/internal/surge"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins/topologypolicy"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

// Permissions implements [app.Loop]. It asks only for what the policy needs, and in a dry run for no write.
func (d *Descheduler) Permissions() []preflight.Permission {
	watched := []string{"pods", "nodes"}
	var reads []preflight.Permission
	writes := []preflight.Permission{{Verb: "create", Resource: "pods/eviction"}, {Verb: "create", Resource: "events.events.k8s.io"}}
	if d.plans() {
		watched = append(append(watched, simulator.Resources...), budgets)
	}
	if d.surges() {
		watched, writes = append(watched, moves.SurgeResources...), append(writes, surge.Permissions...)
	}
	if d.uses(topologypolicy.Name) {
		writes = append(writes, placementcache.StatusPermissions("patch")...)
	}
	if d.loadArgs != nil {
		loadReads, loadWrites := d.loadPermissions()
		reads, writes = append(reads, loadReads...), append(writes, loadWrites...)
	}
	for _, args := range d.evictorArgs() {
		if needsBudgets(args) {
			watched = append(watched, budgets)
		}
		if needsPVCs(args) {
			watched = append(watched, "persistentvolumeclaims")
		}
		if args.NamespaceLabelSelector != nil {
			watched = append(watched, "namespaces")
		}
		if args.PriorityThreshold != nil && args.PriorityThreshold.Name != "" {
			reads = append(reads, preflight.Permission{Verb: "get", Resource: "priorityclasses.scheduling.k8s.io", Name: args.PriorityThreshold.Name})
		}
	}
	if d.usesMetricsServer() {
		reads = append(reads, preflight.Permission{Verb: "get", Resource: "nodes.metrics.k8s.io"}, preflight.Permission{Verb: "get", Resource: "pods.metrics.k8s.io"})
	}
	if prometheus := d.prometheus(); prometheus != nil && prometheus.AuthToken != nil {
		secret := prometheus.AuthToken.SecretReference
		reads = append(reads, preflight.Permission{Verb: "get", Resource: "secrets", Namespace: secret.Namespace, Name: secret.Name})
	}
	if d.options.DryRun {
		writes = nil
	}
	slices.Sort(watched)
	return slices.Concat(preflight.Watching(slices.Compact(watched)...), reads, writes)
}

const budgets = "poddisruptionbudgets.policy"

// evictorArgs returns the arguments of each profile's DefaultEvictor.
func (d *Descheduler) evictorArgs() []*defaultevictor.DefaultEvictorArgs {
	var all []*defaultevictor.DefaultEvictorArgs
	for _, profile := range d.policy.Profiles {
		for _, config := range profile.PluginConfigs {
			if args, ok := config.Args.(*defaultevictor.DefaultEvictorArgs); ok {
				all = append(all, args)
			}
		}
	}
	return all
}

func needsBudgets(args *defaultevictor.DefaultEvictorArgs) bool {
	return args.IgnorePodsWithoutPDB || slices.Contains(args.PodProtections.ExtraEnabled, defaultevictor.PodsWithoutPDB) //nolint:staticcheck // Users' files have it.
}

func needsPVCs(args *defaultevictor.DefaultEvictorArgs) bool {
	return args.PodProtections.Config != nil
}

func (d *Descheduler) usesMetricsServer() bool {
	return (d.policy.MetricsCollector != nil && d.policy.MetricsCollector.Enabled) ||
		slices.ContainsFunc(d.policy.MetricsProviders, func(p api.MetricsProvider) bool { return p.Source == api.KubernetesMetrics })
}
