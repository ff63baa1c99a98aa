package gang

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	clocktesting "k8s.io/utils/clock/testing"
	cosched "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
	batchcache "github.com/super-scheduling/super-scheduling/pkg/batch/cache"
)

// waiting has gangs that were each refused a minute ago. Each has one pod, whose priority is the gang's number.
type waiting struct {
	*gangs
	clock *clocktesting.FakeClock
	keys  []batch.Key
}

func newWaiting(t *testing.T, count int) waiting {
	w := waiting{clock: clocktesting.NewFakeClock(time.Unix(1e9, 0))}
	w.gangs = &gangs{
		roster: &batchcache.Roster{Index: batch.NewIndex()}, schedulers: sets.New(""), clock: w.clock,
		work:     workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[job]{Clock: w.clock}),
		progress: map[batch.Key]*progress{}, nextRound: sets.New[batch.Key](), undisturbed: sets.New[batch.Key](),
	}
	t.Cleanup(w.work.ShutDown)
	for i := range count {
		name := fmt.Sprint(i)
		group := batch.FromCoscheduling(&cosched.PodGroup{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: cosched.PodGroupSpec{MinMember: 2}})
		w.roster.SetPodGroup(group.Key, group)
		w.roster.SetPod(nil, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{UID: types.UID(name), Labels: map[string]string{cosched.PodGroupLabel: name}}, Spec: corev1.PodSpec{Priority: new(int32(i))},
		})
		w.keys = append(w.keys, group.Key)
		w.refuse(group.Key)
	}
	w.clock.Step(time.Minute)
	return w
}

func (w waiting) refuse(key batch.Key) {
	w.progressOf(key).verdict = &verdict{planned: true, made: w.clock.Now(), version: w.roster.Group(key).Version, told: sets.New(types.UID(key.Name))}
}

// change is one that may help all gangs, in a busy scheduler. It returns those that may now be planned, and refuses them again.
func (w waiting) change() (planned []string) {
	w.budget.lastPlaced = w.clock.Now()
	for _, key := range w.keys {
		w.retry(key, w.progress[key].verdict, 0)
	}
	w.advanceLine()
	for _, key := range w.keys {
		if w.progress[key].verdict.stage == granted {
			planned = append(planned, key.Name)
			w.refuse(key)
		}
	}
	return planned
}

func TestAFewGangsArePlannedTogether(t *testing.T) {
	if diff := cmp.Diff([]string{"0", "1", "2"}, newWaiting(t, 3).change()); diff != "" {
		t.Error(diff)
	}
}

func TestManyGangsArePlannedInTurnFromTheMostUrgent(t *testing.T) {
	w := newWaiting(t, 7)
	var planned []string
	for len(planned) < 9 {
		planned = append(planned, w.change()...)
		w.clock.Step(50 * time.Millisecond)
	}
	if diff := cmp.Diff([]string{"6", "5", "4", "3", "2", "1", "0", "6", "5"}, planned); diff != "" {
		t.Error(diff)
	}
}

func TestAGangRestsOnlyUntilItsNextPlan(t *testing.T) {
	w := newWaiting(t, 1)
	g, p := w.roster.Group(w.keys[0]), w.progress[w.keys[0]]
	pod := g.Pods(batch.Waiting)[0]
	expect := func(when string, activated int, held bool) {
		t.Helper()
		wake := podSet{}
		w.syncVerdict(g, p, w.clock.Now(), wake)
		if len(wake) != activated || p.verdict.holdsBack(g, pod) != held {
			t.Errorf("%s: %d pods are activated, and the verdict is %+v", when, len(wake), p.verdict)
		}
	}
	w.refuse(g.Key)
	expect("while nothing is bound", 0, false)
	w.podChanged(nil, &corev1.Pod{Spec: corev1.PodSpec{NodeName: "a"}})
	expect("after a bind", 1, true)
	w.clock.Step(brokenPause)
	expect("after the pause", 1, false)
	w.refuse(g.Key)
	expect("after a plan that has seen the bind", 0, false)
}
