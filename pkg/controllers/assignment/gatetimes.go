package assignment

import (
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// gateTimes records when our gate became each pod's only gate. Time behind other gates does not count as waiting for a domain.
type gateTimes struct {
	// mu guards byPod.
	mu    sync.Mutex
	byPod map[types.UID]time.Time
}

func hasOnlyOurGate(pod *corev1.Pod) bool {
	return pod != nil && len(pod.Spec.SchedulingGates) == 1 && placement.IsGated(pod)
}

// observe updates the times from a pod informer's event.
func (g *gateTimes) observe(before, after *corev1.Pod) {
	if !hasOnlyOurGate(before) && !hasOnlyOurGate(after) {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if before != nil && (!hasOnlyOurGate(after) || after.UID != before.UID) {
		delete(g.byPod, before.UID)
	}
	if hasOnlyOurGate(after) {
		g.byPod[after.UID] = g.lookUp(after)
	}
}

// since returns when our gate became the pod's only gate.
func (g *gateTimes) since(pod *corev1.Pod) time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.lookUp(pod)
}

func (g *gateTimes) lookUp(pod *corev1.Pod) time.Time {
	if since, known := g.byPod[pod.UID]; known {
		return since
	}
	// A pod whose spec never changed had no other gate, so it has waited since its creation, even across a controller restart.
	// Creation times are truncated to seconds. Adding one keeps the wait from being overstated.
	if created := pod.CreationTimestamp.Add(time.Second); pod.Generation <= 1 && created.Before(time.Now()) {
		return created
	}
	return time.Now()
}
