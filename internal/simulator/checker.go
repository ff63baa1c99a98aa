// Package simulator answers one question: would this pod run there? It asks Kubernetes' own filter
// plugins, over a view of the cluster to which pods can be added and removed at will.
//
// It does not book unbound volumes or devices, and does not ask scheduler extenders.
package simulator

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/dynamic-resource-allocation/resourceslice/tracker"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodevolumelimits"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
	"k8s.io/kubernetes/pkg/scheduler/util/assumecache"
)

// Resources are those that a Checker's informers list and watch, written as for `kubectl auth can-i`.
var Resources = []string{
	"pods", "nodes", "namespaces", "services", "replicationcontrollers", "persistentvolumes", "persistentvolumeclaims",
	"replicasets.apps", "statefulsets.apps",
	"storageclasses.storage.k8s.io", "csinodes.storage.k8s.io", "csidrivers.storage.k8s.io",
	"csistoragecapacities.storage.k8s.io", "volumeattachments.storage.k8s.io",
	"resourceclaims.resource.k8s.io", "resourceslices.resource.k8s.io", "deviceclasses.resource.k8s.io",
}

// Options choose the filters.
type Options struct {
	// Profiles are a scheduler's, defaulted. A pod is checked with the one of its schedulerName, and
	// otherwise with Kubernetes' default. Plugins that are neither built in nor in Plugins are left out.
	Profiles []config.KubeSchedulerProfile
	// Plugins are further plugins that the profiles may enable.
	Plugins frameworkruntime.Registry
}

// Checker holds the filter plugins. It is safe for concurrent use, but checks one pod at a time.
type Checker struct {
	defaultProfile kubeframework.Framework
	profiles       map[string]kubeframework.Framework

	mu sync.Mutex
	// lister is what the plugins read. It shows the cluster of the check that holds mu.
	lister lister
}

// New adds the informers of Resources to the factory, which the caller then starts. It writes nothing with the client.
func New(ctx context.Context, client kubernetes.Interface, factory informers.SharedInformerFactory, options Options) (*Checker, error) {
	metrics.Register()
	registry, err := withBuiltIn(options.Plugins)
	if err != nil {
		return nil, err
	}
	resources := factory.Resource().V1()
	devices, err := tracker.StartTracker(ctx, tracker.Options{SliceInformer: resources.ResourceSlices(), KubeClient: client})
	if err != nil {
		return nil, fmt.Errorf("tracking devices: %w", err)
	}
	claims := assumecache.NewAssumeCache(klog.FromContext(ctx), resources.ResourceClaims().Informer(), "ResourceClaim", "", nil)

	c := &Checker{profiles: map[string]kubeframework.Framework{}}
	shared := []frameworkruntime.Option{
		frameworkruntime.WithClientSet(client),
		frameworkruntime.WithInformerFactory(factory),
		frameworkruntime.WithSnapshotSharedLister(&c.lister),
		frameworkruntime.WithSharedDRAManager(dynamicresources.NewDRAManager(ctx, claims, devices, factory)),
		frameworkruntime.WithSharedCSIManager(nodevolumelimits.NewCSIManager(factory.Storage().V1().CSINodes().Lister())),
	}
	defaults, err := latest.Default()
	if err != nil {
		return nil, err
	}
	c.defaultProfile, err = frameworkruntime.NewFramework(ctx, registry, filtersOf(defaults.Profiles[0], registry), shared...)
	if err != nil {
		return nil, err
	}
	for _, profile := range options.Profiles {
		c.profiles[profile.SchedulerName], err = frameworkruntime.NewFramework(ctx, registry, filtersOf(profile, registry), shared...)
		if err != nil {
			return nil, fmt.Errorf("profile %s: %w", profile.SchedulerName, err)
		}
	}
	return c, nil
}

// NewBasic returns a Checker for a cluster of which only nodes, pods and namespaces can be read. It knows no
// volumes, devices or default spread constraints. It adds the informer of namespaces to the factory.
func NewBasic(ctx context.Context, factory informers.SharedInformerFactory) (*Checker, error) {
	metrics.Register()
	defaults, err := latest.Default()
	if err != nil {
		return nil, err
	}
	inTree, registry := plugins.NewInTreeRegistry(), frameworkruntime.Registry{}
	for _, name := range []string{
		names.PrioritySort, names.DefaultBinder, names.NodeUnschedulable, names.TaintToleration, names.NodeAffinity,
		names.NodePorts, names.NodeResourcesFit, names.PodTopologySpread, names.InterPodAffinity,
	} {
		registry[name] = inTree[name]
	}
	profile := filtersOf(defaults.Profiles[0], registry)
	profile.SchedulerName = "basic-fit" // Its runs are in the scheduler's metrics, under this profile.
	for _, plugin := range profile.PluginConfig {
		if args, ok := plugin.Args.(*config.PodTopologySpreadArgs); ok {
			args.DefaultingType = config.ListDefaulting
		}
	}
	c := &Checker{}
	c.defaultProfile, err = frameworkruntime.NewFramework(ctx, registry, profile,
		frameworkruntime.WithInformerFactory(factory), frameworkruntime.WithSnapshotSharedLister(&c.lister))
	return c, err
}

// withBuiltIn adds Kubernetes' plugins to some of ours. It leaves out preemption, which a simulation never runs.
func withBuiltIn(ours frameworkruntime.Registry) (frameworkruntime.Registry, error) {
	registry := plugins.NewInTreeRegistry()
	delete(registry, names.DefaultPreemption)
	return registry, registry.Merge(ours)
}

// filtersOf reduces a profile to the PreFilter and Filter plugins that the registry has, plus the QueueSort and Bind plugins that every framework needs.
func filtersOf(profile config.KubeSchedulerProfile, registry frameworkruntime.Registry) *config.KubeSchedulerProfile {
	only := func(name string) config.PluginSet {
		return config.PluginSet{Enabled: []config.Plugin{{Name: name}}, Disabled: []config.Plugin{{Name: "*"}}}
	}
	profile.Plugins = &config.Plugins{
		MultiPoint: known(profile.Plugins.MultiPoint, registry),
		PreFilter:  known(profile.Plugins.PreFilter, registry),
		Filter:     known(profile.Plugins.Filter, registry),
		QueueSort:  only(names.PrioritySort),
		Bind:       only(names.DefaultBinder),
	}
	return &profile
}

func known(set config.PluginSet, registry frameworkruntime.Registry) config.PluginSet {
	set.Enabled = slices.DeleteFunc(slices.Clone(set.Enabled), func(p config.Plugin) bool { return registry[p.Name] == nil })
	return set
}
