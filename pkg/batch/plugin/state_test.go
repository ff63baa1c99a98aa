package plugin

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
	clocktesting "k8s.io/utils/clock/testing"
	cosched "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// waiting has gangs that were each rejected a minute ago. Each has one pod, whose priority is the gang's number.
type waiting struct {
	*machine
	clock *clocktesting.FakeClock
	keys  []batch.Key
}

func newWaiting(t *testing.T, count int) waiting {
	w := waiting{clock: clocktesting.NewFakeClock(time.Unix(1e9, 0))}
	w.machine = newMachine(t.Context(), nil, w.clock)
	w.gangTimeouts[""] = time.Minute
	for i := range count {
		name := fmt.Sprint(i)
		group := batch.FromCoscheduling(&cosched.PodGroup{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: cosched.PodGroupSpec{MinMember: 2}})
		w.index.SetPodGroup(group.Key, group)
		w.index.SetPod(nil, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{UID: types.UID(name), Labels: map[string]string{cosched.PodGroupLabel: name}}, Spec: corev1.PodSpec{Priority: new(int32(i))},
		})
		w.keys = append(w.keys, group.Key)
		w.failPlan(group.Key)
	}
	w.clock.Step(time.Minute)
	return w
}

func (w waiting) failPlan(key batch.Key) {
	w.reject(w.group(key), &rejection{cause: doesNotFit, time: w.clock.Now(), version: w.index.Group(key).Version, message: newMessage("full", "full", types.UID(key.Name))})
}

// change is one that may help all gangs, in a busy scheduler. It returns those that may now be planned, and rejects them again.
func (w waiting) change() (planned []string) {
	w.queue.budget.lastPlaced = w.clock.Now()
	for _, key := range w.keys {
		w.requestPlan(w.groups[key], 0)
	}
	w.grantNextPlan()
	for _, key := range w.keys {
		if w.groups[key].state == granted {
			planned = append(planned, key.Name)
			w.failPlan(key)
		}
	}
	return planned
}

func TestAFewGangsArePlannedTogether(t *testing.T) {
	if diff := cmp.Diff([]string{"0", "1", "2"}, newWaiting(t, 3).change()); diff != "" {
		t.Error(diff)
	}
}

func TestManyGangsArePlannedInRoundsFromTheMostUrgent(t *testing.T) {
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

func TestAGangIsGatedOnlyUntilItsNextPlan(t *testing.T) {
	w := newWaiting(t, 1)
	members, g := w.index.Group(w.keys[0]), w.groups[w.keys[0]]
	pod := members.Pods(batch.Waiting)[0]
	expect := func(when string, activated int, held bool) {
		t.Helper()
		activate := framework.PodSet{}
		w.syncRejection(g, members, w.clock.Now(), activate)
		if len(activate) != activated || g.gatesUntilNextPlan(members, pod) != held {
			t.Errorf("%s: %d pods are activated, and the gang is %s", when, len(activate), g.state)
		}
	}
	w.failPlan(g.key)
	expect("while nothing is bound", 0, false)
	w.PodChanged(nil, &corev1.Pod{Spec: corev1.PodSpec{NodeName: "a"}})
	expect("after a bind", 1, true)
	w.clock.Step(replanInterval)
	expect("after the pause", 1, false)
	w.failPlan(g.key)
	expect("after a plan that has seen the bind", 0, false)
}

func TestAnAbortKeepsAPlanThatWasRequestedDuringIt(t *testing.T) {
	w := newWaiting(t, 1)
	g, pod := w.groups[w.keys[0]], w.index.Group(w.keys[0]).Pods(batch.Waiting)[0]
	expect := func(want state) {
		t.Helper()
		if byState, _ := w.Gauges(); g.state != want || (want == backingOff && byState["BackingOff"] != 1) {
			t.Fatalf("the gang is %s, want %s; the gauge has %v", g.state, want, byState)
		}
	}
	w.RecordPlan(&attempt{pod: pod, plan: plan{pods: []*corev1.Pod{onNode(pod, "a")}, complete: true}})
	expect(starting)
	w.Reserve(pod)
	w.abortStart(g, "a test")
	w.requestPlan(g, replanInterval)
	expect(aborting)
	if !w.UnreserveBeforeBind(pod) {
		t.Fatal("the member was taken for one whose bind was sent")
	}
	expect(backingOff)
}

func TestSortingDoesNotWaitForTheLock(t *testing.T) {
	w := newWaiting(t, 1)
	first := &kubeframework.QueuedPodInfo{PodInfo: &kubeframework.PodInfo{Pod: w.index.Group(w.keys[0]).Pods(batch.Waiting)[0]}, Timestamp: w.clock.Now()}
	second := &kubeframework.QueuedPodInfo{PodInfo: &kubeframework.PodInfo{Pod: &corev1.Pod{}}, Timestamp: w.clock.Now().Add(-time.Hour)}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !(&Gang{machine: w.machine}).Less(first, second) {
		t.Error("a member does not take the time of its PodGroup")
	}
}
