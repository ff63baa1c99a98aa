package overload

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// recordOf returns the stored record of a pod's workload, or a new one.
func (p *pass) recordOf(w *moves.Workload, pod *corev1.Pod) v1alpha1.WorkloadMoves {
	if stored := p.Store.workload(w.UID); stored.UID == w.UID {
		return stored.WorkloadMoves
	}
	return v1alpha1.WorkloadMoves{UID: w.UID, Namespace: pod.Namespace, Workload: w.Name, Version: p.versionOf(w, pod)}
}

func (p *pass) versionOf(w *moves.Workload, pod *corev1.Pod) string {
	policy, _ := p.Placement.Policies().Of(pod)
	return w.Version(policy)
}

// Add implements [moves.Store]. The same write records the eviction and extends the node's streak.
func (p *pass) Add(ctx context.Context, record v1alpha1.WorkloadMoves, move moves.Move) (func(context.Context) error, error) {
	before, siblings, usage := p.Store.entries, p.podsByController(move.Pod.Namespace)[record.UID], p.load.Pods.Of(move.Pod)
	added := workload{WorkloadMoves: record, Youngest: slices.MaxFunc(siblings, moves.ByAge).CreationTimestamp}
	for _, pod := range siblings {
		if pod.CreationTimestamp.Equal(&added.Youngest) {
			added.Peers = append(added.Peers, pod.UID)
		}
	}
	next := entries{Evictions: slices.Clone(before.Evictions), Streaks: p.streaksAfterMove(move.Pod.Spec.NodeName, usage)}
	next.Workloads = append(slices.DeleteFunc(slices.Clone(before.Workloads), func(w workload) bool { return w.UID == record.UID }), added)
	if len(next.Evictions) >= maxEntries && !p.inNodeBackoff(next.Evictions[0]) {
		next.Evictions = next.Evictions[1:] // The oldest record served only podBackoff.
	}
	next.Evictions = append(next.Evictions, evictionRecord{Time: metav1.NewTime(p.now).Rfc3339Copy(), Pod: move.Pod.UID, From: move.Pod.Spec.NodeName, To: move.Node, Usage: usage})
	return func(ctx context.Context) error { return p.Store.put(ctx, before) }, p.Store.put(ctx, next)
}

// Update implements [moves.Store]. It needs the outcome of every record. The same write drops expired evictions and streaks.
func (p *pass) Update(ctx context.Context, outcomes []moves.Outcome) error {
	next := entries{Evictions: slices.Clone(p.Store.entries.Evictions), Streaks: p.ongoingStreaks()}
	inFlight := sets.New[types.UID]()
	for _, o := range outcomes {
		for _, move := range o.After.InFlight {
			inFlight.Insert(move.UID)
		}
		entry := p.Store.workload(o.Before.UID)
		if len(o.After.InFlight) == 0 {
			entry = workload{WorkloadMoves: o.After}
			r := next.evictionOf(o.Before)
			if moves.IsSurge(o.Before) && o.Succeeded > 0 {
				r.Time = metav1.NewTime(p.now).Rfc3339Copy() // The load leaves the node only now.
			}
			if o.Replacement != nil && o.Replacement.Spec.NodeName != r.From {
				r.Replacement, r.To = o.Replacement.UID, o.Replacement.Spec.NodeName
			}
			// A move that failed or was undone says nothing about the node's load, so it counts only against the workload.
			if i := slices.IndexFunc(next.Streaks, func(s streak) bool { return s.Node == r.From }); i >= 0 && o.Failed+o.Undone > 0 {
				next.Streaks[i].Moves = max(next.Streaks[i].Moves-1, 0)
			}
		}
		if !moves.IsEmpty(o.After) {
			next.Workloads = append(next.Workloads, entry)
		}
	}
	next.Evictions = slices.DeleteFunc(next.Evictions, func(r evictionRecord) bool {
		// Until staleAfter has passed, a sample from before the eviction could still count.
		return !inFlight.Has(r.Pod) && !p.inNodeBackoff(r) && !p.inPodBackoff(r) && p.now.Sub(r.Time.Time) >= p.args.StaleAfter.Duration
	})
	return p.Store.put(ctx, next)
}

// Observe implements [moves.Store].
func (p *pass) Observe(record v1alpha1.WorkloadMoves) moves.Observation {
	entry, from := p.Store.workload(record.UID), p.Store.entries.evictionOf(record).From
	pods := p.podsByController(entry.Namespace)[record.UID]
	w := moves.RecordedWorkload(entry.Namespace, record, pods, p.Placement)
	seen := moves.Observation{
		Workload: w, ResetFailures: w.Size == 0 || (len(pods) > 0 && record.Version != p.versionOf(w, pods[0])), Cause: moves.Overloaded,
		WrongPlace: "went to a hot node; check that the pod does not tolerate every taint, and that its scheduler scores nodes",
	}
	if w.Size == 0 {
		seen.Outdated = "its ReplicaSet is gone"
	}
	if len(record.InFlight) > 0 {
		seen.Progress = p.progress(entry, w, pods, from)
	}
	if node := p.Node(from); node != nil {
		seen.About = new(moves.NodeReference(node))
	}
	return seen
}

// progress takes the workload's first new pod for the replacement, if there is one.
func (p *pass) progress(record workload, w *moves.Workload, pods []*corev1.Pod, from string) moves.Progress {
	if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.UID == record.InFlight[0].UID }) {
		return moves.Progress{StillRunning: 1, Open: 1}
	}
	fresh := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		return pod.CreationTimestamp.Before(&record.Youngest) || slices.Contains(record.Peers, pod.UID)
	})
	if len(fresh) == 0 {
		// Only a ReplicaSet or a StatefulSet shows that it has been scaled in, and will create no replacement.
		if len(pods) > 0 && len(pods) >= w.Size && placement.OwnerOf(pods[0]) != (placement.Owner{}) {
			return moves.Progress{}
		}
		return moves.Progress{Unplaced: 1, Open: 1}
	}
	switch replacement := slices.MinFunc(fresh, moves.ByAge); {
	case replacement.Spec.NodeName == "":
		return moves.Progress{Unplaced: 1, Open: 1, Replacement: replacement}
	// A move to the planned node succeeds even if that node has become hot since.
	case replacement.Spec.NodeName == from || (replacement.Spec.NodeName != record.InFlight[0].Node && p.load.Nodes[replacement.Spec.NodeName].IsHot()):
		return moves.Progress{Open: 1, Replacement: replacement}
	default:
		return moves.Progress{Replacement: replacement}
	}
}
