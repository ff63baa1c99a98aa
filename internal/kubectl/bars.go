package kubectl

import (
	"fmt"
	"strings"

	"github.com/super-scheduling/super-scheduling/internal/kubectl/terminal"
)

// domainCount is a domain's pods of the newest revisions. Surplus ones are among the ready and the starting.
type domainCount struct {
	// Name is empty for the pods that are in no domain.
	Name     string `json:"name"`
	Desired  int    `json:"desired"`
	Ready    int    `json:"ready"`
	Starting int    `json:"starting"`
	Missing  int    `json:"missing"`
	Surplus  int    `json:"surplus"`
	// OlderReady counts the Ready pods of older revisions, which the other numbers leave out.
	OlderReady int `json:"olderReady,omitempty"`
	Reasons    struct {
		Starting string `json:"starting,omitempty"`
		Missing  string `json:"missing,omitempty"`
		Surplus  string `json:"surplus,omitempty"`
	} `json:"reasons,omitzero"`
}

func newDomainCount(name string, desired, placed, ready int) domainCount {
	return domainCount{Name: name, Desired: desired, Ready: ready, Starting: placed - ready, Missing: max(desired-placed, 0), Surplus: max(placed-desired, 0)}
}

const (
	noDomain = "(none)"
	// A longer name is cut, and a longer bar is scaled.
	maxName, maxBar = 20, 16
)

// segment is one part of a bar.
type segment struct {
	name, glyph string
	style       terminal.Style
	pods        func(domainCount) int
}

// Pods that are not Ready are the first to leave, so the surplus is theirs.
var segments = []segment{
	{"ready", "█", terminal.Green, func(d domainCount) int { return min(d.Ready, d.Desired) }},
	{"starting", "▒", terminal.Yellow, func(d domainCount) int { return max(d.Starting-d.Surplus, 0) }},
	{"missing", "·", terminal.Red, func(d domainCount) int { return d.Missing }},
	{"surplus", "+", terminal.Magenta, func(d domainCount) int { return d.Surplus }},
}

func drawLegend(page *terminal.Page) {
	var spans []terminal.Span
	for _, s := range segments {
		spans = append(spans, terminal.Span{Style: s.style, Text: s.glyph}, terminal.Text(" %s   ", s.name))
	}
	page.Line(spans...)
}

func label(name string) string {
	if name == "" {
		return noDomain
	}
	return name
}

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
			// A single pod shows on any scale.
			if pods := s.pods(d); pods > 0 {
				cells := max(pods*min(largest, maxBar)/largest, 1)
				bars[i], widths[i] = append(bars[i], terminal.Span{Style: s.style, Text: strings.Repeat(s.glyph, cells)}), widths[i]+cells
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
