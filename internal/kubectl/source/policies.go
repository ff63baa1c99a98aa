package source

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	policylisters "github.com/super-scheduling/super-scheduling/pkg/generated/listers/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

// Objects are what policies are compiled from, besides nodes and namespaces.
type Objects struct {
	Policies        []*v1alpha1.TopologySchedulingPolicy
	ClusterPolicies []*v1alpha1.ClusterTopologySchedulingPolicy
	Evacuations     []*v1alpha1.TopologyEvacuation
}

// Stored returns the objects that the cluster has.
func (c *Cluster) Stored() (o Objects) {
	// A lister's List does not fail.
	o.Policies, _ = policylisters.NewTopologySchedulingPolicyLister(placementcache.PolicyInformer(c.factory, nil).GetIndexer()).List(labels.Everything())
	o.ClusterPolicies, _ = policylisters.NewClusterTopologySchedulingPolicyLister(placementcache.ClusterPolicyInformer(c.factory, nil).GetIndexer()).List(labels.Everything())
	o.Evacuations, _ = policylisters.NewTopologyEvacuationLister(placementcache.EvacuationInformer(c.factory, nil).GetIndexer()).List(labels.Everything())
	return o
}

// Policies returns the stored policies, compiled as the controller compiles them. Its Evacuations are only those in force.
func (c *Cluster) Policies() *placement.Policies { return c.PoliciesAfter(Objects{}) }

// PoliciesAfter returns what Policies would, if some objects were applied first.
func (c *Cluster) PoliciesAfter(applied Objects) *placement.Policies {
	stored, cluster := c.Stored(), placement.Cluster{Nodes: c.Nodes()}
	for _, object := range overlay(stored.Evacuations, applied.Evacuations) {
		if e := placement.CompileEvacuation(object); informer.Defect(object) == nil && e.IsInForce(c.source.Now()) {
			cluster.Evacuations = append(cluster.Evacuations, e)
		}
	}
	slices.SortFunc(cluster.Evacuations, func(a, b placement.Evacuation) int { return cmp.Compare(a.Object.Name, b.Object.Name) })
	var compiled []*placement.Policy
	for _, object := range overlay(stored.Policies, applied.Policies) {
		compiled = append(compiled, cluster.Compile(object))
	}
	for _, object := range overlay(stored.ClusterPolicies, applied.ClusterPolicies) {
		compiled = append(compiled, cluster.CompileClusterPolicy(object))
	}
	for i, policy := range compiled {
		if defect := informer.Defect(policy.Object); defect != nil {
			compiled[i] = policy.Invalid(defect)
		}
	}
	policies := placement.NewIndex(compiled, c.selectableNamespaces())
	policies.Evacuations = cluster.Evacuations
	return policies
}

// overlay returns the applied objects, and those stored ones that they do not replace.
func overlay[T metav1.Object](stored, applied []T) []T {
	nameOf := func(object T) types.NamespacedName {
		return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
	}
	replaced := sets.New[types.NamespacedName]()
	for _, object := range applied {
		replaced.Insert(nameOf(object))
	}
	return append(slices.DeleteFunc(stored, func(object T) bool { return replaced.Has(nameOf(object)) }), applied...)
}

// selectableNamespaces returns the namespaces that a cluster policy may select.
func (c *Cluster) selectableNamespaces() []*corev1.Namespace {
	all, _ := c.factory.Core().V1().Namespaces().Lister().List(labels.Everything())
	if c.home != nil {
		all = append(all, c.home)
	}
	return slices.DeleteFunc(all, func(namespace *corev1.Namespace) bool { return namespace.Name == c.source.InstallNamespace })
}

// readHome returns the user's namespace, or nil. The view role allows that to a user who may not list namespaces.
func (s *Source) readHome(ctx context.Context, seesClusterPolicies bool) *corev1.Namespace {
	home, err := s.Kube.CoreV1().Namespaces().Get(ctx, s.Home, metav1.GetOptions{})
	if seesClusterPolicies && (err != nil || s.Namespace == "") {
		s.Note("You may not list namespaces, so pods that belong to a cluster policy may be shown without it.")
	}
	if err != nil {
		return nil
	}
	return home
}

// PoliciesIfAny returns the namespace's own policies, or none if they cannot be read.
func (s *Source) PoliciesIfAny(ctx context.Context) *placement.Policies {
	var compiled []*placement.Policy
	if list, err := s.policies.SchedulingV1alpha1().TopologySchedulingPolicies(s.Namespace).List(ctx, metav1.ListOptions{}); err == nil {
		for i := range list.Items {
			compiled = append(compiled, placement.Compile(&list.Items[i]))
		}
	}
	return placement.NewPolicies(compiled...)
}
