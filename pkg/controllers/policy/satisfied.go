package policy

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// cause is one thing that keeps a policy from being satisfied. The zero value is none.
type cause struct{ reason, text string }

// satisfied gives every cause in its message, and the most useful one as its reason.
func (o *observation) satisfied(empty []int, pinned map[int]int) metav1.Condition {
	s := o.survey
	switch {
	case s.Policy.Err != nil:
		return newCondition(v1alpha1.ConditionSatisfied, false, v1alpha1.ReasonInvalid, s.Policy.Err.Error())
	case len(s.Members) == 0:
		return newCondition(v1alpha1.ConditionSatisfied, false, v1alpha1.ReasonNoMembers, fmt.Sprintf(
			"no pod belongs to the policy; pods join by labelSelector, or by the label %s=%s", v1alpha1.PolicyLabel, s.Policy.Name()))
	}
	causes := slices.DeleteFunc(
		[]cause{o.noNodes(empty), noSlot(s), pending(s), aboveMax(s), surplus(s, pinned), missing(s)},
		func(c cause) bool { return c == cause{} })
	if len(causes) == 0 {
		return newCondition(v1alpha1.ConditionSatisfied, true, v1alpha1.ReasonOnTarget, "every domain has its pods")
	}
	var texts []string
	if short := s.Short(); len(short) > 0 {
		texts = append(texts, s.Explain(short))
	}
	for _, c := range causes {
		texts = append(texts, c.text)
	}
	return newCondition(v1alpha1.ConditionSatisfied, false, causes[0].reason, strings.Join(texts, "; "))
}

func (o *observation) noNodes(empty []int) cause {
	short := slices.DeleteFunc(o.survey.Short(), func(d int) bool { return !slices.Contains(empty, d) })
	if len(short) == 0 {
		return cause{}
	}
	return cause{v1alpha1.ReasonDomainHasNoNodes, o.survey.Policy.DescribeEmpty(short, o.nodes)}
}

func noSlot(s *placement.Survey) cause {
	if s.Size == s.Slots() {
		return cause{}
	}
	return cause{v1alpha1.ReasonNoSlot, fmt.Sprintf(
		"the workloads have %s but the policy has slots for %d: raise a maxReplicas or a weight", placement.Pods(s.Size), s.Slots())}
}

// roomReasons are those of the scheduler's reasons that another pod's leaving can cure.
var roomReasons = []string{"Insufficient", "Too many pods", "free ports", "anti-affinity"}

func pending(s *placement.Survey) cause {
	waiting := slices.DeleteFunc(s.Counted(), func(m placement.Member) bool { return m.Domain != placement.Unplaced })
	if len(waiting) == 0 {
		return cause{}
	}
	text := fmt.Sprintf("%s pending", placement.Pods(s.Waiting))
	if stages := placement.DescribeWaiting(s.Policy, waiting); stages != "" {
		text += ": " + stages
	}
	oldest := slices.IndexFunc(waiting, func(m placement.Member) bool { return !placement.IsGated(m.Pod) })
	if oldest < 0 {
		return cause{v1alpha1.ReasonPodsPending, text}
	}
	pod := waiting[oldest].Pod
	// The condition of a pod whose gate has just been lifted still speaks of the gate.
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && (c.Reason != corev1.PodReasonSchedulingGated || len(pod.Spec.SchedulingGates) > 0)
	})
	if i < 0 {
		return cause{v1alpha1.ReasonPodsPending, fmt.Sprintf("%s, not yet tried by scheduler %s", text, pod.Spec.SchedulerName)}
	}
	refusal := pod.Status.Conditions[i]
	// The rest is from the PostFilter plugins, and seldom helps.
	why, _, _ := strings.Cut(refusal.Message, " preemption: ")
	why = strings.TrimSuffix(why, " no new claims to deallocate,")
	text += fmt.Sprintf(" (%s: %s)", pod.Name, shorten(why, 512))

	short := s.Short()
	holdsRoom := func(m placement.Member) bool { return s.Uncounted.Has(m.Owner) && slices.Contains(short, m.Domain) }
	lacksRoom := slices.ContainsFunc(roomReasons, func(reason string) bool { return strings.Contains(why, reason) })
	if lacksRoom && s.Policy.Object.Spec.Fallback == nil && slices.ContainsFunc(s.Members, holdsRoom) {
		return cause{v1alpha1.ReasonRolloutStalled, text +
			"; the rollout needs spare room there: give the policy a fallback, or the Deployment a maxUnavailable above 0"}
	}
	return cause{v1alpha1.ReasonPodsPending, text}
}

func aboveMax(s *placement.Survey) cause {
	above := s.AboveMax()
	if len(above) == 0 {
		return cause{}
	}
	return cause{v1alpha1.ReasonAboveMaxReplicas, placement.List(above, func(d int) string {
		return fmt.Sprintf("%s is above its maxReplicas of %d", s.Policy.Describe(d), s.Policy.Domains[d].Max)
	})}
}

func surplus(s *placement.Survey, pinned map[int]int) cause {
	domains := s.Surplus()
	if s.Outside > 0 {
		domains = append(domains, placement.Outside)
	}
	if len(domains) == 0 {
		return cause{}
	}
	extra := func(d int) int {
		if d == placement.Outside {
			return s.Outside
		}
		return s.Placed[d] - s.Target[d]
	}
	text := placement.List(domains, func(d int) string {
		text := fmt.Sprintf("%s has %s too many", s.Policy.Describe(d), placement.Pods(extra(d)))
		if d == placement.Outside {
			text = placement.Pods(s.Outside) + " in " + s.Policy.Describe(d)
		}
		if pinned[d] > 0 {
			text += fmt.Sprintf(" (%d pinned by volumes)", pinned[d])
		}
		return text
	})
	if !slices.ContainsFunc(domains, func(d int) bool { return extra(d) > pinned[d] }) {
		return cause{v1alpha1.ReasonPinned, text}
	}
	schedulers := sets.New[string]()
	for _, m := range s.Counted() {
		if s.Misplaced(m.Domain) && !placement.IsAssigned(m.Pod) {
			schedulers.Insert(m.Pod.Spec.SchedulerName)
		}
	}
	if schedulers.Len() == 0 {
		return cause{v1alpha1.ReasonMisplaced, text + "; the descheduler or a restart of the workload restores the shape"}
	}
	return cause{v1alpha1.ReasonMisplaced, text + "; pods there were never assigned a domain, and have schedulerName " +
		placement.List(sets.List(schedulers), func(name string) string { return name }) +
		". If new pods are neither assigned nor scheduled with the TopologyScheduling plugin, see to that; otherwise the descheduler or a restart of the workload restores the shape"}
}

func missing(s *placement.Survey) cause {
	n := s.Size - s.Total()
	switch {
	case n == 0:
		return cause{}
	case s.UncountedPods > 0:
		return cause{v1alpha1.ReasonRollingOut, fmt.Sprintf("a rollout is under way, with %s of older revisions", placement.Pods(s.UncountedPods))}
	}
	return cause{v1alpha1.ReasonPodsMissing, placement.Pods(n) + " not created yet"}
}
