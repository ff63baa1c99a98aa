package topologypolicy

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

func (o *observation) domainsFound(empty []int) metav1.Condition {
	policy := o.survey.Policy
	switch {
	case policy.Err != nil:
		return newCondition(v1alpha1.ConditionDomainsFound, false, v1alpha1.ReasonInvalid, policy.Err.Error())
	case len(empty) == 0:
		message := "every domain has a node"
		// Pods on such nodes keep their slots for minutes, so nothing else would tell of a lost zone or cluster.
		if lost := policy.EmptyDomains(slices.DeleteFunc(slices.Clone(o.nodes), func(node *corev1.Node) bool { return !placement.IsNodeReady(node) })); len(lost) > 0 {
			message += ", but no node is Ready in " + placement.List(lost, policy.Describe)
		}
		return newCondition(v1alpha1.ConditionDomainsFound, true, v1alpha1.ReasonAllDomainsHaveNodes, message)
	}
	return newCondition(v1alpha1.ConditionDomainsFound, false, v1alpha1.ReasonDomainHasNoNodes, o.survey.Policy.DescribeEmpty(empty, o.nodes))
}
