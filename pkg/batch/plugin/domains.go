package plugin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// domains is where a gang's further pods should go. The zero value is anywhere.
type domains struct {
	batch.Topology
	// used are the values of the label where the gang has pods already.
	used sets.Set[string]
	// expected is what the gang will need in all, as far as its minResources tell. Some of its pods may not exist yet.
	expected batch.Resources
}

// domainsOf takes the nodes that a plan has for the gang, if it is starting.
func (m *machine) domainsOf(members *batch.Group, planned ...string) domains {
	if members == nil || members.Spec == nil || members.Spec.Topology.Label == "" {
		return domains{}
	}
	return domains{members.Spec.Topology, m.index.DomainsOf(members, planned...), members.Spec.MinResources}
}

// admits tells whether a node has the label, with one of the values in use if there are any.
func (d domains) admits(node *corev1.Node) bool {
	value, labelled := node.Labels[d.Label]
	return d.Label == "" || (labelled && (d.used.Len() == 0 || d.used.Has(value)))
}

// describe completes "the pods fit ...".
func (d domains) describe() string {
	if d.used.Len() == 0 {
		return fmt.Sprintf("on nodes with one value of %.320s", d.Label)
	}
	return fmt.Sprintf("beside the gang's other pods, on nodes with %.320s=%s", d.Label, sets.List(d.used)[0])
}

// domain is the nodes that have one value of a label.
type domain struct {
	value string
	nodes []string
	free  batch.Resources
	// room is how many times all of the gang's waiting pods would fit in free.
	room float64
}

// placeInDomains tries one domain after the other, and returns the first complete plan or else the best.
// If one domain is only preferred and none will do, it fills the emptiest ones, so that it needs few.
func (p planner) placeInDomains(ctx context.Context, cluster *simulator.Cluster, r request, preferred []string) plan {
	wish, all, least := r.domains, batch.Resources{}, batch.Request(r.pods[0])
	for _, pod := range r.pods {
		request := batch.Request(pod)
		all.Add(request, 1)
		least.Lower(request)
	}
	for name, amount := range wish.expected {
		all[name] = max(all[name], amount)
	}
	r.domains = domains{}
	ranked, best := rankDomains(cluster, wish.Label, all), plan{cluster: cluster}
	candidates := slices.DeleteFunc(slices.Clone(ranked), func(d *domain) bool { return wish.used.Len() > 0 && !wish.used.Has(d.value) })
	// Capacity that is reserved for the gang, or that costs the least to free, comes first.
	domainOf := func(node string) string { return labelOf(cluster.Node(node), wish.Label) }
	first := map[string]int{}
	for i, node := range slices.Backward(preferred) {
		first[domainOf(node)] = i - len(preferred)
	}
	slices.SortStableFunc(candidates, func(a, b *domain) int { return cmp.Compare(first[a.value], first[b.value]) })
	for i, d := range candidates {
		// One try is made in any case, to say how many pods fit.
		if i > 0 && timesWithin(least, d.free) < float64(r.need) {
			continue
		}
		r.within = d.nodes
		planned := p.place(ctx, cluster, r, nil, slices.DeleteFunc(slices.Clone(preferred), func(node string) bool { return domainOf(node) != d.value }))
		if planned.complete {
			return planned
		}
		if len(planned.pods) >= len(best.pods) {
			best = planned
		}
	}
	if wish.Required {
		return best
	}
	isNew := func(d *domain) int { return len(sets.New(d.value).Difference(wish.used)) }
	slices.SortFunc(ranked, func(a, b *domain) int {
		return cmp.Or(cmp.Compare(isNew(a), isNew(b)), cmp.Compare(b.room, a.room), cmp.Compare(a.value, b.value))
	})
	order := slices.Clone(preferred)
	for _, d := range ranked {
		order = append(order, d.nodes...)
	}
	r.within = nil
	return p.place(ctx, cluster, r, nil, order)
}

// labelOf takes a node that may be nil.
func labelOf(node *corev1.Node, label string) string {
	if node == nil {
		return ""
	}
	return node.Labels[label]
}

// rankDomains puts first the domains with capacity for all waiting pods, the fullest first. The others follow, the emptiest first.
func rankDomains(cluster *simulator.Cluster, label string, all batch.Resources) []*domain {
	byValue, listed := map[string]*domain{}, batch.Resources{}
	for _, info := range cluster.NodeInfos() {
		value, labelled := info.Node().Labels[label]
		if !labelled || info.Node().Spec.Unschedulable {
			continue
		}
		if byValue[value] == nil {
			byValue[value] = &domain{value: value, free: batch.Resources{}}
		}
		d := byValue[value]
		d.nodes = append(d.nodes, info.Node().Name)
		for name, amount := range freeOn(info) {
			d.free[name], listed[name] = d.free[name]+max(amount, 0), 0
		}
	}
	for _, d := range byValue {
		for name := range listed {
			d.free[name] = max(d.free[name], 0) // A domain without the GPUs that others have has none free.
		}
		d.room = timesWithin(all, d.free)
	}
	return slices.SortedFunc(maps.Values(byValue), func(a, b *domain) int {
		if a.room >= 1 && b.room >= 1 {
			return cmp.Or(cmp.Compare(a.room, b.room), cmp.Compare(a.value, b.value))
		}
		return cmp.Or(cmp.Compare(b.room, a.room), cmp.Compare(a.value, b.value))
	})
}

// timesWithin returns how many times a request fits in what is free. It leaves out a resource that no node lists, such as a dynamic one.
func timesWithin(request, free batch.Resources) float64 {
	times := math.Inf(1)
	for name, amount := range request {
		if available, listed := free[name]; listed && amount > 0 {
			times = min(times, float64(available)/float64(amount))
		}
	}
	return times
}

// confinementOf returns the domains that Filter keeps a pod to that is placed by itself. If they are only preferred, the pod gets one try there.
func (m *machine) confinementOf(pod *corev1.Pod) domains {
	members := m.index.GroupOf(pod)
	d := m.domainsOf(members)
	if d.Label != "" && !d.Required && (d.used.Len() == 0 || m.group(members.Key).overflow.Has(pod)) {
		return domains{}
	}
	return d
}

// Overflow tells whether a pod that has found no node was kept to preferred domains. Its next try is then anywhere.
func (m *machine) Overflow(pod *corev1.Pod) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	d := m.confinementOf(pod)
	if d.Label == "" || d.Required {
		return false
	}
	m.group(m.index.GroupOf(pod).Key).overflow.Add(pod)
	return true
}
