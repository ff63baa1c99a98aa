package plugin

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	fwk "k8s.io/kube-scheduler/framework"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
	"pgregory.net/rapid"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// An unfit pod looks only at the nodes that have gained something since it last looked. That must give what a look at all would.
func TestAnUnfitPodHasAChanceIfAnyNodeSuitsIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pod := memberOf("train", 0, 3, "")
		pod.Spec.NodeSelector = map[string]string{"pool": "ours"}
		r, m := newFreeCapacity(), &unfitPod{pod: pod, request: batch.Request(pod), affinity: nodeaffinity.GetRequiredNodeAffinity(pod)}
		nodes, suitable := map[string]fwk.NodeInfo{}, map[string]bool{}
		pick := func(t *rapid.T) string {
			name := fmt.Sprint("node-", rapid.IntRange(0, 3).Draw(t, "node"))
			delete(nodes, name)
			delete(suitable, name)
			return name
		}
		t.Repeat(map[string]func(*rapid.T){
			"remove": func(t *rapid.T) { pick(t) },
			"set": func(t *rapid.T) {
				name, used, pool := pick(t), rapid.Int64Range(0, 5).Draw(t, "used"), rapid.SampledFrom([]string{"ours", "theirs"}).Draw(t, "pool")
				effect := rapid.SampledFrom([]corev1.TaintEffect{corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoSchedule}).Draw(t, "effect")
				node, info := nodeOf(name, 4), kubeframework.NewNodeInfo(memberOf("other", 0, used, name))
				node.Labels, node.Spec.Taints = map[string]string{"pool": pool}, []corev1.Taint{{Key: "old", Effect: effect}}
				info.SetNode(node)
				nodes[name] = info
				if used <= 1 && pool == "ours" && effect == corev1.TaintEffectPreferNoSchedule {
					suitable[name] = true
				}
			},
			"look": func(t *rapid.T) {
				var snapshot []fwk.NodeInfo
				for _, name := range slices.Sorted(maps.Keys(nodes)) {
					snapshot = append(snapshot, nodes[name])
				}
				r.update(snapshot)
				if len(r.byName) != len(nodes) || len(r.byLastFreed) != len(nodes) {
					t.Fatalf("there are %d and %d nodes, want %d", len(r.byName), len(r.byLastFreed), len(nodes))
				}
				if chance := m.hasChance(r); chance != (len(suitable) > 0) {
					t.Fatalf("it has a chance: %t, and these nodes suit it: %v", chance, suitable)
				}
			},
		})
	})
}
