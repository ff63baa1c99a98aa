package kubectl

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

var selectorOperators = map[selection.Operator]metav1.LabelSelectorOperator{
	selection.Equals: metav1.LabelSelectorOpIn, selection.DoubleEquals: metav1.LabelSelectorOpIn, selection.In: metav1.LabelSelectorOpIn,
	selection.NotEquals: metav1.LabelSelectorOpNotIn, selection.NotIn: metav1.LabelSelectorOpNotIn,
	selection.Exists: metav1.LabelSelectorOpExists, selection.DoesNotExist: metav1.LabelSelectorOpDoesNotExist,
}

// parseSelector reads a selector as kubectl's -l does. metav1.ParseToLabelSelector would refuse !=, and keep only the last value of a repeated key.
func parseSelector(text string) (selector v1alpha1.LabelSelector, _ error) {
	requirements, err := labels.ParseToRequirements(text)
	if err != nil {
		return selector, fmt.Errorf("%q is no label selector, such as %s=b: %w", text, corev1.LabelTopologyZone, err)
	}
	if len(requirements) == 0 {
		return selector, errors.New("the selector is empty, and so matches every node")
	}
	selector.MatchLabels = map[string]v1alpha1.LabelValue{}
	for _, r := range requirements {
		expression := v1alpha1.LabelSelectorRequirement{Key: r.Key(), Operator: selectorOperators[r.Operator()]}
		for _, value := range r.Values().List() {
			expression.Values = append(expression.Values, v1alpha1.LabelValue(value))
		}
		switch _, isRepeated := selector.MatchLabels[r.Key()]; {
		case expression.Operator == "":
			return selector, fmt.Errorf("an evacuation cannot compare numbers, as %q does", r.String())
		case expression.Operator == metav1.LabelSelectorOpIn && len(expression.Values) == 1 && !isRepeated:
			selector.MatchLabels[r.Key()] = expression.Values[0]
		default:
			selector.MatchExpressions = append(selector.MatchExpressions, expression)
		}
	}
	return selector, nil
}

func formatSelector(selector v1alpha1.LabelSelector) string {
	return metav1.FormatLabelSelector(selector.Standard())
}

var (
	keyPrefixes = regexp.MustCompile(`[a-z0-9.-]+/`)
	notForAName = regexp.MustCompile(`[^a-z0-9]+`)
)

// nameFor returns a name such as zone-b-1a2b3c. The hash keeps apart the selectors that have the same words, such as zone=b and example.com/zone=b.
func nameFor(selector v1alpha1.LabelSelector) string {
	text := formatSelector(selector)
	words := notForAName.ReplaceAllString(strings.ToLower(keyPrefixes.ReplaceAllString(text, "")), "-")
	return fmt.Sprintf("%s-%.3x", strings.Trim(fmt.Sprintf("%.56s", words), "-"), sha256.Sum256([]byte(text)))
}

// checkNodes returns how many nodes an evacuation has, or an error if it could move no pod. inForce are the stored evacuations that are.
func checkNodes(e placement.Evacuation, inForce []placement.Evacuation, nodes []*corev1.Node) (int, error) {
	selector, isRenewal := formatSelector(e.Object.Spec.NodeSelector), false
	var others []placement.Evacuation
	for _, other := range inForce {
		if other.Object.Name == e.Object.Name {
			isRenewal = formatSelector(other.Object.Spec.NodeSelector) == selector
		} else {
			others = append(others, other)
		}
	}
	remaining := slices.DeleteFunc(slices.Clone(nodes), e.Nodes.Matches)
	isOpen := func(node *corev1.Node) bool {
		return !slices.ContainsFunc(others, func(other placement.Evacuation) bool { return other.Nodes.Matches(node) })
	}
	switch matching := len(nodes) - len(remaining); {
	case matching == 0 && isRenewal:
		return 0, nil // An autoscaler may have removed the empty nodes.
	case matching == 0:
		return 0, fmt.Errorf("no node matches %s%s", selector, findTypo(e.Object.Spec.NodeSelector, nodes))
	case len(remaining) == 0:
		return 0, fmt.Errorf("every node matches %s, so no pod could move", selector)
	case !slices.ContainsFunc(remaining, isOpen):
		return 0, fmt.Errorf("every other node is evacuated already, so no pod could move: first end one of %s",
			placement.List(others, func(other placement.Evacuation) string { return other.Object.Name }))
	default:
		return matching, nil
	}
}

// emptiedZones returns the zones that lose all their nodes to an evacuation that is not by zone or region.
func emptiedZones(e placement.Evacuation, nodes []*corev1.Node) []string {
	if slices.ContainsFunc(e.Nodes, func(r corev1.NodeSelectorRequirement) bool {
		return r.Key == corev1.LabelTopologyZone || r.Key == corev1.LabelTopologyRegion
	}) {
		return nil
	}
	left, kept := sets.New[string](), sets.New("")
	for _, node := range nodes {
		if zone, _ := placement.TopologyValue(node.Labels, corev1.LabelTopologyZone); e.Nodes.Matches(node) {
			left.Insert(zone)
		} else {
			kept.Insert(zone)
		}
	}
	return sets.List(left.Difference(kept))
}

// findTypo describes a label that no node has as a policy's status would, with the nearest one that a node does have.
func findTypo(selector v1alpha1.LabelSelector, nodes []*corev1.Node) string {
	for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
		policy := placement.Compile(&v1alpha1.TopologySchedulingPolicy{Spec: v1alpha1.TopologySchedulingPolicySpec{
			TopologyKey: key, DeployPlacement: []v1alpha1.Domain{{Name: v1alpha1.DomainName(selector.MatchLabels[key]), Replicas: 1}},
		}})
		if empty := policy.EmptyDomains(nodes); len(empty) > 0 {
			return ": " + policy.DescribeEmpty(empty, nodes)
		}
	}
	return ""
}
