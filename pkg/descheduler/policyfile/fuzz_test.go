package policyfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"sigs.k8s.io/yaml"
)

// A policy that loads must mean the same once it is converted.
func FuzzConvert(f *testing.F) {
	for _, name := range must(filepath.Glob("testdata/*.yaml")) {
		for _, seed := range oneByOne(f, must(os.ReadFile(name))) {
			f.Add(seed)
		}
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

// oneByOne returns a policy for each strategy or profile of a file. Short inputs run faster, and more of their mutants are valid.
func oneByOne(f *testing.F, text []byte) (policies [][]byte) {
	var whole map[string]json.RawMessage
	var parts struct {
		Strategies map[string]json.RawMessage
		Profiles   []json.RawMessage
	}
	if err := errors.Join(yaml.Unmarshal(text, &whole), yaml.Unmarshal(text, &parts)); err != nil {
		f.Fatal(err)
	}
	for _, name := range slices.Sorted(maps.Keys(parts.Strategies)) {
		whole["strategies"] = must(json.Marshal(map[string]json.RawMessage{name: parts.Strategies[name]}))
		policies = append(policies, must(yaml.Marshal(whole)))
	}
	for i := range parts.Profiles {
		whole["profiles"] = must(json.Marshal(parts.Profiles[i : i+1]))
		policies = append(policies, must(yaml.Marshal(whole)))
	}
	return policies
}
