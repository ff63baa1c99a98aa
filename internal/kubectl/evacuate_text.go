package kubectl

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/terminal"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

func (e evacuation) String() string { return fmt.Sprintf("%s (%s), %s", e.Name, e.Selector, e.end()) }

func (e evacuation) end() string {
	if e.Until == nil {
		return "until it is deleted"
	}
	return "until " + e.Until.UTC().Format(time.RFC3339)
}

func (r *evacuateReport) draw(page *terminal.Page) {
	change := r.Change
	if r.DryRun {
		change = "dry run"
	}
	page.Highlight("", terminal.Bold, fmt.Sprintf("Evacuation %s (%s)", r.Name, change))
	page.Say("  ", "%s with %s, %s", countOf(r.Nodes, "node"), r.Selector, r.end())
	if r.DryRun {
		r.drawForecast(page)
	}
	page.Line()
	drawStopped(page, r.Stopped)
	if r.DryRun {
		page.Say("", "Nothing was changed.")
	} else {
		page.Say("To follow it:  ", "kubectl get evac %s", r.Name)
		page.Say("To end it now: ", "kubectl delete evac %s", r.Name)
	}
	r.drawNotes(page)
}

func (r *evacuationResult) drawForecast(page *terminal.Page) {
	page.Line()
	page.Say("  ", "%s would have to leave.", placement.Pods(int(r.Status.Leaving)))
	drawMoves(page, r.Moves, true)
	var lines []string
	for _, b := range r.Blocked {
		lines = append(lines, fmt.Sprintf("%s of %s cannot leave now: %s", placement.Pods(b.Pods), b.workloadName, b.Reason))
	}
	drawProblems(page, "  ", firstOf(lines, maxLines))
	r.drawStaying(page)
}

// draw shows the result of a wait.
func (r *evacuationResult) draw(page *terminal.Page) {
	if r.Status == nil {
		return
	}
	if meta.IsStatusConditionTrue(r.Status.Conditions, v1alpha1.ConditionEvacuated) {
		page.Line()
		page.Highlight("", terminal.Green, "Evacuated: every pod that can leave has left.")
	} else if r.Status.Leaving > 0 {
		page.Line()
		page.Highlight("", terminal.Red, "Not evacuated yet.")
	}
	r.drawWorkloads(page, "Yet to leave", int(r.Status.Leaving), true)
	r.drawStaying(page)
}

func (r *evacuationResult) drawStaying(page *terminal.Page) {
	r.drawWorkloads(page, "Staying", int(r.Status.Staying), false)
	if r.Status.WithoutPolicy > 0 {
		page.Say("  ", "Without a policy, and so not moved: %s", placement.Pods(int(r.Status.WithoutPolicy)))
	}
}

// drawWorkloads lists the first workloads that are leaving, or that stay. pods is the total of all of them.
func (r *evacuationResult) drawWorkloads(page *terminal.Page, title string, pods int, leaving bool) {
	if pods == 0 {
		return
	}
	page.Say("  ", "%s: %s", title, placement.Pods(pods))
	shown := 0
	for _, w := range r.Status.Workloads {
		if (w.Reason == v1alpha1.ReasonLeaving) == leaving && shown < maxLines {
			page.Say("    ", "%d of %s: %s", w.Pods, workloadName{w.Namespace, w.Name}, w.Message)
			shown, pods = shown+1, pods-int(w.Pods)
		}
	}
	if pods > 0 {
		page.Say("    ", "%s", andMore(pods))
	}
}
