package overload

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
	nodeutil "sigs.k8s.io/descheduler/pkg/descheduler/node"

	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// destination returns a node that the pod's replacement may go to, that it fits on, and that stays below hot with it.
func (p *pass) destination(ctx context.Context, pod *corev1.Pod, w *moves.Workload, usage loadwatcher.Usage) (string, *moves.BlockReason) {
	var normal []*corev1.Node
	for name, status := range p.load.Nodes {
		if status.State != loadwatcher.Normal {
			continue
		}
		if node := p.Node(name); node != nil && nodeutil.IsReady(node) {
			normal = append(normal, node)
		}
	}
	if len(normal) == 0 {
		return "", moves.Block("no other node is Ready and known to be below hot")
	}
	normal, find, blocked := p.allowedByPolicy(ctx, pod, normal)
	if blocked != nil {
		return "", blocked
	}
	cool := sets.New[string]()
	for _, node := range normal {
		if p.args.Takes(node, p.load.Nodes[node.Name], usage.Plus(p.arriving[node.Name])) {
			cool.Insert(node.Name)
		}
	}
	if cool.Len() == 0 {
		return "", moves.Block("no node would stay below hot with a pod of %s", w.Name)
	}
	switch result, err := find(func(node *corev1.Node) bool { return cool.Has(node.Name) }); {
	case err != nil:
		return "", moves.Block("%v", err)
	case result.Node == nil:
		return "", moves.Block("%s fits on no cool node: %s%s", w.Name, result, untolerated(ctx, pod, normal, cool))
	default:
		return result.Node.Name, nil
	}
}

// finder looks among the wanted nodes for one that a pod's replacement fits on.
type finder func(wanted func(*corev1.Node) bool) (simulator.Result, error)

// allowedByPolicy keeps the nodes of the domain that the replacement would be given, if the pod has a policy.
func (p *pass) allowedByPolicy(ctx context.Context, pod *corev1.Pod, nodes []*corev1.Node) ([]*corev1.Node, finder, *moves.BlockReason) {
	policy, err := p.Placement.Policies().Of(pod)
	switch {
	case err != nil:
		return nil, nil, moves.Block("a replacement would wait: %v", err)
	case policy == nil:
		return nodes, func(wanted func(*corev1.Node) bool) (simulator.Result, error) {
			return p.Simulation().Find(ctx, pod, wanted)
		}, nil
	}
	if blocked := cmp.Or(p.CheckScheduler(pod), p.CheckController(ctx, pod)); blocked != nil {
		return nil, nil, blocked
	}
	distribution, blocked := p.PodDistribution(policy, slices.Concat(slices.Collect(maps.Values(p.podsByController(pod.Namespace)))...))
	if blocked != nil {
		return nil, nil, blocked
	}
	domain, blocked := p.ReplacementDomain(ctx, distribution, pod)
	if blocked != nil {
		return nil, nil, blocked
	}
	nodes = slices.DeleteFunc(nodes, func(node *corev1.Node) bool { return policy.DomainOf(node) != domain })
	if len(nodes) == 0 {
		return nil, nil, moves.Block("policy %s wants its pods in %s, where no node is known to be below hot", policy.Name(), policy.Describe(domain))
	}
	return nodes, func(wanted func(*corev1.Node) bool) (simulator.Result, error) {
		return p.Simulation().FindIn(ctx, pod, policy, domain, wanted)
	}, nil
}

// untolerated names the taints that keep a pod off the cool nodes. Kubernetes' filter says only that there are some.
func untolerated(ctx context.Context, pod *corev1.Pod, nodes []*corev1.Node, cool sets.Set[string]) string {
	taints := sets.New[string]()
	for _, node := range nodes {
		taint, found := corev1helpers.FindMatchingUntoleratedTaint(klog.FromContext(ctx), node.Spec.Taints, pod.Spec.Tolerations, helper.DoNotScheduleTaintsFilterFunc(), true)
		if found && cool.Has(node.Name) {
			taints.Insert(taint.ToString())
		}
	}
	if taints.Len() == 0 {
		return ""
	}
	return " (" + placement.List(sets.List(taints), strings.Clone) + ")"
}
