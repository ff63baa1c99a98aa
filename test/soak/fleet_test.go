package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
)

func expect(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

// addNode adds a node to the zone that its name starts with.
func (h *history) addNode(name string) *history {
	h.nodeChanged(name, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelTopologyZone: name[:1]}}})
	return h
}

func (h *history) cordon(name string) *history {
	h.closed[name].set(true)
	return h
}

// evacuate starts an evacuation that is named after its zone, such as "a", or its node, such as "a2".
func (h *history) evacuate(name string, lasts time.Duration) *history {
	key := corev1.LabelHostname
	if len(name) == 1 {
		key = corev1.LabelTopologyZone
	}
	h.evacuationChanged(name, &v1alpha1.TopologyEvacuation{Spec: v1alpha1.TopologyEvacuationSpec{
		NodeSelector: *pt.Selector(key, name), Until: new(metav1.NewTime(h.time.Add(lasts))),
	}})
	return h
}

func (h *history) endEvacuation(name string) *history {
	h.evacuationChanged(name, nil)
	return h
}

func (h *history) says(name string, status metav1.ConditionStatus, reason string, nodes, leaving, staying int32) *history {
	h.evacuations[name].object.Status = v1alpha1.TopologyEvacuationStatus{
		Nodes: nodes, Leaving: leaving, Staying: staying, Conditions: []metav1.Condition{{Type: v1alpha1.ConditionEvacuated, Status: status, Reason: reason}},
	}
	return h
}

// share writes the policy that the Deployment shares. Without replicas it names no zones.
func (h *history) share(name string, replicas counts) *history {
	w := &world{shared: map[string]shape{name: {replicas: replicas, cluster: name == clusterPolicy, fallback: name == clusterPolicy, unnamed: replicas == counts{}}}}
	policy := &v1alpha1.TopologySchedulingPolicy{Spec: w.sharedSpec(name)}
	if name != clusterPolicy {
		policy.Namespace = namespace
	}
	if before := h.policy(name).object; before != nil {
		policy.Generation = before.Generation + 1
	}
	h.shared = name
	h.policyChanged(name, policy)
	return h.allow(h.maxSurge)
}

func (h *history) own(replicas counts) *history {
	h.policyChanged("web", &v1alpha1.TopologySchedulingPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}, Spec: shape{replicas: replicas}.spec("web")})
	return h
}

func (h *history) disown() *history {
	h.policyChanged("web", nil)
	return h
}

func (h *history) report(edit func(*v1alpha1.TopologySchedulingPolicyStatus)) *history {
	policy := h.policy(h.shared).object.DeepCopy()
	edit(&policy.Status)
	h.policyChanged(h.shared, policy)
	return h
}

func (h *history) discover(zones ...v1alpha1.DomainName) *history {
	return h.report(func(status *v1alpha1.TopologySchedulingPolicyStatus) {
		status.Discovered = &v1alpha1.DiscoveredDomains{}
		for _, zone := range zones {
			status.Discovered.Domains = append(status.Discovered.Domains, v1alpha1.DiscoveredDomain{Name: zone})
		}
	})
}

// newFleet has the nodes a, a2, b and c, and a Deployment of some size that has no pod and no policy.
func newFleet(size int) *history {
	h := &history{judge: newJudge(), time: time.Now(), maxSurge: "100%"}
	h.now = func() time.Time { return h.time }
	return h.addNode("a").addNode("a2").addNode("b").addNode("c").scale(size)
}

// run starts a pod on each node. They are named by their number.
func (h *history) run(nodes ...string) *history {
	for _, node := range nodes {
		h.start(fmt.Sprint(h.binds), node)
	}
	return h
}

func TestTargets(t *testing.T) {
	all := nodeZones{"a": sets.New(0), "a2": sets.New(0), "b": sets.New(1), "c": sets.New(2)}
	even, b := shape{replicas: counts{1, 1, 1}}, selection{zones: [zoneCount]bool{1: true}}
	for _, test := range []struct {
		name      string
		shape     shape
		evacuated selection
		pods      int
		want      []counts
	}{
		{"ties go by the list", even, selection{}, 4, []counts{{2, 1, 1}}},
		{"or by any order", shape{replicas: even.replicas, byWorkload: true}, selection{}, 4, []counts{{2, 1, 1}, {1, 2, 1}, {1, 1, 2}}},
		{"no tie", shape{replicas: counts{2, 1}, byWorkload: true}, selection{}, 6, []counts{{4, 2}}},
		{"unnamed zones", shape{unnamed: true, byWorkload: true}, selection{}, 6, []counts{{2, 2, 2}}},
		{"a zone is evacuated", even, b, 3, []counts{{2, 0, 1}, {1, 0, 2}}},
		{"its only node is", even, selection{nodes: []string{"b"}}, 4, []counts{{2, 0, 2}}},
		{"a part of it is", even, selection{nodes: []string{"a2"}}, 4, []counts{{2, 1, 1}}},
		{"the only zone is", shape{replicas: counts{0, 1}}, b, 3, []counts{{0, 3}}},
	} {
		t.Run(test.name, func(t *testing.T) {
			l := test.shape.layouts(all, test.evacuated)[0]
			if got := l.targets(test.pods); !slices.Equal(got, test.want) {
				t.Errorf("got %v, want %v", got, test.want)
			}
			expect(t, checkShape(app{replicas: test.pods}, l, kube.Shape{Counts: test.want[0][:]}), "")
			expect(t, checkShape(app{replicas: test.pods}, l, kube.Shape{Counts: []int{test.pods, 0, 0}}), "is one of")
		})
	}
}

func TestTheJudgeOfActsInAFleet(t *testing.T) {
	const against, evacuated, noCause = "bound against its policy", "bound to an evacuated node", "without cause"
	even, onlyA, onlyB := counts{1, 1, 1}, counts{1}, counts{0, 1}
	spread := func() *history { return newFleet(3).own(even).run("a2", "b", "c").pause() }
	for _, test := range []struct {
		name    string
		history *history
		want    string
	}{
		{"a tie may go to any zone", newFleet(4).share(teamPolicy, even).run("a", "b", "c", "c"), ""},
		{"but not twice", newFleet(4).share(teamPolicy, even).run("c", "c", "c"), against},
		{"nor without countBy", newFleet(4).own(even).run("a", "b", "c", "c"), against},
		{"a shared policy is no cause to move", newFleet(3).share(teamPolicy, even).run("a", "b", "c").release("0"), noCause},
		{"nor to skip the surge", newFleet(1).share(clusterPolicy, onlyA).run("a").share(clusterPolicy, onlyB).evict("0"), "not released"},

		{"a zone without slots", newFleet(1).share(clusterPolicy, onlyA).run("b"), against},
		{"the last resort", newFleet(1).share(clusterPolicy, onlyB).cordon("b").run("a"), ""},
		{"a namespaced policy has none", newFleet(1).share(teamPolicy, onlyB).cordon("b").run("a"), against},
		{"the app's own policy wins", newFleet(1).share(clusterPolicy, onlyA).own(onlyB).pause().run("a"), against},
		{"it has just come", newFleet(1).share(clusterPolicy, onlyA).pause().own(onlyB).run("a"), ""},
		{"it has just gone", newFleet(2).share(clusterPolicy, onlyA).own(onlyB).pause().disown().run("a", "b"), ""},
		{"it went before the pause", newFleet(1).share(clusterPolicy, onlyA).own(onlyB).disown().pause().run("b"), against},
		{"a zone is discovered", newFleet(1).share(clusterPolicy, counts{}).discover("a").discover("a", "b").run("c"), ""},
		{"a zone is forgotten", newFleet(1).share(clusterPolicy, counts{}).discover("a", "b").discover("a"), "forgotten a zone"},

		{"a pod leaves an evacuated zone", spread().evacuate("b", time.Hour).pause().release("1").run("c").evict("1"), ""},
		{"a pod leaves an evacuated node", spread().evacuate("a2", time.Hour).pause().release("0").run("a").evict("0"), ""},
		{"another pod leaves", spread().evacuate("b", time.Hour).pause().release("2"), noCause},
		{"a pod leaves its only zone", newFleet(1).own(onlyB).run("b").evacuate("b", time.Hour).release("0"), noCause},
		{"a pod enters its only zone", newFleet(1).own(onlyB).evacuate("b", time.Hour).pause().run("b"), ""},
		{"a pod enters an evacuated zone", newFleet(3).own(even).evacuate("b", time.Hour).pause().run("b"), evacuated},
		{"a pod enters an evacuated node", newFleet(3).own(even).evacuate("a2", time.Hour).pause().run("a2"), evacuated},
		{"a fallback does", newFleet(3).share(clusterPolicy, even).evacuate("b", time.Hour).pause().cordon("a").cordon("a2").run("b"), evacuated},
		{"a last resort does", newFleet(3).share(clusterPolicy, even).evacuate("b", time.Hour).pause().cordon("a").cordon("a2").cordon("c").run("b"), ""},
		{"the younger of two is ignored", newFleet(3).own(counts{1, 2}).evacuate("b", time.Hour).evacuate("a", time.Hour).pause().run("a", "a", "a"), ""},
		{"the evacuation has just started", newFleet(3).own(even).pause().evacuate("b", time.Hour).run("b"), ""},
		{"it has just expired", newFleet(3).own(even).evacuate("b", time.Minute).pause().wait(time.Minute).run("b", "c", "c"), ""},
		{"it has just been deleted", newFleet(3).own(even).evacuate("b", time.Hour).pause().endEvacuation("b").run("b", "c", "c"), ""},
		{"it expired before the pause", spread().evacuate("b", time.Minute).wait(time.Minute).pause().release("1"), noCause},
		{"it was deleted before the pause", spread().evacuate("b", time.Hour).endEvacuation("b").pause().release("1"), noCause},
	} {
		t.Run(test.name, func(t *testing.T) { expect(t, test.history.result(), test.want) })
	}
}

func TestTheJudgeOfMovesInFlight(t *testing.T) {
	const tooMany = "moves are in flight"
	// Each of the moves is recorded, and all but the last have started.
	moves := func(n int, maxSurge string, start func(*history, string) *history) *history {
		h := newFleet(n).allow(maxSurge).share(clusterPolicy, counts{1}).run(slices.Repeat([]string{"a"}, n)...).share(clusterPolicy, counts{0, 1}).pause()
		for i := range n {
			h.report(func(status *v1alpha1.TopologySchedulingPolicyStatus) {
				status.Moves = append(status.Moves, v1alpha1.WorkloadMoves{InFlight: []v1alpha1.Move{{Pod: fmt.Sprint(n - 1 - i)}}})
			})
			if i < n-1 {
				start(h, fmt.Sprint(n-1-i))
			}
		}
		return h
	}
	surges := func(n int) *history { return moves(n, "100%", (*history).release) }
	frozen := surges(maxConcurrentMoves + 1)
	frozen.allowTwoLeaders(time.Second)
	for _, test := range []struct {
		name    string
		history *history
		want    string
	}{
		{"at the limit", surges(maxConcurrentMoves).release("0"), ""},
		{"a surge too many", surges(maxConcurrentMoves + 1).release("0"), tooMany},
		{"an eviction too many", moves(maxConcurrentMoves+1, "0", (*history).evict).evict("0"), tooMany},
		{"a record outlasts its move", surges(maxConcurrentMoves + 1).restore("1").release("0"), ""},
		{"a frozen leader wakes", frozen.release("0"), ""},
	} {
		t.Run(test.name, func(t *testing.T) { expect(t, test.history.result(), test.want) })
	}
}

func TestTheJudgeOfEvacuationsInAPause(t *testing.T) {
	const stays, disagrees = "on evacuated nodes", "and the judge sees"
	on := func(replicas counts, name string, nodes ...string) *history {
		return newFleet(len(nodes)).own(replicas).evacuate(name, time.Hour).run(nodes...)
	}
	even := counts{1, 1, 1}
	for _, test := range []struct {
		name    string
		history *history
		want    string
	}{
		{"all have left", on(even, "b", "a", "c").says("b", "True", "Complete", 1, 0, 0), ""},
		{"no condition", on(even, "b", "a", "c"), "no current condition"},
		{"not said to be complete", on(even, "b", "a", "c").says("b", "False", "Leaving", 1, 0, 0), disagrees},
		{"a wrong number of nodes", on(even, "a", "b", "c").says("a", "True", "Complete", 1, 0, 0), disagrees},
		{"a pod stays in the zone", on(even, "b", "a", "b").says("b", "False", "Leaving", 1, 1, 0), stays},
		{"a pod stays on the node", on(even, "a2", "a2", "b", "c").says("a2", "False", "Leaving", 1, 1, 0), stays},
		{"its other place has no node", on(even, "b", "a", "b").lose("c").says("b", "False", "Leaving", 1, 1, 0), ""},
		{"one of its other places has", on(even, "b", "b", "b").lose("c").says("b", "False", "Leaving", 1, 2, 0), stays},
		{"said to be complete too early", on(even, "b", "a", "b").lose("c").says("b", "True", "Complete", 1, 0, 0), disagrees},
		{"it has no other zone", on(counts{0, 1}, "b", "b").says("b", "True", "SomeStay", 1, 0, 1), ""},
		{"which status does not say", on(counts{0, 1}, "b", "b").says("b", "False", "Leaving", 1, 1, 0), disagrees},
		{"expired", on(even, "b", "a", "b").wait(time.Hour).says("b", "False", "Ended", 0, 0, 0), ""},
		{"expired unnoticed", on(even, "b", "a", "c").wait(time.Hour).says("b", "True", "Complete", 1, 0, 0), disagrees},
	} {
		t.Run(test.name, func(t *testing.T) { expect(t, test.history.unsettled(), test.want) })
	}
}

func TestTheJudgeOfTotals(t *testing.T) {
	type status = v1alpha1.TopologySchedulingPolicyStatus
	const totals = "has the totals"
	for _, test := range []struct {
		name string
		edit func(*status)
		want string
	}{
		{"right", func(*status) {}, ""},
		{"of another generation", func(s *status) { s.ObservedGeneration++ }, "no current totals"},
		{"replicas", func(s *status) { s.Placement[0].Replicas++ }, totals},
		{"ready", func(s *status) { s.Placement[0].Ready-- }, totals},
		{"desired", func(s *status) { s.Placement[0].Desired++ }, totals},
		{"pending", func(s *status) { s.Pending++ }, totals},
		{"outside", func(s *status) { s.Outside++ }, totals},
		{"workloads", func(s *status) { s.Workloads.Total++ }, totals},
		{"in shape", func(s *status) { s.Workloads.InShape-- }, "the judge counts 1 to 1"},
		{"Satisfied", func(s *status) { s.Conditions = nil }, "Satisfied contradicts"},
		{"a zone is missing", func(s *status) { s.Discovered.Domains = s.Discovered.Domains[:2] }, "not discovered every zone"},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := newFleet(2).share(clusterPolicy, counts{}).discover("a", "b", "c").run("a", "c").report(func(s *status) {
				s.Placement = []v1alpha1.DomainStatus{{Name: "a", Replicas: 1, Desired: 1, Ready: 1}, {Name: "b"}, {Name: "c", Replicas: 1, Desired: 1, Ready: 1}}
				s.Workloads = &v1alpha1.WorkloadsStatus{Total: 1, InShape: 1}
				s.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionSatisfied, Status: metav1.ConditionTrue}}
			})
			expect(t, h.report(test.edit).unsettled(), test.want)
		})
	}
}

func TestALongRunMustSeeAFleet(t *testing.T) {
	const missing = "an evacuation and an edit"
	run := func() *history {
		h := newFleet(0).share(clusterPolicy, counts{1})
		h.binds, h.evictions, h.surges = 1, 2, surgeCounts{started: 3, finished: 1, undone: 1, probes: 1}
		return h
	}
	expect(t, run().checkCoverage(999), "")
	expect(t, run().evacuate("a", time.Hour).checkCoverage(1000), missing)
	expect(t, run().share(clusterPolicy, counts{2}).checkCoverage(1000), missing)
	expect(t, run().evacuate("a", time.Hour).share(clusterPolicy, counts{2}).checkCoverage(1000), "")
}
