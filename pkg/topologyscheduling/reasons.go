package topologyscheduling

import (
	"fmt"
	"maps"
	"slices"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/super-scheduling/super-scheduling/pkg/placement"
	"github.com/super-scheduling/super-scheduling/pkg/refusal"
)

// refuse returns a status that does not invite preemption.
func refuse(reason string) *fwk.Status {
	return refusal.New(fwk.UnschedulableAndUnresolvable, reason)
}

// whyWaiting says what a pod that fits in none of its open options waits for.
// It holds no countdown, because each new text is a write to the pod.
func whyWaiting(a *attempt, open []placement.Option, fallbackToCome bool) string {
	census, policy, reach := a.census, a.census.Policy, a.applicant.Reach
	var text string
	switch wanted := a.wanted(); {
	case len(wanted) > 0:
		text = census.Explain(wanted)
		if empty := slices.DeleteFunc(wanted, func(d int) bool { return a.domains[d] != nil }); len(empty) > 0 {
			text += "; no node is in " + placement.List(empty, policy.Describe)
		}
	case reach != nil && len(reach) == 0:
		text = "no node can use the pod's volumes"
	case reach.Confines(policy):
		text = "the pod's volumes are in " + placement.List(slices.Sorted(maps.Keys(reach)), policy.Describe)
		if len(open) == 0 {
			text += ", where maxReplicas is reached"
		}
		text += " (" + census.Shape() + ")"
	default:
		text = fmt.Sprintf("every slot is taken (%s); raise a maxReplicas or a weight", census.Shape())
	}
	if fallbackToCome {
		text += fmt.Sprintf("; falls back after %s", policy.FallbackAfter())
	}
	return "policy " + policy.Name() + ": " + text
}

// whyOffTarget says why a pod went to a domain that was not below its target.
func whyOffTarget(census *placement.Census, option placement.Option) string {
	ground := map[placement.Step]string{
		placement.OpenFixedSlot: "which has an open fixed slot",
		placement.Pinned:        "where its volumes are",
		placement.Fallback:      "as a fallback",
	}[option.Step]
	return fmt.Sprintf("policy %s: the pod goes to %s, %s (%s)", census.Policy.Name(), census.Policy.Describe(option.Domain), ground, census.Shape())
}
