package batch

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// Topology asks for a group's pods to run in one domain, which is one value of a node label. The zero value asks for nothing.
type Topology struct {
	Label string
	// Required is false if the pods may use further domains, as few as they can.
	Required bool
}

func topologyOf(object metav1.Object) Topology {
	if label := object.GetAnnotations()[v1alpha1.RequiredTopologyAnnotation]; label != "" {
		return Topology{Label: label, Required: true}
	}
	return Topology{Label: object.GetAnnotations()[v1alpha1.PreferredTopologyAnnotation]}
}

// DomainsOf returns the domains of a group's placed members, and of some further nodes.
func (r *Index) DomainsOf(g *Group, nodes ...string) sets.Set[string] {
	for _, m := range g.members {
		if state := m.State(); state == Bound || state == Assumed {
			nodes = append(nodes, m.node())
		}
	}
	domains := sets.New[string]()
	for _, name := range nodes {
		if n := r.nodes[name]; n != nil && metav1.HasLabel(n.ObjectMeta, g.Spec.Topology.Label) {
			domains.Insert(n.Labels[g.Spec.Topology.Label])
		}
	}
	return domains
}
