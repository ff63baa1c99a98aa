package simulator

import (
	"cmp"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
)

// Cluster is nodes and the pods on them. It never changes: With and Without return
// another, which shares every node but one.
type Cluster struct {
	infos []fwk.NodeInfo // by name, unless they are a snapshot's
	index map[string]int
	// withAffinity has, in order, at least the positions of the nodes that have a pod with inter-pod affinity. The filters ask for those in every search.
	withAffinity []int
	// start is the position in infos at which Find begins.
	start int
}

// NodeInfos returns the nodes with their pods. The caller must not change them.
func (c *Cluster) NodeInfos() []fwk.NodeInfo { return c.infos }

// StartingAt returns the cluster with Find beginning at a node. A caller that
// fills nodes one after the other need then not pass over the full ones again.
func (c *Cluster) StartingAt(node string) *Cluster {
	return &Cluster{infos: c.infos, index: c.index, withAffinity: c.withAffinity, start: c.index[node]}
}

// NewCluster leaves out pods that are finished, or on none of the nodes. Terminating pods still use capacity.
func NewCluster(nodes []*corev1.Node, pods []*corev1.Pod) *Cluster {
	var infos []fwk.NodeInfo
	for _, node := range slices.SortedFunc(slices.Values(nodes), func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) }) {
		infos = append(infos, nodeInfo(node, nil))
	}
	c := FromSnapshot(infos)
	for _, pod := range pods {
		if i, ok := c.index[pod.Spec.NodeName]; ok && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			infos[i].AddPodInfo(podInfo(pod))
			c.noteAffinity(i)
		}
	}
	return c
}

func nodeInfo(node *corev1.Node, pods []fwk.PodInfo) fwk.NodeInfo {
	info := kubeframework.NewNodeInfo()
	info.SetNode(node)
	for _, pod := range pods {
		info.AddPodInfo(pod)
	}
	return info
}

// FromSnapshot returns a cluster that shares a scheduler's nodes, in their order. It is valid until the scheduling cycle ends.
func FromSnapshot(infos []fwk.NodeInfo) *Cluster {
	c := &Cluster{infos: infos, index: make(map[string]int, len(infos))}
	for i, info := range infos {
		c.index[info.Node().Name] = i
		c.noteAffinity(i)
	}
	return c
}

// clone returns a cluster whose nodes can be replaced.
func (c *Cluster) clone() *Cluster {
	return &Cluster{infos: slices.Clone(c.infos), index: c.index, withAffinity: slices.Clip(c.withAffinity)}
}

// noteAffinity must follow each addition of pods to a node.
func (c *Cluster) noteAffinity(i int) {
	if len(c.infos[i].GetPodsWithAffinity()) == 0 {
		return
	}
	if at, known := slices.BinarySearch(c.withAffinity, i); !known {
		c.withAffinity = slices.Insert(c.withAffinity, at, i)
	}
}

// podInfo keeps a pod whose affinity does not parse, without the bad terms, as the scheduler's cache does.
func podInfo(pod *corev1.Pod) fwk.PodInfo {
	info, _ := kubeframework.NewPodInfo(pod)
	return info
}

// Nodes returns the nodes in the order of their names.
func (c *Cluster) Nodes() iter.Seq[*corev1.Node] {
	return func(yield func(*corev1.Node) bool) {
		for _, info := range c.infos {
			if !yield(info.Node()) {
				return
			}
		}
	}
}

// Node returns a node by its name, or nil.
func (c *Cluster) Node(name string) *corev1.Node {
	if i, ok := c.index[name]; ok {
		return c.infos[i].Node()
	}
	return nil
}

// RequestedShare returns the share of a node's CPU that is requested, plus that of its memory. The cluster must have the node.
func (c *Cluster) RequestedShare(node string) float64 { return requestedShare(c.infos[c.index[node]]) }

// RequestedShareWith returns what RequestedShare would with a pod added.
func (c *Cluster) RequestedShareWith(node string, pod *corev1.Pod) float64 {
	info := c.infos[c.index[node]].Snapshot()
	info.AddPodInfo(podInfo(pod))
	return requestedShare(info)
}

func requestedShare(info fwk.NodeInfo) float64 {
	used, all := info.GetNonZeroRequested(), info.GetAllocatable()
	return float64(used.GetMilliCPU())/float64(max(all.GetMilliCPU(), 1)) + float64(used.GetMemory())/float64(max(all.GetMemory(), 1))
}

// emptiestFirst yields the nodes by the share of their CPU and memory that is requested. The first usually fits, so the rest is sorted only if needed.
func (c *Cluster) emptiestFirst(yield func(fwk.NodeInfo) bool) {
	if len(c.infos) == 0 {
		return
	}
	shares, order := make([]float64, len(c.infos)), make([]int, len(c.infos))
	for i, info := range c.infos {
		shares[i], order[i] = requestedShare(info), i
	}
	emptier := func(a, b int) int { return cmp.Or(cmp.Compare(shares[a], shares[b]), cmp.Compare(a, b)) }
	if !yield(c.infos[slices.MinFunc(order, emptier)]) {
		return
	}
	slices.SortFunc(order, emptier)
	for _, i := range order[1:] {
		if !yield(c.infos[i]) {
			return
		}
	}
}

// With returns the cluster with a pod added to a node. The pod needs a UID that no other on the node has.
func (c *Cluster) With(pod *corev1.Pod, node string) *Cluster {
	placed := *pod
	placed.Spec.NodeName = node
	return c.WithAll([]*corev1.Pod{&placed})
}

// Without returns the cluster with a pod removed from its node, if it is there.
func (c *Cluster) Without(pod *corev1.Pod) *Cluster {
	i, ok := c.index[pod.Spec.NodeName]
	if !ok {
		return c
	}
	changed := c.clone()
	changed.infos[i] = c.infos[i].Snapshot()
	_ = changed.infos[i].RemovePod(klog.Background(), pod)
	return changed
}

// Pods returns the pods, node by node.
func (c *Cluster) Pods() iter.Seq[*corev1.Pod] {
	return func(yield func(*corev1.Pod) bool) {
		for _, info := range c.infos {
			for _, pod := range info.GetPods() {
				if !yield(pod.GetPod()) {
					return
				}
			}
		}
	}
}

// PodsOn returns the pods of one node, or none if it is gone.
func (c *Cluster) PodsOn(node string) iter.Seq[*corev1.Pod] {
	i, ok := c.index[node]
	if !ok {
		return (&Cluster{}).Pods()
	}
	return (&Cluster{infos: c.infos[i : i+1]}).Pods()
}

// WithAll returns the cluster with pods added to the nodes that they name.
func (c *Cluster) WithAll(pods []*corev1.Pod) *Cluster {
	changed := c.clone()
	for _, pod := range pods {
		if i, ok := c.index[pod.Spec.NodeName]; ok {
			if changed.infos[i] == c.infos[i] {
				changed.infos[i] = c.infos[i].Snapshot()
			}
			changed.infos[i].AddPodInfo(podInfo(pod))
			changed.noteAffinity(i)
		}
	}
	return changed
}

// WithoutAll returns the cluster without the pods that a function picks. If it picks none, that is the same cluster.
func (c *Cluster) WithoutAll(drop func(*corev1.Pod) bool) *Cluster {
	changed, dropped := c, func(pod fwk.PodInfo) bool { return drop(pod.GetPod()) }
	for i, info := range c.infos {
		if !slices.ContainsFunc(info.GetPods(), dropped) {
			continue
		}
		if changed == c {
			changed = c.clone()
		}
		changed.infos[i] = nodeInfo(info.Node(), slices.DeleteFunc(slices.Clone(info.GetPods()), dropped))
	}
	return changed
}

// Updated returns the cluster with the nodes of fresh added or replaced, and the gone nodes removed.
func (c *Cluster) Updated(fresh *Cluster, gone ...string) *Cluster {
	updated, reindex := c.clone(), len(gone) > 0
	for _, info := range fresh.infos {
		if i, ok := c.index[info.Node().Name]; ok {
			updated.infos[i] = info
			updated.noteAffinity(i)
		} else {
			updated.infos, reindex = append(updated.infos, info), true
		}
	}
	if reindex {
		updated.infos = slices.DeleteFunc(updated.infos, func(info fwk.NodeInfo) bool { return slices.Contains(gone, info.Node().Name) })
		slices.SortFunc(updated.infos, func(a, b fwk.NodeInfo) int { return cmp.Compare(a.Node().Name, b.Node().Name) })
		return FromSnapshot(updated.infos)
	}
	return updated
}
