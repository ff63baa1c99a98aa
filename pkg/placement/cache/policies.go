package cache

import (
	"context"
	"maps"
	"slices"
	"sync"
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

// policyIndex keeps the informer's policies compiled. It ignores updates of the status.
type policyIndex struct {
	registration cache.ResourceEventHandlerRegistration

	mu        sync.Mutex // guards the fields below
	compiled  map[cache.ObjectName]*placement.Policy
	index     *placement.Policies // nil after a change, until Policies rebuilds it
	listeners []func(namespace string)
}

// Policies returns the current policies. It returns the same pointer until one changes.
func (x *policyIndex) Policies() *placement.Policies {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.index == nil {
		x.index = placement.NewPolicies(slices.Collect(maps.Values(x.compiled))...)
	}
	return x.index
}

// OnPolicyChange registers a listener, which is called after a change in a namespace is visible in Policies.
func (x *policyIndex) OnPolicyChange(listener func(namespace string)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.listeners = append(x.listeners, listener)
}

func (x *policyIndex) update(before, after *v1alpha1.TopologySchedulingPolicy) {
	if before != nil && after != nil && before.UID == after.UID && before.Generation == after.Generation {
		return
	}
	name := cache.MetaObjectToName(informer.Latest(before, after))
	x.mu.Lock()
	if after == nil {
		delete(x.compiled, name)
	} else if defect := informer.Defect(after); defect != nil {
		x.compiled[name] = placement.Compile(after).Invalid(defect)
	} else {
		x.compiled[name] = placement.Compile(after)
	}
	x.index = nil
	listeners := x.listeners
	x.mu.Unlock()
	for _, listener := range listeners {
		listener(name.Namespace)
	}
}
