package placement

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// EvacuationReview tells what becomes of the pods on an evacuation's nodes. The policies must have been compiled with the evacuation.
type EvacuationReview struct {
	Policies *Policies
	Sources  Sources
	Nodes    []*corev1.Node
	// PodsOf returns at least the pods of a key, and PodsOn those of a node.
	PodsOf func(Key) []*corev1.Pod
	PodsOn func(node string) []*corev1.Pod
	Now    time.Time
}

// stopTime is how long past its grace period a terminating pod is waited for. On a dead node it never goes.
const stopTime = 30 * time.Second

// Status returns an evacuation's new status.
func (r EvacuationReview) Status(e Evacuation, previous v1alpha1.TopologyEvacuationStatus) v1alpha1.TopologyEvacuationStatus {
	status := v1alpha1.TopologyEvacuationStatus{ObservedGeneration: e.Object.Generation, Conditions: slices.Clone(previous.Conditions)}
	if e.IsInForce(r.Now) {
		r.count(e, &status)
	}
	// An autoscaler removes the nodes once they are empty. That is not the same as a selector with a typo.
	if selector := e.Nodes.String(); status.Nodes > 0 || previous.MatchedSelector == selector {
		status.MatchedSelector = selector
	}

	c := metav1.Condition{Type: v1alpha1.ConditionEvacuated, Status: metav1.ConditionFalse, ObservedGeneration: e.Object.Generation, LastTransitionTime: metav1.NewTime(r.Now)}
	switch {
	case e.Err != nil:
		c.Reason, c.Message = v1alpha1.ReasonInvalid, e.Err.Error()
	case !e.IsInForce(r.Now):
		c.Reason, c.Message = v1alpha1.ReasonEnded, "the evacuation has ended, and can be deleted"
	case status.Nodes == 0 && status.MatchedSelector == "":
		c.Reason, c.Message = v1alpha1.ReasonNoNodes, "no node matches the selector"
	case int(status.Nodes) == len(r.Nodes) || (status.Staying > 0 && !r.hasOpenNode(e)):
		c.Reason, c.Message = v1alpha1.ReasonEveryNode, "every node that takes ordinary pods is evacuated, so no pod moves: add another"
	case status.Leaving > 0:
		c.Reason, c.Message = v1alpha1.ReasonLeaving, "yet to leave: "+Pods(int(status.Leaving))
	case status.Staying > 0:
		c.Status, c.Reason, c.Message = metav1.ConditionTrue, v1alpha1.ReasonSomeStay, "every pod that can leave has left"
	default:
		c.Status, c.Reason, c.Message = metav1.ConditionTrue, v1alpha1.ReasonComplete, "no pod of any policy is on the nodes"
	}
	if status.Staying > 0 {
		c.Message += "; staying: " + Pods(int(status.Staying)) + ", see status.workloads"
	}
	if status.WithoutPolicy > 0 {
		c.Message += "; without a policy, and so not moved: " + Pods(int(status.WithoutPolicy))
	}
	meta.SetStatusCondition(&status.Conditions, c)
	return status
}

// hasOpenNode tells whether some node without a lasting taint is left by an evacuation and the others in force.
func (r EvacuationReview) hasOpenNode(own Evacuation) bool {
	ordinary := constraintsOf(&corev1.Pod{})
	return slices.ContainsFunc(r.Nodes, func(node *corev1.Node) bool {
		return ordinary.accept(node) && !own.Nodes.Matches(node) &&
			!slices.ContainsFunc(r.Policies.Evacuations, func(e Evacuation) bool { return e.IsInForce(r.Now) && e.Nodes.Matches(node) })
	})
}

const whyPinned = "their volumes or their own node selector keep them there"

func causeOf(pod *corev1.Pod, policy *Policy, reason, why string) v1alpha1.WorkloadCause {
	return v1alpha1.WorkloadCause{Namespace: pod.Namespace, Name: WorkloadOf(pod).String(), Reason: reason, Message: "policy " + policy.Name() + ": " + why}
}

// pinningPolicy returns the cluster policy that ignores a pod only because all the nodes that it accepts are evacuated, or nil.
func (r EvacuationReview) pinningPolicy(pod *corev1.Pod, node *corev1.Node) *Policy {
	matching := r.Policies.Matching(pod)
	if len(matching) > 0 && matching[0].IsCluster() && matching[0].Evacuates(node) && matching[0].matchingDomain(node) != Outside && !matching[0].defeatsAssignment(pod) {
		return matching[0]
	}
	return nil
}

func (r EvacuationReview) count(e Evacuation, status *v1alpha1.TopologyEvacuationStatus) {
	nodes, there, byCause := map[string]*corev1.Node{}, map[*Policy][]*corev1.Pod{}, map[v1alpha1.WorkloadCause]int32{}
	for _, node := range r.Nodes {
		nodes[node.Name] = node
		if !e.Nodes.Matches(node) {
			continue
		}
		status.Nodes++
		for _, pod := range r.PodsOn(node.Name) {
			isStopping := pod.DeletionTimestamp != nil && r.Now.Sub(pod.DeletionTimestamp.Time) < stopTime
			switch policy, _ := r.Policies.Of(pod); {
			case tiedToNode(pod) || (!IsActive(pod) && !isStopping):
			case policy == nil && r.pinningPolicy(pod, node) != nil:
				byCause[causeOf(pod, r.pinningPolicy(pod, node), v1alpha1.ReasonPinned, whyPinned)]++
			case policy == nil || policy.Err != nil:
				status.WithoutPolicy++
			default:
				there[policy] = append(there[policy], pod)
			}
		}
	}
	for policy, pods := range there {
		for _, group := range r.Policies.Groups(policy.Key(), r.PodsOf(policy.Key())) {
			if group.Policy == policy {
				r.countCauses(policy.PodDistribution(group.Pods, func(name string) *corev1.Node { return nodes[name] }, r.Sources), pods, nodes, byCause)
			}
		}
	}
	for cause, pods := range byCause {
		status.Workloads = append(status.Workloads, v1alpha1.EvacuatedWorkload{WorkloadCause: cause, Pods: pods})
		if cause.Reason == v1alpha1.ReasonLeaving {
			status.Leaving += pods
		} else {
			status.Staying += pods
		}
	}
	order := func(w v1alpha1.EvacuatedWorkload) string {
		return fmt.Sprintln(w.Reason == v1alpha1.ReasonLeaving, w.Namespace, w.Name, w.Reason, w.Message)
	}
	slices.SortFunc(status.Workloads, func(a, b v1alpha1.EvacuatedWorkload) int { return cmp.Compare(order(a), order(b)) })
	status.Workloads = status.Workloads[:min(len(status.Workloads), v1alpha1.MaxEvacuatedWorkloads)]
}

// countCauses decides for some of a policy's pods whether they leave. It moves each that does in the counts, as the descheduler would.
func (r EvacuationReview) countCauses(dist *PodDistribution, pods []*corev1.Pod, nodes map[string]*corev1.Node, byCause map[v1alpha1.WorkloadCause]int32) {
	policy := dist.Policy
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	for _, pod := range pods {
		reason, why := v1alpha1.ReasonLeaving, "the descheduler moves them; if it does not, its events say why"
		switch {
		case !HoldsSlot(pod):
		case policy.Object.Spec.Rebalance == v1alpha1.RebalanceNever:
			reason, why = v1alpha1.ReasonRebalanceNever, "it has rebalance: Never, so only a restart of the workload moves them"
		default:
			from, own := policy.DomainOf(nodes[pod.Spec.NodeName]), policy.DistributionFor(pod, dist.CountsByOwner, r.Sources)
			applicant := policy.Applicant(pod, r.Sources, slices.Values(r.Nodes))
			open := slices.DeleteFunc(Wanted(own.Options(applicant)), func(d int) bool { return policy.Domains[d].Evacuated })
			switch isEvacuated := from == Outside || policy.Domains[from].Evacuated; {
			case isEvacuated && own.Misplaced(from) && len(open) > 0:
				dist.CountsByOwner.Move(policy, OwnerOf(pod), from, open[0])
			case isEvacuated && applicant.VolumeDomains.Confines(policy):
				reason, why = v1alpha1.ReasonPinned, whyPinned
			default:
				reason, why = v1alpha1.ReasonNoOtherDomain, "it has no open slot for them on any other node"
			}
		}
		byCause[causeOf(pod, policy, reason, why)]++
	}
}
