package overload

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// recordOf returns the journal's record of a pod's workload, or a new one.
func (p *pass) recordOf(w *moves.Workload, pod *corev1.Pod) workload {
	for _, record := range p.Journal.entries.Workloads {
		if record.UID == w.UID {
			return record
		}
	}
	return workload{Namespace: pod.Namespace, WorkloadMoves: v1alpha1.WorkloadMoves{UID: w.UID, Workload: w.Name, Version: p.versionOf(w, pod)}}
}

// versionOf changes with a workload's pod template and with its policy.
func (p *pass) versionOf(w *moves.Workload, pod *corev1.Pod) string {
	if policy, _ := p.Placement.Policies().Of(pod); policy != nil {
		return fmt.Sprintf("%d/%s", policy.Object.Generation, w.Template)
	}
	return w.Template
}

// begin returns the entries with one more move.
func (p *pass) begin(before entries, from *corev1.Node, record workload, siblings []*corev1.Pod, move moves.Move, usage loadwatcher.Usage) entries {
	record.WorkloadMoves = p.args.Begin(record.WorkloadMoves, move, 0, p.now)
	record.Youngest = slices.MaxFunc(siblings, byAge).CreationTimestamp
	for _, pod := range siblings {
		if pod.CreationTimestamp.Equal(&record.Youngest) {
			record.Peers = append(record.Peers, pod.UID)
		}
	}
	next := before.clone()
	next.Streaks = p.streaksAfterMove(from, usage)
	next.Workloads = append(slices.DeleteFunc(next.Workloads, func(w workload) bool { return w.UID == record.UID }), record)
	if len(next.Reliefs) >= maxEntries && !p.holdsNodes(next.Reliefs[0]) {
		next.Reliefs = next.Reliefs[1:] // It only held back a pod.
	}
	next.Reliefs = append(next.Reliefs, relief{Time: metav1.NewTime(p.now).Rfc3339Copy(), Pod: move.Pod.UID, From: move.Pod.Spec.NodeName, To: move.Node, Usage: usage})
	return next
}

func byAge(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }

// follow brings the journal up to date. A dry run leaves it to the descheduler that wrote it.
func (p *pass) follow(ctx context.Context) error {
	if p.DryRun {
		return nil
	}
	next := entries{Reliefs: slices.Clone(p.Journal.entries.Reliefs), Streaks: p.ongoingStreaks()}
	var verdicts []func()
	for _, record := range p.Journal.entries.Workloads {
		kind, name, _ := strings.Cut(record.Workload, "/")
		pods := p.podsIn(record.Namespace)[record.UID]
		w := moves.Describe(record.Namespace, placement.Owner{Kind: kind, Name: name, UID: record.UID}, pods, p.Placement)
		if len(record.InFlight) > 0 {
			var tell func()
			record, tell = p.judge(ctx, record, w, pods, next)
			if tell != nil {
				verdicts = append(verdicts, tell)
			}
		}
		forgiven := w.Size == 0 || (len(pods) > 0 && record.Version != p.versionOf(w, pods[0]))
		if len(record.InFlight) > 0 || (record.Misses > 0 && !forgiven) {
			next.Workloads = append(next.Workloads, record)
		}
	}
	next.Reliefs = slices.DeleteFunc(next.Reliefs, func(r relief) bool {
		// Until then, a sample from before the eviction could still count.
		return !p.holdsNodes(r) && !p.holdsPod(r) && p.now.Sub(r.Time.Time) >= p.args.StaleAfter.Duration
	})
	if err := p.Journal.put(ctx, next); err != nil {
		return err
	}
	for _, tell := range verdicts {
		tell()
	}
	return nil
}

// judge returns a record as it should be now, and notes the outcome in the entries.
// If the move is over, it also returns what tells of that once it is stored.
func (p *pass) judge(ctx context.Context, record workload, w *moves.Workload, pods []*corev1.Pod, notes entries) (workload, func()) {
	move, r := record.InFlight[0], &relief{}
	if i := slices.IndexFunc(notes.Reliefs, func(r relief) bool { return r.Pod == move.UID }); i >= 0 {
		r = &notes.Reliefs[i]
	}
	progress, replacement := p.progress(record, w, pods, r.From)
	next := workload{Namespace: record.Namespace}
	var verdict moves.Verdict
	var left time.Duration
	next.WorkloadMoves, verdict, left = p.args.Follow(record.WorkloadMoves, progress, p.now)
	if left > 0 {
		p.Unsettled(left)
		return record, nil
	}
	if replacement != nil && replacement.Spec.NodeName != r.From {
		r.Replacement, r.To = replacement.UID, replacement.Spec.NodeName
	}
	// A miss tells nothing of the node, and counts against the workload.
	if i := slices.IndexFunc(notes.Streaks, func(s streak) bool { return s.Node == r.From }); i >= 0 && verdict.Missed > 0 {
		notes.Streaks[i].Moves = max(notes.Streaks[i].Moves-1, 0)
	}
	return next, func() {
		moves.Overloaded.Count(verdict)
		if node := p.node(r.From); node != nil {
			p.ReportMisses(ctx, reference(node), record.WorkloadMoves, next.WorkloadMoves, verdict,
				"went to a hot node; check that the pod does not tolerate every taint, and that its scheduler scores nodes")
		}
	}
}

// progress takes the workload's first new pod for the replacement, if there is one.
func (p *pass) progress(record workload, w *moves.Workload, pods []*corev1.Pod, from string) (moves.Progress, *corev1.Pod) {
	if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.UID == record.InFlight[0].UID }) {
		return moves.Progress{Standing: 1, Open: 1}, nil
	}
	fresh := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		return pod.CreationTimestamp.Before(&record.Youngest) || slices.Contains(record.Peers, pod.UID)
	})
	if len(fresh) == 0 {
		// Only these two kinds tell that they have been scaled in, and will make none.
		if len(pods) > 0 && len(pods) >= w.Size && placement.OwnerOf(pods[0]) != (placement.Owner{}) {
			return moves.Progress{}, nil
		}
		return moves.Progress{Unplaced: 1, Open: 1}, nil
	}
	switch replacement := slices.MinFunc(fresh, byAge); {
	case replacement.Spec.NodeName == "":
		return moves.Progress{Unplaced: 1, Open: 1}, replacement
	// The planned node was cool, whatever it is by now.
	case replacement.Spec.NodeName == from || (replacement.Spec.NodeName != record.InFlight[0].Node && p.load.Nodes[replacement.Spec.NodeName].IsHot()):
		return moves.Progress{Open: 1}, replacement
	default:
		return moves.Progress{}, replacement
	}
}
