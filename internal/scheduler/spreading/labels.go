package spreading

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/client-go/informers"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
)

// defaultSelector returns the selector that PodTopologySpread gives the default constraints of a pod.
type defaultSelector func(*corev1.Pod) labels.Selector

func newDefaultSelector(args *config.PodTopologySpreadArgs, factory informers.SharedInformerFactory) defaultSelector {
	if args.DefaultingType != config.SystemDefaulting && !slices.ContainsFunc(args.DefaultConstraints, isSoft) {
		return func(*corev1.Pod) labels.Selector { return labels.Everything() }
	}
	services, controllers := factory.Core().V1().Services().Lister(), factory.Core().V1().ReplicationControllers().Lister()
	replicaSets, statefulSets := factory.Apps().V1().ReplicaSets().Lister(), factory.Apps().V1().StatefulSets().Lister()
	return func(pod *corev1.Pod) labels.Selector {
		return helper.DefaultSelector(pod, services, controllers, replicaSets, statefulSets)
	}
}

func isSoft(constraint corev1.TopologySpreadConstraint) bool {
	return constraint.WhenUnsatisfiable == corev1.ScheduleAnyway
}

// countedLabels returns the labels that every soft constraint of a pod requires of the pods that it counts. There may be none.
// The plugin looks up the default selector again, so a Service that is deleted in between still affects this one pod.
func countedLabels(pod *corev1.Pod, byDefault defaultSelector) []podLabel {
	if len(pod.Spec.TopologySpreadConstraints) == 0 {
		return requiredLabels(pod.Namespace, byDefault(pod))
	}
	var common []podLabel
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		if !isSoft(constraint) {
			continue
		}
		selector, err := metav1.LabelSelectorAsSelector(constraint.LabelSelector)
		if err != nil {
			return nil // PodTopologySpread reports it.
		}
		required := requiredLabels(pod.Namespace, selector)
		if common != nil {
			required = slices.DeleteFunc(required, func(label podLabel) bool { return !slices.Contains(common, label) })
		}
		if len(required) == 0 {
			return nil
		}
		common = required
	}
	return common
}

// requiredLabels returns the labels for which a selector allows only one value.
func requiredLabels(namespace string, selector labels.Selector) []podLabel {
	var required []podLabel
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		values := r.ValuesUnsorted()
		if len(values) == 1 && (r.Operator() == selection.Equals || r.Operator() == selection.In) {
			required = append(required, podLabel{namespace, r.Key(), values[0]})
		}
	}
	return required
}
