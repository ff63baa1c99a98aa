package member

import (
	"iter"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/super-scheduling/super-scheduling/internal/simulator"
)

// clusterCache has a member cluster's nodes and pods. One lock covers both the capacity that a pod uses and the fact
// that it has arrived. With separate informer stores, a pod could briefly count as neither in transit nor arrived.
type clusterCache struct {
	changed func()
	// version rises with each change.
	version atomic.Int64

	mu    sync.Mutex // guards the fields below
	nodes map[string]*corev1.Node
	pods  map[cache.ObjectName]*corev1.Pod
	// onNode indexes pods by node name. Unbound pods are under "".
	onNode map[string]map[cache.ObjectName]*corev1.Pod
	// cluster is up to date except for the nodes in stale.
	cluster *simulator.Cluster
	stale   sets.Set[string]
}

func newClusterCache(changed func()) *clusterCache {
	return &clusterCache{
		changed: changed, nodes: map[string]*corev1.Node{}, pods: map[cache.ObjectName]*corev1.Pod{},
		onNode: map[string]map[cache.ObjectName]*corev1.Pod{}, cluster: simulator.NewCluster(nil, nil), stale: sets.New[string](),
	}
}

// update runs edit under the lock. If edit reports a change that can affect scheduling, update raises the version and calls changed.
func (c *clusterCache) update(edit func() bool) {
	c.mu.Lock()
	relevant := edit()
	if relevant {
		c.version.Add(1)
	}
	c.mu.Unlock()
	if relevant {
		c.changed()
	}
}

func sameMeta(a, b *metav1.ObjectMeta) bool {
	return a.UID == b.UID && maps.Equal(a.Labels, b.Labels) && a.DeletionTimestamp.Equal(b.DeletionTimestamp)
}

func (c *clusterCache) podChanged(pod *corev1.Pod, gone bool) {
	c.update(func() bool {
		key, node := cache.MetaObjectToName(pod), pod.Spec.NodeName
		old := c.pods[key]
		if old != nil {
			delete(c.pods, key)
			delete(c.onNode[old.Spec.NodeName], key)
			if len(c.onNode[old.Spec.NodeName]) == 0 {
				delete(c.onNode, old.Spec.NodeName)
			}
			// Do this even for an irrelevant update, so that cluster drops its reference to the old object.
			c.stale.Insert(old.Spec.NodeName)
		}
		if !gone {
			if c.onNode[node] == nil {
				c.onNode[node] = map[cache.ObjectName]*corev1.Pod{}
			}
			c.pods[key], c.onNode[node][key] = pod, pod
			c.stale.Insert(node)
		}
		return gone || old == nil || !sameMeta(&old.ObjectMeta, &pod.ObjectMeta) ||
			!equality.Semantic.DeepEqual(&old.Spec, &pod.Spec) || !equality.Semantic.DeepEqual(&old.Status, &pod.Status)
	})
}

func (c *clusterCache) nodeChanged(node *corev1.Node, gone bool) {
	c.update(func() bool {
		old := c.nodes[node.Name]
		c.nodes[node.Name] = node
		if gone {
			delete(c.nodes, node.Name)
		}
		c.stale.Insert(node.Name)
		return gone || old == nil || !sameMeta(&old.ObjectMeta, &node.ObjectMeta) ||
			!equality.Semantic.DeepEqual(&old.Spec, &node.Spec) || !equality.Semantic.DeepEqual(&old.Status, &node.Status)
	})
}

// namespaceChanged only reports a change, because pod affinity reads namespace labels from the informer.
func (c *clusterCache) namespaceChanged(*corev1.Namespace, bool) {
	c.update(func() bool { return true })
}

// snapshot returns the current cluster, its version, and those of hostPods that are in transit: they will use capacity in it, but do not yet.
func (c *clusterCache) snapshot(hostPods iter.Seq[*corev1.Pod]) (_ *simulator.Cluster, version int64, inTransit []*corev1.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for pod := range hostPods {
		if c.isInTransit(pod) {
			inTransit = append(inTransit, pod)
		}
	}
	if c.stale.Delete("").Len() > 0 {
		var nodes []*corev1.Node
		var pods []*corev1.Pod
		var gone []string
		for name := range c.stale {
			if node := c.nodes[name]; node != nil {
				nodes, pods = append(nodes, node), slices.AppendSeq(pods, maps.Values(c.onNode[name]))
			} else {
				gone = append(gone, name)
			}
		}
		c.cluster, c.stale = c.cluster.Updated(simulator.NewCluster(nodes, pods), gone...), sets.New[string]()
	}
	return c.cluster, c.version.Load(), inTransit
}

// isInTransit tells whether a pod on a virtual node has yet to be bound in the member cluster. The caller holds mu.
func (c *clusterCache) isInTransit(hostPod *corev1.Pod) bool {
	switch {
	case hostPod.DeletionTimestamp != nil:
		return false
	case c.onNode[""][cache.MetaObjectToName(hostPod)] != nil:
		return true
	case hostPod.Status.Phase != "" && hostPod.Status.Phase != corev1.PodPending:
		return false // It runs in the member cluster, even if a provider has given it another name there.
	}
	if memberPod := c.pods[cache.MetaObjectToName(hostPod)]; memberPod != nil {
		return memberPod.DeletionTimestamp != nil // That is an earlier pod of the same name.
	}
	// DaemonSets put pods on every node, and providers do not forward most of them.
	owner := metav1.GetControllerOfNoCopy(hostPod)
	return owner == nil || owner.Kind != "DaemonSet"
}

// counterpart returns the member cluster's pod of the same name, or nil.
func (c *clusterCache) counterpart(hostPod *corev1.Pod) *corev1.Pod {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pods[cache.MetaObjectToName(hostPod)]
}
