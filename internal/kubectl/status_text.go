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
		desired, inPlace := 0, 0
		for _, d := range p.Domains {
			desired, inPlace = desired+d.Desired, inPlace+min(d.Ready, d.Desired)
		}
		title := fmt.Sprintf("%s/%s: %d of %s ready in place", p.Namespace, p.Name, inPlace, placement.Pods(desired))
		if p.Pending > 0 {
			title += fmt.Sprintf(", %d pending", p.Pending)
		}
		if p.Gated > 0 {
			title += fmt.Sprintf(" (%d gated)", p.Gated)
		}
		if p.Older > 0 {
			title += fmt.Sprintf(", %d of older revisions", p.Older)
		}
		page.Highlight("", terminal.Bold, title)
		shown := p.Domains
		if page.Short {
			shown = slices.DeleteFunc(slices.Clone(shown), func(d domainCount) bool { return d.Starting+d.Missing+d.Surplus+d.OlderReady == 0 })
		}
		drawBars(page, shown)
		if len(shown) < len(p.Domains) {
			page.Say("  ", "Domains with no gap: %d", len(p.Domains)-len(shown))
		}
		for _, problem := range p.Problems {
			page.Highlight("  ! ", terminal.Red, problem)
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
	case r.namespace == "":
		page.Say("", "There is no policy. `kubectl topology init` writes one.")
	default:
		page.Say("", "Namespace %s has no policy. `kubectl topology init` writes one.", r.namespace)
	}
	r.drawNotes(page)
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
	{"ready", "█", terminal.Green, func(d domainCount) int { return min(d.Ready, d.Desired) }},
	{"starting", "▒", terminal.Yellow, func(d domainCount) int { return max(d.Starting-d.Surplus, 0) }},
	{"missing", "·", terminal.Red, func(d domainCount) int { return d.Missing }},
	{"surplus", "+", terminal.Magenta, func(d domainCount) int { return d.Surplus }},
}

func label(name string) string { return cmp.Or(name, "(none)") }

// drawBars gives each domain a bar on one scale, its count, and the reason for each gap.
func drawBars(page *terminal.Page, domains []domainCount) {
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
		head := append([]terminal.Span{terminal.Text("  %s  ", terminal.Fit(label(d.Name), min(names, maxName)))}, bars[i]...)
		head = append(head, terminal.Text("%*s  %*s  ", longest-widths[i], "", counts, count(d)))
		if names+longest+counts <= maxName+10 {
			page.Hang(head, gaps...)
		} else {
			page.Line(head...)
			page.Hang([]terminal.Span{{Text: "      "}}, gaps...)
		}
	}
}
