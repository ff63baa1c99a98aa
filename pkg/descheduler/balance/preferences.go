package balance

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/nodeutilization"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/removeduplicates"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/removepodsviolatingtopologyspreadconstraint"

	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// preference tells which nodes a plugin would like better than the one that a pod is on.
type preference func(cluster *simulator.Cluster, pod *corev1.Pod) func(*corev1.Node) bool

var preferences = map[string]preference{
	removeduplicates.PluginName:                            fewerSiblings,
	removepodsviolatingtopologyspreadconstraint.PluginName: lessSkew,
	nodeutilization.LowNodeUtilizationPluginName:           emptier,
	nodeutilization.HighNodeUtilizationPluginName:          fuller,
}

// Plugins returns the names of upstream's balance plugins.
func Plugins() []string { return slices.Sorted(maps.Keys(preferences)) }

func fewerSiblings(cluster *simulator.Cluster, pod *corev1.Pod) func(*corev1.Node) bool {
	controller := moves.ControllerOf(pod)
	return evensOut(cluster, pod, func(node *corev1.Node) string { return node.Name }, func(other *corev1.Pod) bool { return moves.ControllerOf(other) == controller })
}

func lessSkew(cluster *simulator.Cluster, pod *corev1.Pod) func(*corev1.Node) bool {
	var byConstraint []func(*corev1.Node) bool
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		if selector, err := metav1.LabelSelectorAsSelector(constraint.LabelSelector); err == nil {
			byConstraint = append(byConstraint, evensOut(cluster, pod,
				func(node *corev1.Node) string { return node.Labels[constraint.TopologyKey] },
				func(other *corev1.Pod) bool { return selector.Matches(labels.Set(other.Labels)) }))
		}
	}
	return func(node *corev1.Node) bool {
		return slices.ContainsFunc(byConstraint, func(better func(*corev1.Node) bool) bool { return better(node) })
	}
}

// evensOut prefers the nodes whose group has at least two counted pods fewer than the pod's own group.
func evensOut(cluster *simulator.Cluster, pod *corev1.Pod, groupOf func(*corev1.Node) string, counts func(*corev1.Pod) bool) func(*corev1.Node) bool {
	pods := map[string]int{}
	for other := range cluster.Pods() {
		if other.Namespace == pod.Namespace && placement.HoldsSlot(other) && counts(other) {
			pods[groupOf(cluster.Node(other.Spec.NodeName))]++
		}
	}
	own := pods[groupOf(cluster.Node(pod.Spec.NodeName))]
	return func(node *corev1.Node) bool { return groupOf(node) != "" && pods[groupOf(node)]+1 < own }
}

// emptier compares requests even if the plugin compares metrics, because the scheduler that places the replacement does.
func emptier(cluster *simulator.Cluster, pod *corev1.Pod) func(*corev1.Node) bool {
	own := cluster.RequestedShare(pod.Spec.NodeName)
	return func(node *corev1.Node) bool { return cluster.RequestedShareWith(node.Name, pod) < own }
}

func fuller(cluster *simulator.Cluster, pod *corev1.Pod) func(*corev1.Node) bool {
	own := cluster.RequestedShare(pod.Spec.NodeName)
	return func(node *corev1.Node) bool { return cluster.RequestedShare(node.Name) > own }
}
