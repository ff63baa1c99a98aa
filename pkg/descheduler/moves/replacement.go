package moves

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// ReplacementDomain returns the domain that a policy would give the replacement of one of its pods, which must be below
// its target with the pod gone. So no other plugin has cause to move it again. Neighbours are the pods of the namespace.
func (e *Environment) ReplacementDomain(ctx context.Context, policy *placement.Policy, pod *corev1.Pod, neighbours []*corev1.Pod) (int, *BlockReason) {
	if policy.Err != nil {
		return 0, Block("a replacement would wait: policy %s is invalid", policy.Name())
	}
	survey := e.Survey(policy, neighbours)
	i := slices.IndexFunc(survey.Pods, func(m placement.MatchingPod) bool { return m.Pod.UID == pod.UID })
	if i < 0 {
		return 0, &BlockReason{Outdates: true} // The cache has changed during the pass.
	}
	m := survey.Pods[i]
	survey.CountsByOwner.Move(policy, m.Owner, m.Domain, placement.Unplaced)
	domain, _, obstacle := e.Room().Domain(ctx, policy, survey.CountsByOwner, e.Placement, m, placement.BelowTarget)
	switch {
	case obstacle != nil:
		return 0, Block("policy %s: %s", policy.Name(), obstacle.Text)
	case domain != m.Domain && policy.Object.Spec.Rebalance == v1alpha1.RebalanceNever:
		return 0, Block("policy %s would put a replacement in %s, and has rebalance: Never", policy.Name(), policy.Describe(domain))
	}
	return domain, nil
}

// Survey counts those of some pods that belong to a policy and stay.
func (e *Environment) Survey(policy *placement.Policy, pods []*corev1.Pod) *placement.PodDistribution {
	policies := e.Placement.Policies()
	members := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		own, _ := policies.Of(pod)
		return own != policy || !e.Stays(pod)
	})
	return policy.PodDistribution(members, e.Room().Cluster.Node, e.Placement).WithAssignments(e.Placement)
}
