package plugin

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/internal/simulator"
)

func TestChooseVictims(t *testing.T) {
	p := newTestPlanner(t)
	a1, a2, b1, b2 := running("a1", "a", 1, 1), running("a2", "a", 1, 2), running("b1", "b", 1, 3), running("b2", "b", 1, 4)
	cluster := clusterOf([]int64{2, 2}, a1, a2, b1, b2)
	all := []*corev1.Pod{a1, a2, b1, b2}
	for name, test := range map[string]struct {
		request request
		// limit applies to the pods of limited.
		limit   allowance
		limited []*corev1.Pod
		stuck   []*corev1.Pod
		want    string
	}{
		"the least important pod":            {request: gangOf(1, 1), want: "a1@a"},
		"the node with the cheapest pods":    {request: gangOf(1, 2), want: "a1@a a2@a"},
		"no more than the gang needs":        {request: gangOf(3, 1, 1, 1), want: "a1@a a2@a b1@b"},
		"none if the gang would not start":   {request: gangOf(5, 1, 1, 1, 1, 1)},
		"a budget is kept if that is enough": {request: gangOf(1, 2), limit: allowance{1, true}, limited: all[:2], want: "b1@b b2@b"},
		"a budget is broken if it must be":   {request: gangOf(2, 2, 2), limit: allowance{1, true}, limited: all[:2], want: "a1@a a2@a b1@b b2@b"},
		"a gang's minimum is never broken":   {request: gangOf(2, 2, 2), limit: allowance{1, false}, limited: all[:2]},
		"spare pods count across nodes":      {request: gangOf(2, 1, 1), limit: allowance{1, false}, limited: all},
		"a stuck gang goes whole":            {request: gangOf(1, 1), stuck: []*corev1.Pod{a1, b2}, want: "a1@a b2@b"},
	} {
		t.Run(name, func(t *testing.T) {
			var candidates []candidate
			for _, pod := range all {
				c := candidate{pod: pod}
				if slices.Contains(test.limited, pod) {
					c.limits = []*allowance{&test.limit}
				}
				if slices.Contains(test.stuck, pod) {
					c.wholeGang = test.stuck
				}
				candidates = append(candidates, c)
			}
			victims, after := p.chooseVictims(t.Context(), test.request, cluster, plan{}, candidates)
			if got := placements(victims); got != test.want || after.complete != (test.want != "") {
				t.Errorf("got the victims %q and a complete plan: %t, want %q", got, after.complete, test.want)
			}
		})
	}
}

func TestFindRemedy(t *testing.T) {
	p, now := newTestPlanner(t), time.Unix(1e9, 0)
	edited := func(edit func(*corev1.Pod)) *corev1.Pod {
		pod := running("other", "a", 2, 0)
		edit(pod)
		return pod
	}
	deleted := func(ago time.Duration) *corev1.Pod {
		return edited(func(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.NewTime(now.Add(-ago))) })
	}
	type outcome struct {
		unresolvable     bool
		victims, reserve string
		kind             reservationKind
	}
	for name, test := range map[string]struct {
		other     *corev1.Pod
		evictable bool
		want      outcome
	}{
		"a system pod stays":      {other: edited(func(pod *corev1.Pod) { pod.Namespace = metav1.NamespaceSystem }), want: outcome{unresolvable: true}},
		"a pod is terminating":    {other: deleted(time.Second), evictable: true, want: outcome{reserve: "gang-0@a", kind: forFreeCapacity}},
		"a pod does not stop":     {other: deleted(time.Hour), want: outcome{reserve: "gang-0@a", kind: forRunningWork}},
		"a pod can be evicted":    {other: running("other", "a", 2, 0), evictable: true, want: outcome{victims: "other@a", reserve: "gang-0@a", kind: forPreempted}},
		"a pod of lower priority": {other: running("other", "a", 2, 0), want: outcome{reserve: "gang-0@a", kind: forRunningWork}},
		"a pod of equal priority": {other: running("other", "a", 2, 5)},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := clusterOf([]int64{2}, test.other)
			a := &attempt{request: gangOf(1, 2), rank: rank{priority: 5}, cluster: cluster, withReserved: cluster}
			r := p.findRemedy(t.Context(), a, now, func(cluster *simulator.Cluster, partial plan) remedy {
				if !test.evictable {
					return remedy{}
				}
				victims, after := p.chooseVictims(t.Context(), a.request, cluster, partial, []candidate{{pod: test.other}})
				return remedy{victims: victims, reserve: after.pods, kind: forPreempted}
			})
			if got := (outcome{r.unresolvable, placements(r.victims), placements(r.reserve), r.kind}); got != test.want {
				t.Errorf("got %+v, want %+v", got, test.want)
			}
		})
	}
}
