package placement

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Member is a pod that holds one of a policy's slots.
type Member struct {
	Pod   *corev1.Pod
	Owner Owner
	// Domain may be Outside or Unplaced.
	Domain int
}

// Survey is a full count of a policy's members, with the pods themselves.
type Survey struct {
	*Census
	// Members are those of every revision, oldest first.
	Members []Member
	Tallies Tallies
}

// Survey counts pods that belong to the policy. The function node returns nil for a node that is gone.
func (p *Policy) Survey(pods []*corev1.Pod, node func(name string) *corev1.Node, workloads Workloads) *Survey {
	s := &Survey{Tallies: Tallies{}}
	for _, pod := range pods {
		if !HoldsSlot(pod) {
			continue
		}
		member := Member{Pod: pod, Owner: OwnerOf(pod), Domain: Unplaced}
		if pod.Spec.NodeName != "" {
			member.Domain = Outside
			if n := node(pod.Spec.NodeName); n != nil {
				member.Domain = p.DomainOf(n)
			}
		}
		s.Members = append(s.Members, member)
		s.Tallies.Add(p, member.Owner, member.Domain, 1)
	}
	slices.SortFunc(s.Members, func(a, b Member) int {
		return cmp.Or(a.Pod.CreationTimestamp.Compare(b.Pod.CreationTimestamp.Time), cmp.Compare(a.Pod.Name, b.Pod.Name))
	})
	s.Census = p.Census(s.Tallies, workloads)
	return s
}

// Counted returns the members that the census counts: those of the newest revisions.
func (s *Survey) Counted() []Member {
	return slices.DeleteFunc(slices.Clone(s.Members), func(m Member) bool { return s.Uncounted.Has(m.Owner) })
}
