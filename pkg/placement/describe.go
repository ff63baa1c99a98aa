package placement

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// maxListed bounds the lists in messages, which must stay readable with 512 domains.
const maxListed = 8

// Describe names a domain as its users do: "zone b", "region east", or else "domain spot".
func (p *Policy) Describe(domain int) string {
	if domain == Outside {
		return "no domain of the policy"
	}
	noun := path.Base(p.Object.Spec.TopologyKey)
	if p.Domains[domain].NodeSelector != nil || (noun != "zone" && noun != "region") {
		noun = "domain"
	}
	return noun + " " + p.Domains[domain].Name
}

// Shape returns "a 6/6, b 0/1, c 2/2": placed pods and target, without the domains given.
func (c *Census) Shape(except ...int) string {
	listed := len(c.Policy.Object.Spec.DeployPlacement)
	shown := c.domainsWhere(func(d int) bool { return (d < listed || c.Placed[d] > 0) && !slices.Contains(except, d) })
	return List(shown, func(d int) string {
		return fmt.Sprintf("%s %d/%d", c.Policy.Domains[d].Name, c.Placed[d], c.Target[d])
	})
}

// Explain returns "zone b has 0 of 1 (a 6/6, c 2/2)" for the domains given.
func (c *Census) Explain(domains []int) string {
	text := List(domains, func(d int) string {
		return fmt.Sprintf("%s has %d of %d", c.Policy.Describe(d), c.Placed[d], c.Target[d])
	})
	if others := c.Shape(domains...); others != "" {
		text += " (" + others + ")"
	}
	return text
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
