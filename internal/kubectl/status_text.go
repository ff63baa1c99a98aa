package kubectl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/super-scheduling/super-scheduling/internal/kubectl/terminal"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// A longer domain name is cut, and a longer bar is scaled down.
const maxName, maxBar = 20, 16

func (r *statusReport) draw(page *terminal.Page) {
	for _, p := range r.Policies {
		p.draw(page)
		page.Line()
	}
	for _, e := range r.Evacuations {
		page.Highlight("", terminal.Yellow, "Evacuation "+e.String()+".")
		if e.Progress != "" {
			page.Say("  ", "%s", e.Progress)
		}
		page.Line()
	}
	drawStopped(page, r.Stopped)
	switch {
	case len(r.Policies) > 0:
		var legend []terminal.Span
		for _, s := range segments {
			legend = append(legend, terminal.Span{Style: s.style, Text: s.glyph}, terminal.Text(" %s   ", s.name))
		}
		page.Line(legend...)
	case r.onlyCluster:
		page.Say("", "Found no cluster policy.")
	case r.namespace == "":
		page.Say("", "There is no policy. `kubectl topology init` writes one.")
	default:
		page.Say("", "Namespace %s has no policy. `kubectl topology init` writes one.", r.namespace)
	}
	r.drawNotes(page)
}

func (p *policyStatus) draw(page *terminal.Page) {
	title := titleOf(p.Namespace, p.Name, p.Cluster)
	if p.Cluster && p.Namespace != "" {
		title += ", in " + p.Namespace
	}
	page.Highlight("", terminal.Bold, title+": "+p.summary())
	shown := p.Domains
	if page.Short {
		shown = slices.DeleteFunc(slices.Clone(shown), domainCount.hasNoGap)
	}
	drawBars(page, "  ", shown)
	if len(shown) < len(p.Domains) {
		page.Say("  ", "Domains with no gap: %d", len(p.Domains)-len(shown))
	}
	drawProblems(page, "  ", p.Problems)
	if p.Workloads != nil {
		p.Workloads.draw(page, p.Namespace)
	}
}

// summary returns "8 of 9 pods ready in place, 1 pending".
func (s *slotCounts) summary() string {
	desired, inPlace := 0, 0
	for _, d := range s.Domains {
		desired, inPlace = desired+d.Desired, inPlace+d.InPlace
	}
	text := fmt.Sprintf("%d of %s ready in place", inPlace, placement.Pods(desired))
	if s.Pending > 0 {
		text += fmt.Sprintf(", %d pending", s.Pending)
	}
	if s.Gated > 0 {
		text += fmt.Sprintf(" (%d gated)", s.Gated)
	}
	if s.Older > 0 {
		text += fmt.Sprintf(", %d of older revisions", s.Older)
	}
	return text
}

// draw lists the workloads. The namespace is empty if they may be of several.
func (w *workloadsStatus) draw(page *terminal.Page, namespace string) {
	nameOf := func(name workloadName) string {
		if namespace != "" {
			return name.Name
		}
		return name.String()
	}
	list := func(first []workloadName, total int) string {
		if len(first) == 0 {
			return "."
		}
		text := ": " + placement.List(first, nameOf)
		if total > len(first) {
			text += ", " + andMore(total-len(first))
		}
		return text
	}
	inShape := w.FirstInShape
	if namespace == "" || page.Short {
		inShape = nil // A few names out of a whole cluster's help nobody.
	}
	page.Say("  ", "%d of %s in shape%s", w.InShape, countOf(w.Total, "workload"), list(inShape, w.InShape))
	if w.Ignored > 0 {
		page.Say("  ", "%s ignored, for accepting no node of any domain or for a spread constraint%s", countOf(w.Ignored, "workload"), list(w.FirstIgnored, w.Ignored))
	}
	for _, one := range w.OutOfShape {
		title := nameOf(one.workloadName)
		if len(one.Domains) > 0 {
			title += ": " + one.summary()
		}
		page.Highlight("  ", terminal.Bold, title)
		drawBars(page, "    ", slices.DeleteFunc(slices.Clone(one.Domains), domainCount.hasNoGap))
		drawProblems(page, "    ", one.Problems)
	}
	if rest := w.Total - w.InShape - len(w.OutOfShape); rest > 0 {
		page.Say("  ", "%s out of shape", andMore(rest))
	}
}

func drawProblems(page *terminal.Page, indent string, problems []string) {
	for _, problem := range problems {
		page.Highlight(indent+"! ", terminal.Red, problem)
	}
}

func drawStopped(page *terminal.Page, stopped []string) {
	for _, problem := range stopped {
		page.Highlight("! ", terminal.Red, problem)
		page.Line()
	}
}

type segment struct {
	name, glyph string
	style       terminal.Style
	pods        func(domainCount) int
}

// Pods that are not Ready are removed first, so the surplus is taken from the starting pods.
var segments = []segment{
	{"ready", "█", terminal.Green, func(d domainCount) int { return d.InPlace }},
	{"starting", "▒", terminal.Yellow, func(d domainCount) int { return d.Desired - d.Missing - d.InPlace }},
	{"missing", "·", terminal.Red, func(d domainCount) int { return d.Missing }},
	{"surplus", "+", terminal.Magenta, func(d domainCount) int { return d.Surplus }},
}

func label(name string) string { return cmp.Or(name, "(none)") }

// drawBars gives each domain a bar on one scale, its count, and the reason for each gap.
func drawBars(page *terminal.Page, indent string, domains []domainCount) {
	names, counts, largest := 0, 0, 1
	count := func(d domainCount) string { return fmt.Sprintf("%d/%d", d.Ready+d.Starting, d.Desired) }
	for _, d := range domains {
		names, counts, largest = max(names, terminal.Width(label(d.Name))), max(counts, len(count(d))), max(largest, d.Desired+d.Surplus)
	}
	bars, longest := make([][]terminal.Span, len(domains)), 0
	widths := make([]int, len(domains))
	for i, d := range domains {
		for _, s := range segments {
			// Even a single pod gets a cell, whatever the scale.
			if pods := s.pods(d); pods > 0 {
				cells := max(pods*min(largest, maxBar)/largest, 1)
				bars[i] = append(bars[i], terminal.Span{Style: s.style, Text: strings.Repeat(s.glyph, cells)})
				widths[i] += cells
			}
		}
		longest = max(longest, widths[i])
	}
	for i, d := range domains {
		var gaps []terminal.Span
		if d.Evacuated {
			gaps = append(gaps, terminal.Span{Style: terminal.Yellow, Text: "evacuated"})
		}
		if d.OnEvacuatedNodes > 0 {
			gaps = append(gaps, terminal.Span{Style: terminal.Yellow, Text: fmt.Sprintf("%d on evacuated nodes", d.OnEvacuatedNodes)})
		}
		for _, gap := range []struct {
			segment
			pods   int
			reason string
		}{{segments[1], d.Starting, d.Reasons.Starting}, {segments[2], d.Missing, d.Reasons.Missing}, {segments[3], d.Surplus, d.Reasons.Surplus}} {
			if gap.pods > 0 {
				gaps = append(gaps, terminal.Span{Style: gap.style, Text: strings.TrimSuffix(fmt.Sprintf("%d %s: %s", gap.pods, gap.name, gap.reason), ": ")})
			}
		}
		if d.OlderReady > 0 {
			gaps = append(gaps, terminal.Text("%d ready of older revisions", d.OlderReady))
		}
		head := append([]terminal.Span{terminal.Text("%s%s  ", indent, terminal.Fit(label(d.Name), min(names, maxName)))}, bars[i]...)
		head = append(head, terminal.Text("%*s  %*s  ", longest-widths[i], "", counts, count(d)))
		if names+longest+counts <= maxName+10 {
			page.Hang(head, gaps...)
		} else {
			page.Line(head...)
			page.Hang([]terminal.Span{{Text: indent + "    "}}, gaps...)
		}
	}
}
