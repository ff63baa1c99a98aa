package terminal

import (
	"os"
	"strings"
	"testing"
)

func TestColourIsOnlyForATerminalThatWantsIt(t *testing.T) {
	// Either end of a pseudo-terminal is a terminal.
	for _, tc := range []struct {
		device, term, noColour string
		want                   bool
	}{{"/dev/ptmx", "xterm", "", true}, {"/dev/ptmx", "xterm", "1", false}, {"/dev/ptmx", "dumb", "", false}, {os.DevNull, "xterm", "", false}} {
		t.Setenv("TERM", tc.term)
		t.Setenv("NO_COLOR", tc.noColour)
		file, err := os.OpenFile(tc.device, os.O_RDWR, 0)
		if err != nil {
			t.Fatal(err)
		}
		page := NewPage(file)
		page.Line(Span{Red, "missing"})
		if file.Close() != nil || strings.Contains(page.String(), "\x1b[31m") != tc.want {
			t.Errorf("%+v: got %q", tc, page)
		}
	}
}
