package framework

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
)

// SnapshotFollower finds what has changed in a snapshot from one scheduling cycle to the next, without a look at the pods of
// unchanged nodes. T is what its user keeps for each node. The zero value has seen no node. It is not safe for concurrent use.
type SnapshotFollower[T any] struct {
	// versions and nodes are in the snapshot's order. Every cycle reads all the versions, so they are packed apart from the rest.
	versions []nodeVersion
	nodes    []*SeenNode[T]
}

// SeenNode is a node as a SnapshotFollower last saw it.
type SeenNode[T any] struct {
	Info fwk.NodeInfo
	// Node is nil for a new node.
	Node *corev1.Node
	Pods []fwk.PodInfo
	Data T
}

// nodeVersion tells whether a node or its pods have changed. The generation alone does not: Snapshot.AssumePod
// appends a pod and puts the generation back, and ForgetPod can then make way for another.
type nodeVersion struct {
	info       *kubeframework.NodeInfo
	generation int64
	pods       int32
	// seen is false for a new node. unconfirmed is true if the last pod may be only assumed.
	seen, unconfirmed bool
}

// Follow calls changed for each node that is new or differs from the last call, and gone for each that has left.
// During the call the node's Info has the new state, and its other fields the old. Up to the index same, both have the same pods.
func (f *SnapshotFollower[T]) Follow(infos []fwk.NodeInfo, changed func(node *SeenNode[T], same int), gone func(*SeenNode[T])) {
	if len(infos) != len(f.versions) {
		f.reorder(infos, gone)
	}
	for i := f.skipUnchanged(infos, 0); i < len(infos); i = f.skipUnchanged(infos, i) {
		info, pods := infos[i].(*kubeframework.NodeInfo), infos[i].GetPods()
		if f.versions[i].info != info {
			f.reorder(infos, gone)
			continue
		}
		node, same := f.nodes[i], 0
		for same < min(len(pods), len(node.Pods)) && pods[same] == node.Pods[same] {
			same++
		}
		changed(node, same)
		node.Node, node.Pods = info.Node(), slices.Replace(node.Pods, same, len(node.Pods), pods[same:]...)
		f.versions[i] = nodeVersion{info, info.GetGeneration(), int32(len(pods)), true, len(pods) > 0 && !isScheduled(pods[len(pods)-1].GetPod())}
	}
}

// skipUnchanged returns the position of the first changed node from i on. Most of a cycle's time goes into waiting for
// memory here, so the loop reads the fields directly, and the CPU can fetch many nodes at once.
func (f *SnapshotFollower[T]) skipUnchanged(infos []fwk.NodeInfo, i int) int {
	for ; i < len(infos); i++ {
		info, version := infos[i].(*kubeframework.NodeInfo), &f.versions[i]
		if version.info != info || version.generation != info.Generation || int(version.pods) != len(info.Pods) || !version.seen ||
			(version.unconfirmed && info.Pods[version.pods-1] != f.nodes[i].Pods[version.pods-1]) {
			break
		}
	}
	return i
}

// Nodes returns the nodes of the last call of Follow, in the snapshot's order.
func (f *SnapshotFollower[T]) Nodes() iter.Seq[*SeenNode[T]] { return slices.Values(f.nodes) }

// reorder follows the snapshot after nodes came or went. A node with another NodeInfo counts as gone, and as new.
func (f *SnapshotFollower[T]) reorder(infos []fwk.NodeInfo, gone func(*SeenNode[T])) {
	left := make(map[fwk.NodeInfo]int, len(f.nodes))
	for i, node := range f.nodes {
		left[node.Info] = i
	}
	versions, nodes := make([]nodeVersion, len(infos)), make([]*SeenNode[T], len(infos))
	for i, info := range infos {
		if before, known := left[info]; known {
			versions[i], nodes[i] = f.versions[before], f.nodes[before]
			delete(left, info)
		} else {
			versions[i], nodes[i] = nodeVersion{info: info.(*kubeframework.NodeInfo)}, &SeenNode[T]{Info: info}
		}
	}
	for _, i := range left {
		gone(f.nodes[i])
	}
	f.versions, f.nodes = versions, nodes
}

func isScheduled(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionTrue
	})
}
