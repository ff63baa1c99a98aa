package main

import (
	"fmt"
	"slices"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// counts has a number of pods for each zone.
type counts = [zoneCount]int

// shape is a policy for the zones a, b and c, without weights or caps. The zero value stands for no policy.
type shape struct {
	replicas                      counts
	fallback, byWorkload, cluster bool
	// unnamed is true if the policy omits deployPlacement. Then replicas is 1 for each zone that it has discovered.
	unnamed bool
}

func zoneIndex(name string) int { return int(name[0] - 'a') }

// shapeOf takes a cluster policy as one that has no namespace.
func shapeOf(policy *v1alpha1.TopologySchedulingPolicy) shape {
	spec := policy.Spec
	s := shape{fallback: spec.Fallback != nil, byWorkload: spec.CountBy == v1alpha1.CountByWorkload, cluster: policy.Namespace == "", unnamed: len(spec.DeployPlacement) == 0}
	for zone, domain := range spec.DeployPlacement {
		s.replicas[zone] = int(domain.Replicas)
	}
	if s.unnamed && policy.Status.Discovered != nil {
		for _, domain := range policy.Status.Discovered.Domains {
			s.replicas[zoneIndex(string(domain.Name))] = 1
		}
	}
	return s
}

func (s shape) String() string {
	text := fmt.Sprintf("%d/%d/%d", s.replicas[0], s.replicas[1], s.replicas[2])
	if s.unnamed {
		return "unnamed zones " + text
	}
	return text
}

// tieOrders are all orders of the zones. The first is that of deployPlacement.
var tieOrders = [][zoneCount]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}}

// webster hands out one pod at a time by Webster's method. It shares nothing with package placement, so as to check it.
func webster(replicas counts, pods int, order [zoneCount]int) (target counts) {
	fixed := replicas[0] + replicas[1] + replicas[2]
	if pods > fixed {
		target, pods = replicas, pods-fixed
	}
	var given counts
	for range pods {
		best := order[0]
		for _, zone := range order[1:] {
			if lead := replicas[zone]*(2*given[best]+1) - replicas[best]*(2*given[zone]+1); lead > 0 || (lead == 0 && given[zone] < given[best]) {
				best = zone
			}
		}
		given[best]++
		target[best]++
	}
	return target
}

// targets returns each distribution of a workload's pods that is right. There are several where a hash breaks ties.
func (l layout) targets(pods int) (targets []counts) {
	for _, order := range tieOrders {
		if target := webster(l.replicas, pods, order); !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
		if !l.hashed {
			break
		}
	}
	return targets
}

// bounds returns the fewest and the most pods that a zone has in any of the targets.
func (l layout) bounds(pods, zone int) (fewest, most int) {
	fewest = pods
	for _, target := range l.targets(pods) {
		fewest, most = min(fewest, target[zone]), max(most, target[zone])
	}
	return fewest, most
}
