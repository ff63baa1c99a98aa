// Package config loads a KubeSchedulerConfiguration, with errors that say what to fix.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/validation"

	_ "github.com/super-scheduling/super-scheduling/apis/config/scheme" // Our plugins' arguments.
	"github.com/super-scheduling/super-scheduling/internal/app/configfile"
	"github.com/super-scheduling/super-scheduling/internal/simulator/registry"
	"github.com/super-scheduling/super-scheduling/manifests"
)

const kind = "KubeSchedulerConfiguration"

// Configuration is a file's configuration, defaulted and validated.
type Configuration struct {
	*config.KubeSchedulerConfiguration
	// written is the file's own text, as JSON.
	written []byte
}

// Load reads a file. For an empty path, it returns the built-in configuration.
func Load(path string) (*Configuration, error) {
	document, err := configfile.Parse(bytes.NewReader(manifests.SchedulerConfig), kind)
	if path != "" {
		document, err = configfile.Read(path, kind)
	}
	var loaded *Configuration
	if err == nil {
		loaded, err = decode(document)
	}
	if err != nil {
		return nil, fmt.Errorf("scheduler configuration %s: %w", path, err)
	}
	return loaded, nil
}

// Parse reads a configuration from text, for a caller that inspects another process's configuration.
func Parse(text io.Reader) (*Configuration, error) {
	document, err := configfile.Parse(text, kind)
	if err != nil {
		return nil, err
	}
	return decode(document)
}

func decode(document configfile.Document) (*Configuration, error) {
	if want := schedulerv1.SchemeGroupVersion.String(); document.APIVersion != want {
		return nil, fmt.Errorf("apiVersion %q is not supported: write `apiVersion: %s`", document.APIVersion, want)
	}
	loaded := &config.KubeSchedulerConfiguration{}
	if err := runtime.DecodeInto(scheme.Codecs.UniversalDecoder(), document.JSON, loaded); err != nil {
		if !runtime.IsStrictDecodingError(err) {
			return nil, err
		}
		text := strings.ReplaceAll(err.Error(), "strict decoding error: ", "") + ": correct the spelling or remove it"
		if strings.Contains(text, "args for plugin TopologyScheduling") {
			text += " (TopologyScheduling takes kubeConfigPath and kubeMaster)"
		}
		return nil, errors.New(text)
	}
	loaded.APIVersion = document.APIVersion
	if err := validation.ValidateKubeSchedulerConfiguration(loaded); err != nil {
		return nil, err
	}
	return &Configuration{loaded, document.JSON}, registry.Validate(loaded)
}
