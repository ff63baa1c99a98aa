package integration

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

// newBatchWorldWith gives the Gang plugin some arguments.
func newBatchWorldWith(t *testing.T, args string) *batchWorld {
	t.Helper()
	w := idleBatchWorld(t)
	w.startController()
	const config = "  pluginConfig: &pluginConfig\n"
	w.scheduler = w.runAsShipped("scheduler", w.schedulerFlags(config, config+"  - {name: Gang, args: {"+args+"}}\n")...)
	return w
}

// twoTeams has the queues a and b, and reclaim.
func twoTeams(t *testing.T, b volcano.QueueSpec) *batchWorld {
	t.Helper()
	w := newBatchWorldWith(t, "reclaim: true")
	w.queue("a", 1, nil)
	w.queueWith("b", b)
	return w
}

func (w *batchWorld) podNames(app string) []string {
	return slices.Sorted(maps.Keys(byName(w.pods("app=" + app))))
}

func TestReclaimTakesTheYoungestGangAndNoMore(t *testing.T) {
	w := twoTeams(t, volcano.QueueSpec{})
	w.addNode("a", 4)
	w.addNode("b", 4)
	for i, name := range []string{"b1", "b2", "b3", "b4"} {
		w.queuedGang("b", name, 2, 2)
		w.eventually(func() error { return containsAll(fmt.Sprint(w.bound()), fmt.Sprintf("b%d:2", i+1)) })
	}
	w.queuedGang("a", "a1", 2, 2)
	w.expectBound("a1:2 b1:2 b2:2 b3:2")
	w.expectEvent("Preempted", "its queue is above its share, and the capacity is reclaimed for gang", "a1")

	// Three more would take a past its share.
	w.queuedGang("b", "b5", 2, 2)
	w.queuedGang("a", "a2", 3, 3)
	w.expectMessage("a2", "0 of 3 pods fit")
	w.expectMessage("b5", "0 of 2 pods fit")
	w.must(w.hasBound("a1:2 b1:2 b2:2 b3:2"))
}

func TestReclaimTakesSparePodsBeforeWholeGangs(t *testing.T) {
	w := twoTeams(t, volcano.QueueSpec{})
	w.addNode("a", 8)
	w.queuedGang("b", "elastic", 2, 5)
	w.expectBound("elastic:5")
	w.queuedGang("b", "young", 3, 3)
	w.expectBound("elastic:5 young:3")
	w.queuedGang("a", "a", 3, 3)
	w.expectBound("a:3 elastic:2 young:3")
}

func TestReclaimEvictsNothingInVain(t *testing.T) {
	for name, tc := range map[string]struct {
		b       volcano.QueueSpec
		minimum int
		edits   []templateEdit
	}{
		"not reclaimable":       {b: volcano.QueueSpec{Reclaimable: new(false)}, minimum: 1},
		"below its guarantee":   {b: volcano.QueueSpec{Guarantee: volcano.Guarantee{Resource: cpus(2)}}, minimum: 8},
		"the gang cannot start": {minimum: 1, edits: []templateEdit{selectingNodes(corev1.LabelTopologyZone, "b")}},
	} {
		t.Run(name, func(t *testing.T) {
			w := twoTeams(t, tc.b)
			w.addNode("a", 7)
			w.addNode("b", 1)
			w.queuedGang("b", "b", tc.minimum, 8)
			w.expectBound("b:8")
			w.queuedGang("a", "a", 2, 2, tc.edits...)
			w.expectMessage("a", "0 of 2 pods fit")
			w.must(w.hasBound("b:8"))
		})
	}
}

func TestReclaimIsOffByDefault(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 4)
	w.team("b", 1, 4)
	w.expectBound("b:4")
	w.queue("a", 1, nil)
	w.queuedGang("a", "a", 2, 2)
	w.expectMessage("a", "0 of 2 pods fit")
	w.must(w.hasBound("b:4"))
}

func TestReclaimDoesNotGoBackAndForth(t *testing.T) {
	w := twoTeams(t, volcano.QueueSpec{})
	w.addNode("a", 4)
	w.addNode("b", 4)
	// The borrower's pods are replaced at once, and could preempt the others by priority.
	w.create(batchDeployment("b", 8, inQueue("b"), w.priority(10, corev1.PreemptLowerPriority)))
	w.expectBound("b:8")
	before := w.podNames("b")
	w.create(batchDeployment("a", 8, inQueue("a")))
	w.expectBound("a:4 b:4")
	w.expectMessage("a", "Insufficient cpu")
	w.expectMessage("b", "Insufficient cpu")
	if kept := slices.DeleteFunc(w.podNames("b"), func(name string) bool { return !slices.Contains(before, name) }); len(kept) != 4 {
		t.Errorf("%d of the borrower's first pods are left, want 4", len(kept))
	}

	// A change of weights is followed too.
	w.kubectl("patch", "queue", "a", "--type=merge", `--patch={"spec": {"weight": 3}}`)
	w.expectBound("a:6 b:2")
}

func TestReclaimedCapacityIsKeptForOnePod(t *testing.T) {
	w := twoTeams(t, volcano.QueueSpec{})
	w.addNode("a", 2)
	w.addNode("b", 2)
	// The victims stop one after the other, and their replacements have the higher priority.
	high := w.priority(10, corev1.PreemptLowerPriority)
	for i := range 4 {
		w.create(batchDeployment(fmt.Sprint("b", i), 1, labelled("app", "b"), inQueue("b"), high, annotated(localcluster.StopAfter, fmt.Sprint(i+1, "s"))))
	}
	w.expectBound("b:4")
	creations := w.countCreations()
	w.plainPods("a", 1, inQueue("a"), requesting("2"))
	w.expectBound("a:1 b:2")
	if pods := creations(); len(pods) != 7 {
		t.Errorf("there have been the pods %v, want the first five and two replacements", pods)
	}
}

func TestReclaimFollowsDemand(t *testing.T) {
	w := twoTeams(t, volcano.QueueSpec{})
	w.addNode("a", 6)
	w.queuedGang("b", "b", 1, 6)
	w.expectBound("b:6")
	w.queuedGang("default", "rival", 1, 3, w.priority(0, corev1.PreemptNever))
	w.expectMessage("rival", "Insufficient cpu")
	w.queuedGang("a", "a", 3, 3)
	w.expectMessage("a", "0 of 3 pods fit")
	w.remove("app=rival")
	w.expectBound("a:3 b:3")
}

func TestAnUrgentGangPreemptsAWholeGang(t *testing.T) {
	for args, want := range map[string]string{"preemptWholeGangs: true": "other:2 urgent:2", "": "filler:2 other:2"} {
		t.Run(args, func(t *testing.T) {
			w := newBatchWorldWith(t, args)
			w.addNode("a", 4)
			w.addNode("b", 2)
			w.gang(kube.Volcano, "other", 2, w.priority(5, corev1.PreemptLowerPriority), selectingNodes(corev1.LabelTopologyZone, "b"))
			w.expectBound("other:2")
			w.gang(kube.Volcano, "filler", 2, requesting("2"))
			w.expectBound("filler:2 other:2")
			w.gang(kube.Volcano, "urgent", 2, w.priority(10, corev1.PreemptLowerPriority))
			if args == "" {
				w.expectMessage("urgent", "until lower-priority pods finish")
			}
			w.expectBound(want)
		})
	}
}

func TestAGangThatFitsPassesAHundredThatWait(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 3)
	w.addNode("b", 100)
	w.plainPods("filler", 2, selectingNodes(corev1.LabelTopologyZone, "a"))
	w.expectBound("filler:2")
	for i := range 100 {
		w.gang(kube.Volcano, fmt.Sprint("large", i), 2, requesting("2"), selectingNodes(corev1.LabelTopologyZone, "a"), labelled("app", "large"))
	}
	w.gang(kube.Volcano, "small", 2, selectingNodes(corev1.LabelTopologyZone, "a"))
	w.expectMessage("small", "1 of 2 pods fit")
	w.expectMessage("large", "0 of 2 pods fit")

	// A pod is placed meanwhile, so failed plans are rationed. Each large gang that is planned again says that one pod fits.
	w.plainPods("busy", 1, selectingNodes(corev1.LabelTopologyZone, "b"))
	w.expectBound("busy:1 filler:2")
	w.remove("app=filler")
	w.expectBound("busy:1 small:2")
	planned := slices.DeleteFunc(w.pods("app=large"), func(pod corev1.Pod) bool { return containsAll(scheduled(&pod).Message, "1 of 2 pods fit") != nil })
	if len(planned) > 100 {
		t.Errorf("%d of the 200 pods of older gangs were tried first", len(planned))
	}
}
