package moves

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	quota "k8s.io/apiserver/pkg/quota/v1"
	quotacore "k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
	"k8s.io/utils/clock"

	"github.com/super-scheduling/super-scheduling/internal/surge"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// quotaLag is how long a quota's status is given to catch up with the pods.
const quotaLag = 5 * time.Second

// checkQuotas tells whether the namespace's ResourceQuotas allow some more pods like this one. If they will once
// the pods that are leaving have gone, it blocks the move. If they will not, the pod can only be evicted first.
func (c *Checker) checkQuotas(pod *corev1.Pod, extraPods int) (NoSurge, *BlockReason) {
	evaluator := quotacore.NewPodEvaluator(nil, clock.RealClock{})
	usageIn := func(q *corev1.ResourceQuota, pods ...*corev1.Pod) corev1.ResourceList {
		var total corev1.ResourceList
		for _, pod := range pods {
			// Both calls fail only for an object that is no pod, or for a scope that the API server does not accept.
			if counts, _ := evaluator.Matches(q, pod); counts {
				usage, _ := evaluator.Usage(pod)
				total = quota.Add(total, usage)
			}
		}
		return total
	}
	quotas, _ := c.Env.Surge.quotas.ResourceQuotas(pod.Namespace).List(labels.Everything()) // A lister's List does not fail.
	slices.SortFunc(quotas, func(a, b *corev1.ResourceQuota) int { return cmp.Compare(a.Name, b.Name) })
	// The quota's status may not count the replacements of pods that have only just been released.
	coming := slices.DeleteFunc(c.Env.Released.All(), func(other *corev1.Pod) bool {
		release, _ := surge.Of(other)
		return other.Namespace != pod.Namespace || release.ReplicaSet.UID == ControllerOf(pod) || c.Env.Clock.Since(release.Time.Time) >= quotaLag
	})
	var blocked *BlockReason
	for _, q := range quotas {
		extra := quota.RemoveZeros(usageIn(q, slices.Repeat([]*corev1.Pod{pod}, extraPods)...))
		exceededWith := func(used corev1.ResourceList) []corev1.ResourceName {
			_, exceeded := quota.LessThanOrEqual(quota.Mask(quota.Add(used, extra), quota.ResourceNames(extra)), q.Spec.Hard)
			return exceeded
		}
		if len(exceededWith(quota.Add(q.Status.Used, usageIn(q, coming...)))) == 0 {
			continue
		}
		// The quota's status counts released and terminating pods, and is behind when one has just gone.
		staying := slices.DeleteFunc(c.Env.PodsIn(pod.Namespace), func(other *corev1.Pod) bool {
			return other.DeletionTimestamp != nil || placement.IsReleased(other)
		})
		if exceeded := exceededWith(usageIn(q, staying...)); len(exceeded) > 0 {
			return NoSurge{fullQuota, fmt.Sprintf("ResourceQuota %s allows no further pod (%s)", q.Name, slices.Min(exceeded))}, nil
		}
		blocked = Delay("ResourceQuota %s allows no further pod until others have stopped", q.Name)
		blocked.RetryIn = quotaLag
	}
	return NoSurge{}, blocked
}
