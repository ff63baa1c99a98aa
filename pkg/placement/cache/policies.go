package cache

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// nodeDelay gathers a burst of changes to nodes into one compilation.
const nodeDelay = 100 * time.Millisecond

// policyCache keeps the policies compiled, as they and the nodes, namespaces and evacuations change.
type policyCache struct {
	config        Config
	nodes         corelisters.NodeLister
	registrations []cache.ResourceEventHandlerRegistration
	// synced compiles the policies once more after the informers' first lists, which arrive in any order.
	synced sync.Once
	// nodesChanged is true from a change to a node until the compilation that follows it starts.
	nodesChanged atomic.Bool

	// compiling lets one change be applied at a time, and guards the three fields below it. Take it before mu.
	compiling   sync.Mutex
	compilers   map[placement.Key]compiler
	expiry      *time.Timer
	lastCompile time.Duration

	// mu guards the rest.
	mu          sync.Mutex
	compiled    map[placement.Key]*placement.Policy
	namespaces  map[string]*corev1.Namespace
	evacuations []placement.Evacuation
	index       *placement.Policies // nil after a change, until Policies rebuilds it
	listeners   []func(namespace string)
}

// compiler compiles one stored policy.
type compiler func(placement.Cluster) *placement.Policy

func newPolicyCache(factory informers.SharedInformerFactory, config Config) (*policyCache, error) {
	c := &policyCache{config: config, compilers: map[placement.Key]compiler{}, compiled: map[placement.Key]*placement.Policy{}, namespaces: map[string]*corev1.Namespace{}}
	if config.Client == nil {
		return c, nil
	}
	core := factory.Core().V1()
	c.nodes = core.Nodes().Lister()
	var errs []error
	register := func(registration cache.ResourceEventHandlerRegistration, err error) {
		c.registrations, errs = append(c.registrations, registration), append(errs, err)
	}
	register(informer.Handle(PolicyInformer(factory, config.Client), c.policyChanged))
	register(informer.Handle(ClusterPolicyInformer(factory, config.Client), c.clusterPolicyChanged))
	register(informer.Handle(EvacuationInformer(factory, config.Client), c.evacuationChanged))
	register(informer.Handle(core.Namespaces().Informer(), c.namespaceChanged))
	register(informer.Handle(core.Nodes().Informer(), c.nodeChanged))
	return c, errors.Join(errs...)
}

// WaitForPolicies blocks until Policies includes the informers' initial lists.
func (c *policyCache) WaitForPolicies(ctx context.Context) error {
	for _, registration := range c.registrations {
		if err := informer.WaitFor(ctx, registration); err != nil {
			return err
		}
	}
	if c.config.Client != nil {
		c.synced.Do(c.compileAll)
	}
	return nil
}

// Policies returns the current policies. It returns the same pointer until one changes.
func (c *policyCache) Policies() *placement.Policies {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.index == nil {
		c.index = placement.NewIndex(slices.Collect(maps.Values(c.compiled)), slices.Collect(maps.Values(c.namespaces)))
		c.index.Evacuations = c.evacuations
	}
	return c.index
}

// OnPolicyChange registers a listener, which is called after a change in a namespace is visible in Policies.
// For a cluster policy it is called with every namespace, and with "". For an evacuation it is called with "", and with the namespaces whose policies it changes.
func (c *policyCache) OnPolicyChange(listener func(namespace string)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listeners = append(c.listeners, listener)
}

// isSameSpec tells whether an update of a policy has left alone all that it is compiled from.
func isSameSpec(before, after *v1alpha1.TopologySchedulingPolicy) bool {
	return before.UID == after.UID && before.Generation == after.Generation &&
		slices.EqualFunc(placement.RememberedDomains(before), placement.RememberedDomains(after), func(a, b v1alpha1.DiscoveredDomain) bool { return a.Name == b.Name })
}

func (c *policyCache) policyChanged(before, after *v1alpha1.TopologySchedulingPolicy) {
	object := informer.Latest(before, after)
	switch k := (placement.Key{Namespace: object.Namespace, Name: object.Name}); {
	case after == nil:
		c.setPolicy(k, nil)
	case before == nil || !isSameSpec(before, after):
		c.setPolicy(k, func(cluster placement.Cluster) *placement.Policy { return withDefect(cluster.Compile(after)) })
	}
}

func (c *policyCache) clusterPolicyChanged(before, after *v1alpha1.ClusterTopologySchedulingPolicy) {
	switch k := (placement.Key{Name: informer.Latest(before, after).Name, Cluster: true}); {
	case after == nil:
		c.setPolicy(k, nil)
	case before == nil || !isSameSpec(before.AsPolicy(), after.AsPolicy()):
		c.setPolicy(k, func(cluster placement.Cluster) *placement.Policy {
			return withDefect(cluster.CompileClusterPolicy(after))
		})
	}
}

func withDefect(policy *placement.Policy) *placement.Policy {
	if defect := informer.Defect(policy.Object); defect != nil {
		return policy.Invalid(defect)
	}
	return policy
}

// setPolicy compiles one policy, or with a nil compiler removes it.
func (c *policyCache) setPolicy(k placement.Key, compile compiler) {
	c.compiling.Lock()
	defer c.compiling.Unlock()
	changes := map[placement.Key]*placement.Policy{}
	if compile == nil {
		delete(c.compilers, k)
		changes[k] = nil
	} else {
		c.compilers[k] = compile
		if policy := compile(c.cluster(c.evacuations)); c.compiled[k] == nil || !c.compiled[k].Refresh(policy) {
			changes[k] = policy
		}
	}
	c.publish(changes, c.evacuations)
}

func (c *policyCache) evacuationChanged(before, after *v1alpha1.TopologyEvacuation) {
	if before != nil && after != nil && before.UID == after.UID && before.Generation == after.Generation {
		return
	}
	c.compiling.Lock()
	defer c.compiling.Unlock()
	evacuations := slices.DeleteFunc(slices.Clone(c.evacuations), func(e placement.Evacuation) bool { return e.Object.Name == informer.Latest(before, after).Name })
	if after != nil {
		evacuation := placement.CompileEvacuation(after)
		evacuation.Err = cmp.Or(informer.Defect(after), evacuation.Err)
		evacuations = append(evacuations, evacuation)
	}
	c.compileWith(evacuations)
	c.notify("")
}

func (c *policyCache) nodeChanged(before, after *corev1.Node) {
	if before != nil && after != nil && maps.Equal(before.Labels, after.Labels) && equality.Semantic.DeepEqual(before.Spec.Taints, after.Spec.Taints) {
		return
	}
	if !c.nodesChanged.Swap(true) {
		go func() {
			c.compiling.Lock()
			delay := max(nodeDelay, 10*c.lastCompile) // Nodes that never stop changing take a tenth of a core at most.
			c.compiling.Unlock()
			time.Sleep(delay)
			c.nodesChanged.Store(false)
			c.compileAll()
		}()
	}
}

func (c *policyCache) namespaceChanged(before, after *corev1.Namespace) {
	name := informer.Latest(before, after).Name
	if name == c.config.OwnNamespace || (before != nil && after != nil && maps.Equal(before.Labels, after.Labels)) {
		return
	}
	c.mu.Lock()
	if after == nil {
		delete(c.namespaces, name)
	} else {
		c.namespaces[name] = after
	}
	matters := c.index == nil || len(c.index.Cluster()) > 0
	if matters {
		c.index = nil
	}
	c.mu.Unlock()
	if matters {
		c.notify(name)
	}
}

func (c *policyCache) compileAll() {
	c.compiling.Lock()
	defer c.compiling.Unlock()
	c.compileWith(c.evacuations)
}

// compileWith compiles again each policy whose slots can depend on nodes or evacuations, and again when the next evacuation ends.
// The caller must hold c.compiling. Every write of c.compiled and c.evacuations holds both locks, so either is enough to read them.
func (c *policyCache) compileWith(evacuations []placement.Evacuation) {
	start, cluster, changes := time.Now(), c.cluster(evacuations), map[placement.Key]*placement.Policy{}
	for k, earlier := range c.compiled {
		if len(cluster.Evacuations) > 0 || earlier.IsEvacuating() || earlier.CountsByWorkload() || earlier.Discovers() {
			if policy := c.compilers[k](cluster); !earlier.Refresh(policy) {
				changes[k] = policy
			}
		}
	}
	c.lastCompile = time.Since(start)
	if c.expiry != nil {
		c.expiry.Stop()
	}
	var ends []time.Time
	for _, e := range cluster.Evacuations {
		if until := e.Object.Spec.Until; until != nil {
			ends = append(ends, until.Time)
		}
	}
	if len(ends) > 0 {
		c.expiry = time.AfterFunc(time.Until(slices.MinFunc(ends, time.Time.Compare)), c.compileAll)
	}
	c.publish(changes, evacuations)
}

func (c *policyCache) cluster(evacuations []placement.Evacuation) placement.Cluster {
	nodes, _ := c.nodes.List(labels.Everything()) // A lister's List does not fail.
	now := time.Now()
	return placement.Cluster{Nodes: nodes, Evacuations: slices.DeleteFunc(slices.Clone(evacuations), func(e placement.Evacuation) bool { return !e.IsInForce(now) })}
}

// publish makes changes visible in Policies, and then tells the listeners. A nil policy has been deleted.
func (c *policyCache) publish(changes map[placement.Key]*placement.Policy, evacuations []placement.Evacuation) {
	namespaces := sets.New[string]()
	c.mu.Lock()
	if len(changes) > 0 || !slices.EqualFunc(evacuations, c.evacuations, func(a, b placement.Evacuation) bool { return a.Object == b.Object }) {
		c.index, c.evacuations = nil, evacuations
	}
	for k, policy := range changes {
		c.compiled[k] = policy
		if policy == nil {
			delete(c.compiled, k)
		}
		namespaces.Insert(k.Namespace)
		if k.Cluster {
			namespaces.Insert(slices.Collect(maps.Keys(c.namespaces))...)
		}
	}
	c.mu.Unlock()
	for namespace := range namespaces {
		c.notify(namespace)
	}
}

func (c *policyCache) notify(namespace string) {
	c.mu.Lock()
	listeners := c.listeners
	c.mu.Unlock()
	for _, listener := range listeners {
		listener(namespace)
	}
}
