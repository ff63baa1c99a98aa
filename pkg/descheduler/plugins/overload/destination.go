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
func (p *pass) destination(ctx context.Context, simulation *simulator.Simulation, pod *corev1.Pod, w *moves.Workload, usage loadwatcher.Usage) (string, *moves.BlockReason) {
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
	policy, err := p.Placement.Policies().Of(pod)
	if err != nil {
		return "", moves.Block("a replacement would wait: %v", err)
	}
	domain := placement.Outside
	if policy != nil {
		var blocked *moves.BlockReason
		domain, blocked = p.replacementDomain(ctx, simulation, policy, pod)
		if blocked != nil {
			return "", blocked
		}
		normal = slices.DeleteFunc(normal, func(node *corev1.Node) bool { return policy.DomainOf(node) != domain })
		if len(normal) == 0 {
			return "", moves.Block("policy %s wants its pods in %s, where no node is known to be below hot", policy.Name(), policy.Describe(domain))
		}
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
	switch result, err := simulation.FindIn(ctx, pod, policy, domain, func(node *corev1.Node) bool { return cool.Has(node.Name) }); {
	case err != nil:
		return "", moves.Block("%v", err)
	case result.Node == nil:
		return "", moves.Block("%s fits on no cool node: %s%s", w.Name, result, untolerated(ctx, pod, normal, cool))
	default:
		return result.Node.Name, nil
	}
}

// replacementDomain returns the domain that a policy would give the replacement of one of its pods.
func (p *pass) replacementDomain(ctx context.Context, simulation *simulator.Simulation, policy *placement.Policy, pod *corev1.Pod) (int, *moves.BlockReason) {
	if blocked := cmp.Or(p.CheckScheduler(pod), p.CheckController(ctx, pod)); blocked != nil {
		return 0, blocked
	}
	distribution, blocked := p.PodDistribution(policy, slices.Concat(slices.Collect(maps.Values(p.podsByController(pod.Namespace)))...))
	if blocked != nil {
		return 0, blocked
	}
	return p.ReplacementDomain(ctx, simulation, distribution, pod)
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
