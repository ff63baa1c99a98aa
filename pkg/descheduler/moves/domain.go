package moves

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// Domain predicts the domain that the scheduler or the controller will give a member's replacement, and returns a node there that has room.
// It must be open by the last step or an earlier one. The tallies must have the member as waiting.
func (r *Room) Domain(ctx context.Context, policy *placement.Policy, tallies placement.CountsByOwner, sources placement.Sources, m placement.MatchingPod, last placement.Step) (int, *corev1.Node, *BlockReason) {
	census := policy.DistributionFor(m.Pod, tallies, sources)
	var reasons []string
	for _, option := range census.Options(policy.Applicant(m.Pod, sources, r.Cluster.Nodes())) {
		if option.Step > last {
			break
		}
		result, err := r.FindIn(ctx, m.Pod, policy, option.Domain, AnyNode)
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
	case census.Open() > 0:
		return 0, nil, Block("volumes pin pods to %s", policy.Describe(m.Domain))
	}
	return 0, nil, Block("no domain has an open slot")
}
