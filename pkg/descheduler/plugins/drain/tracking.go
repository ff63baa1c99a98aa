package drain

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/surge"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// Store keeps the plugin's records in memory. A released pod is all that is needed to go on after a restart, which forgets only the back-offs.
// Its zero value is ready. It is not safe for concurrent use.
type Store struct {
	// entries is nil until resume has run.
	entries map[types.UID]entry
}

// entry is the record of a workload, which never has more than one move in flight, and the last pod that it moved.
type entry struct {
	v1alpha1.WorkloadMoves
	namespace, node string
}

// resume takes over the moves of an earlier process, at its first call.
func (s *Store) resume(released []*corev1.Pod, replacementTimeout time.Duration) {
	if s.entries != nil {
		return
	}
	s.entries = map[types.UID]entry{}
	for _, pod := range released {
		if release, err := surge.Of(pod); err == nil && release.Plugin == Name {
			s.entries[release.ReplicaSet.UID] = entry{namespace: pod.Namespace, node: pod.Spec.NodeName, WorkloadMoves: v1alpha1.WorkloadMoves{
				UID: release.ReplicaSet.UID, Workload: placement.KindReplicaSet + "/" + release.ReplicaSet.Name,
				InFlight: []v1alpha1.Move{{Pod: pod.Name, UID: pod.UID, Strategy: v1alpha1.MoveBySurge, Deadline: metav1.NewTime(release.Time.Add(replacementTimeout))}},
			}}
		}
	}
}

// Records returns the record of each workload.
func (s *Store) Records() []v1alpha1.WorkloadMoves {
	var records []v1alpha1.WorkloadMoves
	for _, e := range s.entries {
		records = append(records, e.WorkloadMoves)
	}
	return records
}

func (s *Store) inFlight() (count int) {
	for _, e := range s.entries {
		count += len(e.InFlight)
	}
	return count
}

// recordOf returns the record of a workload, or a new one.
func (s *Store) recordOf(w *moves.Workload) v1alpha1.WorkloadMoves {
	if w == nil {
		return v1alpha1.WorkloadMoves{}
	}
	record := s.entries[w.UID].WorkloadMoves
	record.UID, record.Workload = w.UID, w.Name
	return record
}

func (s *Store) put(e entry) {
	s.entries[e.UID] = e
	if moves.IsEmpty(e.WorkloadMoves) {
		delete(s.entries, e.UID)
	}
}

// Add implements [moves.Store].
func (p *pass) Add(_ context.Context, record v1alpha1.WorkloadMoves, move moves.Move) (func(context.Context) error, error) {
	e := entry{WorkloadMoves: record, namespace: move.Pod.Namespace, node: move.Pod.Spec.NodeName}
	p.Store.put(e)
	return func(context.Context) error {
		e.InFlight = nil
		p.Store.put(e)
		return nil
	}, nil
}

// Update implements [moves.Store].
func (p *pass) Update(_ context.Context, outcomes []moves.Outcome) error {
	for _, o := range outcomes {
		e := p.Store.entries[o.Before.UID]
		e.WorkloadMoves = o.After
		p.Store.put(e)
	}
	return nil
}

// Observe implements [moves.Store].
func (p *pass) Observe(record v1alpha1.WorkloadMoves) moves.Observation {
	e := p.Store.entries[record.UID]
	pods, node := p.podsOf(e.namespace, record.UID), p.Node(e.node)
	seen := moves.Observation{
		Workload: moves.RecordedWorkload(e.namespace, record, pods, p.Placement), Cause: moves.Draining,
		WrongPlace: "is on a draining node too, which was either cordoned since or tolerated",
	}
	if node != nil {
		seen.About = new(moves.NodeReference(node))
	}
	switch {
	case seen.Workload.Size == 0:
		seen.ResetFailures, seen.Outdated = true, "its ReplicaSet is gone"
	case !moves.IsDraining(node):
		seen.ResetFailures, seen.Outdated = true, "its node is no longer draining"
	}
	if len(record.InFlight) > 0 {
		seen.Progress = p.progress(record.InFlight[0], pods, seen.Workload.Size)
	}
	return seen
}

// progress looks at the workload's youngest pods. Creation times are in whole seconds, so any of them may be the replacement.
func (p *pass) progress(move v1alpha1.Move, pods []*corev1.Pod, size int) moves.Progress {
	waiting := moves.Progress{Unplaced: 1, Open: 1}
	switch {
	case slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.UID == move.UID }):
		return moves.Progress{StillRunning: 1, Open: 1}
	case len(pods) < size:
		return waiting
	case len(pods) == 0:
		return moves.Progress{}
	}
	progress, youngest := moves.Progress{Open: 1}, slices.MaxFunc(pods, moves.ByAge)
	for _, pod := range pods {
		switch {
		case moves.ByAge(pod, youngest) < 0:
		case pod.Spec.NodeName == "":
			return waiting
		case !moves.IsDraining(p.Node(pod.Spec.NodeName)):
			progress.Open = 0
		}
	}
	return progress
}
