package placement

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// maxListed bounds the lists in messages, which must stay readable with 512 domains.
const maxListed = 8

// WhyNoFallback is the message for a pod for which ForbidsFallback is true.
const WhyNoFallback = "the pod does not fall back, because its new volume would keep it there; fallback.newVolumes: Allow lifts that"

// Describe names a domain as its users do: "zone b", "region east", or else "domain spot".
func (p *Policy) Describe(domain int) string {
	if domain == Outside || domain == Unplaced {
		return "no domain of the policy"
	}
	noun := path.Base(p.Object.Spec.TopologyKey)
	if p.Domains[domain].NodeSelector != nil || (noun != "zone" && noun != "region") {
		noun = "domain"
	}
	return noun + " " + p.Domains[domain].Name
}

// Shape returns the placed pods and the target of each domain that is not in except: "a 6/6, b 0/1, c 2/2".
func (dist *Distribution) Shape(except ...int) string {
	shown := dist.domainsWhere(func(d int) bool { return (d < dist.Policy.Listed || dist.Placed[d] > 0) && !slices.Contains(except, d) })
	return List(shown, func(d int) string {
		return fmt.Sprintf("%s %d/%d", dist.Policy.Domains[d].Name, dist.Placed[d], dist.Target[d])
	})
}

// Explain returns "zone b has 0 of 1 (a 6/6, c 2/2)" for the domains given.
func (dist *Distribution) Explain(domains []int) string {
	text := List(domains, func(d int) string {
		return fmt.Sprintf("%s has %d of %d", dist.Policy.Describe(d), dist.Placed[d], dist.Target[d])
	})
	if others := dist.Shape(domains...); others != "" {
		text += " (" + others + ")"
	}
	return text
}

// WhyEnter says why a pod goes to the option's domain. The distribution must be from before the pod is placed.
func (dist *Distribution) WhyEnter(option Option) string {
	reason := [...]string{
		BelowTarget: "which is below its target", OpenFixedSlot: "which has an open fixed slot", Pinned: "where its volumes are", Fallback: "as a fallback",
	}[option.Step]
	if option.Step == Pinned && dist.Policy.IsEvacuating() {
		reason = "where its volumes or its own node selector keep it"
	}
	return fmt.Sprintf("policy %s: the pod goes to %s, %s (%s)", dist.Policy.Name(), dist.Policy.Describe(option.Domain), reason, dist.Shape())
}

// WhyNoTarget says why a pod can enter no domain that is below its target. otherOptions is true if it has an option of a later Step.
func (dist *Distribution) WhyNoTarget(volumes VolumeDomains, otherOptions, withCounts bool) string {
	counts := ""
	if withCounts {
		counts = " (" + dist.Shape() + ")"
	}
	switch {
	case volumes != nil && len(volumes) == 0:
		return "no node can use the pod's volumes"
	case volumes.Confines(dist.Policy):
		text := "the pod's volumes are in "
		if dist.Policy.IsEvacuating() {
			text = "the pod's volumes or its own node selector keep it in "
		}
		text += List(slices.Sorted(maps.Keys(volumes)), dist.Policy.Describe)
		if !otherOptions {
			text += ", where maxReplicas is reached"
		}
		return text + counts
	}
	return "every slot is taken" + counts + "; raise a maxReplicas or a weight"
}

// DescribeWaiting summarizes the gated and the assigned pods among those without a node:
// "2 assigned to zone b, 3 gated and waiting for a slot". It returns "" if there are none.
func DescribeWaiting(p *Policy, waiting []MatchingPod) string {
	counts := map[string]int{}
	for _, m := range waiting {
		switch domain := p.AssignedDomain(m.Pod); {
		case IsGated(m.Pod):
			counts["gated and waiting for "+DescribeGate(m.Pod)]++
		case domain != Unplaced:
			counts["assigned to "+p.Describe(domain)]++
		}
	}
	return List(slices.Sorted(maps.Keys(counts)), func(stage string) string { return fmt.Sprintf("%d %s", counts[stage], stage) })
}

// DescribeGate says what a gated pod waits for: "the controller", "a slot".
func DescribeGate(pod *corev1.Pod) string {
	phrase, known := map[v1alpha1.WaitingFor]string{
		v1alpha1.WaitingForOtherGates: "other scheduling gates", v1alpha1.WaitingForPolicy: "a usable policy", v1alpha1.WaitingForVolume: "a volume",
		v1alpha1.WaitingForSlot: "a slot", v1alpha1.WaitingForCapacity: "free capacity",
	}[v1alpha1.WaitingFor(pod.Labels[v1alpha1.WaitingForLabel])]
	if !known || WaitsForController(pod) {
		return "the controller"
	}
	return phrase
}

// List joins the first few items with commas, and counts the rest.
func List[T any](items []T, format func(T) string) string {
	var parts []string
	for _, item := range items[:min(len(items), maxListed)] {
		parts = append(parts, format(item))
	}
	if rest := len(items) - maxListed; rest > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", rest))
	}
	return strings.Join(parts, ", ")
}

// Pods returns "1 pod" or "2 pods".
func Pods(n int) string {
	if n == 1 {
		return "1 pod"
	}
	return fmt.Sprintf("%d pods", n)
}
