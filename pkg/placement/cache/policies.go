package cache

import (
	"context"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned"
	"github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned/scheme"
	policyinformers "github.com/super-scheduling/super-scheduling/pkg/generated/informers/externalversions/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// NewClient returns a client for our API group that tolerates objects which cannot be decoded.
func NewClient(connection *rest.Config) (versioned.Interface, error) {
	client, err := informer.NewRESTClient(connection, v1alpha1.SchemeGroupVersion, scheme.Codecs)
	if err != nil {
		return nil, err
	}
	return versioned.New(client), nil
}

// PolicyInformer returns the informer for policies, which lives in the factory of the built-in types.
func PolicyInformer(factory informers.SharedInformerFactory, client versioned.Interface) cache.SharedIndexInformer {
	return informer.Informer(factory, &v1alpha1.TopologySchedulingPolicy{}, func() cache.SharedIndexInformer {
		return policyinformers.NewTopologySchedulingPolicyInformer(client, metav1.NamespaceAll, 0, cache.Indexers{})
	})
}

// PolicyResource is what PolicyInformer lists and watches, written as for `kubectl auth can-i`.
var PolicyResource = v1alpha1.PolicyResource.GroupResource().String()

// CatchUp blocks until Policies has every policy that the API server now has in a namespace.
func (c *Cache) CatchUp(ctx context.Context, namespace string, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	stored, err := c.client.SchedulingV1alpha1().TopologySchedulingPolicies(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
		policies := c.Policies()
		return !slices.ContainsFunc(stored.Items, func(object v1alpha1.TopologySchedulingPolicy) bool {
			cached := policies.Get(namespace, object.Name)
			return cached == nil || cached.Object.UID != object.UID || cached.Object.Generation < object.Generation
		}), nil
	})
}

// Policies returns the current policies. It returns the same pointer until one changes.
func (c *Cache) Policies() *placement.Policies {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.index == nil {
		c.index = placement.NewPolicies(slices.Collect(maps.Values(c.compiled))...)
	}
	return c.index
}

// OnPolicyChange registers a listener, which is called after a change in a namespace is visible in Policies.
func (c *Cache) OnPolicyChange(listener func(namespace string)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listeners = append(c.listeners, listener)
}

// policyChanged keeps the informer's policies compiled. It ignores updates of the status.
func (c *Cache) policyChanged(before, after *v1alpha1.TopologySchedulingPolicy) {
	if before != nil && after != nil && before.UID == after.UID && before.Generation == after.Generation {
		return
	}
	name := cache.MetaObjectToName(informer.Latest(before, after))
	c.mu.Lock()
	if after == nil {
		delete(c.compiled, name)
	} else if defect := informer.Defect(after); defect != nil {
		c.compiled[name] = placement.Compile(after).Invalid(defect)
	} else {
		c.compiled[name] = placement.Compile(after)
	}
	c.index = nil
	listeners := c.listeners
	c.mu.Unlock()
	for _, listener := range listeners {
		listener(name.Namespace)
	}
}
