package cache

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned"
	"github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned/scheme"
	policyinformers "github.com/super-scheduling/super-scheduling/pkg/generated/informers/externalversions/scheduling/v1alpha1"
	policylisters "github.com/super-scheduling/super-scheduling/pkg/generated/listers/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// CustomResources are those of ours that a Cache lists and watches, written as for `kubectl auth can-i`. It also reads nodes and namespaces.
var CustomResources = []string{
	v1alpha1.PolicyResource.GroupResource().String(), v1alpha1.ClusterPolicyResource.GroupResource().String(), v1alpha1.EvacuationResource.GroupResource().String(),
}

// StatusPermissions returns what is needed to write the status of both kinds of policy with a verb.
func StatusPermissions(verb string) []preflight.Permission {
	return []preflight.Permission{
		{Verb: verb, Resource: v1alpha1.PolicyResource.GroupResource().String() + "/status"},
		{Verb: verb, Resource: v1alpha1.ClusterPolicyResource.GroupResource().String() + "/status"},
	}
}

// NewClient returns a client for our API group that tolerates objects which cannot be decoded.
func NewClient(connection *rest.Config) (versioned.Interface, error) {
	client, err := informer.NewRESTClient(connection, v1alpha1.SchemeGroupVersion, scheme.Codecs)
	if err != nil {
		return nil, err
	}
	return versioned.New(client), nil
}

// PolicyInformer returns the informer for namespaced policies. Like the next two, it lives in the factory of the built-in types.
func PolicyInformer(factory informers.SharedInformerFactory, client versioned.Interface) cache.SharedIndexInformer {
	return informer.Informer(factory, &v1alpha1.TopologySchedulingPolicy{}, func() cache.SharedIndexInformer {
		return policyinformers.NewTopologySchedulingPolicyInformer(client, metav1.NamespaceAll, 0, cache.Indexers{})
	})
}

// ClusterPolicyInformer returns the informer for cluster policies.
func ClusterPolicyInformer(factory informers.SharedInformerFactory, client versioned.Interface) cache.SharedIndexInformer {
	return informer.Informer(factory, &v1alpha1.ClusterTopologySchedulingPolicy{}, func() cache.SharedIndexInformer {
		return policyinformers.NewClusterTopologySchedulingPolicyInformer(client, 0, cache.Indexers{})
	})
}

// EvacuationInformer returns the informer for evacuations.
func EvacuationInformer(factory informers.SharedInformerFactory, client versioned.Interface) cache.SharedIndexInformer {
	return informer.Informer(factory, &v1alpha1.TopologyEvacuation{}, func() cache.SharedIndexInformer {
		return policyinformers.NewTopologyEvacuationInformer(client, 0, cache.Indexers{})
	})
}

// Objects reads and writes the status of both kinds of policy. A cluster policy appears as a policy without a namespace.
type Objects struct {
	client          versioned.Interface
	policies        policylisters.TopologySchedulingPolicyLister
	clusterPolicies policylisters.ClusterTopologySchedulingPolicyLister
}

// NewObjects returns Objects that read from the factory's informers.
func NewObjects(factory informers.SharedInformerFactory, client versioned.Interface) *Objects {
	return &Objects{
		client:          client,
		policies:        policylisters.NewTopologySchedulingPolicyLister(PolicyInformer(factory, client).GetIndexer()),
		clusterPolicies: policylisters.NewClusterTopologySchedulingPolicyLister(ClusterPolicyInformer(factory, client).GetIndexer()),
	}
}

// All returns every policy with its latest status.
func (o *Objects) All() []*v1alpha1.TopologySchedulingPolicy {
	all, _ := o.policies.List(labels.Everything()) // A lister's List does not fail.
	clusterPolicies, _ := o.clusterPolicies.List(labels.Everything())
	for _, object := range clusterPolicies {
		all = append(all, object.AsPolicy())
	}
	return all
}

// Latest returns a policy's object with its latest status, or nil if it has since been edited or deleted.
func (o *Objects) Latest(policy *placement.Policy) *v1alpha1.TopologySchedulingPolicy {
	var object *v1alpha1.TopologySchedulingPolicy
	if !policy.IsCluster() {
		object, _ = o.policies.TopologySchedulingPolicies(policy.Namespace()).Get(policy.Name())
	} else if stored, err := o.clusterPolicies.Get(policy.Name()); err == nil {
		object = stored.AsPolicy()
	}
	if object == nil || object.UID != policy.Object.UID || object.Generation != policy.Object.Generation {
		return nil
	}
	return object
}

// PatchStatus sets one field of a policy's status, and returns the policy as it was stored. A nil value removes the field.
func PatchStatus[T any](ctx context.Context, o *Objects, policy *placement.Policy, field string, value []T) (*v1alpha1.TopologySchedulingPolicy, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	data := fmt.Appendf(nil, `{"metadata":{"uid":%q},"status":{%q:%s}}`, policy.Object.UID, field, text)
	api := o.client.SchedulingV1alpha1()
	if !policy.IsCluster() {
		return api.TopologySchedulingPolicies(policy.Namespace()).Patch(ctx, policy.Name(), types.MergePatchType, data, metav1.PatchOptions{}, "status")
	}
	written, err := api.ClusterTopologySchedulingPolicies().Patch(ctx, policy.Name(), types.MergePatchType, data, metav1.PatchOptions{}, "status")
	if err != nil {
		return nil, err
	}
	return written.AsPolicy(), nil
}

// UpdateStatus replaces the status of an object that Latest has returned. It fails if that has changed since.
func (o *Objects) UpdateStatus(ctx context.Context, object *v1alpha1.TopologySchedulingPolicy, status v1alpha1.TopologySchedulingPolicyStatus) (err error) {
	api := o.client.SchedulingV1alpha1()
	// The API server ignores the spec of a request to the status.
	if object.Namespace != "" {
		_, err = api.TopologySchedulingPolicies(object.Namespace).UpdateStatus(ctx, &v1alpha1.TopologySchedulingPolicy{ObjectMeta: object.ObjectMeta, Status: status}, metav1.UpdateOptions{})
	} else {
		_, err = api.ClusterTopologySchedulingPolicies().UpdateStatus(ctx, &v1alpha1.ClusterTopologySchedulingPolicy{ObjectMeta: object.ObjectMeta, Status: status}, metav1.UpdateOptions{})
	}
	return err
}
