package kubectl

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubectl/pkg/util/podutils"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/source"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

func (in *invocation) newExplain() *cobra.Command {
	return &cobra.Command{
		Use:               "explain POD",
		Short:             "Show a pod's slot and gang, and where it may or may not go",
		Args:              argCount(1, 1),
		ValidArgsFunction: complete(in.names(corev1.SchemeGroupVersion.WithResource("pods"), "")),
		RunE: func(cmd *cobra.Command, args []string) error {
			name := withoutType(args[0], "po", "pod", "pods")
			return in.runOnce(cmd.Context(), func(ctx context.Context, s *source.Source) (report, error) { return explain(ctx, s, name) })
		},
	}
}

type explainReport struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Node      string `json:"node,omitempty"`
	State     string `json:"state"`
	Policy    string `json:"policy,omitempty"`
	// Cluster is true if Policy is a cluster policy. Workload is set if the policy counts by workload.
	Cluster  bool   `json:"cluster,omitempty"`
	Workload string `json:"workload,omitempty"`
	// LeftOut are the domains of a cluster policy in which the workload has no slot, because it accepts none of their nodes.
	LeftOut []string `json:"leftOut,omitempty"`
	// IgnoredBy and OptedOutOf name a cluster policy that selects the pod, but does not apply to it.
	IgnoredBy  string `json:"ignoredBy,omitempty"`
	OptedOutOf string `json:"optedOutOf,omitempty"`
	// Evacuations are those in force that have the pod's node.
	Evacuations []evacuation `json:"evacuations,omitempty"`
	// AssignedTo is the domain in the pod's node affinity. WaitingFor is why the pod still has our scheduling gate.
	AssignedTo string              `json:"assignedTo,omitempty"`
	WaitingFor v1alpha1.WaitingFor `json:"waitingFor,omitempty"`
	Gang       *gangReport         `json:"gang,omitempty"`
	// Slot is the one that the pod holds, or waits for.
	Slot *slot `json:"slot,omitempty"`
	// Domains says where the pod may go. For a bound or assigned pod, it says where a replacement may go.
	Domains []domainResult `json:"domains,omitempty"`
	// Problems are not specific to one domain.
	Problems []string `json:"problems,omitempty"`
	// SchedulerMessage is why the scheduler last rejected the pod.
	SchedulerMessage string `json:"schedulerMessage,omitempty"`
	notes
}

type slot struct {
	Domain string `json:"domain"`
	// Position counts from 1 in the policy's order. It is absent for a pod beyond its domain's slots.
	Position int `json:"position,omitempty"`
	// Of is the number of slots in use at the workloads' current size.
	Of int `json:"of"`
}

type domainResult struct {
	// Name is empty for the nodes in no domain, which are a cluster policy's last fallback.
	Name string `json:"name"`
	// Allowed is whether the policy allows the domain. Fits is the result of the filters, which run only for allowed domains.
	Allowed bool  `json:"allowed"`
	Fits    *bool `json:"fits,omitempty"`
	// Chosen is set for the domain that would be picked.
	Chosen bool   `json:"chosen,omitempty"`
	Reason string `json:"reason"`
}

func explain(ctx context.Context, s *source.Source, name string) (*explainReport, error) {
	pod, err := s.Kube.CoreV1().Pods(s.Namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, notFound(s, "pod", name)
	}
	if err != nil {
		return nil, err
	}
	c, err := s.Whole(ctx)
	if err != nil {
		return nil, err
	}
	r := &explainReport{Namespace: pod.Namespace, Pod: pod.Name, Node: pod.Spec.NodeName, State: stateOf(pod, c), SchedulerMessage: schedulerMessage(pod)}
	policies := c.Policies()
	policy, err := policies.Of(pod)
	if policy != nil {
		r.describePolicy(policy, pod)
		if !c.Obeys(pod) {
			r.Problems = append(r.Problems, "its scheduler, "+pod.Spec.SchedulerName+", does not obey policies")
		}
	} else {
		r.whyNoPolicy(policies, pod, c.CanCount())
	}
	r.findEvacuations(policies, policy, c.Node(pod.Spec.NodeName))
	switch {
	case placement.IsAssigned(pod):
		r.AssignedTo = placement.AssignmentOf(pod).Domain
	case placement.WaitsForController(pod):
		r.WaitingFor = v1alpha1.WaitingForController
	case placement.IsGated(pod):
		r.WaitingFor = v1alpha1.WaitingFor(pod.Labels[v1alpha1.WaitingForLabel])
	}
	if policy != nil || r.WaitingFor != "" {
		r.Problems = append(r.Problems, s.StoppedController(ctx)...)
	}
	r.Problems = append(r.Problems, s.StoppedSchedulers(ctx, pod)...)
	switch {
	case err != nil:
		r.Problems = append(r.Problems, err.Error())
	case !placement.HoldsSlot(pod):
	case policy == nil:
		r.whyNoNode(ctx, s.NewSimulation(c), pod)
	case policy.Err != nil:
		r.Problems = append(r.Problems, "the policy is invalid: "+policy.Err.Error())
	case !c.CanCount():
		r.fromStatus(ctx, policy, pod)
	default:
		others := slices.DeleteFunc(c.Pods(pod.Namespace), func(other *corev1.Pod) bool {
			own, _ := policies.Of(other)
			return own != policy || other.UID == pod.UID
		})
		r.fromPods(ctx, c, s.NewSimulation(c), policy.PodDistribution(append(others, pod), c.Node, c).WithAssignments(c), pod)
	}
	r.explainGang(ctx, s, pod, c.Pods(pod.Namespace))
	r.Notes = s.Notes
	return r, nil
}

func stateOf(pod *corev1.Pod, c *source.Cluster) string {
	switch {
	case placement.IsReleased(pod) && placement.IsActive(pod):
		return "released from its ReplicaSet for a surge: it holds no slot, and serves on node " + pod.Spec.NodeName + " until its replacement is available"
	case !placement.HoldsSlot(pod):
		return "it has ended or is terminating, and so holds no slot"
	case len(pod.Spec.SchedulingGates) > 0:
		return "gated, and waiting for " + describeGates(pod)
	case pod.Spec.NodeName == "" && placement.IsAssigned(pod):
		return "assigned to " + placement.AssignmentOf(pod).Domain + ", and waiting for a node there from scheduler " + pod.Spec.SchedulerName
	case pod.Spec.NodeName == "":
		return "pending, for scheduler " + pod.Spec.SchedulerName
	case podutils.IsPodReady(pod):
		return "ready on node " + pod.Spec.NodeName
	case !c.CanCount():
		return "not ready on node " + pod.Spec.NodeName
	}
	return "on node " + pod.Spec.NodeName + ", and " + whyNotReady(pod, c.Node(pod.Spec.NodeName))
}

// whyNoNode reports why a pending pod fits on no node, including any affinity that we added. sim may be nil.
func (r *explainReport) whyNoNode(ctx context.Context, sim *simulator.Simulation, pod *corev1.Pod) {
	if sim == nil || pod.Spec.NodeName != "" {
		return
	}
	// The nodes of other domains would only add "didn't match the pod's node affinity".
	var added placement.Requirements
	if placement.IsAssigned(pod) {
		added = placement.AssignmentOf(pod).Affinity
	}
	switch result, err := sim.Find(ctx, pod, added.Matches); {
	case err != nil:
		r.Problems = append(r.Problems, err.Error())
	case result.Node == nil && r.AssignedTo != "":
		r.Problems = append(r.Problems, "it fits on no node of "+r.AssignedTo+": "+result.String())
	case result.Node == nil:
		r.Problems = append(r.Problems, result.String())
	}
}

// fromStatus uses the counts in the policy's status. They do not tell the domain of a placed pod, so such a pod is skipped.
// So is one of a policy that counts by workload, whose status has only totals.
func (r *explainReport) fromStatus(ctx context.Context, policy *placement.Policy, pod *corev1.Pod) {
	status, dist := policy.Object.Status, &placement.Distribution{Policy: policy}
	if r.isPlaced() || policy.CountsByWorkload() || status.ObservedGeneration != policy.Object.Generation || len(status.Placement) != len(policy.Domains) {
		return
	}
	for _, domain := range status.Placement {
		dist.Placed, dist.Target = append(dist.Placed, int(domain.Replicas+domain.Assigned)), append(dist.Target, int(domain.Desired))
	}
	r.evaluateDomains(ctx, nil, dist, placement.Applicant{}, pod)
}

func (r *explainReport) isPlaced() bool { return r.Node != "" || r.AssignedTo != "" }

// fromPods finds the slot of a bound or assigned pod, frees it for a replacement, and evaluates the domains. sim may be nil.
func (r *explainReport) fromPods(ctx context.Context, c *source.Cluster, sim *simulator.Simulation, podDist *placement.PodDistribution, pod *corev1.Pod) {
	policy := podDist.Policy
	own := podDist.Pods[slices.IndexFunc(podDist.Pods, func(m placement.MatchingPod) bool { return m.Pod == pod })]
	if own.Domain != placement.Unplaced {
		peers := slices.DeleteFunc(slices.Clone(podDist.Pods), func(m placement.MatchingPod) bool {
			return m.Domain != own.Domain || (m.Owner != own.Owner && (podDist.Uncounted.Has(m.Owner) || podDist.Uncounted.Has(own.Owner)))
		})
		r.Slot = describeSlot(policy.DistributionFor(pod, podDist.CountsByOwner, c), podDist.SlotsOf(peers, c)[pod])
		podDist.CountsByOwner.Move(policy, own.Owner, own.Domain, placement.Unplaced)
	}
	if r.AssignedTo != "" && r.Node == "" {
		r.whyNoNode(ctx, sim, pod)
	}
	dist := policy.DistributionFor(pod, podDist.CountsByOwner, c)
	applicant := policy.Applicant(pod, c, slices.Values(c.Nodes()))
	if nominated := c.Node(pod.Status.NominatedNodeName); nominated != nil {
		applicant.Nominated = new(policy.DomainOf(nominated))
	}
	r.evaluateDomains(ctx, sim, dist, applicant, pod)
}

// evaluateDomains goes through the policy's options in the same order as the scheduler's PreFilter.
func (r *explainReport) evaluateDomains(ctx context.Context, sim *simulator.Simulation, dist *placement.Distribution, applicant placement.Applicant, pod *corev1.Pod) {
	policy := dist.Policy
	for d, domain := range policy.Domains {
		why := whyNotAllowed(dist, applicant, d)
		if slices.Contains(r.LeftOut, domain.Name) {
			why = "it is left out, because the pod accepts none of its nodes"
		}
		r.Domains = append(r.Domains, domainResult{Name: domain.Name, Reason: policy.Describe(d) + ": " + why})
	}
	options, chosen := dist.Options(applicant), false
	if len(options) == 0 && policy.IsCluster() && dist.Size > dist.Slots() {
		r.Problems = append(r.Problems, "every slot is taken, so further pods run as if there were no policy")
	}
	for _, option := range options {
		row, name := option.Domain, policy.Describe(option.Domain)
		if option.Domain == placement.Outside {
			if option.Step == placement.Pinned {
				r.Problems = append(r.Problems, whatPins(policy)+" allow only nodes outside the policy's domains, so it goes there")
				continue
			}
			row, name, r.Domains = len(r.Domains), "any other node", append(r.Domains, domainResult{})
		}
		v, why := &r.Domains[row], whyAllowed(dist, option)
		v.Allowed, v.Reason = true, name+": "+why
		if sim == nil {
			continue
		}
		fits, how := fitIn(ctx, sim, policy, option.Domain, pod)
		v.Fits, v.Chosen, v.Reason = &fits, fits && !chosen, fmt.Sprintf("%s: %s (%s)", name, how, why)
		chosen = chosen || fits
		if !r.isPlaced() && option.Domain != placement.Outside && (r.Slot == nil || (v.Chosen && option.Step == placement.BelowTarget)) {
			r.Slot = describeSlot(dist, placement.Slot{Domain: option.Domain, Index: dist.Placed[option.Domain]})
		}
	}
}

func describeSlot(dist *placement.Distribution, s placement.Slot) *slot {
	described := &slot{Of: dist.Slots()}
	if s.Domain != placement.Outside {
		described.Domain = dist.Policy.Domains[s.Domain].Name
		if dist.Policy.Has(s) {
			described.Position = dist.Policy.Position(s) + 1
		}
	}
	return described
}

// whatPins names what can confine a pod to some of a policy's domains.
func whatPins(policy *placement.Policy) string {
	if policy.IsEvacuating() {
		return "the pod's volumes or its own node selector"
	}
	return "the pod's volumes"
}

func whyAllowed(dist *placement.Distribution, option placement.Option) string {
	if option.Domain == placement.Outside {
		return "a cluster policy's last fallback"
	}
	has := fmt.Sprintf("it has %d of %d", dist.Placed[option.Domain], dist.Target[option.Domain])
	switch option.Step {
	case placement.OpenFixedSlot:
		return has + ", and a fixed slot is open"
	case placement.Pinned:
		return has + ", but " + whatPins(dist.Policy) + " keep it there"
	case placement.Fallback:
		return fmt.Sprintf("%s, but is a fallback after %s", has, dist.Policy.FallbackAfter())
	}
	return has
}

func whyNotAllowed(dist *placement.Distribution, applicant placement.Applicant, d int) string {
	domain, has := dist.Policy.Domains[d], fmt.Sprintf("it has %d of %d", dist.Placed[d], dist.Target[d])
	switch {
	case domain.Evacuated:
		return "it is evacuated"
	case !applicant.VolumeDomains.Allows(d):
		return whatPins(dist.Policy) + " rule it out"
	case dist.Placed[d] >= domain.Max:
		return has + ", which is its maxReplicas"
	case domain.Fallback && applicant.MustNotFallBack:
		return has + ", and " + placement.WhyNoFallback
	case domain.Fallback:
		return has + ", and no slot is left for a fallback to stand in for"
	case dist.Policy.Object.Spec.Fallback == nil:
		return has + ", and the policy has no fallback"
	}
	return has + ", and is no fallback domain"
}
