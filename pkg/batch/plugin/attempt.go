package plugin

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
)

// attempt is one plan for a gang. It has a copy of all that it needs, so that it runs without the lock.
type attempt struct {
	request
	rank
	// pod is the member whose scheduling cycle makes the plan.
	pod   *corev1.Pod
	cycle framework.CycleID
	began time.Time
	// version, minimum and partiallyBound are the gang's.
	version, minimum int
	partiallyBound   bool
	// reservations are those that the gang must respect, and reservedPods their pods.
	reservations []*reservation
	reservedPods framework.PodSet
	// ownNodes are those of the gang's own reservation.
	ownNodes []string
	// cluster is the snapshot, and withReserved that with reservedPods added.
	cluster, withReserved *simulator.Cluster
	plan                  plan
}

// prepare does the part of the set-up that needs no lock.
func (a *attempt) prepare(nodes []fwk.NodeInfo) {
	a.request, a.cluster = a.withShapes(), simulator.FromSnapshot(nodes)
	var reserved []*corev1.Pod
	for _, r := range a.reservations {
		reserved = append(reserved, r.all()...)
	}
	a.withReserved, a.reservedPods = a.cluster.WithAll(reserved), framework.NewPodSet(reserved...)
}

// prepareOnSnapshot is prepare for PostFilter, which is not given the nodes. It tells whether they could be read.
func (pl *Gang) prepareOnSnapshot(a *attempt) bool {
	nodes, err := pl.handle.SnapshotSharedLister().NodeInfos().List()
	if err == nil {
		a.prepare(nodes)
	}
	return err == nil
}
