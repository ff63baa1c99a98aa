package terminal

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func TestMain(m *testing.M) { pt.Main(m) }

var text = rapid.StringOf(rapid.OneOf(rapid.Rune(), rapid.SampledFrom([]rune(" \n\r\x1b\x7f\u009b\u202e漢a"))))

func unsafe(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }

func TestAnyTextIsSafeFitsAndStaysWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		page, said := &Page{}, strings.Repeat(text.Draw(t, "text"), rapid.IntRange(1, 20).Draw(t, "times"))
		page.Say(strings.Repeat(" ", rapid.IntRange(0, 70).Draw(t, "indent")), "%s", said)
		for line := range strings.SplitSeq(page.String(), "\n") {
			if Width(line) > Columns || strings.ContainsFunc(line, unsafe) {
				t.Fatalf("got the line %q", line)
			}
		}
		if squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }; squeeze(page.String()) != squeeze(Clean(said)) {
			t.Fatalf("got %q", page)
		}
		if columns := rapid.IntRange(4, 40).Draw(t, "columns"); Width(Fit(said, columns)) != columns {
			t.Fatalf("%q is not %d wide", Fit(said, columns), columns)
		}
	})
}

func TestEscapeKeepsTheValueOfJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want, got := text.Draw(t, "text"), ""
		data, _ := json.Marshal(want)
		clean := Escape(string(data))
		if err := json.Unmarshal([]byte(clean), &got); err != nil || got != want || strings.ContainsFunc(clean, unsafe) {
			t.Fatalf("got %q, %v", clean, err)
		}
	})
}
