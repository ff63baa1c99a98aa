package topologyscheduling

import (
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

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
	nodes    []nodeEntry // in the snapshot's order
	placed   map[types.UID]int
	waiting  map[types.UID]*waitingPod
	domains  map[string]nodesByDomain // by Policy.Topology; dropped when nodes or policies change
}

// nodeEntry is a node as it was last counted.
type nodeEntry struct {
	info       fwk.NodeInfo
	generation int64
	// pods are all of the node's, and matching has those of them that count, in the same order.
	pods     []fwk.PodInfo
	matching []placedPod
	// unconfirmed tells that the last pod may be only assumed.
	unconfirmed bool
	node        *corev1.Node
}

// current tells whether neither the node nor its pods have changed. The generation alone is not enough:
// Snapshot.AssumePod appends a pod and puts the generation back, and ForgetPod can then make way for another.
// It runs for every node in every cycle, so it reads a node's last pod only if that can have happened.
func (e *nodeEntry) current() bool {
	pods := e.info.GetPods()
	return e.node != nil && e.generation == e.info.GetGeneration() && len(pods) == len(e.pods) &&
		(!e.unconfirmed || pods[len(pods)-1] == e.pods[len(pods)-1])
}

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
	// has saves Filter a look at the labels of a node that is the snapshot's own, and no clone.
	has sets.Set[fwk.NodeInfo]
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
	var changed sets.Set[string]
	if policies != c.policies {
		changed = policies.ChangedNamespaces(c.policies)
		c.policies = policies
		clear(c.domains)
		c.rematchWaiting(changed)
	}
	for i, info := range infos {
		if len(infos) != len(c.nodes) || c.nodes[i].info != info {
			c.replaceNodes(infos)
		}
		entry := &c.nodes[i]
		if rematch := hasPodIn(info, changed); rematch || !entry.current() {
			c.recount(entry, rematch)
		}
	}
	if len(infos) == 0 {
		c.replaceNodes(nil)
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

func hasPodIn(info fwk.NodeInfo, namespaces sets.Set[string]) bool {
	return len(namespaces) > 0 &&
		slices.ContainsFunc(info.GetPods(), func(p fwk.PodInfo) bool { return namespaces.Has(p.GetPod().Namespace) })
}

// replaceNodes follows the snapshot after nodes came or went. A node keeps its NodeInfo for life.
func (c *podCache) replaceNodes(infos []fwk.NodeInfo) {
	gone := make(map[fwk.NodeInfo]nodeEntry, len(c.nodes))
	for _, entry := range c.nodes {
		gone[entry.info] = entry
	}
	c.nodes = make([]nodeEntry, len(infos))
	for i, info := range infos {
		c.nodes[i] = gone[info]
		c.nodes[i].info = info
		delete(gone, info)
	}
	for _, entry := range gone {
		c.countPlaced(entry.matching, -1)
	}
	clear(c.domains)
}

// recount starts at the first pod that differs, unless all may have another policy or domain. Mostly one has been appended.
func (c *podCache) recount(entry *nodeEntry, all bool) {
	node, pods := entry.info.Node(), entry.info.GetPods()
	if entry.node != nil && entry.node != node && !maps.Equal(entry.node.Labels, node.Labels) {
		clear(c.domains)
		all = true
	}
	same := 0
	for !all && same < min(len(pods), len(entry.pods)) && pods[same] == entry.pods[same] {
		same++
	}
	kept := len(entry.matching)
	for kept > 0 && entry.matching[kept-1].index >= same {
		kept--
	}
	var fresh []placedPod
	for i := same; i < len(pods); i++ {
		pod := pods[i].GetPod()
		if policy, _ := c.policies.Of(pod); policy != nil && placement.HoldsSlot(pod) {
			fresh = append(fresh, placedPod{i, pod.UID, policy, placement.OwnerOf(pod), policy.DomainOf(node)})
		}
	}
	// Adding first keeps the counts of the pods that stay from being dropped and made again.
	c.countPlaced(fresh, 1)
	c.countPlaced(entry.matching[kept:], -1)
	entry.matching, entry.pods = slices.Replace(entry.matching, kept, len(entry.matching), fresh...), slices.Replace(entry.pods, same, len(entry.pods), pods[same:]...)
	entry.node, entry.generation = node, entry.info.GetGeneration()
	entry.unconfirmed = len(pods) > 0 && !slices.ContainsFunc(pods[len(pods)-1].GetPod().Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionTrue
	})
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
	for _, entry := range c.nodes {
		d := policy.DomainOf(entry.node)
		domains[d] = domains[d].with(entry.info)
	}
	return domains
}

// with adds a node. On nil it starts a new group.
func (n *domainNodes) with(info fwk.NodeInfo) *domainNodes {
	if n == nil {
		n = &domainNodes{names: sets.New[string](), has: sets.New[fwk.NodeInfo](), subdomains: map[string]map[string]*domainNodes{}}
	}
	n.infos = append(n.infos, info)
	n.names.Insert(info.Node().Name)
	n.has.Insert(info)
	return n
}
