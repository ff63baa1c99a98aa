package moves

import (
	"context"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// PodDistribution counts those of the given pods that match a policy and are not being evicted. It modifies the slice.
func (e *Environment) PodDistribution(policy *placement.Policy, pods []*corev1.Pod) (*placement.PodDistribution, *BlockReason) {
	if policy.Err != nil {
		return nil, Block("a replacement would wait: policy %s is invalid", policy.Name())
	}
	policies := e.Placement.Policies()
	matching := slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		own, _ := policies.Of(pod)
		return own != policy || !e.Stays(pod)
	})
	return policy.PodDistribution(matching, e.Simulation().Cluster.Node, e.Placement).WithAssignments(e.Placement), nil
}

// ReplacementDomain returns the domain that a policy would give the replacement of a pod. The domain must be below its
// target once the pod is gone, so that no other plugin moves the replacement again. It changes the distribution's counts.
func (e *Environment) ReplacementDomain(ctx context.Context, simulation *simulator.Simulation, distribution *placement.PodDistribution, pod *corev1.Pod) (int, *BlockReason) {
	policy := distribution.Policy
	i := slices.IndexFunc(distribution.Pods, func(m placement.MatchingPod) bool { return m.Pod.UID == pod.UID })
	if i < 0 {
		return 0, CacheChanged
	}
	m := distribution.Pods[i]
	distribution.CountsByOwner.Move(policy, m.Owner, m.Domain, placement.Unplaced)
	domain, _, blocked := PredictDomain(ctx, simulation, policy, distribution.CountsByOwner, e.Placement, m, placement.BelowTarget)
	switch {
	case blocked != nil:
		return 0, Block("policy %s: %s", policy.Name(), blocked.Text)
	case domain != m.Domain && policy.Object.Spec.Rebalance == v1alpha1.RebalanceNever:
		return 0, Block("policy %s would put a replacement in %s, and has rebalance: Never", policy.Name(), policy.Describe(domain))
	}
	return domain, nil
}

// PredictDomain returns the domain that the scheduler or the controller will give a pod's replacement, and a node there that fits it.
// It considers the placement steps up to last. The counts must have the pod as waiting.
func PredictDomain(ctx context.Context, simulation *simulator.Simulation, policy *placement.Policy, counts placement.CountsByOwner, sources placement.Sources, m placement.MatchingPod, last placement.Step) (int, *corev1.Node, *BlockReason) {
	distribution := policy.DistributionFor(m.Pod, counts, sources)
	var reasons []string
	for _, option := range distribution.Options(policy.Applicant(m.Pod, sources, simulation.Cluster.Nodes())) {
		if option.Step > last {
			break
		}
		result, err := simulation.FindIn(ctx, m.Pod, policy, option.Domain, simulator.AnyNode)
		if err != nil {
			return 0, nil, Block("%v", err)
		}
		if result.Node != nil {
			return option.Domain, result.Node, nil
		}
		reasons = append(reasons, policy.Describe(option.Domain)+": "+result.String())
	}
	switch {
	case len(reasons) > 0:
		return 0, nil, Block("%s", placement.List(reasons, strings.Clone))
	case distribution.Open() > 0 && len(sources.BoundVolumes(m.Pod)) == 0:
		return 0, nil, Block("their own node selector keeps pods in %s", policy.Describe(m.Domain))
	case distribution.Open() > 0:
		return 0, nil, Block("volumes pin pods to %s", policy.Describe(m.Domain))
	}
	return 0, nil, Block("no domain has an open slot")
}

// BookInFlight books capacity for the replacement of each move in flight whose deadline has not passed.
func BookInFlight(simulation *simulator.Simulation, allPods func() []*corev1.Pod, records []v1alpha1.WorkloadMoves, now time.Time) {
	destinations := map[types.UID][]string{}
	for _, record := range records {
		for _, move := range record.InFlight {
			if now.Before(move.Deadline.Time) {
				destinations[record.UID] = append(destinations[record.UID], move.Node)
			}
		}
	}
	if len(destinations) == 0 {
		return
	}
	// Any pod of a workload has the replacement's size.
	for _, pod := range allPods() {
		controller := ControllerOf(pod)
		for _, node := range destinations[controller] {
			simulation.Book(pod, node)
		}
		delete(destinations, controller)
	}
}

// ForPlanning is an informer's transform. It removes the affinity that we added from a bound pod, so that
// upstream's plugins and nodeFit see the pod as its replacement will be, and not as tied to its domain.
func ForPlanning(object any) (any, error) {
	if pod, ok := object.(*corev1.Pod); ok && pod.Spec.NodeName != "" {
		object = placement.WithoutAffinity(pod)
	}
	if deployment, ok := object.(*appsv1.Deployment); ok {
		deployment.Spec.Template = corev1.PodTemplateSpec{} // It is most of the object, and nothing reads it.
	}
	return informer.DropManagedFields(object)
}
