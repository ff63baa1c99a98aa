package batch

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
)

// NextPods returns a group's waiting members, starting with those that make up its minimum: the most important,
// with enough of each task. If its queue's capability has too little left for those, smaller ones of the same priority come first.
func (r *Index) NextPods(g *Group) []*corev1.Pod {
	waiting, need, q := g.Pods(Waiting), g.Need(), r.QueueOf(g)
	if need == 0 || need >= len(waiting) {
		return waiting
	}
	pods := g.minimumFirst(waiting)
	if q == nil || q.partOfCapability(g.requestOf(pods[:need]), q.Allocated) <= 1 {
		return pods
	}
	size := func(pod *corev1.Pod) float64 { return q.partOfCapability(g.members[pod.UID].request, nil) }
	slices.SortStableFunc(waiting, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(corehelpers.PodPriority(b), corehelpers.PodPriority(a)), cmp.Compare(size(a), size(b)))
	})
	return g.minimumFirst(waiting)
}

// partOfCapability returns how full the capability would be with a request beside what is held, in the fullest resource of the request.
func (q *Queue) partOfCapability(request, held Resources) (part float64) {
	for name, limit := range q.capability {
		if request[name] > 0 {
			part = max(part, float64(held[name]+request[name])/float64(limit))
		}
	}
	return part
}

// nextRequest returns what placing a waiting pod commits the group to: the pod, or all that the gang needs.
// Without a pod, it takes the first.
func (r *Index) nextRequest(g *Group, pod *corev1.Pod) Resources {
	switch need := g.Need(); {
	case pod != nil && (need <= 1 || g.PartlyAssumed()):
		return Request(pod)
	case need >= g.Count(Waiting):
		return g.Wanted
	default:
		return g.requestOf(r.NextPods(g)[:need])
	}
}

func (g *Group) requestOf(members []*corev1.Pod) Resources {
	total := Resources{}
	for _, pod := range members {
		total.Add(g.members[pod.UID].request, 1)
	}
	return total
}
