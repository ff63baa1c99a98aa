package kubectl

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/source"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins/topologypolicy"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// blockedGroup has pods that their policy wants elsewhere, but that the descheduler cannot move now, such as for lack of free capacity.
type blockedGroup struct {
	// The name is that of the policy, if its workloads share the slots.
	workloadName
	Pods   int    `json:"pods"`
	Reason string `json:"reason"`
}

// forecastEvacuation runs the controller's review and the descheduler's planner as if an evacuation were stored.
func forecastEvacuation(ctx context.Context, s *source.Source, object *v1alpha1.TopologyEvacuation) (r evacuationResult, _ error) {
	c, err := s.Whole(ctx)
	if err != nil {
		return r, err
	}
	if !c.SeesAllNamespaces() {
		s.Note("You may not read all namespaces, so some pods are not counted.")
	}
	e, policies, pods := placement.CompileEvacuation(object), c.PoliciesAfter(source.Objects{Evacuations: []*v1alpha1.TopologyEvacuation{object}}), c.Pods(s.Namespace)
	groups := groupPods(policies, pods, c)
	review := placement.EvacuationReview{Policies: policies, Sources: c, Nodes: c.Nodes(), Now: s.Now(), PodsOf: func(k placement.Key) []*corev1.Pod {
		return cmp.Or(groups.byKey[k], &placement.Group{}).Pods
	}}
	statusOf := func(pods []*corev1.Pod) v1alpha1.TopologyEvacuationStatus {
		byNode := map[string][]*corev1.Pod{}
		for _, pod := range pods {
			byNode[pod.Spec.NodeName] = append(byNode[pod.Spec.NodeName], pod)
		}
		review.PodsOn = func(node string) []*corev1.Pod { return byNode[node] }
		return review.Status(e, v1alpha1.TopologyEvacuationStatus{})
	}
	r.Status = new(statusOf(pods))
	sim := s.NewSimulation(c)
	if sim == nil {
		return r, nil
	}
	isThere := func(pod *corev1.Pod) bool {
		node := c.Node(pod.Spec.NodeName)
		return node != nil && e.Nodes.Matches(node)
	}
	for _, policy := range policies.All() {
		for _, group := range groups.of(policy) {
			left := len(slices.DeleteFunc(slices.Clone(group.Pods), func(pod *corev1.Pod) bool { return !isThere(pod) }))
			if left == 0 || policy.Err != nil {
				continue
			}
			planner := &topologypolicy.Planner{PodDistribution: group.Policy.PodDistribution(group.Pods, c.Node, c), Sources: c, Simulation: sim}
			planned, blocked := s.Forecast(ctx, c, planner, group.Pods)
			r.Moves = append(r.Moves, describeMoves(planned, group.Policy, c)...)
			for _, m := range planned {
				if isThere(m.Pod) {
					left--
				}
			}
			if left > 0 {
				left -= int(statusOf(group.Pods).Staying) // The status has the reasons for those.
			}
			if left > 0 {
				r.Blocked = append(r.Blocked, newBlockedGroup(group.Policy, left, blocked))
			}
		}
	}
	return r, nil
}

func newBlockedGroup(policy *placement.Policy, pods int, blocked []*moves.BlockReason) blockedGroup {
	name := workloadName{policy.Namespace(), "policy " + policy.Name()}
	if policy.Key().IsPart {
		name = nameOfWorkload(policy.Key())
	}
	_, why := moves.Summarize(blocked)
	return blockedGroup{name, pods, cmp.Or(why, "the descheduler would not move them yet")}
}
