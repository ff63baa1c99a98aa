package placement

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Requirements select the nodes whose labels meet all of them, as one term of a node affinity does.
type Requirements []corev1.NodeSelectorRequirement

// String returns "topology.kubernetes.io/zone In [a], example.com/spot DoesNotExist".
func (rs Requirements) String() string {
	parts := make([]string, len(rs))
	for i, r := range rs {
		parts[i] = r.Key + " " + string(r.Operator)
		if len(r.Values) > 0 {
			parts[i] += " [" + strings.Join(r.Values, " ") + "]"
		}
	}
	return strings.Join(parts, ", ")
}

// Matches tells whether a node meets the requirements, which must not use Gt or Lt.
func (rs Requirements) Matches(node *corev1.Node) bool {
	return !slices.ContainsFunc(rs, func(r corev1.NodeSelectorRequirement) bool {
		value, present := node.Labels[r.Key]
		found := present && (len(r.Values) == 0 || slices.Contains(r.Values, value))
		return found != (r.Operator == corev1.NodeSelectorOpIn || r.Operator == corev1.NodeSelectorOpExists)
	})
}

// CompatibleWith tells whether a node could meet both the requirements and the pod's own node selector
// and required node affinity. No such node need exist, since an autoscaler may add one.
func (rs Requirements) CompatibleWith(pod *corev1.Pod) bool {
	all := slices.Clone(rs)
	for key, value := range pod.Spec.NodeSelector {
		all = append(all, labelIn(key, value))
	}
	terms := requiredTerms(pod)
	if len(terms) == 0 {
		return all.satisfiable()
	}
	return slices.ContainsFunc(terms, func(term corev1.NodeSelectorTerm) bool { return all.overlap(term.MatchExpressions) })
}

// satisfiable tells whether any set of labels meets the requirements. It treats Gt and Lt as Exists.
func (rs Requirements) satisfiable() bool {
	for _, r := range rs {
		mustExist := r.Operator != corev1.NodeSelectorOpNotIn && r.Operator != corev1.NodeSelectorOpDoesNotExist
		if mustExist && slices.ContainsFunc(rs, func(other corev1.NodeSelectorRequirement) bool {
			return other.Key == r.Key && other.Operator == corev1.NodeSelectorOpDoesNotExist
		}) {
			return false
		}
		if r.Operator == corev1.NodeSelectorOpIn && !slices.ContainsFunc(r.Values, func(value string) bool { return rs.allowValue(r.Key, value) }) {
			return false
		}
	}
	return true
}

func (rs Requirements) allowValue(key, value string) bool {
	return !slices.ContainsFunc(rs, func(r corev1.NodeSelectorRequirement) bool {
		listed := r.Key == key && slices.Contains(r.Values, value)
		return (r.Operator == corev1.NodeSelectorOpIn && r.Key == key && !listed) || (r.Operator == corev1.NodeSelectorOpNotIn && listed)
	})
}

// overlap tells whether a node could meet both lists of requirements.
func (rs Requirements) overlap(other Requirements) bool {
	return slices.Concat(rs, other).satisfiable()
}

// Imply tells whether every node that meets the requirements meets the others too.
func (rs Requirements) Imply(others Requirements) bool {
	return !slices.ContainsFunc(others, func(r corev1.NodeSelectorRequirement) bool { return rs.overlap(Requirements{negate(r)}) })
}

var opposites = map[corev1.NodeSelectorOperator]corev1.NodeSelectorOperator{
	corev1.NodeSelectorOpIn: corev1.NodeSelectorOpNotIn, corev1.NodeSelectorOpNotIn: corev1.NodeSelectorOpIn,
	corev1.NodeSelectorOpExists: corev1.NodeSelectorOpDoesNotExist, corev1.NodeSelectorOpDoesNotExist: corev1.NodeSelectorOpExists,
}

func negate(r corev1.NodeSelectorRequirement) corev1.NodeSelectorRequirement {
	r.Operator = opposites[r.Operator]
	return r
}

func labelIn(key string, values ...string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}
}

var selectorOperators = map[selection.Operator]corev1.NodeSelectorOperator{
	selection.Equals: corev1.NodeSelectorOpIn, selection.In: corev1.NodeSelectorOpIn, selection.NotIn: corev1.NodeSelectorOpNotIn,
	selection.Exists: corev1.NodeSelectorOpExists, selection.DoesNotExist: corev1.NodeSelectorOpDoesNotExist,
}

// requirementsOf converts a selector that was made from a LabelSelector.
func requirementsOf(selector labels.Selector) Requirements {
	parsed, _ := selector.Requirements()
	var rs Requirements
	for _, r := range parsed {
		rs = append(rs, corev1.NodeSelectorRequirement{Key: r.Key(), Operator: selectorOperators[r.Operator()], Values: slices.Sorted(slices.Values(r.ValuesUnsorted()))})
	}
	return rs
}
