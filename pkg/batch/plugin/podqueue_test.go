package plugin

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"
)

func TestAPodQueueHasEachPodOnceAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		q := newPodQueue()
		ready, deferred, rejected := map[int]bool{}, map[int]bool{}, map[int]bool{}
		// Each call makes a new object, as an informer's update does.
		worker := func(i int) *corev1.Pod {
			name := fmt.Sprint("worker-", i)
			return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}}
		}
		pick := func(t *rapid.T) int {
			i := rapid.IntRange(0, 12).Draw(t, "worker")
			delete(ready, i)
			delete(deferred, i)
			delete(rejected, i)
			return i
		}
		t.Repeat(map[string]func(*rapid.T){
			"add":      func(t *rapid.T) { i := pick(t); q.add(worker(i)); ready[i] = true },
			"deferred": func(t *rapid.T) { i := pick(t); q.deferPod(worker(i), time.Time{}); deferred[i] = true },
			"reject":   func(t *rapid.T) { i := pick(t); q.reject(worker(i), "full"); rejected[i] = true },
			"forget":   func(t *rapid.T) { q.forget(worker(pick(t))) },
			"": func(t *rapid.T) {
				same := func(pod *corev1.Pod, i int) bool { return pod.UID == worker(i).UID }
				if want := slices.Sorted(maps.Keys(ready)); !slices.EqualFunc(q.ready, want, same) {
					t.Fatalf("%d pods are ready, want the workers %v in that order", len(q.ready), want)
				}
				if want := slices.Sorted(maps.Keys(deferred)); !slices.EqualFunc(q.deferred, want, same) {
					t.Fatalf("%d pods are deferred, want the workers %v in that order", len(q.deferred), want)
				}
				for i := range rejected {
					if uid := worker(i).UID; q.rejected[uid] == nil || q.reported[uid] != "full" {
						t.Fatalf("the rejection of %s is lost", uid)
					}
				}
				if len(q.rejected) != len(rejected) {
					t.Fatalf("%d pods are rejected, want %d", len(q.rejected), len(rejected))
				}
			},
		})
	})
}

func TestAGroupBacksOffAfterRepeatedErrors(t *testing.T) {
	now := time.Unix(1_000_000, 0)
	var b backoff
	failOnce := func() time.Duration {
		b.beginAttempt()
		b.fail(now)
		b.fail(now) // Unreserve and PreEnqueue both report the same error.
		return b.delay(now).Sub(now)
	}
	for i, milliseconds := range []int{0, 0, 0, 160, 320, 640, 1280, 2560, 5120, 10240, 10240} {
		if wait, want := failOnce(), time.Duration(milliseconds)*time.Millisecond; wait != want {
			t.Errorf("after %d errors it backs off for %s, want %s", i+1, wait, want)
		}
	}
	now = now.Add(errorMemory + time.Second)
	if wait := failOnce(); wait != 0 {
		t.Errorf("after a quiet time, one error makes it back off for %s", wait)
	}
}
