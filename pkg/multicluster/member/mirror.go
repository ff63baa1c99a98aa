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
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/internal/simulator"
)

// mirror is a member's nodes and pods. One lock covers both the room that a pod takes and the
// fact that it has arrived. With the informers' stores, a pod could for a moment count as neither.
type mirror struct {
	changed func()
	// version rises with each change.
	version atomic.Int64

	mu    sync.Mutex
	nodes map[string]*corev1.Node
	pods  map[types.NamespacedName]*corev1.Pod
	// onNode has the same pods by their node, which is empty for the unbound ones.
	onNode map[string]map[types.NamespacedName]*corev1.Pod
	// cluster is up to date but for the stale nodes.
	cluster *simulator.Cluster
	stale   sets.Set[string]
}

func newMirror(changed func()) *mirror {
	return &mirror{
		changed: changed, nodes: map[string]*corev1.Node{}, pods: map[types.NamespacedName]*corev1.Pod{},
		onNode: map[string]map[types.NamespacedName]*corev1.Pod{}, cluster: simulator.NewCluster(nil, nil), stale: sets.New[string](),
	}
}

func keyOf(pod *corev1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
}

// update applies an edit, which tells whether it has changed anything that matters.
func (m *mirror) update(edit func() bool) {
	m.mu.Lock()
	matters := edit()
	if matters {
		m.version.Add(1)
	}
	m.mu.Unlock()
	if matters {
		m.changed()
	}
}

func sameMeta(a, b *metav1.ObjectMeta) bool {
	return a.UID == b.UID && maps.Equal(a.Labels, b.Labels) && a.DeletionTimestamp.Equal(b.DeletionTimestamp)
}

func (m *mirror) podChanged(pod *corev1.Pod, gone bool) {
	m.update(func() bool {
		key, node := keyOf(pod), pod.Spec.NodeName
		old := m.pods[key]
		if old != nil {
			delete(m.pods, key)
			delete(m.onNode[old.Spec.NodeName], key)
			if len(m.onNode[old.Spec.NodeName]) == 0 {
				delete(m.onNode, old.Spec.NodeName)
			}
			// Also if nothing matters, so that the cluster lets go of the old copy.
			m.stale.Insert(old.Spec.NodeName)
		}
		if !gone {
			if m.onNode[node] == nil {
				m.onNode[node] = map[types.NamespacedName]*corev1.Pod{}
			}
			m.pods[key], m.onNode[node][key] = pod, pod
			m.stale.Insert(node)
		}
		return gone || old == nil || !sameMeta(&old.ObjectMeta, &pod.ObjectMeta) ||
			!equality.Semantic.DeepEqual(&old.Spec, &pod.Spec) || !equality.Semantic.DeepEqual(&old.Status, &pod.Status)
	})
}

func (m *mirror) nodeChanged(node *corev1.Node, gone bool) {
	m.update(func() bool {
		old := m.nodes[node.Name]
		m.nodes[node.Name] = node
		if gone {
			delete(m.nodes, node.Name)
		}
		m.stale.Insert(node.Name)
		return gone || old == nil || !sameMeta(&old.ObjectMeta, &node.ObjectMeta) ||
			!equality.Semantic.DeepEqual(&old.Spec, &node.Spec) || !equality.Semantic.DeepEqual(&old.Status, &node.Status)
	})
}

// namespaceChanged only tells: pod affinity reads namespaces' labels from their informer.
func (m *mirror) namespaceChanged(*corev1.Namespace, bool) { m.update(func() bool { return true }) }

// look returns the member as it is, its version, and those of some pods of the upper cluster that are still to take room in it.
func (m *mirror) look(upper iter.Seq[*corev1.Pod]) (_ *simulator.Cluster, version int64, coming []*corev1.Pod) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for pod := range upper {
		if m.isComing(pod) {
			coming = append(coming, pod)
		}
	}
	if m.stale.Delete("").Len() > 0 {
		var nodes []*corev1.Node
		var pods []*corev1.Pod
		var gone []string
		for name := range m.stale {
			if node := m.nodes[name]; node != nil {
				nodes, pods = append(nodes, node), slices.AppendSeq(pods, maps.Values(m.onNode[name]))
			} else {
				gone = append(gone, name)
			}
		}
		m.cluster, m.stale = m.cluster.Updated(simulator.NewCluster(nodes, pods), gone...), sets.New[string]()
	}
	return m.cluster, m.version.Load(), coming
}

func (m *mirror) isComing(upper *corev1.Pod) bool {
	switch {
	case upper.DeletionTimestamp != nil:
		return false
	case m.onNode[""][keyOf(upper)] != nil:
		return true
	case upper.Status.Phase != "" && upper.Status.Phase != corev1.PodPending:
		return false // It runs in the member, even if a provider has given it another name there.
	}
	if there := m.pods[keyOf(upper)]; there != nil {
		return there.DeletionTimestamp != nil // That is an earlier pod of the same name.
	}
	// DaemonSets put pods on every node, and providers do not pass most of them on.
	owner := metav1.GetControllerOfNoCopy(upper)
	return owner == nil || owner.Kind != "DaemonSet"
}

// counterpart returns the member's pod of the same name, or nil.
func (m *mirror) counterpart(upper *corev1.Pod) *corev1.Pod {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.pods[keyOf(upper)]
}
