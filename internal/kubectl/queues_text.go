package kubectl

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/internal/kubectl/terminal"
)

// gangsPerQueue limits the text of a report on all queues.
const gangsPerQueue = 10

func (r *queuesReport) draw(page *terminal.Page) {
	if len(r.Queues) == 0 {
		page.Say("", "No queue was found.")
	}
	for i, q := range r.Queues {
		if i > 0 {
			page.Line()
		}
		q.drawTitle(page)
		q.drawResources(page)
		shown := q.Waiting
		if !r.isOfOne {
			shown = shown[:min(len(shown), gangsPerQueue)]
		}
		if len(shown) > 0 {
			page.Say("  ", "Waiting:")
		}
		for _, g := range shown {
			g.draw(page, len(strconv.Itoa(len(shown))))
		}
		if more := len(q.Waiting) - len(shown); more > 0 {
			page.Say("  ", "%s: see `kubectl topology queues %s`", andMore(more), q.Name)
		}
	}
	r.drawNotes(page)
}

func (q *queueStatus) drawTitle(page *terminal.Page) {
	title, style := q.Name, terminal.Bold
	switch q.State {
	case "":
	case queueMissing:
		title, style = title+": there is no such Queue", terminal.Red
	default:
		title += fmt.Sprintf(": %s, weight %d", q.State, q.Weight)
		if q.State != volcano.QueueStateOpen {
			style = terminal.Yellow
		}
	}
	if q.Priority != 0 {
		title += fmt.Sprint(", priority ", q.Priority)
	}
	page.Highlight("", style, title)
}

func (q *queueStatus) drawResources(page *terminal.Page) {
	const figures = 11
	names := sets.KeySet(q.Share).Union(sets.KeySet(q.Allocated)).Delete(corev1.ResourcePods).Union(sets.KeySet(q.Capability))
	width := len("nvidia.com/gpu")
	for name := range names {
		width = min(max(width, terminal.Width(string(name))), terminal.Columns-2-3*(figures+1))
	}
	line := func(name, share, used, capability string) {
		page.Line(terminal.Text("  %s %*.*s %*.*s %*.*s", terminal.Fit(name, width), figures, figures, share, figures, figures, used, figures, figures, capability))
	}
	if len(names) > 0 {
		line("RESOURCE", "SHARE", "USED", "CAPABILITY")
	}
	for _, name := range sets.List(names) {
		share, capability := "?", "?"
		if q.Share != nil {
			share = amountOf(name, q.Share)
		}
		if _, limited := q.Capability[name]; limited {
			capability = amountOf(name, q.Capability)
		} else if q.State != "" {
			capability = "-"
		}
		line(string(name), share, amountOf(name, q.Allocated), capability)
	}
}

// amountOf rounds bytes to a tenth of a binary unit, since a share is seldom a round number of them.
func amountOf(name corev1.ResourceName, list corev1.ResourceList) string {
	amount, unit, precision := list.Name(name, "").AsApproximateFloat64(), "", 1000.0
	if name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
		for _, larger := range []string{"Ki", "Mi", "Gi", "Ti", "Pi"} {
			if amount >= 1024 {
				amount, unit, precision = amount/1024, larger, 10
			}
		}
	}
	if amount >= 1e7 {
		return fmt.Sprintf("%.3g%s", amount, unit)
	}
	return strconv.FormatFloat(math.Round(amount*precision)/precision, 'f', -1, 64) + unit
}

func (g *waitingGang) draw(page *terminal.Page, digits int) {
	head := terminal.Text("  - ")
	if g.Position > 0 {
		head = terminal.Text("  %*d. ", digits, g.Position)
	}
	page.Hang([]terminal.Span{head},
		terminal.Text("%s/%s, with %d placed and %d waiting, of a minimum of %d", g.Namespace, g.Name, g.Placed, g.Waiting, g.MinMember),
		terminal.Span{Style: terminal.Yellow, Text: g.Reason})
}
