package overload

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	evictionutils "sigs.k8s.io/descheduler/pkg/descheduler/evictions/utils"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/defaultevictor"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher"
)

// relieveAll moves one pod off each node that is not backing off. The most overloaded node goes first.
func (p *pass) relieveAll(ctx context.Context, overloaded []*corev1.Node) {
	lastEviction := map[string]time.Time{}
	for _, r := range p.Store.entries.Evictions {
		lastEviction[r.From] = r.Time.Time
		if p.inNodeBackoff(r) {
			p.arriving[r.To] = p.arriving[r.To].Plus(r.Usage)
		}
	}
	releasing := sets.New[string]()
	for _, pod := range p.Released.All() {
		releasing.Insert(pod.Spec.NodeName)
	}
	slices.SortFunc(overloaded, func(a, b *corev1.Node) int {
		return cmp.Or(cmp.Compare(p.load.Nodes[b.Name].Excess, p.load.Nodes[a.Name].Excess), cmp.Compare(a.Name, b.Name))
	})
	for _, node := range overloaded {
		var blockReasons []*moves.BlockReason
		// A sample from before the last eviction says nothing about whether that was enough.
		if releasing.Has(node.Name) {
			blockReasons = append(blockReasons, moves.Delay("one of its pods is leaving, and waits for its replacement"))
		} else if last := lastEviction[node.Name]; p.now.Before(last.Add(p.args.NodeBackoff.Duration)) || !p.load.Nodes[node.Name].Sample.Time.After(last) {
			blockReasons = append(blockReasons, moves.Delay("it lost a pod at %s, and waits for nodeBackoff (%s) and a newer sample", last.UTC().Format(time.RFC3339), p.args.NodeBackoff.Duration))
		} else if blocked := p.checkStreak(node.Name); blocked != nil {
			blockReasons = append(blockReasons, blocked)
		} else {
			blockReasons = p.relieve(ctx, node)
		}
		// The note has no load figures, so that the same cause is reported only once.
		if event, note := moves.Summarize(blockReasons); note != "" {
			klog.FromContext(ctx).V(4).Info("Moves off an overloaded node are blocked", "node", klog.KObj(node), "reason", note)
			p.Reporter.Report(ctx, moves.NodeReference(node), event, "the node is overloaded, but "+note)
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
	var blockReasons []*moves.BlockReason
	for _, pod := range ranked {
		blocked := p.try(ctx, node, pod)
		if blocked == nil {
			return nil
		}
		blocked.Log(ctx, pod)
		blockReasons = append(blockReasons, blocked)
		if blocked.InvalidatesPlan {
			break
		}
	}
	return blockReasons
}

func (p *pass) try(ctx context.Context, node *corev1.Node, pod *corev1.Pod) *moves.BlockReason {
	siblings := p.podsByController(pod.Namespace)[moves.ControllerOf(pod)]
	if len(siblings) == 0 {
		return moves.CacheChanged
	}
	w := moves.WorkloadOf(siblings, p.Placement)
	record := p.recordOf(w, pod)
	permit, blocked := p.checker.Check(pod, w, record)
	if blocked := cmp.Or(p.check(pod, w, record), blocked); blocked != nil {
		return blocked
	}
	usage := p.load.Pods.Of(pod)
	move, blocked := permit.Plan(p.Simulation(), pod, func(simulation *simulator.Simulation) (moves.Move, *moves.BlockReason) {
		to, blocked := p.destination(ctx, simulation, pod, w, usage)
		reason := fmt.Sprintf("node %s is overloaded: %s, and node %s can take the pod", node.Name, p.load.Nodes[node.Name].Why, to)
		return moves.Move{Pod: pod, Node: to, Cause: moves.Overloaded, Reason: reason}, blocked
	})
	if blocked != nil {
		return blocked
	}
	inFlight, blocked := p.tracker.Start(ctx, p, record, move)
	if inFlight || blocked == nil { // A dry run puts no move in flight.
		p.Simulation().Book(pod, move.Node)
		p.arriving[move.Node] = p.arriving[move.Node].Plus(usage)
		p.moving.Insert(w.UID)
		delete(p.byController, pod.Namespace)
	}
	if blocked == nil && !p.DryRun {
		p.Reporter.ReportMoveOff(ctx, node, move)
	}
	return blocked
}

// check has the rules that only moves for load obey.
func (p *pass) check(pod *corev1.Pod, w *moves.Workload, record v1alpha1.WorkloadMoves) *moves.BlockReason {
	switch {
	case len(record.InFlight) > 0 || p.moving.Has(w.UID):
		return moves.Delay("a pod of %s is already moving", w.Name)
	case p.now.Sub(ptr.Deref(pod.Status.StartTime, pod.CreationTimestamp).Time) < p.args.MinPodAge.Duration:
		return moves.Delay("pods of %s are younger than minPodAge", w.Name)
	case slices.ContainsFunc(p.Store.entries.Evictions, func(r evictionRecord) bool { return r.Replacement == pod.UID && p.inPodBackoff(r) }):
		return moves.Block("pods of %s have been moved for load already, and stay for podBackoff", w.Name)
	case slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == loadwatcher.Taint.Key }):
		return moves.Block("pods of %s tolerate the load taint", w.Name)
	case evictionutils.HaveNoEvictionAnnotation(pod) && !defaultevictor.HaveEvictAnnotation(pod):
		return moves.Block("pods of %s have the annotation %s; the annotation %s lifts that", w.Name, evictionutils.SoftNoEvictionAnnotationKey, moves.EvictAnnotation)
	}
	return nil
}

// inNodeBackoff tells whether the load of an eviction's two nodes may not show its effect yet.
func (p *pass) inNodeBackoff(r evictionRecord) bool {
	return p.now.Sub(r.Time.Time) < p.args.NodeBackoff.Duration
}

// inPodBackoff tells whether an eviction's replacement must stay where it is.
func (p *pass) inPodBackoff(r evictionRecord) bool {
	return p.now.Sub(r.Time.Time) < p.args.PodBackoff.Duration
}
