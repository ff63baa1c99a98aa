package multicluster

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// hostFilter is a built-in filter that assumes that each node is one machine, so it would admit only one of several anti-affine
// pods to a member cluster. The framework cannot disable a filter for some nodes, so the profile disables it for all and
// we run it ourselves. Our instance reads the state that the profile's instance wrote at PreFilter.
type hostFilter interface {
	fwk.FilterPlugin
	fwk.EnqueueExtensions
}

func newHostFilters(ctx context.Context, wanted []string, handle fwk.Handle) ([]hostFilter, error) {
	// Filter reads none of the arguments.
	args := map[string]runtime.Object{
		names.InterPodAffinity:  &schedulerconfig.InterPodAffinityArgs{},
		names.PodTopologySpread: &schedulerconfig.PodTopologySpreadArgs{DefaultingType: schedulerconfig.SystemDefaulting},
	}
	var filters []hostFilter
	for _, name := range wanted {
		plugin, err := plugins.NewInTreeRegistry()[name](ctx, args[name], handle)
		if err != nil {
			return nil, err
		}
		filters = append(filters, plugin.(hostFilter))
	}
	return filters, nil
}

// runHostFilters runs the filters unchanged on a real node. On a virtual node, it leaves per-machine rules to the member cluster.
func (pl *Plugin) runHostFilters(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, info fwk.NodeInfo, virtual bool) *fwk.Status {
	for _, filter := range pl.hostFilters {
		if state.GetSkipFilterPlugins().Has(filter.Name()) || (virtual && !appliesToVirtualNode(filter.Name(), pod, info.Node())) {
			continue
		}
		seen := info
		if virtual {
			seen = withoutHostname(info.Node())
		}
		if status := filter.Filter(ctx, state, pod, seen); !status.IsSuccess() {
			return status
		}
	}
	return nil
}

// appliesToVirtualNode tells whether to run a filter on a virtual node. It is false if the pod needs a topology
// label that only the member cluster's nodes have, because the filter would reject the node for lacking it.
func appliesToVirtualNode(filter string, pod *corev1.Pod, node *corev1.Node) bool {
	onlyInMemberCluster := func(key string) bool {
		_, labelled := node.Labels[key]
		return !labelled || key == corev1.LabelHostname
	}
	switch affinity := pod.Spec.Affinity; filter {
	case names.InterPodAffinity:
		return affinity == nil || affinity.PodAffinity == nil || !slices.ContainsFunc(affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
			func(term corev1.PodAffinityTerm) bool { return onlyInMemberCluster(term.TopologyKey) })
	case names.PodTopologySpread:
		return !slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool {
			return c.WhenUnsatisfiable == corev1.DoNotSchedule && onlyInMemberCluster(c.TopologyKey)
		})
	}
	return false
}

// withoutHostname returns the node without its hostname label. It has no pods, because the two filters that get it read only the node.
func withoutHostname(node *corev1.Node) fwk.NodeInfo {
	copied := *node
	copied.Labels = maps.Clone(node.Labels)
	delete(copied.Labels, corev1.LabelHostname)
	info := kubeframework.NewNodeInfo()
	info.SetNode(&copied)
	return info
}
