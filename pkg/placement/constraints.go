package placement

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// constraints are what a pod's own spec says about its nodes. A policy needs them for domains that may have no node yet,
// and regardless of free capacity, so the scheduler's filters cannot answer.
type constraints struct {
	// pod has only a node selector, a required node affinity and tolerations.
	pod      *corev1.Pod
	affinity nodeaffinity.RequiredNodeAffinity
}

func constraintsOf(pod *corev1.Pod) constraints {
	own := withRequiredTerms(&corev1.Pod{Spec: corev1.PodSpec{NodeSelector: pod.Spec.NodeSelector, Tolerations: LastingTolerations(pod)}}, requiredTerms(WithoutAffinity(pod)))
	return constraints{own, nodeaffinity.GetRequiredNodeAffinity(own)}
}

// String is equal for equal constraints.
func (c constraints) String() string {
	text, _ := json.Marshal(c.pod.Spec) // It has only strings and numbers.
	return string(text)
}

func (c constraints) accept(node *corev1.Node) bool {
	// A term that does not parse matches no node, for the scheduler too.
	if matches, _ := c.affinity.Match(node); !matches {
		return false
	}
	_, untolerated := corehelpers.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, c.pod.Spec.Tolerations, func(taint *corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !isTransient(taint.Key)
	}, true)
	return !untolerated
}

// isStarting tells whether Karpenter has yet to initialize a node. Its start-up taints can have any name, so the node is no evidence of who can run there.
func isStarting(node *corev1.Node) bool {
	return node.Labels["karpenter.sh/nodepool"] != "" && node.Labels["karpenter.sh/initialized"] == ""
}

// transientTaints start the keys of the taints that say what state a node is in, and not whom it is for. They must not change a workload's shape.
var transientTaints = []string{
	"node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "readiness.k8s.io/", "node.cluster.x-k8s.io/uninitialized", "karpenter.sh/disrupted", "karpenter.sh/unregistered",
	"ToBeDeletedByClusterAutoscaler",
	"startup-taint.cluster-autoscaler.kubernetes.io/", "ignore-taint.cluster-autoscaler.kubernetes.io/", v1alpha1.GroupName + "/",
}

func isTransient(taintKey string) bool {
	return strings.HasSuffix(taintKey, "/agent-not-ready") || slices.ContainsFunc(transientTaints, func(prefix string) bool { return strings.HasPrefix(taintKey, prefix) })
}

// LastingTolerations returns those of a pod's tolerations that can decide its domains.
func LastingTolerations(pod *corev1.Pod) (lasting []corev1.Toleration) {
	for _, toleration := range pod.Spec.Tolerations {
		if !isTransient(toleration.Key) {
			lasting = append(lasting, toleration)
		}
	}
	return lasting
}

// exclusion is why a domain is left out for a workload.
type exclusion byte

const (
	notExcluded exclusion = iota
	// noAcceptedNode: the domain has nodes, and the workload accepts none of them. An autoscaler may yet add one that it does.
	noAcceptedNode
	// ruledOut: the workload's node selector or affinity contradicts the domain, or it accepts no node of any domain.
	ruledOut
)

// exclusions says, for each domain, whether a workload with some constraints can run there.
func (p *Policy) exclusions(own constraints, nodes []*corev1.Node) []exclusion {
	excluded, accepted := make([]exclusion, len(p.Domains)), sets.New[int]()
	for _, node := range nodes {
		if d := p.DomainOf(node); d != Outside && !accepted.Has(d) && !isStarting(node) {
			excluded[d] = noAcceptedNode
			if own.accept(node) {
				excluded[d] = notExcluded
				accepted.Insert(d)
			}
		}
		if accepted.Len() == len(p.Domains) {
			return excluded
		}
	}
	for d := range p.Domains {
		// A domain without nodes is waited for, but only if the workload can run in another meanwhile.
		if accepted.Len() == 0 || (!accepted.Has(d) && !p.definition(d, p.Object.Spec.TopologyKey).CompatibleWith(own.pod)) {
			excluded[d] = ruledOut
		}
	}
	return excluded
}

// defeatsAssignment tells whether a pod has a hard spread constraint on the policy's key that still counts
// the other domains once the pod is assigned to one. It would keep most of the workload's pods from running.
func (p *Policy) defeatsAssignment(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool {
		return c.TopologyKey == p.Object.Spec.TopologyKey && c.WhenUnsatisfiable == corev1.DoNotSchedule &&
			(ptr.Deref(c.MinDomains, 1) > 1 || ptr.Deref(c.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) == corev1.NodeInclusionPolicyIgnore)
	})
}
