package integration

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

// lineages follow each pod through its replacements.
type lineages struct {
	*loadWorld
	// visited has, by the name of each running pod, the nodes of its forerunners and then its own.
	visited map[string][]string
	current []corev1.Pod
}

// update waits for the pods that a pass has evicted to be replaced, and returns how many there were.
// A pass evicts at most one pod of each workload.
func (l *lineages) update() int {
	l.Helper()
	var pods []corev1.Pod
	l.eventually(func() error {
		pods = l.pods("")
		if len(pods) < len(l.current) || slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Status.Phase != corev1.PodRunning }) {
			return errors.New("a replacement does not run")
		}
		return nil
	})
	left, now := map[string][]string{}, byName(pods)
	for _, pod := range l.current {
		if workload := pod.Labels["workload"]; now[pod.Name] == nil {
			if left[workload] != nil {
				l.Errorf("two pods of %s were evicted at once", workload)
			}
			left[workload] = l.visited[pod.Name]
		}
	}
	for _, pod := range pods {
		if before, node := left[pod.Labels["workload"]], l.short(pod.Spec.NodeName); l.visited[pod.Name] == nil {
			l.visited[pod.Name] = append(slices.Clone(before), node)
			if slices.Contains(before, node) {
				l.Errorf("a pod of %s came back: %v", pod.Labels["workload"], l.visited[pod.Name])
			}
		}
	}
	l.current = pods
	return len(left)
}

// Ten hours pass by the minute. The policy is edited at the start. Each node has bursts of load from
// outside in the first five hours, and noise throughout. One pod overloads whichever node it is on.
func TestNoisyLoadEndsAtRest(t *testing.T) {
	const minutes, burstsUntil, restFrom = 600, 300, 480
	w, random := newLoadWorld(t), rand.New(rand.NewPCG(1, 2))
	nodes := []string{"a1", "a2", "a3", "b1", "b2", "c1", "c2"}
	for _, node := range nodes {
		w.addNode(node)
	}
	w.start(pt.Policy("web", "3/3/3"), deployment("web", 9), "3/3/3")
	other := labelled("app", "other")
	w.deploy(deployment("api", 7, other), deployment("hog", 1, other, bestEffort, expendable))
	causes := map[string]float64{"web": 0.3, "api": 0.5, "hog": 22}
	history := &lineages{loadWorld: w, visited: map[string][]string{}}
	history.update()
	w.reshape(policy())
	w.watch(evictFirst) // A move then ends within one pass, and so within one simulated minute.

	averages, burstEnds, moves := map[string][3]float64{}, map[string]int{}, 0
	for minute := range minutes {
		for _, node := range nodes {
			if minute < burstsUntil && random.IntN(250) == 0 {
				burstEnds[node] = minute + 30 + random.IntN(30)
			}
			load := 2 * random.Float64()
			if minute < burstEnds[node] {
				load += 25
			}
			for _, pod := range history.current {
				if pod.Spec.NodeName == w.node(node) {
					load += causes[pod.Labels["workload"]] * (0.7 + 0.6*random.Float64())
				}
			}
			next := averages[node]
			for i, span := range []float64{1, 5, 15} {
				next[i] += (load - next[i]) * (1 - math.Exp(-1/span))
			}
			averages[node] = next
			w.writeLoad(w.agents[node].proc, next[0], next[1], next[2])
		}
		w.pass(time.Minute)
		moved := history.update()
		moves += moved
		if moved > 0 && minute >= restFrom {
			t.Errorf("a pod still moves in minute %d", minute)
		}
	}
	w.rest("6/1/2")
	w.evicted.are(moves)
	w.must(containsAll(w.printed.String(), "policy web: from zone", "is overloaded: 15-minute load"))
	if moves < 6 {
		t.Errorf("only %d pods moved, so the load was too light to show anything", moves)
	}
	t.Logf("%d moves, %d taint writes", moves, w.taintWrites.Load())
}
