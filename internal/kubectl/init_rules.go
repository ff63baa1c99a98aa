package kubectl

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// mayRunOn reports whether a pod's node affinity and tolerations allow a node. It ignores Kubernetes' taints for temporary conditions.
func mayRunOn(ctx context.Context, spec *corev1.PodSpec, node *corev1.Node) bool {
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *spec}).Match(node)
	_, untolerated := corev1helpers.FindMatchingUntoleratedTaint(klog.FromContext(ctx), node.Spec.Taints, spec.Tolerations, func(taint *corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !strings.HasPrefix(taint.Key, "node.kubernetes.io/")
	}, true)
	return matches && !untolerated
}

// conflicts describes the pod's own rules that can contradict a policy on a key, and so leave the pod Pending.
func conflicts(spec *corev1.PodSpec, key string) []string {
	var found []string
	for _, constraint := range spec.TopologySpreadConstraints {
		if constraint.TopologyKey == key && constraint.WhenUnsatisfiable == corev1.DoNotSchedule {
			found = append(found, fmt.Sprintf("a topologySpreadConstraint on %s with maxSkew %d, which can forbid a less even shape", key, constraint.MaxSkew))
		}
	}
	onKey := func(term corev1.PodAffinityTerm) bool { return term.TopologyKey == key }
	if affinity := spec.Affinity; affinity != nil {
		if affinity.PodAntiAffinity != nil && slices.ContainsFunc(affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, onKey) {
			found = append(found, "a required podAntiAffinity on "+key+", which may allow only one of them in each domain")
		}
		if affinity.PodAffinity != nil && slices.ContainsFunc(affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, onKey) {
			found = append(found, "a required podAffinity on "+key+", which ties them to the domains of other pods")
		}
	}
	return found
}
