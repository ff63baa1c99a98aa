package kubectl

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/terminal"
)

const (
	// redrawDelay batches a burst of changes into one redraw.
	redrawDelay = 300 * time.Millisecond
	// checkInterval is how often a watch checks its connection, so that it fails rather than show stale data.
	checkInterval = 5 * time.Second
	clearScreen   = "\x1b[H\x1b[2J"
)

// watch prints the report whenever it changes, until the context ends. On a terminal, each text report replaces the last.
func (in *invocation) watch(ctx context.Context, build reportFunc) error {
	changed := informer.NewSignal()
	in.options.OnChange = changed.Raise
	s, err := in.connect()
	if err != nil {
		return err
	}
	check := time.NewTicker(checkInterval)
	defer check.Stop()
	for last := ""; ; {
		last, err = in.redraw(ctx, build, last)
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
			time.Sleep(redrawDelay)
		case <-check.C:
			if err := s.Check(ctx); err != nil {
				return err
			}
		}
	}
}

func (in *invocation) redraw(ctx context.Context, build reportFunc, last string) (string, error) {
	r, err := build(ctx, in.source)
	if err != nil {
		return last, err
	}
	text, err := in.render(r)
	fullScreen := in.output == "" && terminal.IsTerminal(in.Out)
	if fullScreen {
		text = toHeight(r, terminal.NewPage(in.Out), text, terminal.Rows(in.Out))
	}
	if err != nil || text == last {
		return last, err
	}
	var before string
	switch {
	case fullScreen:
		before = clearScreen
	case last != "" && in.output == "":
		before = "\n"
	case last != "" && in.output == formatYAML:
		before = "---\n"
	}
	_, err = io.WriteString(in.Out, before+text)
	return text, err
}

// toHeight fits a report's text into some rows. If it is too long, the short form is drawn on page, and cut off if need be.
func toHeight(r report, page *terminal.Page, text string, rows int) string {
	if rows < 3 || strings.Count(text, "\n") < rows {
		return text
	}
	page.Short = true
	r.draw(page)
	lines := strings.SplitAfter(page.String(), "\n")
	if len(lines) <= rows {
		return page.String()
	}
	return fmt.Sprintf("%s… and %d more lines\n", strings.Join(lines[:rows-2], ""), len(lines)-rows+1)
}
