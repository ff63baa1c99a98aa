package topologyscheduling

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// nodesInside returns the nodes of a domain that a pod should go to. PodTopologySpread counts a pod's siblings in all domains together,
// so a pod that has spread constraints is sent to the part of its domain that has the fewest of them, among the parts that can take it.
// By host name that makes no difference, because no two domains share a node.
func (pl *TopologyScheduling) nodesInside(ctx context.Context, a *attempt, domain int, probe *probe) *domainNodes {
	policy := a.distribution.Policy
	key := policy.SpreadKey(a.pod)
	// A soft constraint is one preference among the pod's others, so it is enforced only where slots are by workload.
	isHard := func(c corev1.TopologySpreadConstraint) bool {
		return c.TopologyKey == key && c.WhenUnsatisfiable == corev1.DoNotSchedule
	}
	if key != "" && key != corev1.LabelHostname && (policy.CountsByWorkload() || slices.ContainsFunc(a.pod.Spec.TopologySpreadConstraints, isHard)) {
		for _, nodes := range pl.pods.Subdomains(a, domain, key) {
			if probe.fits(ctx, nodes) {
				return nodes
			}
		}
	}
	return a.domains[domain]
}

// Subdomains groups a domain's nodes by a label. Those with the fewest pods of the attempt's revision come first:
// the fewest within the domain, and then the fewest in all domains.
func (c *podCache) Subdomains(a *attempt, domain int, key string) []*domainNodes {
	c.mu.Lock()
	defer c.mu.Unlock()
	nodes := a.domains[domain]
	if nodes.subdomains[key] == nil {
		byValue := map[string]*domainNodes{}
		for _, info := range nodes.infos {
			if value, labelled := info.Node().Labels[key]; labelled {
				byValue[value] = byValue[value].with(info)
			}
		}
		nodes.subdomains[key] = byValue
	}
	owner, inDomain, inAll := placement.OwnerOf(a.pod), map[string]int{}, map[string]int{}
	for entry := range c.nodes.Nodes() {
		for _, m := range entry.Data {
			if m.policy == a.distribution.Policy && m.owner == owner {
				value := entry.Node.Labels[key]
				inAll[value]++
				if m.domain == domain {
					inDomain[value]++
				}
			}
		}
	}
	var ordered []*domainNodes
	for _, value := range slices.SortedFunc(maps.Keys(nodes.subdomains[key]), func(x, y string) int {
		return cmp.Or(cmp.Compare(inDomain[x], inDomain[y]), cmp.Compare(inAll[x], inAll[y]), bytes.Compare(hashOf(owner, x), hashOf(owner, y)))
	}) {
		ordered = append(ordered, nodes.subdomains[key][value])
	}
	return ordered
}

// hashOf breaks the last ties differently for each workload, so that their first pods do not all go to one zone.
func hashOf(owner placement.Owner, value string) []byte {
	hash := sha256.Sum256([]byte(owner.Name + "/" + value))
	return hash[:]
}
