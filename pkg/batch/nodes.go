package batch

import (
	"fmt"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// This file has the index's rough view of nodes. It answers in the scheduler and in the controller alike, without running a filter.

type node struct {
	*corev1.Node
	allocatable Resources
}

// SetNode follows a node, in the manner of SetPod.
func (r *Index) SetNode(before, after *corev1.Node) {
	if before != nil && after != nil && takesTheSamePods(before, after) {
		return
	}
	var name string
	if before != nil {
		name = before.Name
		delete(r.nodes, name)
		r.cordoned.Delete(name)
		if !before.Spec.Unschedulable {
			r.capacity.Add(ResourcesOf(before.Status.Allocatable), -1)
		}
	}
	if after != nil {
		name = after.Name
		r.nodes[name] = &node{after, ResourcesOf(after.Status.Allocatable)}
		if after.Spec.Unschedulable {
			r.cordoned.Insert(name)
		} else {
			r.capacity.Add(r.nodes[name].allocatable, 1)
		}
	}
	for key, g := range r.groups {
		if g.all.waiting > 0 && (before != nil || g.all.tooLarge > 0) {
			r.recheckSuitable(g, name)
		}
		if !maps.Equal(g.reserved, r.reservationFor(g)) {
			r.edit(key, func(*Group) {})
		}
	}
	r.checkGuarantees()
	r.Freed()
}

func takesTheSamePods(a, b *corev1.Node) bool {
	return a.Spec.Unschedulable == b.Spec.Unschedulable && maps.Equal(a.Labels, b.Labels) &&
		slices.EqualFunc(a.Spec.Taints, b.Spec.Taints, func(x, y corev1.Taint) bool { return x.MatchTaint(&y) && x.Value == y.Value }) &&
		maps.Equal(ResourcesOf(a.Status.Allocatable), ResourcesOf(b.Status.Allocatable))
}

// recheckSuitable follows the change of one node for a group's waiting members.
func (r *Index) recheckSuitable(g *Group, changed string) {
	for uid, m := range g.members {
		if m.State() != Waiting || (m.suitableNode != "" && m.suitableNode != changed) {
			continue
		}
		suitable := ""
		if n := r.nodes[changed]; n != nil && m.suits()(n) {
			suitable = changed
		} else if m.suitableNode == changed {
			suitable = r.findSuitable(m)
		}
		if suitable != m.suitableNode {
			r.editMember(g.Key, uid, func(m *Member) { m.suitableNode = suitable })
		}
	}
}

func (r *Index) findSuitable(m *Member) string {
	suits := m.suits()
	for name, n := range r.nodes {
		if suits(n) {
			return name
		}
	}
	return ""
}

// suits returns a test of whether an empty node could take the member, by its size, labels and taints.
func (m *Member) suits() func(*node) bool {
	affinity := nodeaffinity.GetRequiredNodeAffinity(m.Pod())
	return func(n *node) bool {
		for name, amount := range m.request {
			if name != corev1.ResourcePods && amount > n.allocatable[name] {
				return false
			}
		}
		_, untolerated := corehelpers.FindMatchingUntoleratedTaint(klog.Background(), n.Spec.Taints, m.Pod().Spec.Tolerations,
			func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }, true)
		matches, _ := affinity.Match(n.Node) // An affinity that does not parse matches no node.
		return matches && !untolerated && !n.Spec.Unschedulable
	}
}

// fitsOnNoNode tells whether a gang that has not started could not even if the nodes were empty. Without any node, nothing is known.
func (r *Index) fitsOnNoNode(g *Group) bool {
	if len(r.nodes) == 0 || g.Count(Assumed, Bound) > 0 {
		return false
	}
	for name, amount := range g.unused() {
		if r.capacity[name] > 0 && amount > r.capacity[name] {
			return true
		}
	}
	for name, pods := range g.Lacking() {
		if task := g.tasks[name]; task.tooLarge > 0 && task.waiting-task.tooLarge < pods {
			return true
		}
	}
	return g.all.tooLarge > 0 && g.all.waiting-g.all.tooLarge < max(g.Need(), 1)
}

// occupy adds a pod's request to its node, or takes it off. The node's name may be empty.
func (r *Index) occupy(node string, request Resources, sign int64) {
	if node == "" {
		return
	}
	if r.usedOn[node] == nil {
		r.usedOn[node] = Resources{}
	}
	r.usedOn[node].Add(request, sign)
	if len(r.usedOn[node]) == 0 {
		delete(r.usedOn, node)
	}
}

// FreeCapacity estimates which gangs fit on the nodes as they are now. It is valid until the index changes.
type FreeCapacity struct {
	index *Index
	// byShape caches for how many pods of one size and node selector there is capacity.
	byShape map[string]int64
}

// FreeCapacity returns a new estimate.
func (r *Index) FreeCapacity() FreeCapacity { return FreeCapacity{r, map[string]int64{}} }

// MayFit is false only if a gang is sure not to fit. It takes each pod to be as small as the smallest.
func (c FreeCapacity) MayFit(g *Group) bool {
	var least Resources
	var selector labels.Set
	for _, m := range g.members {
		switch {
		case m.State() != Waiting:
		case least == nil:
			least, selector = maps.Clone(m.request), m.Pod().Spec.NodeSelector
		default:
			least.Lower(m.request)
			if !maps.Equal(selector, m.Pod().Spec.NodeSelector) {
				selector = nil
			}
		}
	}
	shape := fmt.Sprint(least, selector)
	if _, known := c.byShape[shape]; !known {
		c.byShape[shape] = c.index.countPlaces(least, labels.ValidatedSetSelector(selector))
	}
	return c.byShape[shape] >= int64(g.Need())
}

func (r *Index) countPlaces(request Resources, selector labels.Selector) (places int64) {
	for name, n := range r.nodes {
		if n.Spec.Unschedulable || !selector.Matches(labels.Set(n.Labels)) {
			continue
		}
		here, used := int64(math.MaxInt32), r.usedOn[name]
		for resource, amount := range request {
			if amount > 0 {
				here = min(here, (n.allocatable[resource]-used[resource])/amount)
			}
		}
		places += max(here, 0)
	}
	return places
}
