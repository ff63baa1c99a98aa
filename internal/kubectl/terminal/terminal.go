// Package terminal lays out text in 80 columns. It escapes all output, so that text from a cluster or a file cannot control the terminal.
package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf16"

	"golang.org/x/term"
	"golang.org/x/text/width"
)

// Columns is the width of the widest line.
const Columns = 80

// Style is the parameter of an ANSI graphic rendition.
type Style string

// The styles.
const (
	Plain   Style = ""
	Bold    Style = "1"
	Red     Style = "31"
	Green   Style = "32"
	Yellow  Style = "33"
	Magenta Style = "35"
)

// Span is text in one style.
type Span struct {
	Style Style
	Text  string
}

// Text returns a span with no style.
func Text(format string, args ...any) Span { return Span{Text: fmt.Sprintf(format, args...)} }

// IsTerminal reports whether a writer is a terminal that takes escape sequences.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// Rows returns the height of a terminal, or 0 if the writer has none.
func Rows(w io.Writer) (rows int) {
	if file, ok := w.(*os.File); ok {
		_, rows, _ = term.GetSize(int(file.Fd()))
	}
	return rows
}

// Page collects lines.
type Page struct {
	// Short asks the report to leave out what needs no attention.
	Short bool

	colour bool
	text   strings.Builder
}

// NewPage returns an empty page for a writer. It has colour only for a terminal, and only without NO_COLOR.
func NewPage(w io.Writer) *Page { return &Page{colour: IsTerminal(w) && os.Getenv("NO_COLOR") == ""} }

func (p *Page) String() string { return p.text.String() }

// Line adds a line, which the caller keeps within Columns.
func (p *Page) Line(spans ...Span) {
	var line strings.Builder
	for _, span := range spans {
		if text := Clean(span.Text); p.colour && span.Style != Plain && text != "" {
			line.WriteString("\x1b[" + string(span.Style) + "m" + text + "\x1b[0m")
		} else {
			line.WriteString(text)
		}
	}
	p.text.WriteString(strings.TrimRight(line.String(), " ") + "\n")
}

// Hang adds paragraphs to the right of a head, wrapped with a hanging indent.
func (p *Page) Hang(head []Span, paragraphs ...Span) {
	indent := 0
	for _, span := range head {
		indent += Width(span.Text)
	}
	for _, paragraph := range paragraphs {
		for _, line := range wrap(Clean(paragraph.Text), Columns-indent) {
			p.Line(append(head[:len(head):len(head)], Span{paragraph.Style, line})...)
			head = []Span{{Text: strings.Repeat(" ", indent)}}
		}
	}
	if len(head) > 1 || (len(head) == 1 && strings.TrimSpace(head[0].Text) != "") {
		p.Line(head...)
	}
}

// Say adds a wrapped paragraph after a prefix.
func (p *Page) Say(prefix, format string, args ...any) {
	p.Highlight(prefix, Plain, fmt.Sprintf(format, args...))
}

// Highlight adds a wrapped paragraph in a style, after a plain prefix.
func (p *Page) Highlight(prefix string, style Style, text string) {
	p.Hang([]Span{{Text: prefix}}, Span{style, text})
}

// wrap breaks at spaces, and inside a word only if that is longer than a line.
func wrap(text string, columns int) []string {
	var lines []string
	line := ""
	for word := range strings.FieldsSeq(text) {
		if line != "" && Width(line)+1+Width(word) <= columns {
			line += " " + word
			continue
		}
		if line != "" {
			lines = append(lines, line)
		}
		for line = lead(word, columns); len(line) < len(word); line = lead(word, columns) {
			lines, word = append(lines, line), word[len(line):]
		}
	}
	if line != "" {
		lines = append(lines, line)
	}
	return lines
}

// lead returns the longest prefix of an escaped text that fits in some columns, but at least one character.
func lead(text string, columns int) string {
	for i, r := range text {
		columns -= runeWidth(r)
		if columns < 0 && i > 0 {
			return text[:i]
		}
	}
	return text
}

// Fit pads a text to some columns, or cuts its middle out: names mostly differ at their ends.
func Fit(text string, columns int) string {
	text = Clean(text)
	if Width(text) > columns {
		start, end := lead(text, (columns-1)/2), []rune(text)
		end = end[max(len(end)-columns, 0):]
		for Width(string(end)) > columns-1-Width(start) {
			end = end[1:]
		}
		text = start + "…" + string(end)
	}
	return text + strings.Repeat(" ", columns-Width(text))
}

// Width returns the columns that a text takes after Clean.
func Width(text string) int {
	columns := 0
	for _, r := range Clean(text) {
		columns += runeWidth(r)
	}
	return columns
}

func runeWidth(r rune) int {
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// Clean turns line breaks and tabs into spaces, and escapes all other non-printing characters.
func Clean(text string) string {
	return Escape(spaces.Replace(text))
}

var spaces = strings.NewReplacer("\n", " ", "\t", " ")

// Escape escapes all non-printing characters but line feeds. JSON allows some of them unescaped, and its decoded value stays the same.
func Escape(text string) string {
	var clean strings.Builder
	for _, r := range text {
		if r == '\n' || unicode.IsGraphic(r) {
			clean.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&clean, `\u%04x`, unit)
		}
	}
	return clean.String()
}
