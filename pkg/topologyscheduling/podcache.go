package topologyscheduling

import (
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// podCache keeps every policy's counts up to date at a cost that does not depend on the number
// of pods. Placed matching pods come from the scheduler's snapshot, which includes assumed pods;
// waiting ones come from the pod informer. A pod that is in both counts as placed.
//
// All profiles, their simulations and the informer handlers share it. Sync recounts the nodes that differ from the last
// call, so it is right for any cluster, real or simulated. Exported methods take mu, which guards every field below it.
type podCache struct {
	workloads placement.Workloads

	mu       sync.Mutex
	policies *placement.Policies // those that the counts were counted with
	counts   map[*placement.Policy]placement.CountsByOwner
	nodes    framework.SnapshotFollower[[]placedPod]
	placed   map[types.UID]int
	waiting  map[types.UID]*waitingPod
	domains  map[string]nodesByDomain // by Policy.Topology; dropped when nodes or policies change
}

// nodeEntry is a node as it was last counted. Its Data has those of its pods that count, in their order.
type nodeEntry = framework.SeenNode[[]placedPod]

type placedPod struct {
	// index is the pod's among those of its node.
	index  int
	uid    types.UID
	policy *placement.Policy
	owner  placement.Owner
	domain int
}

// nodesByDomain has an entry for each domain with nodes, and one for placement.Outside.
type nodesByDomain map[int]*domainNodes

type domainNodes struct {
	infos []fwk.NodeInfo
	names sets.Set[string]
	// has saves Filter a look at the labels of a node that is the snapshot's own, and no clone. Pointers hash faster than interfaces.
	has sets.Set[*kubeframework.NodeInfo]
	// lastFit is where the probe looks first. Only the scheduling cycle uses it.
	lastFit int
	// subdomains has the nodes by the value of a label, for each key that a pod has been spread by.
	subdomains map[string]map[string]*domainNodes
}

func newPodCache(workloads placement.Workloads) *podCache {
	return &podCache{
		workloads: workloads,
		policies:  placement.NewPolicies(),
		counts:    map[*placement.Policy]placement.CountsByOwner{},
		placed:    map[types.UID]int{},
		waiting:   map[types.UID]*waitingPod{},
		domains:   map[string]nodesByDomain{},
	}
}

// Sync brings the counts in line with a snapshot's nodes, recounting only those that changed.
func (c *podCache) Sync(policies *placement.Policies, infos []fwk.NodeInfo) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if policies != c.policies {
		changed := policies.ChangedNamespaces(c.policies)
		c.policies = policies
		clear(c.domains)
		c.rematchWaiting(changed)
		c.rematchPlaced(changed)
	}
	c.nodes.Follow(infos, c.recountChanged, func(gone *nodeEntry) {
		c.countPlaced(gone.Data, -1)
		clear(c.domains)
	})
}

// rematchPlaced recounts the known nodes that have a pod in one of some namespaces.
func (c *podCache) rematchPlaced(namespaces sets.Set[string]) {
	if len(namespaces) == 0 {
		return
	}
	for entry := range c.nodes.Nodes() {
		if slices.ContainsFunc(entry.Pods, func(p fwk.PodInfo) bool { return namespaces.Has(p.GetPod().Namespace) }) {
			c.recount(entry, 0)
		}
	}
}

// DistributionFor returns the distribution for a pod that MarkTried has seen, and the nodes of its policy's domains.
func (c *podCache) DistributionFor(pod *corev1.Pod, policy *placement.Policy) (*placement.Distribution, nodesByDomain) {
	c.mu.Lock()
	defer c.mu.Unlock()
	domains := c.domains[policy.Topology()]
	if domains == nil {
		domains = c.groupNodes(policy)
		c.domains[policy.Topology()] = domains
	}
	return policy.DistributionFor(pod, c.counts[policy], c.workloads), domains
}

// recountChanged leaves out the first pods, which are the same as before, unless the node may be in another domain.
func (c *podCache) recountChanged(entry *nodeEntry, same int) {
	if node := entry.Info.Node(); entry.Node == nil || (entry.Node != node && !maps.Equal(entry.Node.Labels, node.Labels)) {
		clear(c.domains)
		same = 0
	}
	c.recount(entry, same)
}

// recount counts a node's pods anew from an index on.
func (c *podCache) recount(entry *nodeEntry, from int) {
	kept := len(entry.Data)
	for kept > 0 && entry.Data[kept-1].index >= from {
		kept--
	}
	var fresh []placedPod
	for i, info := range entry.Info.GetPods()[from:] {
		pod := info.GetPod()
		if policy, _ := c.policies.Of(pod); policy != nil && placement.HoldsSlot(pod) {
			fresh = append(fresh, placedPod{from + i, pod.UID, policy, placement.OwnerOf(pod), policy.DomainOf(entry.Info.Node())})
		}
	}
	// Adding first keeps the counts of the pods that stay from being dropped and made again.
	c.countPlaced(fresh, 1)
	c.countPlaced(entry.Data[kept:], -1)
	entry.Data = slices.Replace(entry.Data, kept, len(entry.Data), fresh...)
}

func (c *podCache) countPlaced(pods []placedPod, delta int) {
	for _, m := range pods {
		c.count(m.policy, m.owner, m.domain, delta)
		c.placed[m.uid] += delta
		if c.placed[m.uid] == 0 {
			delete(c.placed, m.uid)
		}
		if w := c.waiting[m.uid]; w != nil {
			c.recountWaiting(w)
		}
	}
}

func (c *podCache) count(policy *placement.Policy, owner placement.Owner, domain, delta int) {
	counts := c.counts[policy]
	if counts == nil {
		counts = placement.CountsByOwner{}
		c.counts[policy] = counts
	}
	counts.Add(policy, owner, domain, delta)
	if len(counts) == 0 {
		delete(c.counts, policy)
	}
}

func (c *podCache) groupNodes(policy *placement.Policy) nodesByDomain {
	domains := nodesByDomain{}
	for entry := range c.nodes.Nodes() {
		d := policy.DomainOf(entry.Node)
		domains[d] = domains[d].with(entry.Info)
	}
	return domains
}

// with adds a node. On nil it starts a new group.
func (n *domainNodes) with(info fwk.NodeInfo) *domainNodes {
	if n == nil {
		n = &domainNodes{names: sets.New[string](), has: sets.New[*kubeframework.NodeInfo](), subdomains: map[string]map[string]*domainNodes{}}
	}
	n.infos = append(n.infos, info)
	n.names.Insert(info.Node().Name)
	n.has.Insert(info.(*kubeframework.NodeInfo))
	return n
}
