package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// emptyDomains returns the domains that have no node.
func emptyDomains(policy *placement.Policy, nodes []*corev1.Node) []int {
	empty := sets.New[int]()
	for d := range policy.Domains {
		empty.Insert(d)
	}
	for _, node := range nodes {
		if empty.Delete(policy.DomainOf(node)).Len() == 0 {
			break
		}
	}
	return sets.List(empty)
}

func isReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func (o *observation) domainsFound(empty []int) metav1.Condition {
	policy := o.survey.Policy
	switch {
	case policy.Err != nil:
		return newCondition(v1alpha1.ConditionDomainsFound, false, v1alpha1.ReasonInvalid, policy.Err.Error())
	case len(empty) == 0:
		message := "every domain has a node"
		// Pods on such nodes keep their slots for minutes, so nothing else would tell of a lost zone or cluster.
		if lost := emptyDomains(policy, slices.DeleteFunc(slices.Clone(o.nodes), func(node *corev1.Node) bool { return !isReady(node) })); len(lost) > 0 {
			message += ", but no node is Ready in " + placement.List(lost, policy.Describe)
		}
		return newCondition(v1alpha1.ConditionDomainsFound, true, v1alpha1.ReasonAllDomainsHaveNodes, message)
	}
	return newCondition(v1alpha1.ConditionDomainsFound, false, v1alpha1.ReasonDomainHasNoNodes, o.describeEmpty(empty))
}

// describeEmpty names domains that have no node, with what may have been meant.
func (o *observation) describeEmpty(empty []int) string {
	policy := o.survey.Policy
	key := policy.Object.Spec.TopologyKey
	keyInUse := false
	keys, unlisted := sets.New[string](), sets.New[string]()
	for _, node := range o.nodes {
		if value, ok := placement.TopologyValue(node.Labels, key); ok {
			keyInUse = true
			if policy.DomainOf(node) == placement.Outside {
				unlisted.Insert(value)
			}
		} else if !keyInUse {
			for other := range node.Labels {
				keys.Insert(other)
			}
		}
	}
	message := "no node is in " + placement.List(empty, func(d int) string {
		if policy.Domains[d].NodeSelector != nil {
			return policy.Describe(d)
		}
		return policy.Describe(d) + didYouMean(policy.Domains[d].Name, unlisted)
	})
	if key != "" && !keyInUse {
		message += "; no node has the label " + key + didYouMean(key, keys)
	}
	return message
}

// didYouMean suggests the nearest real value if it differs only by case, or by a slip
// of at most two characters that leaves most of the word.
func didYouMean(word string, values sets.Set[string]) string {
	if values.Len() == 0 {
		return ""
	}
	distance := func(value string) int {
		return levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(value))
	}
	nearest := slices.MinFunc(sets.List(values), func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) > min(2, len(word)/2) {
		return ""
	}
	return fmt.Sprintf(" (did you mean %q?)", nearest)
}
