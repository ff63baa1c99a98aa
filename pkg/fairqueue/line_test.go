package fairqueue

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

	"github.com/super-scheduling/super-scheduling/pkg/batch"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func TestMain(m *testing.M) { pt.Main(m) }

func TestALineHasEachPodOnceAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := newLine(batch.Key{}, time.Time{})
		ready, behind, refused := map[int]bool{}, map[int]bool{}, map[int]bool{}
		// Each call makes a new object, as an informer's update does.
		worker := func(i int) *corev1.Pod {
			name := fmt.Sprint("worker-", i)
			return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}}
		}
		pick := func(t *rapid.T) int {
			i := rapid.IntRange(0, 12).Draw(t, "worker")
			delete(ready, i)
			delete(behind, i)
			delete(refused, i)
			return i
		}
		t.Repeat(map[string]func(*rapid.T){
			"add":    func(t *rapid.T) { i := pick(t); l.add(worker(i)); ready[i] = true },
			"behind": func(t *rapid.T) { i := pick(t); l.putBehind(worker(i), time.Time{}); behind[i] = true },
			"refuse": func(t *rapid.T) { i := pick(t); l.refuse(worker(i), "full"); refused[i] = true },
			"forget": func(t *rapid.T) { l.forget(worker(pick(t))) },
			"": func(t *rapid.T) {
				same := func(pod *corev1.Pod, i int) bool { return pod.UID == worker(i).UID }
				if want := slices.Sorted(maps.Keys(ready)); !slices.EqualFunc(l.ready, want, same) {
					t.Fatalf("%d pods are ready, want the workers %v in that order", len(l.ready), want)
				}
				if want := slices.Sorted(maps.Keys(behind)); !slices.EqualFunc(l.behind, want, same) {
					t.Fatalf("%d pods are behind, want the workers %v in that order", len(l.behind), want)
				}
				for i := range refused {
					if uid := worker(i).UID; l.refused[uid] == nil || l.told[uid] != "full" {
						t.Fatalf("the refusal of %s is lost", uid)
					}
				}
				if len(l.refused) != len(refused) {
					t.Fatalf("%d pods are refused, want %d", len(l.refused), len(refused))
				}
			},
		})
	})
}

func TestALineRestsAfterRepeatedErrors(t *testing.T) {
	now := time.Unix(1_000_000, 0)
	l := newLine(batch.Key{}, now)
	failTurn := func() time.Duration {
		l.fresh = true
		l.bounce(now)
		l.bounce(now) // Unreserve and PreEnqueue both report the same error.
		return max(l.restsUntil().Sub(now), 0)
	}
	for turn, milliseconds := range []int{0, 0, 0, 160, 320, 640, 1280, 2560, 5120, 10240, 10240} {
		if rest, want := failTurn(), time.Duration(milliseconds)*time.Millisecond; rest != want {
			t.Errorf("after %d errors it rests for %s, want %s", turn+1, rest, want)
		}
	}
	now = now.Add(bounceMemory + time.Second)
	if rest := failTurn(); rest != 0 {
		t.Errorf("after a quiet spell, one error makes it rest for %s", rest)
	}
}
