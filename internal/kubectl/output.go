package kubectl

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/super-scheduling/super-scheduling/internal/kubectl/source"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/terminal"
)

// format is the value of --output. It is empty for text.
type format string

const (
	formatJSON format = "json"
	formatYAML format = "yaml"
)

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "format" }

func (f *format) Set(value string) error {
	*f = format(value)
	if *f != formatJSON && *f != formatYAML {
		return errors.New("want json or yaml")
	}
	return nil
}

// report is a command's result. Its exported fields are the JSON output.
type report interface {
	draw(*terminal.Page)
}

// notes say what a report leaves out or assumes.
type notes struct {
	Notes []string `json:"notes,omitempty"`
}

func (r notes) drawNotes(page *terminal.Page) {
	for i, note := range r.Notes {
		if i == 0 {
			page.Line()
		}
		page.Say("Note: ", "%s", note)
	}
}

// firstOf returns the first few lines, and one that counts the rest.
func firstOf(lines []string, limit int) []string {
	if len(lines) <= limit {
		return lines
	}
	return append(slices.Clone(lines[:limit]), andMore(len(lines)-limit))
}

func andMore(n int) string { return fmt.Sprintf("and %d more", n) }

// countOf returns "1 node" or "2 nodes".
func countOf(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func (in *invocation) render(r report) (string, error) {
	if in.output == "" {
		page := terminal.NewPage(in.Out)
		r.draw(page)
		return page.String(), nil
	}
	return encode(r, in.output)
}

func encode[T any](value T, as format) (string, error) {
	data, err := json.MarshalIndent(value, "", "  ")
	text := terminal.Escape(string(data)) + "\n"
	if err == nil && as == formatYAML {
		data, err = yaml.JSONToYAML([]byte(text)) // It escapes control characters itself.
		text = string(data)
	}
	return text, err
}

func (in *invocation) print(r report) error {
	text, err := in.render(r)
	if err == nil {
		_, err = io.WriteString(in.Out, text)
	}
	return err
}

type reportFunc func(context.Context, *source.Source) (report, error)

func (in *invocation) runOnce(ctx context.Context, build reportFunc) error {
	s, err := in.connect()
	if err != nil {
		return err
	}
	r, err := build(ctx, s)
	if err != nil {
		return err
	}
	return in.print(r)
}
