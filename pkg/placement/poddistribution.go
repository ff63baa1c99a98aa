package placement

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// MatchingPod is a pod that holds one of a policy's slots.
type MatchingPod struct {
	Pod   *corev1.Pod
	Owner Owner
	// Domain may be Outside or Unplaced.
	Domain int
	// nodeUnknown is true if the pod is bound to a node that was deleted, or is not in the cache yet.
	nodeUnknown bool
	// subdomain is the value of SpreadKey on the pod's node, if the pod has such a key and a known node.
	subdomain *string
}

// countsByAssignment tells whether the pod is assigned and has no known node, so that only its assignment gives its domain.
func (m MatchingPod) countsByAssignment() bool {
	return (m.Domain == Unplaced || m.nodeUnknown) && IsAssigned(m.Pod)
}

// HoldsSlot is false for pods that are terminating, finished or released.
func HoldsSlot(pod *corev1.Pod) bool { return IsActive(pod) && !IsReleased(pod) }

// IsReleased tells whether a pod has been taken from its ReplicaSet for a surge. Its replacement holds its slot.
// The label alone does not count, because it may have been copied into a pod template.
func IsReleased(pod *corev1.Pod) bool {
	_, marked := pod.Labels[v1alpha1.ReleasedLabel]
	return marked && (controllerKind(pod) == KindDeployment || controllerKind(pod) == "")
}

// IsActive is false for pods that are terminating or finished.
func IsActive(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

// IsUnschedulable tells whether a scheduler has tried a pod and found no node.
func IsUnschedulable(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
	})
}

// PodDistribution is a Distribution together with the matching pods that it was computed from.
type PodDistribution struct {
	*Distribution
	// Pods has the pods of every revision, oldest first.
	Pods          []MatchingPod
	CountsByOwner CountsByOwner
}

// PodDistribution counts pods that belong to the policy. The function node returns nil for an unknown node.
func (p *Policy) PodDistribution(pods []*corev1.Pod, node func(name string) *corev1.Node, workloads Workloads) *PodDistribution {
	dist := &PodDistribution{CountsByOwner: CountsByOwner{}}
	for _, pod := range pods {
		if !HoldsSlot(pod) {
			continue
		}
		m := MatchingPod{Pod: pod, Owner: OwnerOf(pod), Domain: Unplaced}
		if pod.Spec.NodeName != "" {
			m.Domain = Outside
			if n := node(pod.Spec.NodeName); n != nil {
				m.Domain = p.DomainOf(n)
				if key := p.SpreadKey(pod); key != "" {
					m.subdomain = new(n.Labels[key])
				}
			} else {
				m.nodeUnknown = true
			}
		}
		dist.Pods = append(dist.Pods, m)
		dist.CountsByOwner.Add(p, m.Owner, m.Domain, 1)
	}
	slices.SortFunc(dist.Pods, func(a, b MatchingPod) int {
		return cmp.Or(a.Pod.CreationTimestamp.Compare(b.Pod.CreationTimestamp.Time), cmp.Compare(a.Pod.Name, b.Pod.Name))
	})
	dist.Distribution = p.Distribution(dist.CountsByOwner, workloads)
	return dist
}

// WithAssignments returns a distribution in which each assigned pod without a known node counts in its assigned domain.
// Use it to place or order pods, because those slots are taken. The policy's status does not, because those pods do not run.
func (dist *PodDistribution) WithAssignments(workloads Workloads) *PodDistribution {
	if !slices.ContainsFunc(dist.Pods, MatchingPod.countsByAssignment) {
		return dist
	}
	assigned := &PodDistribution{Pods: slices.Clone(dist.Pods), CountsByOwner: CountsByOwner{}}
	for i := range assigned.Pods {
		m := &assigned.Pods[i]
		if m.countsByAssignment() {
			m.Domain = dist.Policy.AssignedDomain(m.Pod)
		}
		assigned.CountsByOwner.Add(dist.Policy, m.Owner, m.Domain, 1)
	}
	assigned.Distribution = dist.Policy.Distribution(assigned.CountsByOwner, workloads)
	return assigned
}

// Counted returns the pods that the Distribution counts: those of the newest revisions.
func (dist *PodDistribution) Counted() []MatchingPod {
	return slices.DeleteFunc(slices.Clone(dist.Pods), func(m MatchingPod) bool { return dist.Uncounted.Has(m.Owner) })
}

// SlotsOf gives the pods the first slots of their domains, starting with the pod that a scale-in would delete last.
// It uses the deletion costs that they should have, so the result is the same before and after those are written.
// A StatefulSet's pod that is in the domain of its ordinal comes first, so that a scale-in keeps the distribution.
func (dist *PodDistribution) SlotsOf(pods []MatchingPod, workloads Workloads) map[*corev1.Pod]Slot {
	costs := dist.desiredCosts()
	type sortKey struct{ wrongDomain, ordinal, cost int }
	keys := map[*corev1.Pod]sortKey{}
	for _, m := range pods {
		key := sortKey{cost: costs[m.Pod]}
		if ordinal, ok := Ordinal(m.Pod, workloads); ok {
			key.ordinal = ordinal
			if dist.Policy.DomainAt(ordinal) != m.Domain {
				key.wrongDomain = 1
			}
		}
		keys[m.Pod] = key
	}
	slots, next := map[*corev1.Pod]Slot{}, map[int]int{}
	for _, m := range slices.SortedStableFunc(slices.Values(pods), func(x, y MatchingPod) int {
		a, b := keys[x.Pod], keys[y.Pod]
		return cmp.Or(cmp.Compare(a.wrongDomain, b.wrongDomain), cmp.Compare(a.ordinal, b.ordinal), cmp.Compare(b.cost, a.cost))
	}) {
		slots[m.Pod] = Slot{Domain: m.Domain, Index: next[m.Domain]}
		next[m.Domain]++
	}
	return slots
}

// desiredCosts returns the deletion cost that each pod will have once the controller has caught up.
func (dist *PodDistribution) desiredCosts() map[*corev1.Pod]int {
	costs := make(map[*corev1.Pod]int, len(dist.Pods))
	for _, m := range dist.Pods {
		costs[m.Pod], _ = DeletionCost(m.Pod)
	}
	if dist.Policy.Object.Spec.ScaleIn != v1alpha1.ScaleInUnmanaged {
		for _, change := range dist.CostChanges() {
			costs[change.Pod] = change.Cost
		}
	}
	return costs
}
