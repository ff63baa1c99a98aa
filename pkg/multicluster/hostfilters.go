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

// hostFilter is a built-in filter that takes each node for one host. Left to itself, it would let only one of
// several pods that repel each other into a member. The framework cannot turn a filter off for some nodes, so
// the profile turns it off for all and we run it. Our instance reads what the profile's own wrote at PreFilter.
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

// runHostFilters gives a real node what the filters would. For a virtual one it leaves the rules about hosts to the member.
func (pl *Plugin) runHostFilters(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, info fwk.NodeInfo, virtual bool) *fwk.Status {
	for _, filter := range pl.hostFilters {
		if state.GetSkipFilterPlugins().Has(filter.Name()) || (virtual && !judgesAbove(filter.Name(), pod, info.Node())) {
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

// judgesAbove tells whether a filter applies to a virtual node. It does not if the pod needs a
// topology label that only the member's nodes have: the filter would refuse for the lack of it.
func judgesAbove(filter string, pod *corev1.Pod, node *corev1.Node) bool {
	onlyBelow := func(key string) bool {
		_, labelled := node.Labels[key]
		return !labelled || key == corev1.LabelHostname
	}
	switch affinity := pod.Spec.Affinity; filter {
	case names.InterPodAffinity:
		return affinity == nil || affinity.PodAffinity == nil || !slices.ContainsFunc(affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
			func(term corev1.PodAffinityTerm) bool { return onlyBelow(term.TopologyKey) })
	case names.PodTopologySpread:
		return !slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool {
			return c.WhenUnsatisfiable == corev1.DoNotSchedule && onlyBelow(c.TopologyKey)
		})
	}
	return false
}

// withoutHostname has no pods, as the two filters that get it read only the node.
func withoutHostname(node *corev1.Node) fwk.NodeInfo {
	nameless := *node
	nameless.Labels = maps.Clone(node.Labels)
	delete(nameless.Labels, corev1.LabelHostname)
	info := kubeframework.NewNodeInfo()
	info.SetNode(&nameless)
	return info
}
