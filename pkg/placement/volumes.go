package placement

import (
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// VolumeDomains is the set of domains, Outside among them, in which a pod's bound volumes can be used.
// It is nil if they can be used anywhere.
type VolumeDomains map[int]bool

// Allows tells whether the volumes can be used in a domain.
func (r VolumeDomains) Allows(domain int) bool { return r == nil || r[domain] }

// Confines tells whether the volumes rule out one of the policy's domains.
func (r VolumeDomains) Confines(p *Policy) bool {
	for d := range p.Domains {
		if !r.Allows(d) {
			return true
		}
	}
	return false
}

// OnlyOutside tells whether the volumes can be used, but in none of the policy's domains.
func (r VolumeDomains) OnlyOutside() bool { return len(r) == 1 && r[Outside] }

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
	reach, hasNodes := VolumeDomains{}, make([]bool, len(p.Domains))
	for node := range nodes {
		d := p.DomainOf(node)
		if d != Outside {
			hasNodes[d] = true
		}
		if !reach[d] && usable(node) {
			reach[d] = true
		}
	}

	// A domain that has lost its nodes is not thereby ruled out, or its outage would pin every pod.
	// It is allowed if the volumes name it, or are evidently not tied to a domain.
	allowed, refused := 0, 0
	for d := range p.Domains {
		if reach[d] {
			allowed++
		} else if hasNodes[d] {
			refused++
		}
	}
	for d, domain := range p.Domains {
		imagined := &corev1.Node{}
		imagined.Labels = map[string]string{p.Object.Spec.TopologyKey: domain.Name}
		if standIn, has := standIns[p.Object.Spec.TopologyKey]; has {
			imagined.Labels[standIn] = domain.Name
		}
		if !hasNodes[d] && ((allowed > 1 && refused == 0) || (domain.NodeSelector == nil && usable(imagined))) {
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
