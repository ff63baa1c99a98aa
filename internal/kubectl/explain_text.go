package kubectl

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/terminal"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

func (r *explainReport) draw(page *terminal.Page) {
	page.Say("Pod:     ", "%s/%s", r.Namespace, r.Pod)
	page.Say("State:   ", "%s", r.State)
	if r.Gang != nil {
		r.Gang.draw(page)
	}
	for _, e := range r.Evacuations {
		page.Highlight("Node:    ", terminal.Yellow, "evacuated by "+e.String())
	}
	page.Say("Policy:  ", "%s", r.policyText())
	if len(r.LeftOut) > 0 {
		page.Say("Without: ", "%s, where the workload accepts no node", placement.List(r.LeftOut, strings.Clone))
	}
	switch s := r.Slot; {
	case s == nil:
	case s.Domain == "" && r.Node == "":
		page.Say("Slot:    ", "none: the policy no longer has the domain that it is assigned to")
	case s.Domain == "":
		page.Say("Slot:    ", "none: its node is in no domain of the policy")
	case s.Position == 0 || s.Position > s.Of:
		page.Say("Slot:    ", "a surplus one in %s, beyond the %d in use", s.Domain, s.Of)
	default:
		page.Say("Slot:    ", "%d of %d, in %s", s.Position, s.Of, s.Domain)
	}
	if len(r.Domains) > 0 {
		page.Line()
		subject := "it"
		if r.isPlaced() {
			subject = "a replacement"
		}
		page.Say("", "Where %s may go:", subject)
	}
	for _, v := range r.Domains {
		mark := terminal.Text("  no    ")
		switch {
		case v.Chosen:
			mark = terminal.Span{Style: terminal.Green, Text: "  best  "}
		case v.Allowed && (v.Fits == nil || *v.Fits):
			mark = terminal.Span{Style: terminal.Green, Text: "  may   "}
		case v.Allowed:
			mark = terminal.Span{Style: terminal.Red, Text: "  unfit "}
		}
		page.Hang([]terminal.Span{mark, {Text: " "}}, terminal.Span{Text: v.Reason})
	}
	for _, problem := range r.Problems {
		page.Line()
		page.Highlight("! ", terminal.Red, problem)
	}
	if r.SchedulerMessage != "" {
		page.Line()
		page.Say("", "The scheduler last said:")
		page.Say("  ", "%s", r.SchedulerMessage)
	}
	r.drawNotes(page)
}

func (r *explainReport) policyText() string {
	switch {
	case r.OptedOutOf != "":
		return fmt.Sprintf("(none): it has opted out of cluster policy %s, with the label %s", r.OptedOutOf, v1alpha1.IgnoreClusterPoliciesLabel)
	case r.IgnoredBy != "":
		return fmt.Sprintf("(none): cluster policy %s ignores it, because it accepts no node of any domain, or has a hard spread constraint with minDomains or nodeAffinityPolicy: Ignore", r.IgnoredBy)
	case r.Cluster:
		return fmt.Sprintf("cluster policy %s, for %s", r.Policy, r.Workload)
	case r.Workload != "":
		return fmt.Sprintf("%s, for %s", r.Policy, r.Workload)
	}
	return label(r.Policy)
}

func (r *gangReport) draw(page *terminal.Page) {
	page.Say("Gang:    ", "%s, with %d placed and %d waiting, of a minimum of %d", r.Name, r.Placed, r.Waiting, r.MinMember)
	if q := r.Queue; q != nil {
		parts := []string{q.Name}
		if q.Weight > 0 {
			parts = append(parts, fmt.Sprintf("%s with weight %d", cmp.Or(q.State, volcano.QueueStateOpen), q.Weight))
		}
		for _, name := range slices.Sorted(maps.Keys(q.Capability)) {
			parts = append(parts, fmt.Sprintf("%s %s of %s", name, q.Allocated.Name(name, ""), q.Capability.Name(name, "")))
		}
		page.Say("Queue:   ", "%s", strings.Join(parts, ", "))
	}
}
