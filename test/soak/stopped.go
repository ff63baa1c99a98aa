package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// failedMovesToStop is the number of failed moves in a row after which the descheduler leaves a workload as it is.
const failedMovesToStop = 3

// restartStopped rolls out each app whose rebalancing has stopped for good reason, as its owner would.
// If the judge has not seen a cause for each failed move, the app must become exact unaided.
func (s *soak) restartStopped(ctx context.Context) error {
	for _, a := range s.world.apps {
		if s.judge.excusedFailures(a.name) >= failedMovesToStop && s.judge.hasStopped(a.name) {
			if err := s.Restart(ctx, a.namespace, a.name); err != nil {
				return err
			}
			s.judge.forgetFailures(a.name)
			fmt.Printf("Rolled out %s, whose rebalancing had stopped after %d moves timed out or met a relabelled node.\n", a.name, failedMovesToStop)
		}
	}
	return nil
}

// excuseIfMisled excuses a move whose replacement has just been bound by a node's old label. A move is excused at most once.
func (j *judge) excuseIfMisled(pod *corev1.Pod, history *appHistory) {
	if j.unexcusedMoves[pod.GenerateName] > 0 && j.wasMisledByARelabel(pod) {
		j.unexcusedMoves[pod.GenerateName]--
		history.excusedFailures++
	}
}

// wasMisledByARelabel tells whether a pod has just gone to a full zone, soon after a fault, on a node that was in another zone since the last pause.
// After a fault a scheduler can see the old label for a minute. The default back-off outlasts that, and the soak's does not.
func (j *judge) wasMisledByARelabel(pod *corev1.Pod) bool {
	if !j.inFault && j.now().After(j.faultEnded.Add(faultLasts)) {
		return false
	}
	zones := j.zones[pod.Spec.NodeName]
	if zones.now < 0 || !slices.ContainsFunc(zones.seen.UnsortedList(), func(zone int) bool { return zone >= 0 && zone != zones.now }) {
		return false
	}
	return slices.ContainsFunc(j.appStates(), func(a *appState) bool {
		fewest, _ := a.layout.bounds(a.size, zones.now)
		return a.name == pod.Labels["app"] && a.placed[zones.now] > fewest
	})
}

// hasStopped tells whether a policy's status says that the descheduler leaves an app as it is.
func (j *judge) hasStopped(app string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.recordedFailures(app) >= failedMovesToStop
}

// recordedFailures returns how many moves of an app have failed in a row, by its policy's status.
func (j *judge) recordedFailures(app string) (most int) {
	if policy := j.policy(j.policyOf(app)).object; policy != nil {
		for _, record := range policy.Status.Moves {
			if strings.HasPrefix(record.Workload, "ReplicaSet/"+app+"-") {
				most = max(most, int(record.Misses))
			}
		}
	}
	return most
}

func (j *judge) excusedFailures(app string) int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.app(app).excusedFailures
}

func (j *judge) forgetFailures(app string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.app(app).excusedFailures = 0
}
