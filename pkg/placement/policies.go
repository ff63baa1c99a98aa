package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// Policies is an immutable index that finds a pod's policy without trying every selector.
type Policies struct {
	namespaces map[string]*namespacePolicies
}

type namespacePolicies struct {
	byName map[string]*Policy
	// byLabel indexes each policy by the rarest label in its matchLabels. unindexed has those with only matchExpressions.
	byLabel   map[label][]*Policy
	unindexed []*Policy
}

type label struct{ key, value string }

// NewPolicies indexes the policies.
func NewPolicies(policies ...*Policy) *Policies {
	ps := &Policies{namespaces: map[string]*namespacePolicies{}}
	uses := map[label]int{}
	for _, p := range policies {
		for _, l := range p.requiredLabels() {
			uses[l]++
		}
	}
	for _, p := range policies {
		ns := ps.namespaces[p.Namespace()]
		if ns == nil {
			ns = &namespacePolicies{byName: map[string]*Policy{}, byLabel: map[label][]*Policy{}}
			ps.namespaces[p.Namespace()] = ns
		}
		ns.byName[p.Name()] = p
		if required := p.requiredLabels(); len(required) > 0 {
			rarest := slices.MinFunc(required, func(a, b label) int { return cmp.Compare(uses[a], uses[b]) })
			ns.byLabel[rarest] = append(ns.byLabel[rarest], p)
		} else if p.podSelector != nil {
			ns.unindexed = append(ns.unindexed, p)
		}
	}
	return ps
}

func (p *Policy) requiredLabels() []label {
	if p.podSelector == nil {
		return nil
	}
	var required []label
	for key, value := range p.Object.Spec.LabelSelector.MatchLabels {
		required = append(required, label{key, string(value)})
	}
	return required
}

// Get returns a policy by name, or nil.
func (ps *Policies) Get(namespace, name string) *Policy {
	if ns := ps.namespaces[namespace]; ns != nil {
		return ns.byName[name]
	}
	return nil
}

// Any tells whether there is a policy at all.
func (ps *Policies) Any() bool { return len(ps.namespaces) > 0 }

// In returns a namespace's policies, oldest first.
func (ps *Policies) In(namespace string) []*Policy {
	if ns := ps.namespaces[namespace]; ns != nil {
		return slices.SortedFunc(maps.Values(ns.byName), compareAge)
	}
	return nil
}

// All returns every policy, by namespace and then oldest first.
func (ps *Policies) All() []*Policy {
	var all []*Policy
	for _, namespace := range slices.Sorted(maps.Keys(ps.namespaces)) {
		all = append(all, ps.In(namespace)...)
	}
	return all
}

// ChangedNamespaces returns the namespaces whose policies are not the same in both indexes.
func (ps *Policies) ChangedNamespaces(other *Policies) sets.Set[string] {
	changed := sets.KeySet(ps.namespaces).Union(sets.KeySet(other.namespaces))
	for name, ns := range ps.namespaces {
		if otherNS := other.namespaces[name]; otherNS != nil && maps.Equal(ns.byName, otherNS.byName) {
			changed.Delete(name)
		}
	}
	return changed
}

// Of returns the policy that a pod belongs to, or nil. It returns an error if the pod's label
// names a policy that is missing or does not select it. Such a pod must wait.
func (ps *Policies) Of(pod *corev1.Pod) (*Policy, error) {
	name := pod.Labels[v1alpha1.PolicyLabel]
	if name == "" {
		if matching := ps.Matching(pod); len(matching) > 0 {
			return matching[0], nil
		}
		return nil, nil
	}
	if tiedToNode(pod) {
		return nil, nil
	}
	switch p := ps.Get(pod.Namespace, name); {
	case p == nil:
		return nil, fmt.Errorf("policy %s does not exist in namespace %s: create it, or remove the pod's label %s",
			name, pod.Namespace, v1alpha1.PolicyLabel)
	case !p.Selects(pod.Labels):
		return nil, fmt.Errorf("policy %s: the pod names it but does not match its selector %s", name, p.podSelector)
	default:
		return p, nil
	}
}

// Matching returns the policies whose selectors match a pod, oldest first.
// The pod belongs to the first. If there are more, the policies overlap.
func (ps *Policies) Matching(pod *corev1.Pod) []*Policy {
	ns := ps.namespaces[pod.Namespace]
	if ns == nil || pod.Labels[v1alpha1.PolicyLabel] != "" || tiedToNode(pod) || controllerKind(pod) == "Job" {
		return nil
	}
	var matching []*Policy
	try := func(candidates []*Policy) {
		for _, p := range candidates {
			if p.podSelector.Matches(labels.Set(pod.Labels)) {
				matching = append(matching, p)
			}
		}
	}
	try(ns.unindexed)
	for key, value := range pod.Labels {
		try(ns.byLabel[label{key, value}])
	}
	slices.SortFunc(matching, compareAge)
	return matching
}

// Concerned returns the policies whose status depends on a pod: its own, and those that overlap on it.
func (ps *Policies) Concerned(pod *corev1.Pod) []*Policy {
	if p := ps.Get(pod.Namespace, pod.Labels[v1alpha1.PolicyLabel]); p != nil {
		return []*Policy{p}
	}
	return ps.Matching(pod)
}

// Selects tells whether a pod with these labels matches the policy. An older policy that also matches takes precedence.
func (p *Policy) Selects(podLabels map[string]string) bool {
	selected := p.podSelector != nil && p.podSelector.Matches(labels.Set(podLabels))
	if name := podLabels[v1alpha1.PolicyLabel]; name != "" {
		return name == p.Name() && (selected || p.podSelector == nil)
	}
	return selected
}

func tiedToNode(pod *corev1.Pod) bool {
	_, isMirrorPod := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return isMirrorPod || controllerKind(pod) == "DaemonSet"
}

func controllerKind(pod *corev1.Pod) string {
	if ref := metav1.GetControllerOfNoCopy(pod); ref != nil {
		return ref.Kind
	}
	return ""
}

// compareAge breaks ties by name, because creation times are whole seconds.
func compareAge(a, b *Policy) int {
	return cmp.Or(a.Object.CreationTimestamp.Compare(b.Object.CreationTimestamp.Time), cmp.Compare(a.Name(), b.Name()))
}
