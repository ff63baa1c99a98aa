package gang

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// start is a gang on its way to Permit.
type start struct {
	places map[types.UID]*place
	// version is the group's when it was planned, and checked the last at which the plan was seen to hold.
	version, checked int
	// stirred is when a member was last reserved.
	stirred time.Time
}

type place struct {
	node string
	// missed tells that the pod did not fit there after all. It then gets one try on any node: a plan books no devices or new volumes.
	missed, reserved bool
}

func newStart(ghosts []*corev1.Pod, version int, now time.Time) *start {
	s := &start{places: make(map[types.UID]*place, len(ghosts)), version: version, checked: version, stirred: now}
	for _, ghost := range ghosts {
		s.places[ghost.UID] = &place{node: ghost.Spec.NodeName}
	}
	return s
}

// placeOf returns nil for a pod that is not in the plan. It may be called on nil.
func (s *start) placeOf(pod *corev1.Pod) *place {
	if s == nil {
		return nil
	}
	return s.places[pod.UID]
}

// holds tells whether the planned members are all still there, and still enough.
func (s *start) holds(g *batch.Group) bool {
	waiting := 0
	for uid := range s.places {
		switch g.Member(uid).State() {
		case batch.Waiting:
			waiting++
		case batch.Assumed:
		default:
			return false
		}
	}
	return g.Spec != nil && waiting >= g.Need()
}

// allWait tells whether every member that has been given a node has begun to wait.
func (s *start) allWait(g *batch.Group, handle fwk.Handle) bool {
	for uid := range s.places {
		if g.Member(uid).State() == batch.Assumed && handle.GetWaitingPod(uid) == nil {
			return false
		}
	}
	return true
}

func inGroup(pod *corev1.Pod, key batch.Key) bool {
	own, member := batch.KeyOf(pod)
	return member && own == key
}
