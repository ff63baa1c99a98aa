package placement

import "fmt"

// RoutingMethod selects the component that enforces policies. It implements pflag.Value.
type RoutingMethod string

const (
	// RouteByNodeAffinity has the controller assign each pod a domain, and any scheduler bind it.
	RouteByNodeAffinity RoutingMethod = "NodeAffinity"
	// RouteToScheduler leaves the choice to a scheduler that has the TopologyScheduling plugin.
	RouteToScheduler RoutingMethod = "Scheduler"
)

func (m RoutingMethod) String() string { return string(m) }

// Type names the values in a flag's help.
func (RoutingMethod) Type() string { return "NodeAffinity|Scheduler" }

// Set parses the name of a method.
func (m *RoutingMethod) Set(name string) error {
	if method := RoutingMethod(name); method != RouteByNodeAffinity && method != RouteToScheduler {
		return fmt.Errorf("the routing method must be %s or %s", RouteByNodeAffinity, RouteToScheduler)
	}
	*m = RoutingMethod(name)
	return nil
}
