package main

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// These work out what nodes and evacuations make of a policy. They share no code with package placement, so as to check it.

// selection is what some evacuations select: whole zones, and single nodes by name.
type selection struct {
	zones [zoneCount]bool
	nodes []string
}

func (s selection) has(node string, zone int) bool {
	return zone >= 0 && (s.zones[zone] || slices.Contains(s.nodes, node))
}

func (s selection) isEmpty() bool { return s.zones == [zoneCount]bool{} && len(s.nodes) == 0 }

func (s selection) union(other selection) selection {
	for zone := range s.zones {
		s.zones[zone] = s.zones[zone] || other.zones[zone]
	}
	s.nodes = slices.Concat(s.nodes, other.nodes)
	return s
}

// nodeZones has the zones that each node may be in. A lost one is in zone -1.
type nodeZones map[string]sets.Set[int]

// zoneState says whether a zone has nodes, and whether an evacuation leaves it any.
type zoneState int

const (
	noNodes zoneState = iota
	allEvacuated
	keepsNodes
)

// states returns those that a zone may be in.
func (nodes nodeZones) states(zone int, evacuated selection) (states []zoneState) {
	least := noNodes
	for name, zones := range nodes {
		if !zones.Has(zone) {
			continue
		}
		state := keepsNodes
		if evacuated.has(name, zone) {
			state = allEvacuated
		}
		states = append(states, state)
		if zones.Len() == 1 {
			least = max(least, state)
		}
	}
	states = slices.DeleteFunc(append(states, least), func(state zoneState) bool { return state < least })
	slices.Sort(states)
	return slices.Compact(states)
}

// layout is a policy as it applies to one state of the nodes and the evacuations.
type layout struct {
	// shape has no replicas in a zone that is wholly evacuated.
	shape
	states [zoneCount]zoneState
	// evacuated is empty if the policy ignores the evacuations, because they would leave it no node.
	evacuated selection
	// hashed is true if ties are not broken by the order of the zones.
	hashed bool
}

// layouts returns one for each state that the zones may be in. If each node has one zone, there is one.
func (s shape) layouts(nodes nodeZones, evacuated selection) (layouts []layout) {
	for _, a := range nodes.states(0, evacuated) {
		for _, b := range nodes.states(1, evacuated) {
			for _, c := range nodes.states(2, evacuated) {
				layouts = append(layouts, s.layout([zoneCount]zoneState{a, b, c}, evacuated))
			}
		}
	}
	return layouts
}

// layoutUnder takes nodes that have one zone each. The policy obeys each evacuation, from the oldest, that still leaves it a node.
func (s shape) layoutUnder(nodes nodeZones, inForce []*v1alpha1.TopologyEvacuation) layout {
	slices.SortFunc(inForce, func(a, b *v1alpha1.TopologyEvacuation) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	l := s.layouts(nodes, selection{})[0]
	for _, e := range inForce {
		if with := s.layouts(nodes, l.evacuated.union(selectionOf(e)))[0]; !with.evacuated.isEmpty() {
			l = with
		}
	}
	return l
}

func (s shape) layout(states [zoneCount]zoneState, evacuated selection) layout {
	l, hasOtherPlace := layout{shape: s, states: states, hashed: s.byWorkload}, false
	for zone, state := range states {
		if s.unnamed && state != noNodes {
			l.replicas[zone] = 1
		}
		hasOtherPlace = hasOtherPlace || (state == keepsNodes && l.replicas[zone] > 0)
	}
	if !hasOtherPlace {
		return l
	}
	l.evacuated = evacuated
	for zone, state := range states {
		if l.replicas[zone] > 0 && (state == allEvacuated || evacuated.zones[zone]) {
			l.replicas[zone], l.hashed = 0, true
		}
	}
	return l
}

// isOutside tells whether a node is evacuated from a zone that keeps others. The policy then takes it to be in no zone.
func (l layout) isOutside(node string, zone int) bool {
	return zone < 0 || (l.evacuated.has(node, zone) && l.states[zone] == keepsNodes)
}

// isSatisfiable tells whether each zone that may have to take some of a workload's pods has a node.
func (l layout) isSatisfiable(pods int) bool {
	for zone, state := range l.states {
		if _, most := l.bounds(pods, zone); most > 0 && state == noNodes {
			return false
		}
	}
	return true
}
