package topologypolicy

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// policyPass is one set of slots during one pass: those of a policy, or of one of its workloads. It is also their [moves.Store].
type policyPass struct {
	*Plugin
	distribution *placement.PodDistribution
	// byController groups the pods of the distribution.
	byController map[types.UID][]*corev1.Pod
	// passOf says, for policies that count by workload, which pass follows a controller's record.
	// The policy itself follows those of the controllers that have no pod under it.
	passOf  map[types.UID]*placement.Policy
	planner *Planner // set by rebalance
}

// countPods returns a pass for each policy of the namespaces to count, and for each workload of those that count by workload.
func (pl *Plugin) countPods(policies *placement.Policies) []*policyPass {
	matching, passOf := map[*placement.Policy][]*corev1.Pod{}, map[types.UID]*placement.Policy{}
	chosen := pl.namespacesToCount(policies)
	for _, pod := range pl.podsIn(chosen) {
		policy, _ := policies.Of(pod)
		if policy == nil || !pl.args.Namespaces.Has(pod.Namespace) {
			continue
		}
		if pl.Stays(pod) {
			matching[policy] = append(matching[policy], pod)
		} else if placement.HoldsSlot(pod) {
			pl.countAgain(pod.Namespace) // We have evicted it. If that was a dry run, no change will follow.
		}
		// A workload of one pod may have none but the one that is moving.
		if policy.Key().IsPart && placement.IsReleased(pod) {
			passOf[moves.ReplicaSetOf(pod)] = policy
		} else if policy.Key().IsPart {
			passOf[moves.ControllerOf(pod)] = policy
		}
	}
	all := policies.All()
	pl.Store.keepOnly(all)
	parts := sets.New(slices.Collect(maps.Values(passOf))...).Union(sets.KeySet(matching)).Delete(all...).UnsortedList()
	slices.SortFunc(parts, func(a, b *placement.Policy) int {
		return cmp.Or(cmp.Compare(a.Namespace(), b.Namespace()), cmp.Compare(a.Key().Workload.Name, b.Key().Workload.Name))
	})
	var passes []*policyPass
	for _, policy := range slices.Concat(all, parts) {
		if policy.Err == nil && (policy.Namespace() == "" || (chosen.has(policy.Namespace()) && pl.args.Namespaces.Has(policy.Namespace()))) {
			passes = append(passes, &policyPass{
				Plugin: pl, distribution: policy.PodDistribution(matching[policy], pl.Node, pl.Placement), byController: moves.ByController(matching[policy]), passOf: passOf,
			})
		}
	}
	return passes
}

// records returns those of the policy's records that this pass follows.
func (c *policyPass) records() []v1alpha1.WorkloadMoves {
	policy := c.distribution.Policy
	var own []v1alpha1.WorkloadMoves
	for _, record := range c.Store.of(policy) {
		owner := c.passOf[record.UID]
		if owner == nil || owner.Root() != policy.Root() {
			owner = policy.Root()
		}
		if owner == policy && c.args.Namespaces.Has(c.namespaceOf(record)) {
			own = append(own, record)
		}
	}
	return own
}

func (c *policyPass) namespaceOf(record v1alpha1.WorkloadMoves) string {
	return cmp.Or(record.Namespace, c.distribution.Policy.Namespace())
}

// reference returns the object that gets the events. Under a cluster policy that is the workload, where its owner can see them.
func (c *policyPass) reference() corev1.ObjectReference {
	policy, kind := c.distribution.Policy, "TopologySchedulingPolicy"
	if policy.IsCluster() {
		if len(c.distribution.Pods) > 0 {
			return c.Placement.WorkloadReference(c.distribution.Pods[0].Pod)
		}
		kind = "ClusterTopologySchedulingPolicy"
	}
	object := policy.Object
	return corev1.ObjectReference{
		APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: kind, Namespace: object.Namespace, Name: object.Name, UID: object.UID, ResourceVersion: object.ResourceVersion,
	}
}

// subject starts an event's note with what the object that gets it does not show: the cluster policy, or the workload.
func (c *policyPass) subject() string {
	switch k := c.distribution.Policy.Key(); {
	case k.Cluster:
		return "cluster policy " + k.Name + ": "
	case k.IsPart:
		return k.Workload.String() + ": "
	}
	return ""
}
