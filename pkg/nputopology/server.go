package nputopology

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// modelLabel has a server's model, such as module-910b-8 or module-a3-16. Ascend's own scheduler reads it too.
const modelLabel = "accelerator-type"

// server has the free chips of a node.
type server struct {
	chipList
	// offline are the chips whose network is unhealthy. A single pod can use them, but a gang member cannot.
	offline chips
	// hasRings is true for the original 910, and false for the 910B and the A3, which have the same resource name.
	hasRings bool
}

func hasRings(node *corev1.Node, listed chips) bool {
	model := strings.ToLower(node.Labels[modelLabel])
	return !strings.Contains(model, "910b") && !strings.Contains(model, "a3") && listed&^allChips == 0
}

// demand is what a pod asks for.
type demand struct {
	size   int
	inGang bool
}

func demandOf(pod *corev1.Pod, size int64) demand {
	_, namesGroup := batch.NamedKeyOf(pod)
	return demand{size: int(size), inGang: namesGroup || pod.Spec.SchedulingGroup != nil}
}

// choose returns the chips for a demand, or none, and how good the choice is: from 0, the best, to 3.
func (s server) choose(d demand) (chips, int) {
	free := s.chips
	if d.inGang {
		free &^= s.offline
	}
	if s.hasRings {
		return free.choose(d.size)
	}
	return free.chooseNeighbours(d.size), 0
}

func (s server) fits(d demand) bool {
	chosen, _ := s.choose(d)
	return chosen != 0
}

// rejection says why a demand does not fit.
func (s server) rejection(d demand) string {
	switch {
	case s.fits(demand{size: d.size}):
		return "node(s) have enough free chips only with those whose network is unhealthy, which a gang cannot use"
	case !s.hasRings:
		return fmt.Sprintf("node(s) do not have %d free chip(s)", d.size)
	case d.size == 8:
		return "node(s) do not have all 8 chips free"
	}
	return fmt.Sprintf("node(s) have no ring with %d free chip(s)", d.size)
}

// rawScore is higher for a better server: one with more healthy chips, then a better ring, then fewer free chips.
func (s server) rawScore(healthy int, d demand) int64 {
	_, rank := s.choose(d)
	return int64(min(healthy, maxChips)*100 + (3-rank)*20 + maxChips - s.count())
}
