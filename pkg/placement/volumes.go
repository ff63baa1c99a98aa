package placement

import (
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// Reach is the set of domains, Outside among them, in which a pod's bound volumes can be used.
// It is nil if they can be used anywhere.
type Reach map[int]bool

// Allows tells whether the volumes can be used in a domain.
func (r Reach) Allows(domain int) bool { return r == nil || r[domain] }

// Confines tells whether the volumes rule out one of the policy's domains.
func (r Reach) Confines(p *Policy) bool {
	for d := range p.Domains {
		if !r.Allows(d) {
			return true
		}
	}
	return false
}

// OnlyOutside tells whether the volumes can be used, but in none of the policy's domains.
func (r Reach) OnlyOutside() bool { return len(r) == 1 && r[Outside] }

// Reach returns the domains that have a node on which all of the volumes can be used.
func (p *Policy) Reach(volumes []*corev1.PersistentVolume, nodes iter.Seq[*corev1.Node]) Reach {
	var rules []func(*corev1.Node) bool
	for _, volume := range volumes {
		rules = append(rules, volumeRules(volume)...)
	}
	if len(rules) == 0 {
		return nil
	}
	reach := Reach{}
	for node := range nodes {
		forbids := func(allows func(*corev1.Node) bool) bool { return !allows(node) }
		if d := p.DomainOf(node); !reach[d] && !slices.ContainsFunc(rules, forbids) {
			reach[d] = true
		}
	}
	return reach
}

// volumeRules returns a volume's two kinds of topology: node affinity, and the
// zone and region labels of volumes that predate it.
func volumeRules(volume *corev1.PersistentVolume) []func(*corev1.Node) bool {
	var rules []func(*corev1.Node) bool
	if affinity := volume.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		selector := nodeaffinity.NewLazyErrorNodeSelector(affinity.Required)
		rules = append(rules, func(node *corev1.Node) bool {
			// A term that does not parse matches no node, for the VolumeBinding plugin too.
			matches, _ := selector.Match(node)
			return matches
		})
	}
	for _, key := range []string{corev1.LabelTopologyZone, corev1.LabelTopologyRegion} {
		if list, ok := TopologyValue(volume.Labels, key); ok {
			allowed := strings.Split(list, "__")
			rules = append(rules, func(node *corev1.Node) bool {
				value, labelled := TopologyValue(node.Labels, key)
				return !labelled || slices.Contains(allowed, value)
			})
		}
	}
	return rules
}
