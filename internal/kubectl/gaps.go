package kubectl

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubectl/pkg/util/podutils"

	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// countDomains leaves out the fallback domains that have no pod, and ends with the pods in no domain if there are any.
// It returns each count's index among the policy's domains too.
func countDomains(census *placement.Distribution, ready map[int]int) (counts []domainCount, domains []int) {
	for d, domain := range census.Policy.Domains {
		if d < len(census.Policy.Object.Spec.DeployPlacement) || census.Placed[d] > 0 {
			counts, domains = append(counts, newDomainCount(domain.Name, census.Target[d], census.Placed[d], ready[d])), append(domains, d)
		}
	}
	if census.Outside > 0 {
		counts, domains = append(counts, newDomainCount("", 0, census.Outside, ready[placement.Outside])), append(domains, placement.Outside)
	}
	return counts, domains
}

func countReady(members []placement.MatchingPod) map[int]int {
	ready := map[int]int{}
	for _, m := range members {
		if podutils.IsPodReady(m.Pod) {
			ready[m.Domain]++
		}
	}
	return ready
}

// lackOfSlots returns the problem of a size that is beyond a policy's slots, or none.
func lackOfSlots(size, slots int) []string {
	if size <= slots {
		return nil
	}
	return []string{fmt.Sprintf("there is no slot for %s; raise a maxReplicas or a weight", placement.Pods(size-slots))}
}

// lackOfNodes returns the problem of domains that should have pods and have no node, or none.
func lackOfNodes(policy *placement.Policy, target []int, nodes []*corev1.Node) []string {
	empty := slices.DeleteFunc(policy.EmptyDomains(nodes), func(d int) bool { return target[d] == 0 })
	if len(empty) == 0 {
		return nil
	}
	return []string{policy.DescribeEmpty(empty, nodes)}
}

// imagine returns a new pod like another. It has no claims: a new pod of a StatefulSet gets others.
func imagine(like *corev1.Pod, name string) *corev1.Pod {
	like = placement.Unassigned(like)
	pod := &corev1.Pod{Spec: like.Spec}
	pod.Namespace, pod.Labels, pod.Annotations, pod.OwnerReferences = like.Namespace, like.Labels, like.Annotations, like.OwnerReferences
	pod.Name = "imagined." + name
	pod.UID, pod.Spec.NodeName, pod.Spec.ResourceClaims = types.UID(pod.Name), "", nil
	pod.Spec.Volumes = slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil })
	return pod
}

// fitIn tells whether a pod fits in a domain, and says on which node or why not.
func fitIn(ctx context.Context, room *moves.Room, policy *placement.Policy, domain int, pod *corev1.Pod) (bool, string) {
	result, err := room.FindIn(ctx, pod, policy, domain, moves.AnyNode)
	if err != nil {
		return false, err.Error()
	}
	return result.Node != nil, result.String()
}

// schedulersWord returns why the scheduler last refused a pod, without what it says of preemption.
func schedulersWord(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason != corev1.PodReasonSchedulingGated {
			why, _, _ := strings.Cut(c.Message, " preemption: ")
			return fmt.Sprintf("%.400s", strings.TrimSuffix(why, " no new claims to deallocate,"))
		}
	}
	return ""
}

// describeGates says what a pod that has a scheduling gate waits for.
func describeGates(pod *corev1.Pod) string {
	if others := placement.WithoutGate(pod).Spec.SchedulingGates; len(others) > 0 {
		return "the scheduling gate " + others[0].Name + " to be removed"
	}
	return placement.DescribeGate(pod)
}

// whyNotReady says what a bound pod waits for. The node may be nil.
func whyNotReady(pod *corev1.Pod, node *corev1.Node) string {
	if node == nil {
		return "its node is gone"
	}
	if slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	}) {
		return "node " + node.Name + " is not Ready"
	}
	if why := schedulersWord(pod); why != "" {
		return "the cluster behind " + node.Name + " says: " + why
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil {
			return fmt.Sprintf("container %s is waiting (%.80s)", container.Name, cmp.Or(waiting.Reason, "no reason given"))
		}
	}
	if pod.Status.Phase == corev1.PodRunning {
		return "it runs, but is not Ready"
	}
	return "it has not started yet"
}

// whyMissing says why a domain below its target has no more pods. Room may be nil.
func whyMissing(ctx context.Context, room *moves.Room, survey *placement.PodDistribution, domain int) string {
	counted := survey.Counted()
	if len(counted) == 0 {
		return "the pods are not created yet"
	}
	pod := imagine(counted[0].Pod, "next")
	// The pod that waits for the domain is one that is assigned to it, or else one that is assigned nowhere.
	assignedTo := func(d int) int {
		return slices.IndexFunc(counted, func(m placement.MatchingPod) bool {
			return m.Domain == placement.Unplaced && survey.Policy.AssignedDomain(m.Pod) == d
		})
	}
	waiting := assignedTo(domain)
	if waiting < 0 {
		waiting = assignedTo(placement.Unplaced)
	}
	if waiting >= 0 {
		pod = counted[waiting].Pod
	}
	if room != nil {
		if fits, why := fitIn(ctx, room, survey.Policy, domain, pod); !fits {
			return why
		}
	}
	switch {
	case len(pod.Spec.SchedulingGates) > 0:
		return "pods are gated, and wait for " + describeGates(pod)
	case waiting >= 0 && schedulersWord(pod) != "":
		return fmt.Sprintf("%s is pending: %s", pod.Name, schedulersWord(pod))
	case waiting >= 0:
		return fmt.Sprintf("scheduler %s has not tried %s yet", pod.Spec.SchedulerName, pod.Name)
	case survey.Total() < survey.Slots() && survey.UncountedPods > 0:
		return "a rollout is under way"
	case survey.Total() < survey.Slots():
		return "the pods are not created yet"
	}
	return "waits for a surplus pod to move"
}

// whySurplus says what becomes of a domain's surplus.
func whySurplus(planned []move, obstacles []*moves.BlockReason, domain domainCount) string {
	var to []string
	leaving := 0
	for _, m := range planned {
		if m.From == domain.Name {
			leaving++
			if !slices.Contains(to, m.To) {
				to = append(to, m.To)
			}
		}
	}
	_, staying := moves.Summarize(obstacles)
	switch destinations := placement.List(to, strings.Clone); {
	case leaving >= domain.Surplus:
		return "will move to " + destinations
	case leaving > 0:
		return fmt.Sprintf("%d will move to %s; %s", leaving, destinations, staying)
	}
	return staying
}

// move is one eviction, and the domain of the replacement.
type move struct {
	Pod string `json:"pod"`
	// From is empty for a pod that is in no domain.
	From string `json:"from"`
	To   string `json:"to"`
}

func describeMoves(planned []moves.Move, policy *placement.Policy, node func(string) *corev1.Node) []move {
	name := func(nodeName string) string {
		if n := node(nodeName); n != nil && policy.DomainOf(n) != placement.Outside {
			return policy.Domains[policy.DomainOf(n)].Name
		}
		return ""
	}
	described := make([]move, len(planned))
	for i, m := range planned {
		described[i] = move{Pod: m.Pod.Name, From: name(m.Pod.Spec.NodeName), To: name(m.Node)}
	}
	return described
}
