package overload

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	evictionutils "sigs.k8s.io/descheduler/pkg/descheduler/evictions/utils"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/defaultevictor"

	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher"
)

// relieveAll moves one pod off each node that is not backing off. The worst node gets the first pick of the room.
func (p *pass) relieveAll(ctx context.Context, overloaded []*corev1.Node) {
	lastRelief := map[string]time.Time{}
	for _, r := range p.Journal.entries.Reliefs {
		lastRelief[r.From] = r.Time.Time
		if p.holdsNodes(r) {
			p.arriving[r.To] = p.arriving[r.To].Plus(r.Usage)
		}
	}
	slices.SortFunc(overloaded, func(a, b *corev1.Node) int {
		return cmp.Or(cmp.Compare(p.load.Nodes[b.Name].Excess, p.load.Nodes[a.Name].Excess), cmp.Compare(a.Name, b.Name))
	})
	for _, node := range overloaded {
		var obstacles []*moves.BlockReason
		// A sample from before the last eviction says nothing about whether that was enough.
		if last := lastRelief[node.Name]; p.now.Before(last.Add(p.args.NodeBackoff.Duration)) || !p.load.Nodes[node.Name].Sample.Time.After(last) {
			obstacles = append(obstacles, moves.Delay("it lost a pod at %s, and waits for nodeBackoff (%s) and a newer sample", last.UTC().Format(time.RFC3339), p.args.NodeBackoff.Duration))
		} else if obstacle := p.checkProgress(node); obstacle != nil {
			obstacles = append(obstacles, obstacle)
		} else {
			obstacles = p.relieve(ctx, node)
		}
		// The note has no figures, so that one cause is told once.
		if event, note := moves.Summarize(obstacles); note != "" {
			p.Reporter.Report(ctx, reference(node), event, "the node is overloaded, but "+note)
		}
	}
}

// relieve moves the first pod of a node that can be moved. If there is none, it returns why.
func (p *pass) relieve(ctx context.Context, node *corev1.Node) []*moves.BlockReason {
	pods, err := p.handle.GetPodsAssignedToNodeFunc()(node.Name, func(pod *corev1.Pod) bool {
		return p.Stays(pod) && p.args.Namespaces.Has(pod.Namespace) && p.selector.Matches(labels.Set(pod.Labels))
	})
	if err != nil {
		return []*moves.BlockReason{moves.Block("%v", err)}
	}
	ranked := loadwatcher.Rank(pods, p.load.Pods, p.load.Nodes[node.Name].Cause)
	if len(ranked) == 0 {
		return []*moves.BlockReason{moves.Block("it has no pod that may be evicted: bare and critical pods stay, and so do those of StatefulSets, DaemonSets and kube-system")}
	}
	var obstacles []*moves.BlockReason
	for _, pod := range ranked {
		obstacle := p.try(ctx, node, pod)
		if obstacle == nil {
			return nil
		}
		obstacles = append(obstacles, obstacle)
		if obstacle.Outdates {
			break
		}
	}
	return obstacles
}

func (p *pass) try(ctx context.Context, node *corev1.Node, pod *corev1.Pod) *moves.BlockReason {
	siblings := p.podsIn(pod.Namespace)[moves.ControllerOf(pod)]
	if len(siblings) == 0 {
		return &moves.BlockReason{Outdates: true} // The cache has changed during the pass.
	}
	w := moves.WorkloadOf(siblings, p.Placement)
	record := p.recordOf(w, pod)
	if obstacle := cmp.Or(p.check(pod, w, record), p.args.Check(pod, w, record.WorkloadMoves, p.Protections(p.mover.Evictor), p.now)); obstacle != nil {
		return obstacle
	}
	usage := p.load.Pods.Of(pod)
	to, obstacle := p.destination(ctx, pod, w, usage)
	if obstacle != nil {
		return obstacle
	}

	move := moves.Move{Pod: pod, Node: to, Cause: moves.Overloaded, Reason: fmt.Sprintf("node %s is overloaded: %s, and node %s can take the pod", node.Name, p.load.Nodes[node.Name].Why, to)}
	before := p.Journal.entries
	obstacle = p.mover.Evict(ctx, move,
		func(ctx context.Context) error {
			return p.Journal.put(ctx, p.begin(before, node, record, siblings, move, usage))
		},
		func(ctx context.Context) error { return p.Journal.put(ctx, before) })
	// An eviction of unknown outcome stays in flight, and counts as made.
	if obstacle == nil || len(p.recordOf(w, pod).InFlight) > 0 {
		p.Room().Book(pod, to)
		p.arriving[to] = p.arriving[to].Plus(usage)
		p.moving.Insert(w.UID)
		delete(p.byController, pod.Namespace)
		p.Unsettled(p.args.ReplacementTimeout.Duration)
	}
	if obstacle == nil && !p.DryRun {
		note := fmt.Sprintf("evicted pod %s/%s; %s", pod.Namespace, pod.Name, move.Reason)
		p.Reporter.Report(ctx, reference(node), moves.Moving, note)
		p.Reporter.Report(ctx, corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}, moves.Moving, note)
	}
	return obstacle
}

// check has the rules that only moves for load obey.
func (p *pass) check(pod *corev1.Pod, w *moves.Workload, record workload) *moves.BlockReason {
	switch {
	case len(record.InFlight) > 0 || p.moving.Has(w.UID):
		return moves.Delay("a pod of %s is already moving", w.Name)
	case p.now.Sub(ptr.Deref(pod.Status.StartTime, pod.CreationTimestamp).Time) < p.args.MinPodAge.Duration:
		return moves.Delay("pods of %s are younger than minPodAge", w.Name)
	case slices.ContainsFunc(p.Journal.entries.Reliefs, func(r relief) bool { return r.Replacement == pod.UID && p.holdsPod(r) }):
		return moves.Block("pods of %s have been moved for load already, and stay for podBackoff", w.Name)
	case slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == loadwatcher.Taint.Key }):
		return moves.Block("pods of %s tolerate the load taint", w.Name)
	case evictionutils.HaveNoEvictionAnnotation(pod) && !defaultevictor.HaveEvictAnnotation(pod):
		return moves.Block("pods of %s have the annotation %s; the annotation %s lifts that", w.Name, evictionutils.SoftNoEvictionAnnotationKey, moves.EvictAnnotation)
	}
	return nil
}

// holdsNodes tells whether a relief's nodes have yet to show its effect.
func (p *pass) holdsNodes(r relief) bool { return p.now.Sub(r.Time.Time) < p.args.NodeBackoff.Duration }

// holdsPod tells whether a relief's replacement must stay where it is.
func (p *pass) holdsPod(r relief) bool { return p.now.Sub(r.Time.Time) < p.args.PodBackoff.Duration }
