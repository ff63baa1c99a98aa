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
	// nodeUnknown tells that it is bound to a node which is gone, or has not reached the cache yet.
	nodeUnknown bool
}

// goesByAssignment tells whether only its assignment can say which slot a member holds.
func (m MatchingPod) goesByAssignment() bool {
	return (m.Domain == Unplaced || m.nodeUnknown) && IsAssigned(m.Pod)
}

// PodDistribution is a full count of a policy's members, with the pods themselves.
type PodDistribution struct {
	*Distribution
	// Pods are those of every revision, oldest first.
	Pods          []MatchingPod
	CountsByOwner CountsByOwner
}

// PodDistribution counts pods that belong to the policy. The function node returns nil for a node that is gone.
func (p *Policy) PodDistribution(pods []*corev1.Pod, node func(name string) *corev1.Node, workloads Workloads) *PodDistribution {
	s := &PodDistribution{CountsByOwner: CountsByOwner{}}
	for _, pod := range pods {
		if !HoldsSlot(pod) {
			continue
		}
		member := MatchingPod{Pod: pod, Owner: OwnerOf(pod), Domain: Unplaced}
		if pod.Spec.NodeName != "" {
			member.Domain = Outside
			if n := node(pod.Spec.NodeName); n != nil {
				member.Domain = p.DomainOf(n)
			} else {
				member.nodeUnknown = true
			}
		}
		s.Pods = append(s.Pods, member)
		s.CountsByOwner.Add(p, member.Owner, member.Domain, 1)
	}
	slices.SortFunc(s.Pods, func(a, b MatchingPod) int {
		return cmp.Or(a.Pod.CreationTimestamp.Compare(b.Pod.CreationTimestamp.Time), cmp.Compare(a.Pod.Name, b.Pod.Name))
	})
	s.Distribution = p.Distribution(s.CountsByOwner, workloads)
	return s
}

// WithAssignments returns the survey with each assigned pod in its domain, if it has no node yet or one that is not known.
// Whoever places or orders pods must count so, since those slots are taken. Status does not, since the pods do not run.
func (s *PodDistribution) WithAssignments(workloads Workloads) *PodDistribution {
	if !slices.ContainsFunc(s.Pods, MatchingPod.goesByAssignment) {
		return s
	}
	assigned := &PodDistribution{Pods: slices.Clone(s.Pods), CountsByOwner: CountsByOwner{}}
	for i := range assigned.Pods {
		m := &assigned.Pods[i]
		if m.goesByAssignment() {
			m.Domain = s.Policy.AssignedDomain(m.Pod)
		}
		assigned.CountsByOwner.Add(s.Policy, m.Owner, m.Domain, 1)
	}
	assigned.Distribution = s.Policy.Distribution(assigned.CountsByOwner, workloads)
	return assigned
}

// Counted returns the members that the census counts: those of the newest revisions.
func (s *PodDistribution) Counted() []MatchingPod {
	return slices.DeleteFunc(slices.Clone(s.Pods), func(m MatchingPod) bool { return s.Uncounted.Has(m.Owner) })
}

// SlotsOf gives some members the first slots of their domains, in the order in which they would outlast a scale-in.
// It goes by the deletion costs that they should have, so the answer is the same before and after those are written.
// A StatefulSet's pod that is where its ordinal belongs comes first, so that scale-in will keep the shape.
func (s *PodDistribution) SlotsOf(members []MatchingPod, workloads Workloads) map[*corev1.Pod]Slot {
	costs := s.Costs()
	type standing struct{ astray, ordinal, cost int }
	standings := map[*corev1.Pod]standing{}
	for _, m := range members {
		st := standing{cost: costs[m.Pod]}
		if ordinal, ok := Ordinal(m.Pod, workloads); ok {
			st.ordinal = ordinal
			if s.Policy.DomainAt(ordinal) != m.Domain {
				st.astray = 1
			}
		}
		standings[m.Pod] = st
	}
	slots, next := map[*corev1.Pod]Slot{}, map[int]int{}
	for _, m := range slices.SortedStableFunc(slices.Values(members), func(x, y MatchingPod) int {
		a, b := standings[x.Pod], standings[y.Pod]
		return cmp.Or(cmp.Compare(a.astray, b.astray), cmp.Compare(a.ordinal, b.ordinal), cmp.Compare(b.cost, a.cost))
	}) {
		slots[m.Pod] = Slot{Domain: m.Domain, Index: next[m.Domain]}
		next[m.Domain]++
	}
	return slots
}

// Costs returns the deletion cost that each member will have once the controller has caught up.
func (s *PodDistribution) Costs() map[*corev1.Pod]int {
	costs := make(map[*corev1.Pod]int, len(s.Pods))
	for _, m := range s.Pods {
		costs[m.Pod], _ = DeletionCost(m.Pod)
	}
	if s.Policy.Object.Spec.ScaleIn != v1alpha1.ScaleInUnmanaged {
		for _, change := range s.CostChanges() {
			costs[change.Pod] = change.Cost
		}
	}
	return costs
}
