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

// ledger keeps every policy's tallies up to date at a cost that does not depend on the number
// of pods. Placed members come from the scheduler's snapshot, which includes assumed pods;
// waiting ones come from the pod informer. A pod that is in both counts as placed.
//
// The scheduling cycle and informer handlers share it. Exported methods take the lock.
type ledger struct {
	workloads placement.Workloads

	mu       sync.Mutex
	policies *placement.Policies // those that the tallies were counted with
	tallies  map[*placement.Policy]placement.CountsByOwner
	nodes    []nodeEntry // in the snapshot's order
	placed   map[types.UID]int
	waiters  map[types.UID]*waiter
	domains  map[string]nodesByDomain // by Policy.Topology; dropped when nodes or policies change
}

// nodeEntry is a node as it was last counted.
type nodeEntry struct {
	info       fwk.NodeInfo
	generation int64
	// pods are all of the node's, and members those among them that count, in the same order.
	pods    []fwk.PodInfo
	members []placedMember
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

type placedMember struct {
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
	// has spares Filter the labels of a node that is the snapshot's own, and no clone.
	has sets.Set[fwk.NodeInfo]
	// lastFit is where the probe looks first. Only the scheduling cycle uses it.
	lastFit int
}

func newLedger(workloads placement.Workloads) *ledger {
	return &ledger{
		workloads: workloads,
		policies:  placement.NewPolicies(),
		tallies:   map[*placement.Policy]placement.CountsByOwner{},
		placed:    map[types.UID]int{},
		waiters:   map[types.UID]*waiter{},
		domains:   map[string]nodesByDomain{},
	}
}

// Sync brings the tallies in line with a snapshot's nodes, recounting only those that changed.
func (l *ledger) Sync(policies *placement.Policies, infos []fwk.NodeInfo) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var changed sets.Set[string]
	if policies != l.policies {
		changed = policies.ChangedNamespaces(l.policies)
		l.policies = policies
		clear(l.domains)
		l.rejoinWaiters(changed)
	}
	for i, info := range infos {
		if len(infos) != len(l.nodes) || l.nodes[i].info != info {
			l.replaceNodes(infos)
		}
		entry := &l.nodes[i]
		if rejoin := hasPodIn(info, changed); rejoin || !entry.current() {
			l.recount(entry, rejoin)
		}
	}
	if len(infos) == 0 {
		l.replaceNodes(nil)
	}
}

// CensusFor returns the census for a pod that Enroll has seen, and the nodes of its policy's domains.
func (l *ledger) CensusFor(pod *corev1.Pod, policy *placement.Policy) (*placement.Distribution, nodesByDomain) {
	l.mu.Lock()
	defer l.mu.Unlock()
	domains := l.domains[policy.Topology()]
	if domains == nil {
		domains = l.groupNodes(policy)
		l.domains[policy.Topology()] = domains
	}
	return policy.DistributionFor(pod, l.tallies[policy], l.workloads), domains
}

func hasPodIn(info fwk.NodeInfo, namespaces sets.Set[string]) bool {
	return len(namespaces) > 0 &&
		slices.ContainsFunc(info.GetPods(), func(p fwk.PodInfo) bool { return namespaces.Has(p.GetPod().Namespace) })
}

// replaceNodes follows the snapshot after nodes came or went. A node keeps its NodeInfo for life.
func (l *ledger) replaceNodes(infos []fwk.NodeInfo) {
	gone := make(map[fwk.NodeInfo]nodeEntry, len(l.nodes))
	for _, entry := range l.nodes {
		gone[entry.info] = entry
	}
	l.nodes = make([]nodeEntry, len(infos))
	for i, info := range infos {
		l.nodes[i] = gone[info]
		l.nodes[i].info = info
		delete(gone, info)
	}
	for _, entry := range gone {
		l.countPlaced(entry.members, -1)
	}
	clear(l.domains)
}

// recount starts at the first pod that differs, unless all may have another policy or domain. Mostly one has been appended.
func (l *ledger) recount(entry *nodeEntry, all bool) {
	node, pods := entry.info.Node(), entry.info.GetPods()
	if entry.node != nil && entry.node != node && !maps.Equal(entry.node.Labels, node.Labels) {
		clear(l.domains)
		all = true
	}
	same := 0
	for !all && same < min(len(pods), len(entry.pods)) && pods[same] == entry.pods[same] {
		same++
	}
	kept := len(entry.members)
	for kept > 0 && entry.members[kept-1].index >= same {
		kept--
	}
	var fresh []placedMember
	for i := same; i < len(pods); i++ {
		pod := pods[i].GetPod()
		if policy, _ := l.policies.Of(pod); policy != nil && placement.HoldsSlot(pod) {
			fresh = append(fresh, placedMember{i, pod.UID, policy, placement.OwnerOf(pod), policy.DomainOf(node)})
		}
	}
	// Adding first spares the tallies of the pods that stay from being dropped and made again.
	l.countPlaced(fresh, 1)
	l.countPlaced(entry.members[kept:], -1)
	entry.members, entry.pods = slices.Replace(entry.members, kept, len(entry.members), fresh...), slices.Replace(entry.pods, same, len(entry.pods), pods[same:]...)
	entry.node, entry.generation = node, entry.info.GetGeneration()
	entry.unconfirmed = len(pods) > 0 && !slices.ContainsFunc(pods[len(pods)-1].GetPod().Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionTrue
	})
}

func (l *ledger) countPlaced(members []placedMember, delta int) {
	for _, m := range members {
		l.count(m.policy, m.owner, m.domain, delta)
		l.placed[m.uid] += delta
		if l.placed[m.uid] == 0 {
			delete(l.placed, m.uid)
		}
		if w := l.waiters[m.uid]; w != nil {
			l.recountWaiter(w)
		}
	}
}

func (l *ledger) count(policy *placement.Policy, owner placement.Owner, domain, delta int) {
	tallies := l.tallies[policy]
	if tallies == nil {
		tallies = placement.CountsByOwner{}
		l.tallies[policy] = tallies
	}
	tallies.Add(policy, owner, domain, delta)
	if len(tallies) == 0 {
		delete(l.tallies, policy)
	}
}

func (l *ledger) groupNodes(policy *placement.Policy) nodesByDomain {
	domains := nodesByDomain{}
	for _, entry := range l.nodes {
		d := policy.DomainOf(entry.node)
		if domains[d] == nil {
			domains[d] = &domainNodes{names: sets.New[string](), has: sets.New[fwk.NodeInfo]()}
		}
		domains[d].infos = append(domains[d].infos, entry.info)
		domains[d].names.Insert(entry.node.Name)
		domains[d].has.Insert(entry.info)
	}
	return domains
}
