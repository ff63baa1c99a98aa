package topologypolicy

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// surplus reports the domains that have too many pods, why they do, and what will change that.
func (o *observation) surplus(pinned map[int]int) cause {
	s := o.distribution
	domains := s.Surplus()
	if s.Outside > 0 {
		domains = append(domains, placement.Outside)
	}
	if len(domains) == 0 {
		return cause{}
	}
	text := placement.List(domains, func(d int) string {
		text := fmt.Sprintf("%s has %s too many", s.Policy.Describe(d), placement.Pods(o.extra(d)))
		if d == placement.Outside {
			text = placement.Pods(s.Outside) + " in " + s.Policy.Describe(d)
		}
		if pinned[d] > 0 {
			text += fmt.Sprintf(" (%d pinned by volumes)", pinned[d])
		}
		return text
	})
	free := slices.DeleteFunc(slices.Clone(domains), func(d int) bool { return o.extra(d) <= pinned[d] })
	if len(free) == 0 {
		return cause{v1alpha1.ReasonPinned, text}
	}
	parts := []string{text, o.whyMisplaced(free), o.remedy(free, slices.ContainsFunc(domains, func(d int) bool { return pinned[d] > 0 }))}
	return cause{v1alpha1.ReasonMisplaced, strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")}
}

// extra returns the number of pods above a domain's target. The domain may be Outside.
func (o *observation) extra(domain int) int {
	if domain == placement.Outside {
		return o.distribution.Outside
	}
	return o.distribution.Placed[domain] - o.distribution.Target[domain]
}

// whyMisplaced says how the surplus came about. It returns "" if that is unknown, as after an edit of the policy.
func (o *observation) whyMisplaced(domains []int) string {
	s := o.distribution
	if s.Policy.IsEvacuating() && slices.ContainsFunc(domains, func(d int) bool { return d == placement.Outside || s.Policy.Domains[d].Evacuated }) {
		return "a TopologyEvacuation is in force"
	}
	outages := placement.Outages{Policy: s.Policy, List: o.outages}
	if failed := slices.DeleteFunc(s.BelowTarget(), func(d int) bool { return !outages.Has(d, placement.Owner{}) }); len(failed) > 0 {
		return "they fell back when " + placement.List(failed, s.Policy.Describe) + " could not take them"
	}
	// Other schedulers may have the plugin. Only kube-scheduler's name is a reason to suspect that a pod ignored the policy.
	ignored := func(m placement.MatchingPod) bool {
		return slices.Contains(domains, m.Domain) && !placement.IsAssigned(m.Pod) && m.Pod.Spec.SchedulerName == corev1.DefaultSchedulerName
	}
	if slices.ContainsFunc(s.Counted(), ignored) {
		return "pods there were never assigned a domain, and have schedulerName " + corev1.DefaultSchedulerName + ": unless they are older than the policy, check how pods are routed"
	}
	return ""
}

// remedy says what will move the surplus pods, or what prevents them from moving.
func (o *observation) remedy(domains []int, somePinned bool) string {
	s := o.distribution
	belowTarget := s.BelowTarget()
	targets := slices.DeleteFunc(slices.Clone(o.nodes), func(node *corev1.Node) bool { return !slices.Contains(belowTarget, s.Policy.DomainOf(node)) })
	constraints := sets.New[string]()
	canLeave := func(m placement.MatchingPod) bool {
		if !slices.Contains(domains, m.Domain) {
			return false
		}
		// The cache has taken the affinity that we added off the pod.
		own, volumeDomains := nodeaffinity.GetRequiredNodeAffinity(m.Pod), s.Policy.VolumeDomains(o.volumes(m.Pod), slices.Values(o.nodes))
		return slices.ContainsFunc(targets, func(node *corev1.Node) bool {
			switch matches, _ := own.Match(node); {
			case !volumeDomains.Allows(s.Policy.DomainOf(node)):
				constraints.Insert("volumes")
			case !matches:
				constraints.Insert("own node selector or affinity")
			default:
				return true
			}
			return false
		})
	}
	what := "restores the shape"
	if somePinned {
		what = "moves those that are not pinned"
	}
	switch {
	case len(belowTarget) == 0:
		return "no domain has an open slot for them"
	case len(targets) == 0:
		return "they stay until " + placement.List(belowTarget, s.Policy.Describe) + " has a node"
	case !slices.ContainsFunc(s.Counted(), canLeave):
		return "their " + strings.Join(sets.List(constraints), " and their ") + " will not let them go to " + placement.List(belowTarget, s.Policy.Describe)
	case s.Policy.Object.Spec.Rebalance == v1alpha1.RebalanceNever:
		return "the policy has rebalance: Never, so only a restart of the workload " + what
	}
	return "the descheduler or a restart of the workload " + what + ", given free capacity"
}
