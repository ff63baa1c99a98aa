package placement

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// EmptyDomains returns the domains that have no node, except those that are evacuated.
func (p *Policy) EmptyDomains(nodes []*corev1.Node) []int {
	empty := sets.New[int]()
	for d, domain := range p.Domains {
		if !domain.Evacuated {
			empty.Insert(d)
		}
	}
	for _, node := range nodes {
		if empty.Delete(p.DomainOf(node)).Len() == 0 {
			break
		}
	}
	return sets.List(empty)
}

// IsNodeReady tells whether a node's Ready condition is true.
func IsNodeReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// DescribeEmpty names the domains that have no node, and suggests corrections for likely typos.
func (p *Policy) DescribeEmpty(empty []int, nodes []*corev1.Node) string {
	key := p.Object.Spec.TopologyKey
	keyInUse := false
	keys, unlisted := sets.New[string](), sets.New[string]()
	for _, node := range nodes {
		if value, ok := TopologyValue(node.Labels, key); ok {
			keyInUse = true
			if p.DomainOf(node) == Outside {
				unlisted.Insert(value)
			}
		} else if !keyInUse {
			for other := range node.Labels {
				keys.Insert(other)
			}
		}
	}
	message := "no node is in " + List(empty, func(d int) string {
		if p.Domains[d].NodeSelector != nil {
			return p.Describe(d)
		}
		return p.Describe(d) + didYouMean(p.Domains[d].Name, unlisted)
	})
	if p.Discovers() && keyInUse {
		message += "; the policy remembers a domain for a day, unless you remove it from status.discovered"
	}
	if key != "" && !keyInUse {
		message += "; no node has the label " + key + didYouMean(key, keys)
	}
	return message
}

// didYouMean suggests the nearest value if, ignoring case, it differs from word
// by at most two characters and by at most half of the word.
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
