package placement

import (
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// VolumeDomains is the set of domains, possibly including Outside, in which a pod's bound volumes can be used.
// It is nil if they can be used anywhere.
type VolumeDomains map[int]bool

// Allows tells whether the volumes can be used in a domain.
func (v VolumeDomains) Allows(domain int) bool { return v == nil || v[domain] }

// Confines tells whether the volumes rule out one of the policy's domains.
func (v VolumeDomains) Confines(p *Policy) bool {
	for d := range p.Domains {
		if !v.Allows(d) {
			return true
		}
	}
	return false
}

// onlyOutside tells whether the volumes can be used, but in none of the policy's domains.
func (v VolumeDomains) onlyOutside() bool { return len(v) == 1 && v[Outside] }

// VolumeDomains returns the domains in which all of the volumes can be used.
func (p *Policy) VolumeDomains(volumes []*corev1.PersistentVolume, nodes iter.Seq[*corev1.Node]) VolumeDomains {
	var rules []func(*corev1.Node) bool
	for _, volume := range volumes {
		rules = append(rules, volumeRules(volume)...)
	}
	if len(rules) == 0 {
		return nil
	}
	usable := func(node *corev1.Node) bool {
		return !slices.ContainsFunc(rules, func(allows func(*corev1.Node) bool) bool { return !allows(node) })
	}
	domains, hasNodes := VolumeDomains{}, make([]bool, len(p.Domains))
	for node := range nodes {
		d := p.DomainOf(node)
		if d != Outside {
			hasNodes[d] = true
		}
		if !domains[d] && usable(node) {
			domains[d] = true
		}
	}

	// A domain without nodes must not be ruled out for that alone, or its outage would pin every pod.
	// It is allowed if the volumes name it, or if they work in several domains and are ruled out in none.
	allowed, ruledOut := 0, 0
	for d := range p.Domains {
		if domains[d] {
			allowed++
		} else if hasNodes[d] {
			ruledOut++
		}
	}
	for d, domain := range p.Domains {
		simulated := &corev1.Node{}
		simulated.Labels = map[string]string{p.Object.Spec.TopologyKey: domain.Name}
		if alias, has := keyAliases[p.Object.Spec.TopologyKey]; has {
			simulated.Labels[alias] = domain.Name
		}
		if !hasNodes[d] && ((allowed > 1 && ruledOut == 0) || (domain.NodeSelector == nil && usable(simulated))) {
			domains[d] = true
		}
	}
	return domains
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
