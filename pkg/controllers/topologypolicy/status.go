package topologypolicy

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubectl/pkg/util/podutils"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// observation is all that a policy's status is computed from.
type observation struct {
	distribution *placement.PodDistribution
	nodes        []*corev1.Node
	volumes      func(*corev1.Pod) []*corev1.PersistentVolume
	overlaps     map[string]overlap // by the other policy's name
	outages      []v1alpha1.Outage
	// released counts the policy's pods that serve on during a surge. They are not in the distribution.
	released int
	// ignored is true if some of the pods are scheduled as if there were no policy.
	ignored bool
	// totals is set for a policy that counts by workload. The distribution then has no pods.
	totals *v1alpha1.TopologySchedulingPolicyStatus
}

// overlap counts the pods that another policy's selector matches too.
type overlap struct {
	pods  int
	older bool
}

// noteOverlaps counts one pod for each other policy that selects it. The policies must be sorted oldest first.
func (o *observation) noteOverlaps(policy *placement.Policy, matching []*placement.Policy) {
	own := slices.Index(matching, policy)
	if own < 0 {
		return // A namespaced policy has taken the pod from a cluster policy, as it should.
	}
	for i, other := range matching {
		if i != own {
			o.overlaps[other.Name()] = overlap{pods: o.overlaps[other.Name()].pods + 1, older: i < own}
		}
	}
}

// status returns the new status. Conditions that stay true or false keep their time from previous.
func (o *observation) status(previous []metav1.Condition, now time.Time) v1alpha1.TopologySchedulingPolicyStatus {
	status, satisfied := o.counts()
	if o.totals != nil {
		status, satisfied = *o.totals, workloadsSatisfied(o.totals.Workloads)
	}
	policy := o.distribution.Policy
	found := o.domainsFound(policy.EmptyDomains(o.nodes))
	if policy.Err == nil && policy.Listed == 0 {
		text := "no node has the label " + policy.Object.Spec.TopologyKey + ", so pods are scheduled without the policy"
		found = newCondition(v1alpha1.ConditionDomainsFound, false, v1alpha1.ReasonDomainHasNoNodes, text)
		satisfied = newCondition(v1alpha1.ConditionSatisfied, false, v1alpha1.ReasonDomainHasNoNodes, text)
	}
	status.Conditions = slices.Clone(previous)
	for _, condition := range []metav1.Condition{satisfied, found, o.overlapping()} {
		condition.ObservedGeneration, condition.LastTransitionTime = status.ObservedGeneration, metav1.NewTime(now)
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	return status
}

// counts returns the numbers of the status, and the Satisfied condition that follows from them.
func (o *observation) counts() (v1alpha1.TopologySchedulingPolicyStatus, metav1.Condition) {
	s := o.distribution
	status := v1alpha1.TopologySchedulingPolicyStatus{
		ObservedGeneration: s.Policy.Object.Generation,
		Shape:              s.Shape(),
		Pending:            int32(s.Waiting),
		Outside:            int32(s.Outside),
		Older:              int32(s.UncountedPods),
		Released:           int32(o.released),
	}
	pinned := o.pinned()
	for d, domain := range s.Policy.Domains {
		status.Placement = append(status.Placement, v1alpha1.DomainStatus{
			Name: v1alpha1.DomainName(domain.Name), Replicas: int32(s.Placed[d]), Desired: int32(s.Target[d]), Pinned: int32(pinned[d]),
		})
	}
	for _, m := range s.Counted() {
		if placement.IsGated(m.Pod) {
			status.Gated++
		} else if m.Domain == placement.Unplaced {
			if d := s.Policy.AssignedDomain(m.Pod); d >= 0 {
				status.Placement[d].Assigned++
			}
		}
	}
	for _, m := range s.Pods {
		switch {
		case m.Domain < 0 || !podutils.IsPodReady(m.Pod):
		case s.Uncounted.Has(m.Owner):
			status.Placement[m.Domain].OlderReady++
		default:
			status.Placement[m.Domain].Ready++
		}
	}
	return status, o.satisfied(pinned)
}

// pinned counts, for each domain and for Outside, the surplus that remains
// when every pod that could leave for a domain below target has done so.
func (o *observation) pinned() map[int]int {
	s := o.distribution
	belowTarget := s.BelowTarget()
	pinned := map[int]int{}
	for _, m := range s.Counted() {
		if !s.Misplaced(m.Domain) {
			continue
		}
		volumeDomains := s.Policy.VolumeDomains(o.volumes(m.Pod), slices.Values(o.nodes))
		if volumeDomains.Confines(s.Policy) && !slices.ContainsFunc(belowTarget, volumeDomains.Allows) {
			pinned[m.Domain]++
		}
	}
	for d := range pinned {
		if d != placement.Outside {
			pinned[d] = max(pinned[d]-s.Target[d], 0)
		}
	}
	return pinned
}

func (o *observation) domainsFound(empty []int) metav1.Condition {
	policy := o.distribution.Policy
	switch {
	case policy.Err != nil:
		return newCondition(v1alpha1.ConditionDomainsFound, false, v1alpha1.ReasonInvalid, policy.Err.Error())
	case len(empty) == 0:
		message := "every domain has a node"
		// Pods on nodes that are not Ready keep their slots for minutes, so nothing else would report a lost zone or cluster.
		if lost := policy.EmptyDomains(slices.DeleteFunc(slices.Clone(o.nodes), func(node *corev1.Node) bool { return !placement.IsNodeReady(node) })); len(lost) > 0 {
			message += ", but no node is Ready in " + placement.List(lost, policy.Describe)
		}
		return newCondition(v1alpha1.ConditionDomainsFound, true, v1alpha1.ReasonAllDomainsHaveNodes, message)
	}
	return newCondition(v1alpha1.ConditionDomainsFound, false, v1alpha1.ReasonDomainHasNoNodes, policy.DescribeEmpty(empty, o.nodes))
}

func (o *observation) overlapping() metav1.Condition {
	if len(o.overlaps) == 0 {
		return newCondition(v1alpha1.ConditionOverlapping, false, v1alpha1.ReasonNoSharedPods, "no other policy selects these pods")
	}
	others := placement.List(slices.Sorted(maps.Keys(o.overlaps)), func(name string) string {
		age := "younger"
		if o.overlaps[name].older {
			age = "older"
		}
		return fmt.Sprintf("%s with the %s policy %s", placement.Pods(o.overlaps[name].pods), age, name)
	})
	return newCondition(v1alpha1.ConditionOverlapping, true, v1alpha1.ReasonSharedPods, fmt.Sprintf(
		"the selector shares %s; the oldest policy has them. Narrow a selector, or label the pods with %s", others, v1alpha1.PolicyLabel))
}

func newCondition(conditionType string, holds bool, reason, message string) metav1.Condition {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	return metav1.Condition{Type: conditionType, Status: status, Reason: reason, Message: shorten(message, maxMessage)}
}

// maxMessage keeps a message far below the 32 KiB that a condition allows.
const maxMessage = 4096

func shorten(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit]) + "..."
	}
	return text
}
