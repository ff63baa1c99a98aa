package spreading

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/super-scheduling/super-scheduling/internal/framework"
)

// podLabel is a label of pods in one namespace.
type podLabel struct{ namespace, key, value string }

// narrowedNode is a node that shows only the pods that have some label.
type narrowedNode struct {
	fwk.NodeInfo
	pods []fwk.PodInfo
}

func (n *narrowedNode) GetPods() []fwk.PodInfo { return n.pods }

// narrowedNodes has the nodes on which some pod has a label, by the snapshot's own NodeInfo.
type narrowedNodes map[fwk.NodeInfo]*narrowedNode

type seenNode = framework.SeenNode[struct{}]

// index finds the pods of a snapshot by label. It follows only the nodes that change. Only the scheduling cycle may use it.
type index struct {
	snapshot framework.SnapshotFollower[struct{}]
	// keys are those that have been asked for. Other labels are not indexed.
	keys    sets.Set[string]
	byLabel map[podLabel]narrowedNodes
}

func newIndex() *index {
	return &index{keys: sets.New[string](), byLabel: map[podLabel]narrowedNodes{}}
}

// narrow returns the pods of the snapshot that have whichever of some labels is on the fewest nodes. There must be a label.
func (x *index) narrow(snapshot []fwk.NodeInfo, labels []podLabel) narrowedNodes {
	x.snapshot.Follow(snapshot, func(node *seenNode, same int) {
		x.remove(node.Info, node.Pods[same:])
		x.add(node.Info, node.Info.GetPods()[same:], x.keys)
	}, func(gone *seenNode) { x.remove(gone.Info, gone.Pods) })
	for _, label := range labels {
		if x.keys.Has(label.key) {
			continue
		}
		only := sets.New(label.key)
		for node := range x.snapshot.Nodes() {
			x.add(node.Info, node.Pods, only)
		}
		x.keys.Insert(label.key)
	}
	return x.byLabel[slices.MinFunc(labels, func(a, b podLabel) int { return len(x.byLabel[a]) - len(x.byLabel[b]) })]
}

func (x *index) add(node fwk.NodeInfo, pods []fwk.PodInfo, keys sets.Set[string]) {
	for _, pod := range pods {
		for key, value := range pod.GetPod().Labels {
			if !keys.Has(key) {
				continue
			}
			label := podLabel{pod.GetPod().Namespace, key, value}
			if x.byLabel[label] == nil {
				x.byLabel[label] = narrowedNodes{}
			}
			nodes := x.byLabel[label]
			if nodes[node] == nil {
				nodes[node] = &narrowedNode{NodeInfo: node}
			}
			nodes[node].pods = append(nodes[node].pods, pod)
		}
	}
}

func (x *index) remove(node fwk.NodeInfo, pods []fwk.PodInfo) {
	for _, pod := range pods {
		for key, value := range pod.GetPod().Labels {
			if !x.keys.Has(key) {
				continue
			}
			label := podLabel{pod.GetPod().Namespace, key, value}
			nodes := x.byLabel[label]
			nodes[node].pods = slices.DeleteFunc(nodes[node].pods, func(other fwk.PodInfo) bool { return other == pod })
			if len(nodes[node].pods) == 0 {
				delete(nodes, node)
			}
			if len(nodes) == 0 {
				delete(x.byLabel, label)
			}
		}
	}
}
