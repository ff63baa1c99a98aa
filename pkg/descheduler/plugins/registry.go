// Package plugins lists the descheduler's plugins: upstream's and ours.
package plugins

import (
	upstream "sigs.k8s.io/descheduler/pkg/descheduler"
	"sigs.k8s.io/descheduler/pkg/framework/pluginregistry"

	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins/drain"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins/overload"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins/topologypolicy"
)

// Environments are what our plugins need beyond upstream's handle. They may be filled in after NewRegistry, until a profile is built.
type Environments struct {
	Topology topologypolicy.Environment
	Load     overload.Environment
	Drain    drain.Environment
}

// Registry returns every plugin, for loading a policy. Ours cannot be built from it.
func Registry() pluginregistry.Registry { return NewRegistry(&Environments{}) }

// NewRegistry returns every plugin.
func NewRegistry(environments *Environments) pluginregistry.Registry {
	registry := pluginregistry.NewRegistry()
	upstream.RegisterDefaultPlugins(registry)
	topologypolicy.Register(registry, &environments.Topology)
	overload.Register(registry, &environments.Load)
	drain.Register(registry, &environments.Drain)
	return registry
}
