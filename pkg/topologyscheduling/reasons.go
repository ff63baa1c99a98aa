package topologyscheduling

import (
	"fmt"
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
	policy := a.census.Policy
	text := a.census.WhyNoTarget(a.applicant.Reach, len(open) > 0)
	if wanted := a.wanted(); len(wanted) > 0 {
		text = a.census.Explain(wanted)
		if empty := slices.DeleteFunc(wanted, func(d int) bool { return a.domains[d] != nil }); len(empty) > 0 {
			text += "; no node is in " + placement.List(empty, policy.Describe)
		}
	}
	if fallbackToCome {
		text += fmt.Sprintf("; falls back after %s", policy.FallbackAfter())
	}
	return "policy " + policy.Name() + ": " + text
}
