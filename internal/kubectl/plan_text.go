package kubectl

import (
	"fmt"

	"github.com/super-scheduling/super-scheduling/internal/kubectl/terminal"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// maxLines bounds each list of moves or problems in text. JSON and YAML have all.
const maxLines = 20

func (r *planReport) draw(page *terminal.Page) {
	for _, plan := range r.Plans {
		title := fmt.Sprintf("%s (%s)", titleOf(plan.Namespace, plan.Name, plan.Cluster), plan.Change)
		switch {
		case plan.Workloads != nil:
			title += fmt.Sprintf(", with %s in %s", placement.Pods(plan.Replicas), countOf(plan.Workloads.Total, "workload"))
		case !plan.Cluster:
			title += ", with " + placement.Pods(plan.Replicas)
		}
		page.Highlight("", terminal.Bold, title)
		plan.drawDomains(page)
		plan.drawSteps(page)
		page.Line()
	}
	drawStopped(page, r.Stopped)
	page.Say("", "Nothing was changed.")
	r.drawNotes(page)
}

func (plan *policyPlan) drawDomains(page *terminal.Page) {
	if len(plan.Domains) == 0 {
		return
	}
	names := len("DOMAIN")
	for _, d := range plan.Domains {
		names = min(max(names, terminal.Width(label(d.Name))), 44)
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
		if d.Evacuated {
			line.Text += "  evacuated"
		}
		if d.After != nil && *d.After != d.Desired {
			line.Style = terminal.Red
		}
		page.Line(line)
	}
}

func (plan *policyPlan) drawSteps(page *terminal.Page) {
	page.Line()
	if w := plan.Workloads; w != nil && (w.Changing > 0 || plan.Reached != nil) {
		page.Say("  ", "%d of %s would change.", w.Changing, countOf(w.Total, "workload"))
	}
	if w := plan.Workloads; w != nil && w.Ignored > 0 {
		page.Say("  ", "%s would be ignored, for accepting no node of any domain or for a spread constraint.", countOf(w.Ignored, "workload"))
	}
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
	drawMoves(page, plan.Moves, plan.Cluster)
	drawProblems(page, "  ", firstOf(plan.Problems, maxLines))
	switch {
	case plan.Reached == nil && len(plan.Moves) > 0:
		page.Say("  ", "Moves and capacity are checked for only some workloads.")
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

func drawMoves(page *terminal.Page, planned []move, withNamespace bool) {
	if len(planned) == 0 {
		return
	}
	page.Say("  ", "The descheduler moves %s:", placement.Pods(len(planned)))
	lines := make([]string, len(planned))
	for i, m := range planned {
		lines[i] = fmt.Sprintf("%s from %s to %s, %s", m.Pod, label(m.From), m.To, m.how())
		if withNamespace {
			lines[i] = m.Namespace + "/" + lines[i]
		}
	}
	for _, line := range firstOf(lines, maxLines) {
		page.Say("    ", "%s", line)
	}
}
