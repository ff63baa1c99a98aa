package main

import (
	"fmt"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// shape is a policy for the zones a, b and c, without weights or caps.
type shape struct {
	replicas [zoneCount]int
	fallback bool
}

func shapeOf(policy *v1alpha1.TopologySchedulingPolicy) shape {
	s := shape{fallback: policy.Spec.Fallback != nil}
	for zone, domain := range policy.Spec.DeployPlacement {
		s.replicas[zone] = int(domain.Replicas)
	}
	return s
}

func (s shape) String() string {
	return fmt.Sprintf("%d/%d/%d", s.replicas[0], s.replicas[1], s.replicas[2])
}

// target hands out one pod at a time by Webster's method. It shares nothing with package placement, so as to check it.
func (s shape) target(pods int) (target [zoneCount]int) {
	fixed := s.replicas[0] + s.replicas[1] + s.replicas[2]
	if pods > fixed {
		target, pods = s.replicas, pods-fixed
	}
	var given [zoneCount]int
	for range pods {
		best := 0
		for zone := 1; zone < zoneCount; zone++ {
			if lead := s.replicas[zone]*(2*given[best]+1) - s.replicas[best]*(2*given[zone]+1); lead > 0 || (lead == 0 && given[zone] < given[best]) {
				best = zone
			}
		}
		given[best]++
		target[best]++
	}
	return target
}
