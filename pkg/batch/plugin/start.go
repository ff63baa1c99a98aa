package plugin

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// start is a gang on its way to Permit.
type start struct {
	members map[types.UID]*plannedMember
	// version is the group's when it was planned, and checked the last at which the plan was seen to hold.
	version, checked int
	// reserved are the members that have passed Reserve, the last of them at lastReserved.
	reserved     sets.Set[types.UID]
	lastReserved time.Time
}

type plannedMember struct {
	node string
	// didNotFit tells that the pod did not fit there after all. It then gets one try on any node: a plan books no devices or new volumes.
	didNotFit bool
}

func newStart(simulated []*corev1.Pod, version int, now time.Time) *start {
	s := &start{members: make(map[types.UID]*plannedMember, len(simulated)), version: version, checked: version, reserved: sets.New[types.UID](), lastReserved: now}
	for _, pod := range simulated {
		s.members[pod.UID] = &plannedMember{node: pod.Spec.NodeName}
	}
	return s
}

// member returns nil for a pod that is not in the plan. It may be called on nil.
func (s *start) member(pod *corev1.Pod) *plannedMember {
	if s == nil {
		return nil
	}
	return s.members[pod.UID]
}

// holds tells whether the planned members are all still there, and still enough.
func (s *start) holds(g *batch.Group) bool {
	waiting := 0
	for uid := range s.members {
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
	for uid := range s.members {
		if g.Member(uid).State() == batch.Assumed && handle.GetWaitingPod(uid) == nil {
			return false
		}
	}
	return true
}
