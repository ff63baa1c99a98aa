package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// Policies is an immutable index that finds a pod's policy without trying every selector.
type Policies struct {
	namespaces map[string]*namespacePolicies
	// cluster has the cluster policies, oldest first.
	cluster []*Policy
	// Evacuations are all that exist, whether in force or not. The policies were compiled with them.
	Evacuations []Evacuation
}

type namespacePolicies struct {
	byName map[string]*Policy
	// byLabel indexes each policy by the rarest label in its matchLabels. unindexed has those with only matchExpressions.
	byLabel   map[label][]*Policy
	unindexed []*Policy
	// cluster has the cluster policies that select the namespace, oldest first.
	cluster []*Policy
}

type label struct{ key, value string }

// NewPolicies indexes namespaced policies.
func NewPolicies(policies ...*Policy) *Policies { return NewIndex(policies, nil) }

// NewIndex indexes policies of both kinds. Cluster policies apply only in the namespaces given, and never in Kubernetes' own.
func NewIndex(policies []*Policy, namespaces []*corev1.Namespace) *Policies {
	ps := &Policies{namespaces: map[string]*namespacePolicies{}}
	for _, p := range slices.SortedFunc(slices.Values(policies), compareAge) {
		if p.IsCluster() {
			ps.cluster = append(ps.cluster, p)
		}
	}
	for _, namespace := range namespaces {
		for _, p := range ps.cluster {
			if !strings.HasPrefix(namespace.Name, "kube-") && p.namespaceSelector.Matches(labels.Set(namespace.Labels)) {
				ns := ps.namespace(namespace.Name)
				ns.cluster = append(ns.cluster, p)
			}
		}
	}
	policies = slices.DeleteFunc(slices.Clone(policies), (*Policy).IsCluster)
	uses := map[label]int{}
	for _, p := range policies {
		for _, l := range p.requiredLabels() {
			uses[l]++
		}
	}
	for _, p := range policies {
		ns := ps.namespace(p.Namespace())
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

func (ps *Policies) namespace(name string) *namespacePolicies {
	if ps.namespaces[name] == nil {
		ps.namespaces[name] = &namespacePolicies{byName: map[string]*Policy{}, byLabel: map[label][]*Policy{}}
	}
	return ps.namespaces[name]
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

// Get returns a namespaced policy by name, or nil.
func (ps *Policies) Get(namespace, name string) *Policy {
	if ns := ps.namespaces[namespace]; ns != nil {
		return ns.byName[name]
	}
	return nil
}

// Root returns the policy that a key names or is a part of, or nil.
func (ps *Policies) Root(k Key) *Policy {
	if !k.Cluster {
		return ps.Get(k.Namespace, k.Name)
	}
	if i := slices.IndexFunc(ps.cluster, func(p *Policy) bool { return p.Name() == k.Name }); i >= 0 {
		return ps.cluster[i]
	}
	return nil
}

// Any tells whether there is a policy or an evacuation at all.
func (ps *Policies) Any() bool { return len(ps.namespaces)+len(ps.cluster)+len(ps.Evacuations) > 0 }

// Cluster returns the cluster policies, oldest first.
func (ps *Policies) Cluster() []*Policy { return slices.Clone(ps.cluster) }

// ClusterIn returns the cluster policies that select a namespace, oldest first.
func (ps *Policies) ClusterIn(namespace string) []*Policy {
	if ns := ps.namespaces[namespace]; ns != nil {
		return slices.Clone(ns.cluster)
	}
	return nil
}

// In returns a namespace's own policies, oldest first.
func (ps *Policies) In(namespace string) []*Policy {
	if ns := ps.namespaces[namespace]; ns != nil {
		return slices.SortedFunc(maps.Values(ns.byName), compareAge)
	}
	return nil
}

// All returns every policy: the cluster policies, and then the others by namespace. Each group is oldest first.
func (ps *Policies) All() []*Policy {
	all := ps.Cluster()
	for _, namespace := range slices.Sorted(maps.Keys(ps.namespaces)) {
		all = append(all, ps.In(namespace)...)
	}
	return all
}

// ChangedNamespaces returns the namespaces whose policies are not the same in both indexes.
func (ps *Policies) ChangedNamespaces(other *Policies) sets.Set[string] {
	changed := sets.KeySet(ps.namespaces).Union(sets.KeySet(other.namespaces))
	for name, ns := range ps.namespaces {
		if otherNS := other.namespaces[name]; otherNS != nil && maps.Equal(ns.byName, otherNS.byName) && slices.Equal(ns.cluster, otherNS.cluster) {
			changed.Delete(name)
		}
	}
	return changed
}

// Of returns the policy whose slots a pod shares, or nil. It returns an error if the pod's label
// names a policy that is missing or does not select it. Such a pod must wait.
func (ps *Policies) Of(pod *corev1.Pod) (*Policy, error) {
	name := pod.Labels[v1alpha1.PolicyLabel]
	if name == "" {
		if matching := ps.Matching(pod); len(matching) > 0 {
			return matching[0].For(pod), nil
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
		return p.For(pod), nil
	}
}

// Matching returns the policies whose selectors match a pod, oldest first.
// The pod belongs to the first. If there are more, the policies overlap. Cluster policies match only a pod that no other does.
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
	if len(matching) == 0 && (OwnerOf(pod) != Owner{} || IsReleased(pod)) {
		for _, p := range ns.cluster {
			if p.Selects(pod.Labels) {
				matching = append(matching, p)
			}
		}
	}
	slices.SortFunc(matching, compareAge)
	return matching
}

// Concerned returns the keys of the policies whose status depends on a pod: its own, and those that overlap on it.
func (ps *Policies) Concerned(pod *corev1.Pod) []Key {
	if p := ps.Get(pod.Namespace, pod.Labels[v1alpha1.PolicyLabel]); p != nil {
		return []Key{p.keyFor(pod)}
	}
	var keys []Key
	for _, p := range ps.Matching(pod) {
		keys = append(keys, p.keyFor(pod))
	}
	return keys
}

// Group is the pods that share one policy's slots.
type Group struct {
	Policy *Policy
	Pods   []*corev1.Pod
}

// Groups picks the pods of a key. There are several groups only while a workload has revisions that can run in different domains.
// A policy that counts by policy has a group even if it has no pods.
func (ps *Policies) Groups(k Key, pods []*corev1.Pod) []Group {
	root := ps.Root(k)
	if root == nil {
		return nil
	}
	var groups []Group
	if !k.IsPart && root.workloads == nil {
		groups = []Group{{Policy: root}}
	}
	for _, pod := range pods {
		if !root.Selects(pod.Labels) {
			continue
		}
		own, _ := ps.Of(pod)
		if own == nil || own.key != k {
			continue
		}
		i := slices.IndexFunc(groups, func(g Group) bool { return g.Policy == own })
		if i < 0 {
			i, groups = len(groups), append(groups, Group{Policy: own})
		}
		groups[i].Pods = append(groups[i].Pods, pod)
	}
	return groups
}

// Selects tells whether a pod with these labels matches the policy. An older policy that also matches takes precedence.
func (p *Policy) Selects(podLabels map[string]string) bool {
	selected := p.podSelector != nil && p.podSelector.Matches(labels.Set(podLabels))
	if p.IsCluster() {
		return selected && podLabels[v1alpha1.PolicyLabel] == "" && podLabels[v1alpha1.IgnoreClusterPoliciesLabel] != "true"
	}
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
