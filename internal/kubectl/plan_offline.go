package kubectl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/super-scheduling/super-scheduling/internal/kubectl/terminal"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

const (
	// minSizes is the number of sizes shown by default for a policy with fewer fixed slots than that.
	minSizes = 10
	// maxSizes limits the sizes shown to the largest ones.
	maxSizes = 1000
)

type shapesReport struct {
	Policies []policyShapes `json:"policies"`
	notes
}

type policyShapes struct {
	Name    string   `json:"name"`
	Domains []string `json:"domains"`
	Shapes  []shape  `json:"shapes"`
}

type shape struct {
	Replicas int `json:"replicas"`
	// Added is the domain that has one pod more than at the size before. It is absent if there is no slot.
	Added string `json:"added,omitempty"`
	// Counts are in the order of the domains.
	Counts []int `json:"counts"`
}

func (in *invocation) planOffline(p proposal) error {
	var policies []*placement.Policy
	for _, object := range p.ClusterPolicies {
		policies = append(policies, placement.Cluster{}.CompileClusterPolicy(object))
	}
	for _, object := range p.Policies {
		policies = append(policies, placement.Compile(object))
	}
	r := &shapesReport{}
	for _, policy := range policies {
		switch {
		case policy.Err != nil:
			return fmt.Errorf("policy %s: %w", policy.Name(), policy.Err)
		case policy.Discovers():
			const noDomains = "%s names no domains, so its shape depends on the cluster's nodes: leave out --offline, or give it a deployPlacement"
			if !slices.ContainsFunc(policies, func(other *placement.Policy) bool { return !other.Discovers() }) {
				return fmt.Errorf("policy "+noDomains, policy.Name())
			}
			r.Notes = append(r.Notes, fmt.Sprintf("Policy "+noDomains+".", policy.Name()))
			continue
		case policy.CountsByWorkload():
			r.Notes = append(r.Notes, fmt.Sprintf("Policy %s gives each workload these slots. Where domains tie, their order differs between workloads.", policy.Name()))
		}
		slots := asOneWorkload(policy)
		largest := ptr.Deref(p.replicas, min(max(p.writtenReplicas(policy), fixedSlots(slots), minSizes), maxPlannedPods))
		if largest > maxSizes {
			r.Notes = append(r.Notes, fmt.Sprintf("Only the last %d sizes of policy %s are shown.", maxSizes, policy.Name()))
		}
		r.Policies = append(r.Policies, shapesOf(slots, largest))
	}
	return in.print(r)
}

// writtenReplicas returns the most pods that would share a policy's slots, going by the workloads in the files.
func (p proposal) writtenReplicas(policy *placement.Policy) int {
	total, largest := 0, 0
	for _, w := range p.Workloads {
		if w.Spec.Replicas != nil && cmp.Or(w.Namespace, policy.Namespace()) == cmp.Or(policy.Namespace(), w.Namespace) && policy.Selects(w.Spec.Template.Labels) {
			total, largest = total+int(*w.Spec.Replicas), max(largest, int(*w.Spec.Replicas))
		}
	}
	if policy.CountsByWorkload() {
		return largest
	}
	return total
}

func shapesOf(policy *placement.Policy, largest int) policyShapes {
	listed := policy.Domains[:policy.Listed]
	shapes := policyShapes{Name: policy.Name(), Shapes: []shape{}}
	for _, domain := range listed {
		shapes.Domains = append(shapes.Domains, domain.Name)
	}
	for size := max(largest-maxSizes, 0) + 1; size <= largest; size++ {
		s := shape{Replicas: size, Counts: policy.Target(size)[:len(listed)]}
		if d := policy.DomainAt(size - 1); d != placement.Outside {
			s.Added = listed[d].Name
		}
		shapes.Shapes = append(shapes.Shapes, s)
	}
	return shapes
}

func (r *shapesReport) draw(page *terminal.Page) {
	for i, p := range r.Policies {
		if i > 0 {
			page.Line()
		}
		page.Highlight("", terminal.Bold, p.Name)
		names := len("ADDS TO")
		for _, name := range p.Domains {
			names = min(max(names, terminal.Width(name)), maxName)
		}
		row := func(size, added, shape string) {
			page.Say(fmt.Sprintf("  %6s  %s  ", size, terminal.Fit(added, names)), "%s", shape)
		}
		header := strings.Join(p.Domains, " / ")
		// If the names do not fit in the header, a row shows only the count of the domain that grows.
		whole := terminal.Width(header)+names+12 <= terminal.Columns
		if !whole {
			header = "WHICH THEN HAS"
		}
		row("PODS", "ADDS TO", header)
		for _, s := range p.Shapes {
			shape := "-"
			if whole {
				shape = strings.ReplaceAll(strings.Trim(fmt.Sprint(s.Counts), "[]"), " ", " / ")
			} else if d := slices.Index(p.Domains, s.Added); d >= 0 {
				shape = fmt.Sprint(s.Counts[d])
			}
			row(fmt.Sprint(s.Replicas), cmp.Or(s.Added, "no slot"), shape)
		}
	}
	r.drawNotes(page)
}
