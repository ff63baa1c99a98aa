package placement

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// DomainMemory is how long a discovered domain outlasts its last node. Until then an outage changes no target.
const DomainMemory = 24 * time.Hour

// discoverDomains adds a domain for each value of the topology key that a node has, or that the status remembers.
func (p *Policy) discoverDomains(nodes []*corev1.Node) error {
	key := p.Object.Spec.TopologyKey
	values := valuesOf(key, nodes)
	for _, remembered := range RememberedDomains(p.Object) {
		values.Insert(string(remembered.Name))
	}
	switch {
	case key == "":
		return errors.New("spec: it needs a topologyKey, or a deployPlacement")
	case values.Len() > v1alpha1.MaxDomains:
		return fmt.Errorf("spec.topologyKey: nodes have more than %d values of %s, which is the limit", v1alpha1.MaxDomains, key)
	}
	for _, value := range sets.List(values) {
		p.addDomain(Domain{Name: value, Max: Unlimited}, 1)
	}
	return nil
}

func valuesOf(key string, nodes []*corev1.Node) sets.Set[string] {
	values := sets.New[string]()
	for _, node := range nodes {
		if value, _ := TopologyValue(node.Labels, key); value != "" {
			values.Insert(value)
		}
	}
	return values
}

// RememberedDomains returns the discovered domains in a policy's status, unless they are of an earlier topology key.
func RememberedDomains(object *v1alpha1.TopologySchedulingPolicy) []v1alpha1.DiscoveredDomain {
	if discovered := object.Status.Discovered; discovered != nil && discovered.TopologyKey == object.Spec.TopologyKey {
		return discovered.Domains
	}
	return nil
}

// Discovered returns what the policy's status should remember now, or nil if it lists its domains. The object has the latest status.
func (p *Policy) Discovered(object *v1alpha1.TopologySchedulingPolicy, nodes []*corev1.Node, now time.Time) *v1alpha1.DiscoveredDomains {
	if len(object.Spec.DeployPlacement) > 0 {
		return nil
	}
	present := valuesOf(object.Spec.TopologyKey, nodes)
	for _, domain := range p.Domains[:p.Listed] {
		if domain.Evacuated {
			present.Insert(domain.Name) // An autoscaler removes its nodes, but its pods are to come back.
		}
	}
	remembered := RememberedDomains(object)
	var domains []v1alpha1.DiscoveredDomain
	for _, domain := range remembered {
		isRelabelled := slices.ContainsFunc(nodes, func(node *corev1.Node) bool { return node.Name == domain.IntroducedBy })
		domain.EmptySince = cmp.Or(domain.EmptySince, new(metav1.NewTime(now).Rfc3339Copy()))
		if present.Has(string(domain.Name)) {
			domain.EmptySince = nil
		}
		if domain.EmptySince == nil || (!isRelabelled && now.Sub(domain.EmptySince.Time) < DomainMemory) {
			domains = append(domains, domain)
		}
		present.Delete(string(domain.Name))
	}
	for value := range present {
		domain := v1alpha1.DiscoveredDomain{Name: v1alpha1.DomainName(value)}
		first := slices.IndexFunc(nodes, func(node *corev1.Node) bool {
			return valuesOf(object.Spec.TopologyKey, []*corev1.Node{node}).Has(value)
		})
		if len(remembered) > 0 && first >= 0 {
			domain.IntroducedBy = nodes[first].Name
		}
		domains = append(domains, domain)
	}
	if len(domains) > v1alpha1.MaxDomains {
		return nil // The policy is invalid, or would be for a day.
	}
	slices.SortFunc(domains, func(a, b v1alpha1.DiscoveredDomain) int { return cmp.Compare(a.Name, b.Name) })
	return &v1alpha1.DiscoveredDomains{TopologyKey: object.Spec.TopologyKey, Domains: domains}
}
