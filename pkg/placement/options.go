package placement

import (
	"bytes"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// Step is the reason why a pod may enter a domain. Earlier steps are tried first.
type Step int

const (
	// BelowTarget is for a domain that lacks pods. Only here may a pod preempt others.
	BelowTarget Step = iota
	// OpenFixedSlot is for a domain that has reached its target but not its replicas.
	OpenFixedSlot
	// Pinned is for a domain that the pod's volumes restrict it to.
	Pinned
	// Fallback is for a fallback domain, once the policy's wait is over.
	Fallback
)

// String returns the step's name in logs and metrics.
func (s Step) String() string {
	return [...]string{BelowTarget: "below_target", OpenFixedSlot: "open_fixed_slot", Pinned: "pinned", Fallback: "fallback"}[s]
}

// Option is a domain that a pod may enter. Outside is offered only to a pinned pod, and as a cluster policy's last fallback.
type Option struct {
	Domain int
	Step   Step
}

// Applicant has the facts about one pod that, with a Distribution, decide its domain.
type Applicant struct {
	// Ordinal is set for a StatefulSet's pod.
	Ordinal *int
	// Nominated is set to the domain in which the pod has preempted others.
	Nominated *int
	// VolumeDomains is where its bound volumes can be used. In an evacuation, its own node selector may narrow that.
	VolumeDomains VolumeDomains
	// MustNotFallBack is true if a fallback would permanently create the pod's volume in the wrong domain.
	MustNotFallBack bool
}

// Sources looks up what the choice of a domain needs besides pods and nodes.
type Sources interface {
	Workloads
	// BoundVolumes returns the volumes that the pod's PVCs are bound to.
	BoundVolumes(*corev1.Pod) []*corev1.PersistentVolume
	// HasUnboundPVC tells whether a PVC that will outlive the pod has no volume yet.
	HasUnboundPVC(*corev1.Pod) bool
}

// ForbidsFallback tells whether the policy has a fallback, but not for this pod.
func (p *Policy) ForbidsFallback(pod *corev1.Pod, sources Sources) bool {
	fallback := p.Object.Spec.Fallback
	return fallback != nil && fallback.NewVolumes != v1alpha1.NewVolumesAllow && sources.HasUnboundPVC(pod)
}

// Applicant describes a pod. The caller sets Nominated if the pod has preempted others.
func (p *Policy) Applicant(pod *corev1.Pod, sources Sources, nodes iter.Seq[*corev1.Node]) Applicant {
	applicant := Applicant{VolumeDomains: p.VolumeDomains(sources.BoundVolumes(pod), nodes), MustNotFallBack: p.ForbidsFallback(pod, sources)}
	if p.IsEvacuating() {
		applicant.VolumeDomains = p.domainsDuringEvacuation(pod, applicant.VolumeDomains, nodes)
	}
	if ordinal, ok := Ordinal(pod, sources); ok {
		applicant.Ordinal = &ordinal
	}
	return applicant
}

// Options returns the domains that a pod may enter, best first. The pod goes to
// the first in which a node can run it. The distribution must come from DistributionFor that pod.
func (dist *Distribution) Options(pod Applicant) []Option {
	if pod.VolumeDomains.onlyOutside() {
		return []Option{{Domain: Outside, Step: Pinned}}
	}
	p := dist.Policy
	var options []Option
	offered := make([]bool, len(p.Domains))
	offer := func(step Step, order func(a, b int) int, eligible func(d int) bool) {
		domains := dist.domainsWhere(func(d int) bool {
			return !offered[d] && dist.Placed[d] < p.Domains[d].Max && pod.VolumeDomains.Allows(d) && eligible(d)
		})
		slices.SortFunc(domains, order)
		for _, d := range domains {
			offered[d] = true
			options = append(options, Option{Domain: d, Step: step})
		}
	}

	earliestFirst := func(a, b int) int { return p.CompareSlots(Slot{a, dist.Placed[a]}, Slot{b, dist.Placed[b]}) }
	order := earliestFirst
	if dist.Replacing {
		// The older revision gives up its latest slots first, so the new one fills each domain from
		// the last slot down. The slots that are still open in a domain are then its lowest.
		latestOpen := func(d int) Slot { return Slot{d, dist.Target[d] - dist.Placed[d] - 1} }
		order = func(a, b int) int { return p.CompareSlots(latestOpen(b), latestOpen(a)) }
	}
	belowTarget := func(d int) bool { return dist.Placed[d] < dist.Target[d] }

	if pod.Nominated != nil {
		offer(BelowTarget, order, func(d int) bool { return d == *pod.Nominated && belowTarget(d) })
	}
	if pod.Ordinal != nil {
		own := p.DomainAt(*pod.Ordinal)
		offer(BelowTarget, order, func(d int) bool { return d == own && belowTarget(d) })
	}
	offer(BelowTarget, order, belowTarget)
	pinned := len(options) == 0 && pod.VolumeDomains.Confines(p)
	offer(OpenFixedSlot, earliestFirst, func(d int) bool { return dist.Placed[d] < p.Domains[d].Fixed })
	offer(Pinned, earliestFirst, func(int) bool { return pinned })
	// A fallback only replaces an open slot, so there is none once every slot is taken.
	if sum(dist.Placed) < dist.Slots() && !pod.MustNotFallBack {
		offer(Fallback, dist.compareFallbacks, func(d int) bool { return p.Domains[d].Fallback })
		// The owner of a workload may not know of a cluster policy, so as a last resort its pods run where they would without it.
		if p.IsCluster() && pod.VolumeDomains.Allows(Outside) {
			options = append(options, Option{Domain: Outside, Step: Fallback})
		}
	}
	return options
}

// compareFallbacks orders domains by their next slots, and breaks ties by a hash. The slot order breaks ties by list order,
// which would send the pods of every policy to the same domain when one domain fails.
func (dist *Distribution) compareFallbacks(a, b int) int {
	p := dist.Policy
	nextA, nextB := Slot{a, dist.Placed[a]}, Slot{b, dist.Placed[b]}
	if !p.areTied(nextA, nextB) {
		return p.CompareSlots(nextA, nextB)
	}
	return bytes.Compare(p.hashOf(a), p.hashOf(b))
}
