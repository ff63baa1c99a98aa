package topologypolicy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/pkg/multicluster"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// cause is one thing that keeps a policy from being satisfied. The zero value is none.
type cause struct{ reason, text string }

// satisfied returns the Satisfied condition. Its message lists every cause, and its reason is the most useful one.
func (o *observation) satisfied(pinned map[int]int) metav1.Condition {
	s := o.distribution
	switch {
	case s.Policy.Err != nil:
		return newCondition(v1alpha1.ConditionSatisfied, false, v1alpha1.ReasonInvalid, s.Policy.Err.Error())
	case len(s.Pods) == 0 && o.released > 0:
		return newCondition(v1alpha1.ConditionSatisfied, false, v1alpha1.ReasonPodsMissing, "the replacement of a released pod is not created yet")
	case len(s.Pods) == 0:
		return newCondition(v1alpha1.ConditionSatisfied, false, v1alpha1.ReasonNoMembers, fmt.Sprintf(
			"no pod belongs to the policy; pods join by labelSelector, or by the label %s=%s", v1alpha1.PolicyLabel, s.Policy.Name()))
	}
	causes := slices.DeleteFunc(
		[]cause{o.noNodes(), noSlot(s), pending(s), o.pendingInMemberClusters(), aboveMax(s), o.surplus(pinned), missing(s)},
		func(c cause) bool { return c == cause{} })
	if len(causes) == 0 {
		return newCondition(v1alpha1.ConditionSatisfied, true, v1alpha1.ReasonOnTarget, "every domain has its pods"+sharing(s))
	}
	var texts []string
	if belowTarget := s.BelowTarget(); len(belowTarget) > 0 {
		texts = append(texts, s.Explain(belowTarget))
	}
	for _, c := range causes {
		texts = append(texts, c.text)
	}
	if o.released > 0 {
		texts = append(texts, "a surge is under way, with "+placement.Pods(o.released)+" released and still running")
	}
	return newCondition(v1alpha1.ConditionSatisfied, false, causes[0].reason, strings.Join(texts, "; ")+sharing(s))
}

// sharing points out that the target is met only by several workloads together, each of which may be wholly in one domain.
func sharing(s *placement.PodDistribution) string {
	workloads := sets.New[placement.Workload]()
	for _, m := range s.Pods {
		workloads.Insert(placement.WorkloadOf(m.Pod))
	}
	if workloads.Len() < 2 {
		return ""
	}
	return fmt.Sprintf("; %d workloads share the slots, and countBy: Workload would give each its own", workloads.Len())
}

func (o *observation) noNodes() cause {
	belowTarget := o.distribution.BelowTarget()
	if len(belowTarget) > 0 {
		empty := o.distribution.Policy.EmptyDomains(o.nodes)
		belowTarget = slices.DeleteFunc(belowTarget, func(d int) bool { return !slices.Contains(empty, d) })
	}
	if len(belowTarget) == 0 {
		return cause{}
	}
	return cause{v1alpha1.ReasonDomainHasNoNodes, o.distribution.Policy.DescribeEmpty(belowTarget, o.nodes)}
}

func noSlot(s *placement.PodDistribution) cause {
	if s.Size == s.Slots() {
		return cause{}
	}
	return cause{v1alpha1.ReasonNoSlot, fmt.Sprintf(
		"the workloads have %s but the policy has slots for %d: raise a maxReplicas or a weight", placement.Pods(s.Size), s.Slots())}
}

func pending(s *placement.PodDistribution) cause {
	waiting := slices.DeleteFunc(s.Counted(), func(m placement.MatchingPod) bool { return m.Domain != placement.Unplaced })
	if len(waiting) == 0 {
		return cause{}
	}
	text := fmt.Sprintf("%s pending", placement.Pods(s.Waiting))
	if stages := placement.DescribeWaiting(s.Policy, waiting); stages != "" {
		text += ": " + stages
	}
	oldest := slices.IndexFunc(waiting, func(m placement.MatchingPod) bool { return !placement.IsGated(m.Pod) })
	if oldest < 0 {
		return cause{v1alpha1.ReasonPodsPending, text}
	}
	pod := waiting[oldest].Pod
	// Just after a pod's last gate is removed, its condition still says that it is gated.
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && (c.Reason != corev1.PodReasonSchedulingGated || len(pod.Spec.SchedulingGates) > 0)
	})
	if i < 0 {
		return cause{v1alpha1.ReasonPodsPending, fmt.Sprintf("%s, not yet tried by scheduler %s", text, pod.Spec.SchedulerName)}
	}
	// No scheduler has tried a pod that has someone else's gate. Its condition says so.
	why := cmp.Or(framework.SchedulerMessage(pod), pod.Status.Conditions[i].Message)
	text += fmt.Sprintf(" (%s: %s)", pod.Name, shorten(why, 512))

	belowTarget := s.BelowTarget()
	holdsCapacity := func(m placement.MatchingPod) bool {
		return s.Uncounted.Has(m.Owner) && slices.Contains(belowTarget, m.Domain)
	}
	if framework.LacksCapacity(why) && s.Policy.Object.Spec.Fallback == nil && slices.ContainsFunc(s.Pods, holdsCapacity) {
		return cause{v1alpha1.ReasonRolloutStalled, text +
			"; the rollout needs free capacity there: give the policy a fallback, or the Deployment a maxUnavailable above 0"}
	}
	return cause{v1alpha1.ReasonPodsPending, text}
}

func aboveMax(s *placement.PodDistribution) cause {
	above := s.AboveMax()
	if len(above) == 0 {
		return cause{}
	}
	return cause{v1alpha1.ReasonAboveMaxReplicas, placement.List(above, func(d int) string {
		return fmt.Sprintf("%s is above its maxReplicas of %d", s.Policy.Describe(d), s.Policy.Domains[d].Max)
	})}
}

// pendingInMemberClusters counts the pods on virtual nodes that have not started. They hold their slots, but may have no node in their member cluster.
func (o *observation) pendingInMemberClusters() cause {
	stuck := slices.DeleteFunc(o.distribution.Counted(), func(m placement.MatchingPod) bool {
		return m.Pod.Spec.NodeName == "" || m.Pod.Status.Phase != corev1.PodPending || len(m.Pod.Status.ContainerStatuses) > 0
	})
	if len(stuck) == 0 {
		return cause{}
	}
	virtual := sets.New[string]()
	for _, node := range o.nodes {
		if multicluster.IsVirtual(node) {
			virtual.Insert(node.Name)
		}
	}
	stuck = slices.DeleteFunc(stuck, func(m placement.MatchingPod) bool { return !virtual.Has(m.Pod.Spec.NodeName) })
	if len(stuck) == 0 {
		return cause{}
	}
	return cause{v1alpha1.ReasonPodsPending, fmt.Sprintf("%s pending in a member cluster (%s, behind node %s)", placement.Pods(len(stuck)), stuck[0].Pod.Name, stuck[0].Pod.Spec.NodeName)}
}

func missing(s *placement.PodDistribution) cause {
	n := s.Size - s.Total()
	switch {
	case n == 0:
		return cause{}
	case s.UncountedPods > 0:
		return cause{v1alpha1.ReasonRollingOut, fmt.Sprintf("a rollout is under way, with %s of older revisions", placement.Pods(s.UncountedPods))}
	}
	return cause{v1alpha1.ReasonPodsMissing, placement.Pods(n) + " not created yet"}
}
