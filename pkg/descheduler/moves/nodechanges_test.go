package moves

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func TestNodesChangedUnderAMove(t *testing.T) {
	type change func(*corev1.Node)
	relabel := func(node *corev1.Node) { node.Labels[corev1.LabelTopologyZone] = "elsewhere" }
	cordon := func(node *corev1.Node) { node.Spec.Unschedulable = !node.Spec.Unschedulable }
	fail := func(node *corev1.Node) {
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
	}
	annotate := func(node *corev1.Node) { node.Annotations = map[string]string{"example.com/note": "new"} }
	// The move was planned for node b. The replacement is on c, and an older pod on a. A nil change deletes the node.
	for name, tc := range map[string]struct {
		node    string
		changes []change
		// early makes the changes in the second in which the replacement is created. missing has it never created.
		early, missing, unowned bool
		want                    bool
	}{
		"nothing":                                 {},
		"the planned node is deleted":             {node: "b", changes: []change{nil}, want: true},
		"it is cordoned":                          {node: "b", changes: []change{cordon}, early: true, want: true},
		"it fails":                                {node: "b", changes: []change{fail}, missing: true, want: true},
		"it was cordoned for a while":             {node: "b", changes: []change{cordon, cordon}, want: true},
		"it came back just before the move":       {node: "b", changes: []change{cordon, cordon}, early: true},
		"it is relabelled":                        {node: "b", changes: []change{relabel}, want: true},
		"it is annotated":                         {node: "b", changes: []change{annotate}},
		"the replacement's node is relabelled":    {node: "c", changes: []change{relabel}, want: true},
		"an older pod's node is relabelled":       {node: "a", changes: []change{relabel}},
		"an older pod is not taken for a new one": {node: "a", changes: []change{relabel}, missing: true},
		"the workload's size is not known":        {node: "b", changes: []change{relabel}, unowned: true},
	} {
		t.Run(name, func(t *testing.T) {
			nodes, clock := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil), clocktesting.NewFakePassiveClock(now.Add(2*time.Second))
			env := &Environment{Clock: clock, Nodes: corelisters.NewNodeLister(nodes)}
			if tc.early {
				clock.SetTime(now.Add(time.Second / 2))
			}
			for _, name := range []string{"a", "b", "c"} {
				node := pt.Node(name)
				env.ObserveNode(nil, node)
				for i := 0; name == tc.node && i < len(tc.changes); i++ {
					before := node
					node = nil
					if tc.changes[i] != nil {
						node = before.DeepCopy()
						tc.changes[i](node)
					}
					env.ObserveNode(before, node)
				}
				if node == nil {
					continue
				}
				if err := nodes.Add(node); err != nil {
					t.Fatal(err)
				}
			}
			rs := pt.Revision("web", 1, 2)
			if tc.unowned {
				rs = nil
			}
			replacement, older := pt.Pod("new", "c", rs), pt.Pod("old", "a", rs)
			replacement.CreationTimestamp, older.CreationTimestamp = metav1.NewTime(now), metav1.NewTime(now.Add(-time.Hour))
			w := &Workload{Size: 2, pods: []*corev1.Pod{replacement, older}}
			if tc.missing {
				w.pods = w.pods[1:]
			}
			if got := env.NodesChangedUnder(v1alpha1.WorkloadMoves{InFlight: []v1alpha1.Move{{Node: "b"}}}, w); got != tc.want {
				t.Errorf("got %t, want %t", got, tc.want)
			}
		})
	}
}
