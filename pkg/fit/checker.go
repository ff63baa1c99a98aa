// Package fit answers one question: would this pod run there? It asks Kubernetes' own filter
// plugins, over a view of the cluster to which pods can be added and removed at will.
//
// It does not book unbound volumes or devices, and does not ask scheduler extenders.
package fit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/dynamic-resource-allocation/resourceslice/tracker"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	"k8s.io/kubernetes/pkg/scheduler/framework"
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
	stock    framework.Framework
	profiles map[string]framework.Framework

	mu sync.Mutex
	// lister is what the plugins read. It shows the cluster of the check that holds mu.
	lister lister
}

// New adds the informers of Resources to the factory, which the caller then starts. It writes nothing with the client.
func New(ctx context.Context, client kubernetes.Interface, factory informers.SharedInformerFactory, options Options) (*Checker, error) {
	metrics.Register()
	registry := plugins.NewInTreeRegistry()
	delete(registry, names.DefaultPreemption)
	if err := registry.Merge(options.Plugins); err != nil {
		return nil, err
	}
	resources := factory.Resource().V1()
	devices, err := tracker.StartTracker(ctx, tracker.Options{SliceInformer: resources.ResourceSlices(), KubeClient: client})
	if err != nil {
		return nil, fmt.Errorf("tracking devices: %w", err)
	}
	claims := assumecache.NewAssumeCache(klog.FromContext(ctx), resources.ResourceClaims().Informer(), "ResourceClaim", "", nil)

	c := &Checker{profiles: map[string]framework.Framework{}}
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
	if c.stock, err = frameworkruntime.NewFramework(ctx, registry, filtersOf(defaults.Profiles[0], registry), shared...); err != nil {
		return nil, err
	}
	for _, profile := range options.Profiles {
		if c.profiles[profile.SchedulerName], err = frameworkruntime.NewFramework(ctx, registry, filtersOf(profile, registry), shared...); err != nil {
			return nil, fmt.Errorf("profile %s: %w", profile.SchedulerName, err)
		}
	}
	return c, nil
}

// filtersOf keeps the known plugins of a profile's filter points, and the two others that every framework must have.
func filtersOf(profile config.KubeSchedulerProfile, registry frameworkruntime.Registry) *config.KubeSchedulerProfile {
	known := func(set config.PluginSet) config.PluginSet {
		set.Enabled = slices.DeleteFunc(slices.Clone(set.Enabled), func(p config.Plugin) bool { return registry[p.Name] == nil })
		return set
	}
	only := func(name string) config.PluginSet {
		return config.PluginSet{Enabled: []config.Plugin{{Name: name}}, Disabled: []config.Plugin{{Name: "*"}}}
	}
	profile.Plugins = &config.Plugins{
		MultiPoint: known(profile.Plugins.MultiPoint),
		PreFilter:  known(profile.Plugins.PreFilter),
		Filter:     known(profile.Plugins.Filter),
		QueueSort:  only(names.PrioritySort),
		Bind:       only(names.DefaultBinder),
	}
	return &profile
}

// Result is the outcome of a search.
type Result struct {
	// Node is the first node that fits, or nil.
	Node *corev1.Node
	// Tried counts the nodes that did not fit, and Reasons how many gave each reason.
	Tried   int
	Reasons map[string]int
}

// String says why no node fits: "0/2 nodes fit: 2 Insufficient cpu".
func (r Result) String() string {
	switch {
	case r.Node != nil:
		return "fits on " + r.Node.Name
	case r.Tried == 0:
		return "no nodes"
	}
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(r.Reasons)) {
		reasons = append(reasons, fmt.Sprintf("%d %s", r.Reasons[reason], reason))
	}
	return fmt.Sprintf("0/%d nodes fit: %s", r.Tried, strings.Join(reasons, ", "))
}

// Find returns the first of the wanted nodes on which a pod fits. A pod that
// is in the cluster should be removed from it first, or it competes with itself.
func (c *Checker) Find(ctx context.Context, cluster *Cluster, pod *corev1.Pod, wanted func(*corev1.Node) bool) (Result, error) {
	profile := c.profiles[pod.Spec.SchedulerName]
	if profile == nil {
		profile = c.stock
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lister.cluster = cluster
	defer func() { c.lister.cluster = nil }()

	// PreFilter runs for each search. Its AddPod extension would miss an added pod's anti-affinity.
	state := framework.NewCycleState()
	allowed, refusal, _ := profile.RunPreFilterPlugins(ctx, state, pod)
	result := Result{Reasons: map[string]int{}}
	for _, info := range cluster.infos {
		if !wanted(info.Node()) {
			continue
		}
		status := refusal
		if status.IsSuccess() {
			if allowed.AllNodes() || allowed.NodeNames.Has(info.Node().Name) {
				status = profile.RunFilterPlugins(ctx, state, pod, info)
			} else {
				status = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) are not among those that the pod names")
			}
		}
		switch {
		case status.IsSuccess():
			return Result{Node: info.Node()}, nil
		case !status.IsRejected():
			return Result{}, fmt.Errorf("checking pod %s on node %s: %w", klog.KObj(pod), info.Node().Name, status.AsError())
		}
		result.Tried++
		for _, reason := range status.Reasons() {
			result.Reasons[reason]++
		}
	}
	return result, nil
}
