package kubectl

import (
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

func (r *explainReport) describePolicy(policy *placement.Policy, pod *corev1.Pod) {
	r.Policy, r.Cluster = policy.Name(), policy.IsCluster()
	if policy.CountsByWorkload() {
		r.Workload = placement.WorkloadOf(pod).String()
	}
	if policy.IsCluster() && policy.Key().IsPart {
		r.LeftOut = leftOutDomains(policy)
	}
}

// leftOutDomains returns the domains in which a workload has no slot, although the policy's spec gives them some.
func leftOutDomains(policy *placement.Policy) (names []string) {
	usual := asOneWorkload(policy)
	for d, domain := range policy.Domains[:policy.Listed] {
		if first := (placement.Slot{Domain: d}); !policy.Has(first) && (policy.Discovers() || usual.Has(first)) {
			names = append(names, domain.Name)
		}
	}
	return names
}

// whyNoPolicy finds the policy that selects a pod which has no slot in any.
func (r *explainReport) whyNoPolicy(policies *placement.Policies, pod *corev1.Pod, knowsNodes bool) {
	optedIn := *pod
	optedIn.Labels = maps.Clone(pod.Labels)
	delete(optedIn.Labels, v1alpha1.IgnoreClusterPoliciesLabel)
	matching := policies.Matching(&optedIn)
	if len(matching) == 0 {
		return
	}
	switch policy := matching[0]; {
	case !policy.Selects(pod.Labels):
		r.OptedOutOf = policy.Name()
	case policy.Err != nil:
		r.Problems = append(r.Problems, "cluster policy "+policy.Name()+" selects it, but is invalid: "+policy.Err.Error())
	case !knowsNodes:
		r.describePolicy(policy, pod) // Only the nodes tell whether the policy ignores the pod.
	case policy.Listed == 0:
		r.Problems = append(r.Problems, "policy "+policy.Name()+" selects it, but no node has the label "+policy.Object.Spec.TopologyKey)
	default:
		r.IgnoredBy = policy.Name()
	}
}

// findEvacuations adds the evacuations of the pod's node. The policy and the node may be nil.
func (r *explainReport) findEvacuations(policies *placement.Policies, policy *placement.Policy, node *corev1.Node) {
	for _, e := range policies.Evacuations {
		if node != nil && e.Nodes.Matches(node) {
			r.Evacuations = append(r.Evacuations, describeEvacuation(e.Object))
		}
	}
	switch {
	case len(r.Evacuations) == 0:
	case policy == nil:
		r.Problems = append(r.Problems, "it has no policy, so the evacuation does not move it")
	case policy.Err == nil && !policy.Evacuates(node) && policy.DomainOf(node) != placement.Outside:
		r.Problems = append(r.Problems, "its policy has no other node, and so ignores the evacuation")
	}
}
