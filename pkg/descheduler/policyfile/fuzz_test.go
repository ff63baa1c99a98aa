package policyfile

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// A policy that loads must mean the same once it is converted.
func FuzzConvert(f *testing.F) {
	for _, name := range must(filepath.Glob("testdata/*.yaml")) {
		f.Add(must(os.ReadFile(name)))
	}
	plugins, path := registry(), filepath.Join(f.TempDir(), "policy.yaml")
	f.Fuzz(func(t *testing.T, text []byte) {
		loaded, err := Parse(bytes.NewReader(text), plugins)
		if err != nil {
			return
		}
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
		converted := must(Convert(path, plugins))
		again, err := Parse(bytes.NewReader(converted), plugins)
		if diff := cmp.Diff(loaded, again, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Fatalf("%v\n%s\n%s", err, diff, converted)
		}
	})
}
