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
	// redrawDelay gathers a burst of changes.
	redrawDelay = 300 * time.Millisecond
	// checkInterval is how soon a lost cluster ends a watch, which would otherwise show the past as the present.
	checkInterval = 5 * time.Second
	clearScreen   = "\x1b[H\x1b[2J"
)

// watch prints the report whenever it differs, until the context ends. On a terminal, text replaces the one before.
func (in *invocation) watch(ctx context.Context, build builder) error {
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

func (in *invocation) redraw(ctx context.Context, build builder, last string) (string, error) {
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

// toHeight keeps the top of a report on the screen. If its text is too long, it is drawn short on the empty page, and then cut.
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
