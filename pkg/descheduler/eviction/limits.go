package eviction

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/descheduler/pkg/descheduler/evictions"
)

// Limits are the policy's maxNoOfPodsToEvict... values. Each may be nil.
type Limits struct{ PerNode, PerNamespace, Total *uint }

// CheckLimits returns the error that PodEvictor would give for a pod once some others are evicted too.
// A surge asks at its start, because PodEvictor sees it only at its end.
func (c *Client) CheckLimits(pod *corev1.Pod, others []*corev1.Pod) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var onNode, inNamespace, total uint
	for _, other := range slices.AppendSeq(slices.Clone(others), maps.Values(c.evicted)) {
		total++
		if other.Spec.NodeName == pod.Spec.NodeName {
			onNode++
		}
		if other.Namespace == pod.Namespace {
			inNamespace++
		}
	}
	reached := func(count uint, limit *uint) bool { return limit != nil && count >= *limit }
	switch {
	case reached(total, c.Limits.Total):
		return evictions.NewEvictionTotalLimitError()
	case reached(onNode, c.Limits.PerNode):
		return evictions.NewEvictionNodeLimitError(pod.Spec.NodeName)
	case reached(inNamespace, c.Limits.PerNamespace):
		return evictions.NewEvictionNamespaceLimitError(pod.Namespace)
	}
	return nil
}
