package fairqueue

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// misfits are the pods that some node had no room for in their turn, and that the scheduler has not brought back yet.
//
// The scheduler frees room in its cache first, and brings them back after that. A snapshot can fall in between,
// and the pod of that cycle would have their room. So they are back in line as soon as a snapshot shows more.
type misfits map[batch.Key]map[types.UID]*corev1.Pod

func (m misfits) add(key batch.Key, pod *corev1.Pod) {
	if m[key] == nil {
		m[key] = map[types.UID]*corev1.Pod{}
	}
	m[key][pod.UID] = pod
}

func (m misfits) remove(key batch.Key, pod *corev1.Pod) {
	if delete(m[key], pod.UID); len(m[key]) == 0 {
		delete(m, key)
	}
}

// prune drops those of a group that wait no longer, once they are sure to be the most. The group may be nil.
func (m misfits) prune(key batch.Key, g *batch.Group) {
	switch {
	case g == nil || g.Count(batch.Waiting) == 0:
		delete(m, key)
	case len(m[key]) > 2*g.Count(batch.Waiting):
		maps.DeleteFunc(m[key], func(uid types.UID, _ *corev1.Pod) bool { return g.Member(uid).State() != batch.Waiting })
	}
}

// lacksRoom tells whether a node was ruled out for its free resources.
func lacksRoom(nodes []fwk.NodeInfo, statuses fwk.NodeToStatusReader) bool {
	return slices.ContainsFunc(nodes, func(node fwk.NodeInfo) bool {
		return statuses.Get(node.Node().Name).Plugin() == names.NodeResourcesFit
	})
}

// recall puts the misfits back in line if the cycle's snapshot has more room than the last.
func (t *turns) recall(nodes []fwk.NodeInfo) {
	if !t.room.update(nodes) {
		return
	}
	for key, pods := range t.misfits {
		for _, pod := range pods {
			t.lineOf(key).add(pod)
		}
		t.turn.doubtful = true
	}
	clear(t.misfits)
}
