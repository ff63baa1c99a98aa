package placement

import (
	"cmp"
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

// IsEvacuating tells whether the policy obeys an evacuation that may select nodes of its domains, now or later.
func (p *Policy) IsEvacuating() bool { return len(p.evacuated) > 0 }

// Evacuates tells whether the policy leaves a node because of an evacuation.
func (p *Policy) Evacuates(node *corev1.Node) bool {
	return slices.ContainsFunc(p.evacuated, func(nodes Requirements) bool { return nodes.Matches(node) })
}

// compileEvacuations finds the evacuations that apply to the policy, and marks the domains that have no other node.
// The policy ignores one that would leave it no node at all, together with the older ones, so that its pods keep running.
func (p *Policy) compileEvacuations(c Cluster) {
	key := p.Object.Spec.TopologyKey
	isUsable := func(node *corev1.Node) bool {
		d := p.matchingDomain(node)
		return d != Outside && p.Domains[d].takesPods() && !p.Evacuates(node)
	}
	for _, e := range slices.SortedFunc(slices.Values(c.Evacuations), compareEvacuations) {
		overlaps := false
		for d := range p.Domains {
			overlaps = overlaps || e.Nodes.overlap(p.definition(d, key))
		}
		if overlaps && slices.ContainsFunc(c.Nodes, func(node *corev1.Node) bool { return !e.Nodes.Matches(node) && isUsable(node) }) {
			p.evacuated = append(p.evacuated, e.Nodes)
		}
	}
	if !p.IsEvacuating() {
		return
	}
	hasNodes, keepsNodes := make([]bool, len(p.Domains)), make([]bool, len(p.Domains))
	for _, node := range c.Nodes {
		if d := p.matchingDomain(node); d != Outside {
			hasNodes[d], keepsNodes[d] = true, keepsNodes[d] || !p.Evacuates(node)
		}
	}
	for d := range p.Domains {
		// A domain without nodes is evacuated if any node that it could get would be.
		isCovered := slices.ContainsFunc(p.evacuated, p.definition(d, key).Imply)
		p.Domains[d].Evacuated = isCovered || (hasNodes[d] && !keepsNodes[d])
	}
}

func compareEvacuations(a, b Evacuation) int {
	return cmp.Or(a.Object.CreationTimestamp.Compare(b.Object.CreationTimestamp.Time), cmp.Compare(a.Object.Name, b.Object.Name))
}

func (d *Domain) takesPods() bool { return d.Max > 0 && (d.Fixed > 0 || d.weight > 0 || d.Fallback) }

// evacuatedFrom returns the nodes that an assignment to a domain must keep a pod off.
func (p *Policy) evacuatedFrom(domain int) []Requirements {
	if p.Domains[domain].Evacuated {
		return nil // A pod goes there only if it has no other place.
	}
	return p.evacuated
}

// domainsDuringEvacuation narrows the domains that a pod's volumes allow, if an evacuation has taken the only nodes of some domain that the pod's
// own selector, affinity and tolerations accept. If it has taken all of them, the pod is pinned to the evacuated ones.
func (p *Policy) domainsDuringEvacuation(pod *corev1.Pod, volumes VolumeDomains, nodes iter.Seq[*corev1.Node]) VolumeDomains {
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

// LastResorts returns a test for the evacuated nodes that a pod may use if its own rules keep it out of its open domains: those
// that the evacuation has taken from it. It is nil unless each of those domains has a node in service, since waiting may help otherwise.
func (p *Policy) LastResorts(options []Option, nodes iter.Seq[*corev1.Node]) func(*corev1.Node) bool {
	open, inService := sets.New[int](), sets.New[int]()
	for _, option := range options {
		open.Insert(option.Domain)
	}
	if !p.IsEvacuating() || open.Delete(Outside).Len() == 0 {
		return nil
	}
	isClosed := func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && isTransient(taint.Key)
	}
	for node := range nodes {
		if IsNodeReady(node) && !node.Spec.Unschedulable && !slices.ContainsFunc(node.Spec.Taints, isClosed) {
			inService.Insert(p.DomainOf(node))
		}
	}
	if !inService.IsSuperset(open) {
		return nil
	}
	return func(node *corev1.Node) bool {
		d := p.matchingDomain(node)
		return d != Outside && p.Evacuates(node) && (p.Domains[d].Evacuated || open.Has(d))
	}
}

// WithoutCPUAndMemory returns a copy of a pod that requests neither. If even that fits on none of a domain's nodes, more nodes like
// them would not help: anti-affinity, say, or a device keeps the pod out. Such a pod may use an evacuated node.
func WithoutCPUAndMemory(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Spec.Resources, pod.Spec.Overhead = nil, nil
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		delete(c.Resources.Requests, corev1.ResourceCPU)
		delete(c.Resources.Requests, corev1.ResourceMemory)
	}
	return pod
}
