package simulator

import (
	"errors"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/super-scheduling/super-scheduling/internal/informer"
)

// ClusterCache keeps a Cluster up to date with informers, at a cost that follows their changes. One goroutine at a time may use it.
type ClusterCache struct {
	// OnRelabel, if set, is called by Current when a node has come, gone or changed its labels.
	OnRelabel func()

	nodes   corelisters.NodeLister
	podsOn  func(node string) []*corev1.Pod
	changed informer.Changes
	// cluster is nil until the first call of Current.
	cluster *Cluster
}

// NewClusterCache watches the nodes and pods of a factory that has not started. It asks podsOn for the pods of a node that has changed.
func NewClusterCache(factory informers.SharedInformerFactory, podsOn func(node string) []*corev1.Pod) (*ClusterCache, error) {
	core := factory.Core().V1()
	c := &ClusterCache{nodes: core.Nodes().Lister(), podsOn: podsOn}
	_, podErr := informer.Handle(core.Pods().Informer(), func(before, after *corev1.Pod) {
		for _, pod := range []*corev1.Pod{before, after} {
			if pod != nil && pod.Spec.NodeName != "" {
				c.MarkChanged(pod.Spec.NodeName)
			}
		}
	})
	_, nodeErr := informer.Handle(core.Nodes().Informer(), func(before, after *corev1.Node) { c.MarkChanged(informer.Latest(before, after).Name) })
	return c, errors.Join(podErr, nodeErr)
}

// MarkChanged has the next call of Current read a node and its pods again. Any goroutine may call it.
func (c *ClusterCache) MarkChanged(node string) { c.changed.Add(node) }

// Current returns the cluster. The first call reads every node and pod.
func (c *ClusterCache) Current() *Cluster {
	changed := c.changed.Take()
	if c.cluster == nil {
		// The handlers may still be working through the informers' first lists.
		c.cluster = &Cluster{}
		all, _ := c.nodes.List(labels.Everything()) // A lister's List does not fail.
		for _, node := range all {
			changed.Insert(node.Name)
		}
	}
	if len(changed) == 0 {
		return c.cluster
	}
	var nodes []*corev1.Node
	var pods []*corev1.Pod
	var gone []string
	for name := range changed {
		before := c.cluster.Node(name)
		node, err := c.nodes.Get(name)
		if err == nil {
			nodes, pods = append(nodes, node), append(pods, c.podsOn(name)...)
		} else if before != nil {
			gone = append(gone, name)
		}
		if c.OnRelabel != nil && before != node && (before == nil || err != nil || !maps.Equal(before.Labels, node.Labels)) {
			c.OnRelabel()
		}
	}
	c.cluster = c.cluster.Updated(NewCluster(nodes, pods), gone...)
	return c.cluster
}

// Keep replaces the cluster with one that was derived from it. What was added to a node lasts until that node is read again.
func (c *ClusterCache) Keep(derived *Cluster) { c.cluster = derived }

// CatchUp is Current for a caller that needs no cluster now: it frees outdated objects, but does not build the first cluster.
func (c *ClusterCache) CatchUp() {
	if c.cluster == nil {
		c.changed.Take()
	} else {
		c.Current()
	}
}
