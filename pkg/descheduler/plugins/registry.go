// Package plugins lists the descheduler's plugins: upstream's and ours.
package plugins

import (
	upstream "sigs.k8s.io/descheduler/pkg/descheduler"
	"sigs.k8s.io/descheduler/pkg/framework/pluginregistry"

	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins/overload"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins/topologypolicy"
)

// Registry returns every plugin, for loading a policy. Ours cannot be built from it.
func Registry() pluginregistry.Registry { return NewRegistry(nil, nil) }

// NewRegistry returns every plugin. The environments may be filled in later, until a profile is built.
func NewRegistry(topology *topologypolicy.Environment, load *overload.Environment) pluginregistry.Registry {
	registry := pluginregistry.NewRegistry()
	upstream.RegisterDefaultPlugins(registry)
	topologypolicy.Register(registry, topology)
	overload.Register(registry, load)
	return registry
}
