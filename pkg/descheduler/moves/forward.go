package moves

import "github.com/super-scheduling/super-scheduling/internal/simulator"

// Room is [simulator.Simulation].
type Room = simulator.Simulation

// AnyNode is [simulator.AnyNode].
var AnyNode = simulator.AnyNode
