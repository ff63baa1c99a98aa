package configfile

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const clean = "apiVersion: v1\nkind: Thing\nlist:\n- é\n"

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	const want = `{"apiVersion":"v1","kind":"Thing","list":["é"]}`
	for name, text := range map[string]string{
		"clean":             clean,
		"CRLF":              strings.ReplaceAll("---\n"+clean+"---\n", "\n", "\r\n"),
		"CR":                strings.ReplaceAll("kind: Other\n---\n"+clean, "\n", "\r"),
		"byte-order mark":   "\ufeff---\n" + clean,
		"UTF-16":            utf16,
		"no final newline":  strings.TrimSpace(clean),
		"comments":          "# a\n--- # b\n" + clean + "...\n---\n# c\n",
		"several documents": "kind: Other\n---\n---\n" + clean + "---\nkind: Another\n",
		"JSON with tabs":    "{\n\t\"apiVersion\": \"v1\",\n\t\"kind\": \"Thing\",\n\t\"list\": [\"é\"]\n}",
	} {
		if got, err := Parse(strings.NewReader(text), "Thing"); err != nil || string(got.JSON) != want || got.APIVersion != "v1" {
			t.Errorf("%s: got %s, %v", name, got.JSON, err)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing\n":                                   "the file is empty",
		"kind: Other\n":                                 `no document has kind Thing; found ["Other"]`,
		clean + "---\n" + clean:                         "2 documents have kind Thing",
		clean + "---\nmore: settings\n":                 "document 2 has no kind",
		clean + "list: []\n":                            `key "list" already set`,
		"kind: Thing\nlist:\n\t- tab\n":                 "line 3",
		"kind: Other\n---\nkind: Thing\nlist:\n\t- tab": "line 5",
		"- a list\n":                                    "want an object",
		clean + strings.Repeat("#", MaxSize):            "limit of 1 MiB",
	} {
		if _, err := Parse(strings.NewReader(text), "Thing"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}
