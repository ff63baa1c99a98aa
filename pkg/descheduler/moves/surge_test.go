package moves

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

func TestFollowSurge(t *testing.T) {
	type facts struct {
		*fixture
		*deployed
		replacement *corev1.Pod
	}
	starting := func(f facts) { f.replacement.Status.Conditions = nil }
	unbound := func(f facts) { starting(f); f.seen.Progress = Progress{Open: 1, Unplaced: 1} }
	probe := func(f facts) { unbound(f); f.fixture.record.InFlight[0].Probe = "b" }
	rejected := func(f facts) { f.statuses[1] = http.StatusTooManyRequests }
	// The replacement must have a node within a minute, and be available within ten.
	for name, tc := range map[string]struct {
		edit  func(facts)
		after time.Duration
		// want is the requests and events; the moves that succeeded, failed and were undone; and those still in flight.
		want string
	}{
		"available":              {func(facts) {}, 0, "[evict update]; 1 0 0; 0"},
		"starting":               {starting, 9 * time.Minute, "[update]; 0 0 0; 1"},
		"never Ready":            {starting, 10 * time.Minute, "[update MoveMissed restore]; 0 1 0; 0"},
		"within minReadySeconds": {func(f facts) { f.replicaSet.Spec.MinReadySeconds = 30 }, 29 * time.Second, "[update]; 0 0 0; 1"},
		"after minReadySeconds":  {func(f facts) { f.replicaSet.Spec.MinReadySeconds = 30 }, 31 * time.Second, "[evict update]; 1 0 0; 0"},
		"no node yet":            {unbound, 59 * time.Second, "[update]; 0 0 0; 1"},
		"no node in time":        {unbound, time.Minute, "[update MoveMissed restore]; 0 1 0; 0"},
		"a probe with no node":   {probe, time.Minute, "[update MoveUndone restore]; 0 0 1; 0"},
		"an unstable node":       {func(f facts) { f.seen.NodeUnstableFor = time.Second }, 0, "[update]; 0 0 0; 1"},
		"the wrong place":        {func(f facts) { f.seen.Open = 1 }, 0, "[update MoveMissed restore]; 0 1 0; 0"},
		"a rejected eviction":    {rejected, 0, "[evict update]; 0 0 0; 1"},
		"rejected until the end": {rejected, 10 * time.Minute, "[evict update MoveMissed restore]; 0 1 0; 0"},
		"a sibling has broken since": {func(f facts) {
			f.pods[1].Status.Conditions[0] = corev1.PodCondition{Type: corev1.PodReady, LastTransitionTime: metav1.NewTime(now.Add(time.Second))}
		}, time.Minute, "[update]; 0 0 0; 1"},
		"a sibling was broken before":  {func(f facts) { f.pods[1].Status.Conditions[0].Status = corev1.ConditionFalse }, 0, "[evict update]; 1 0 0; 0"},
		"scaled in":                    {func(f facts) { *f.deployment.Spec.Replicas-- }, 0, "[update MoveUndone restore]; 0 0 1; 0"},
		"scaled out, and out of time":  {func(f facts) { *f.deployment.Spec.Replicas++; *f.replicaSet.Spec.Replicas++ }, 10 * time.Minute, "[update MoveUndone restore]; 0 0 1; 0"},
		"protected since":              {func(f facts) { f.pods[0].Annotations[doNotDisruptAnnotation] = "true" }, 0, "[update MoveUndone restore]; 0 0 1; 0"},
		"a probe whose pod is deleted": {func(f facts) { probe(f); f.pods[0].DeletionTimestamp = &metav1.Time{Time: now} }, 0, "[update MoveUndone]; 0 0 1; 0"},
		"no longer wanted":             {func(f facts) { f.seen.Outdated = "why" }, 0, "[update MoveUndone restore]; 0 0 1; 0"},
		"evicted by a drain":           {func(f facts) { f.pods[0].DeletionTimestamp = &metav1.Time{Time: now} }, 0, "[update]; 1 0 0; 0"},
		"a failure that is not stored": {func(f facts) { f.seen.Open, f.storeErr = 1, errors.New("down") }, 0, "[]; 0 1 0; 1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := facts{fixture: newFixture(), deployed: newDeployed()}
			permit, _ := f.environment(t).Checker(defaults(), filters{}).Check(f.pods[0], f.workload(), f.fixture.record)
			f.fixture.record = f.tracker.withMove(v1alpha1.WorkloadMoves{UID: f.replicaSet.UID}, Move{Pod: f.pods[0], Release: permit.Release})
			f.replacement = f.pods[0].DeepCopy()
			f.replacement.Name, f.replacement.UID, f.replacement.CreationTimestamp.Time, f.replacement.Status.Conditions[0].LastTransitionTime.Time = "new", "new", now, now
			f.pods[0].ResourceVersion = "1"
			f.pods = append(f.pods, f.replacement)
			f.pods[0] = permit.Release.Applied(f.pods[0])
			f.statuses, f.seen = []int{201, 201}, Observation{Cause: Misplaced, About: &corev1.ObjectReference{}}
			tc.edit(f)
			env, caches := f.tracker.Env, f.environment(t)
			env.Released, env.Surge, env.Evictions, env.Requeue = caches.Released, caches.Surge, caches.Evictions, func(time.Duration) {}
			f.seen.Workload = f.workload()
			f.clock.Step(tc.after)

			err := f.tracker.Follow(t.Context(), f.fixture, f.fixture.record)
			if f.outcome.Succeeded == 0 { // The fixture's evictions do not reach the cache.
				err = errors.Join(err, f.tracker.RestoreUntracked(t.Context(), Namespaces{}, []v1alpha1.WorkloadMoves{f.fixture.record}))
			}
			stored, getErr := env.Released.client.CoreV1().Pods(f.pods[0].Namespace).Get(t.Context(), f.pods[0].Name, metav1.GetOptions{})
			if !errors.Is(err, f.storeErr) || getErr != nil {
				t.Fatal(err, getErr)
			}
			if !placement.IsReleased(stored) {
				f.steps = append(f.steps, "restore")
			}
			if got := fmt.Sprintf("%v; %d %d %d; %d", f.steps, f.outcome.Succeeded, f.outcome.Failed, f.outcome.Undone, len(f.fixture.record.InFlight)); got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}
