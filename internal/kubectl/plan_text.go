package kubectl

import (
	"fmt"

	"github.com/super-scheduling/super-scheduling/internal/kubectl/terminal"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

func (r *planReport) draw(page *terminal.Page) {
	for _, plan := range r.Plans {
		page.Highlight("", terminal.Bold, fmt.Sprintf("%s/%s (%s), with %s", plan.Namespace, plan.Name, plan.Change, placement.Pods(plan.Replicas)))
		plan.drawDomains(page)
		plan.drawSteps(page)
		page.Line()
	}
	drawStopped(page, r.Stopped)
	page.Say("", "Nothing was changed.")
	r.drawNotes(page)
}

func (plan *policyPlan) drawDomains(page *terminal.Page) {
	names := len("DOMAIN")
	for _, d := range plan.Domains {
		names = min(max(names, terminal.Width(label(d.Name))), 50)
	}
	known := func(count *int) string {
		if count == nil {
			return "?"
		}
		return fmt.Sprint(*count)
	}
	const row = "  %s %6s %8v %6s"
	page.Line(terminal.Text(row, terminal.Fit("DOMAIN", names), "NOW", "DESIRED", "AFTER"))
	for _, d := range plan.Domains {
		line := terminal.Text(row, terminal.Fit(label(d.Name), names), known(d.Now), d.Desired, known(d.After))
		if d.After != nil && *d.After != d.Desired {
			line.Style = terminal.Red
		}
		page.Line(line)
	}
}

func (plan *policyPlan) drawSteps(page *terminal.Page) {
	page.Line()
	if plan.Joining > 0 {
		page.Say("  ", "%s would join the policy.", placement.Pods(plan.Joining))
	}
	if plan.Leaving > 0 {
		page.Highlight("  ! ", terminal.Red, placement.Pods(plan.Leaving)+" would leave the policy")
	}
	if plan.Replaced > 0 {
		page.Say("  ", "A rollout replaces %s. The plan shows its end; on the way it may need free capacity.", placement.Pods(plan.Replaced))
	}
	if plan.Created > 0 {
		page.Say("  ", "Scaling creates %s.", placement.Pods(plan.Created))
	}
	if plan.Removed > 0 {
		page.Say("  ", "Scaling removes %s.", placement.Pods(plan.Removed))
	}
	if len(plan.Moves) > 0 {
		page.Say("  ", "The descheduler moves %s:", placement.Pods(len(plan.Moves)))
	}
	for _, m := range plan.Moves {
		page.Say("    ", "%s from %s to %s, %s", m.Pod, label(m.From), m.To, m.how())
	}
	for _, problem := range plan.Problems {
		page.Highlight("  ! ", terminal.Red, problem)
	}
	switch {
	case plan.Reached == nil:
		page.Say("  ", "Moves and capacity are not checked.")
	case !*plan.Reached:
		page.Highlight("  ", terminal.Red, "The shape is not reached.")
	case len(plan.Moves) == 0:
		page.Highlight("  ", terminal.Green, "No pod moves, and all fit.")
	default:
		page.Highlight("  ", terminal.Green, "All fit.")
	}
}
