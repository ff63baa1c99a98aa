// Package policyfile loads a DeschedulerPolicy strictly, in upstream's
// format descheduler/v1alpha2 or in descheduler/v1alpha1, which upstream has removed.
package policyfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/descheduler/pkg/api"
	"sigs.k8s.io/descheduler/pkg/api/v1alpha2"
	"sigs.k8s.io/descheduler/pkg/framework/pluginregistry"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/defaultevictor"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/super-scheduling/super-scheduling/internal/app/configfile"
)

const (
	kind       = "DeschedulerPolicy"
	oldVersion = "descheduler/v1alpha1"
	newVersion = "descheduler/v1alpha2"
)

// policy is the v1alpha2 format. Upstream's own type would print every empty field.
type policy struct {
	v1alpha2.DeschedulerPolicy `json:",inline"`
	Profiles                   []profile `json:"profiles"`
}

type profile struct {
	Name         string         `json:"name"`
	PluginConfig []pluginConfig `json:"pluginConfig,omitempty"`
	Plugins      plugins        `json:"plugins"`
}

type pluginConfig struct {
	Name string          `json:"name"`
	Args json.RawMessage `json:"args,omitempty"`
}

type plugins struct {
	PreSort           pluginSet `json:"presort,omitzero"`
	Sort              pluginSet `json:"sort,omitzero"`
	Deschedule        pluginSet `json:"deschedule,omitzero"`
	Balance           pluginSet `json:"balance,omitzero"`
	Filter            pluginSet `json:"filter,omitzero"`
	PreEvictionFilter pluginSet `json:"preevictionfilter,omitzero"`
	// Upstream's documentation spells it this way, and its decoder then ignores it.
	PreEvictionFilterAsDocumented pluginSet `json:"preEvictionFilter,omitzero"`
}

type pluginSet struct {
	Enabled  []string `json:"enabled,omitempty"`
	Disabled []string `json:"disabled,omitempty"`
}

// Load returns a file's policy, with each plugin's arguments defaulted and validated.
func Load(path string, registry pluginregistry.Registry) (*api.DeschedulerPolicy, error) {
	_, loaded, err := read(path, registry)
	return loaded, err
}

// Parse is Load for a policy that is in no file.
func Parse(text io.Reader, registry pluginregistry.Registry) (*api.DeschedulerPolicy, error) {
	document, err := configfile.Parse(text, kind)
	if err != nil {
		return nil, err
	}
	p, err := decode(document, registry)
	if err != nil {
		return nil, err
	}
	return resolve(p, registry)
}

// Convert returns a file's policy as v1alpha2 YAML, without defaults. It fails wherever Load does.
func Convert(path string, registry pluginregistry.Registry) ([]byte, error) {
	p, _, err := read(path, registry)
	if err != nil {
		return nil, err
	}
	return yaml.Marshal(p)
}

// Only returns the policy that runs one balance plugin with its defaults.
func Only(plugin string, registry pluginregistry.Registry) (*api.DeschedulerPolicy, error) {
	return resolve(&policy{Profiles: []profile{{Name: "default", Plugins: plugins{Balance: pluginSet{Enabled: []string{plugin}}}}}}, registry)
}

func read(path string, registry pluginregistry.Registry) (p *policy, loaded *api.DeschedulerPolicy, err error) {
	document, err := configfile.Read(path, kind)
	if err == nil {
		p, err = decode(document, registry)
	}
	if err == nil {
		loaded, err = resolve(p, registry)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("descheduler policy %s: %w", path, err)
	}
	return p, loaded, nil
}

func decode(document configfile.Document, registry pluginregistry.Registry) (*policy, error) {
	var keys map[string]json.RawMessage
	if err := json.Unmarshal(document.JSON, &keys); err != nil {
		return nil, err
	}
	_, hasStrategies := keys["strategies"]
	_, hasProfiles := keys["profiles"]
	switch version := document.APIVersion; {
	case hasStrategies && hasProfiles:
		return nil, errors.New("it has both strategies and profiles: keep one; `descheduler convert` turns strategies into profiles")
	case hasStrategies && version == newVersion:
		return nil, fmt.Errorf("strategies belong to the older format: write `apiVersion: %s`", oldVersion)
	case hasProfiles && version == oldVersion:
		return nil, fmt.Errorf("profiles belong to the newer format: write `apiVersion: %s`", newVersion)
	case version == newVersion:
		if key := strayEvictorKey(keys); key != "" {
			return nil, fmt.Errorf("%s has no effect at the top level of %s: move it to the args of DefaultEvictor in each profile's pluginConfig, or remove it", key, newVersion)
		}
		p := &policy{}
		return p, unmarshal(document.JSON, p)
	case version == oldVersion:
		old := &oldPolicy{}
		if err := unmarshal(document.JSON, old); err != nil {
			return nil, err
		}
		return old.convert(registry)
	default:
		return nil, fmt.Errorf("apiVersion %q is not supported: write %s for profiles, or %s for strategies", version, newVersion, oldVersion)
	}
}

// strayEvictorKey returns a top-level key that only DefaultEvictor has. The older format had those there.
func strayEvictorKey(keys map[string]json.RawMessage) string {
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		alone, _ := json.Marshal(map[string]json.RawMessage{key: keys[key]}) // It has just been parsed.
		if unmarshal(alone, &policy{}) != nil && unmarshal(alone, &defaultevictor.DefaultEvictorArgs{}) == nil {
			return key
		}
	}
	return ""
}

// unmarshal rejects unknown fields, and is case-sensitive.
func unmarshal[T any](data []byte, into T) error {
	unknown, err := strictjson.UnmarshalStrict(data, into)
	if err != nil || len(unknown) == 0 {
		return err
	}
	return fmt.Errorf("%s: correct the spelling or remove it", strings.ReplaceAll(errors.Join(unknown...).Error(), "\n", ", "))
}

var newType = metav1.TypeMeta{APIVersion: newVersion, Kind: kind}
