package placement

import (
	"fmt"
	"iter"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// Evacuation is a TopologyEvacuation compiled for use.
type Evacuation struct {
	Object *v1alpha1.TopologyEvacuation
	// Nodes selects the evacuated nodes.
	Nodes Requirements
	// Err says why the spec cannot be used.
	Err error
}

// CompileEvacuation prepares an evacuation. What is wrong with the spec is left in Err.
func CompileEvacuation(object *v1alpha1.TopologyEvacuation) Evacuation {
	selector, err := object.Spec.NodeSelector.AsSelector()
	if err != nil {
		return Evacuation{Object: object, Err: fmt.Errorf("spec.nodeSelector: %w", err)}
	}
	return Evacuation{Object: object, Nodes: requirementsOf(selector)}
}

// IsInForce tells whether the evacuation is valid, and its time is not up.
func (e Evacuation) IsInForce(now time.Time) bool {
	return e.Err == nil && (e.Object.Spec.Until == nil || now.Before(e.Object.Spec.Until.Time))
}

// IsEvacuating tells whether an evacuation applies to some of the policy's domains.
func (p *Policy) IsEvacuating() bool { return len(p.evacuated) > 0 }

// Evacuates tells whether the policy leaves a node because of an evacuation.
func (p *Policy) Evacuates(node *corev1.Node) bool {
	return slices.ContainsFunc(p.evacuated, func(nodes Requirements) bool { return nodes.Matches(node) })
}

// compileEvacuations finds the evacuations that concern the policy, and the domains that they have wholly.
// A policy that would be left without a node ignores them, so that its pods keep running.
func (p *Policy) compileEvacuations(c Cluster) {
	key := p.Object.Spec.TopologyKey
	for _, e := range c.Evacuations {
		for d := range p.Domains {
			if e.Nodes.overlap(p.definition(d, key)) {
				p.evacuated = append(p.evacuated, e.Nodes)
				break
			}
		}
	}
	if !p.IsEvacuating() {
		return
	}
	hasNodes, keepsNodes := make([]bool, len(p.Domains)), make([]bool, len(p.Domains))
	hasRefuge := false
	for _, node := range c.Nodes {
		if d := p.matchingDomain(node); d != Outside {
			hasNodes[d], keepsNodes[d] = true, keepsNodes[d] || !p.Evacuates(node)
			hasRefuge = hasRefuge || (keepsNodes[d] && p.Domains[d].takesPods())
		}
	}
	if !hasRefuge {
		p.evacuated = nil
		return
	}
	for d := range p.Domains {
		// A domain without nodes is evacuated if any node that it could get would be.
		isCovered := slices.ContainsFunc(p.evacuated, p.definition(d, key).imply)
		p.Domains[d].Evacuated = isCovered || (hasNodes[d] && !keepsNodes[d])
	}
}

func (d *Domain) takesPods() bool { return d.Max > 0 && (d.Fixed > 0 || d.weight > 0 || d.Fallback) }

// evacuatedFrom returns the nodes that an assignment to a domain must keep a pod off.
func (p *Policy) evacuatedFrom(domain int) []Requirements {
	if p.Domains[domain].Evacuated {
		return nil // A pod goes there only if it has no other place.
	}
	return p.evacuated
}

// keptByEvacuation narrows the domains that a pod's volumes allow, if an evacuation has taken the only nodes of some domain that the pod's
// own selector, affinity and tolerations accept. If it has taken all of them, the pod is pinned to the evacuated ones.
func (p *Policy) keptByEvacuation(pod *corev1.Pod, volumes VolumeDomains, nodes iter.Seq[*corev1.Node]) VolumeDomains {
	own, open, lost := constraintsOf(pod), sets.New[int](), sets.New[int]()
	remaining := len(slices.DeleteFunc(slices.Clone(p.Domains), func(d Domain) bool { return d.Evacuated }))
	for node := range nodes {
		switch d := p.matchingDomain(node); {
		case d == Outside || open.Has(d) || !volumes.Allows(p.DomainOf(node)) || !own.accept(node):
		case p.Evacuates(node):
			lost.Insert(d)
		default:
			open.Insert(d)
			if open.Len() == remaining {
				return volumes
			}
		}
	}
	allowed := VolumeDomains{}
	for d, domain := range p.Domains {
		if (open.Len() == 0 && lost.Has(d) && domain.Evacuated) || (open.Len() > 0 && volumes.Allows(d) && (open.Has(d) || domain.Evacuated || !lost.Has(d))) {
			allowed[d] = true
		}
	}
	switch {
	case lost.Len() == 0 || len(allowed) == len(p.Domains):
		return volumes
	case len(allowed) == 0:
		return VolumeDomains{Outside: true}
	}
	return allowed
}
