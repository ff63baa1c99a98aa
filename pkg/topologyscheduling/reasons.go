package topologyscheduling

import (
	"fmt"
	"slices"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// reject returns a status that does not invite preemption.
func reject(reason string) *fwk.Status {
	return framework.Reject(fwk.UnschedulableAndUnresolvable, reason)
}

// fewPods is the most waiting pods of a policy whose message has its counts. Each new text is a write to each of them.
const fewPods = 8

// whyWaiting says what a pod that fits in none of its open options waits for. It holds no countdown.
func whyWaiting(a *attempt, open []placement.Option, fallbackToCome bool) string {
	distribution, policy, wanted := a.distribution, a.distribution.Policy, a.wanted()
	withCounts := max(distribution.Waiting, distribution.Open()) <= fewPods
	var text string
	switch {
	case len(wanted) == 0:
		text = distribution.WhyNoTarget(a.applicant.VolumeDomains, len(open) > 0, withCounts)
	case withCounts:
		text = distribution.Explain(wanted)
	default:
		text = "waiting for a node in " + placement.List(wanted, policy.Describe)
	}
	if empty := slices.DeleteFunc(wanted, func(d int) bool { return a.domains[d] != nil }); len(empty) > 0 {
		text += "; no node is in " + placement.List(empty, policy.Describe)
	}
	if fallbackToCome {
		text += fmt.Sprintf("; falls back after %s", policy.FallbackAfter())
	} else if a.applicant.MustNotFallBack {
		text += "; " + placement.WhyNoFallback
	}
	return "policy " + policy.Name() + ": " + text
}
