package kubectl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/kubectl/pkg/util/podutils"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/manifest"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/source"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins/topologypolicy"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

func (in *invocation) newStatus() *cobra.Command {
	var watch bool
	cmd := &cobra.Command{
		Use:               "status [POLICY]",
		Short:             "Show each domain's pods, and the reason for each gap",
		Args:              argCount(0, 1),
		ValidArgsFunction: complete(in.names(v1alpha1.PolicyResource, "")),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				if in.allNamespaces {
					return errors.New("a policy's name needs its namespace: leave out --all-namespaces")
				}
				args[0] = withoutType(args[0], "tsp", "tsps", strings.ToLower(manifest.PolicyKind), v1alpha1.PolicyResource.Resource)
			}
			build := func(ctx context.Context, s *source.Source) (report, error) { return status(ctx, s, args) }
			if watch {
				return in.watch(cmd.Context(), build)
			}
			return in.runOnce(cmd.Context(), build)
		},
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "Show it again after each change.")
	cmd.Flags().BoolVarP(&in.allNamespaces, "all-namespaces", "A", false, "Show the policies of all namespaces.")
	return cmd
}

type statusReport struct {
	Policies []policyStatus `json:"policies"`
	// Stopped names the components that the policies need and whose leases have expired.
	Stopped []string `json:"stopped,omitempty"`
	notes
	namespace string
}

type policyStatus struct {
	Namespace   string        `json:"namespace"`
	Name        string        `json:"name"`
	TopologyKey string        `json:"topologyKey,omitempty"`
	Domains     []domainCount `json:"domains"`
	// Pending counts the pods without a node, and Older those of earlier revisions.
	Pending int `json:"pending"`
	Older   int `json:"older"`
	// Gated counts the pending pods that have not been assigned a domain yet.
	Gated int `json:"gated,omitempty"`
	// Problems are not specific to one domain.
	Problems []string `json:"problems,omitempty"`
}

// domainCount counts a domain's pods of the newest revisions. Ready and Starting include the surplus pods.
type domainCount struct {
	// Name is empty for the pods that are in no domain.
	Name     string `json:"name"`
	Desired  int    `json:"desired"`
	Ready    int    `json:"ready"`
	Starting int    `json:"starting"`
	Missing  int    `json:"missing"`
	Surplus  int    `json:"surplus"`
	// OlderReady counts the Ready pods of older revisions, which the other numbers leave out.
	OlderReady int `json:"olderReady,omitempty"`
	Reasons    struct {
		Starting string `json:"starting,omitempty"`
		Missing  string `json:"missing,omitempty"`
		Surplus  string `json:"surplus,omitempty"`
	} `json:"reasons,omitzero"`
}

func newDomainCount(name string, desired, placed, ready int) domainCount {
	return domainCount{Name: name, Desired: desired, Ready: ready, Starting: placed - ready, Missing: max(desired-placed, 0), Surplus: max(placed-desired, 0)}
}

// countDomains returns the rows to show, and the domain index of each. It skips empty fallback domains, and adds a last row for the pods in no
// domain, if there are any.
func countDomains(dist *placement.Distribution, ready map[int]int) (counts []domainCount, domains []int) {
	for d, domain := range dist.Policy.Domains {
		if d < len(dist.Policy.Object.Spec.DeployPlacement) || dist.Placed[d] > 0 {
			counts, domains = append(counts, newDomainCount(domain.Name, dist.Target[d], dist.Placed[d], ready[d])), append(domains, d)
		}
	}
	if dist.Outside > 0 {
		counts, domains = append(counts, newDomainCount("", 0, dist.Outside, ready[placement.Outside])), append(domains, placement.Outside)
	}
	return counts, domains
}

func countReady(matching []placement.MatchingPod) map[int]int {
	ready := map[int]int{}
	for _, m := range matching {
		if podutils.IsPodReady(m.Pod) {
			ready[m.Domain]++
		}
	}
	return ready
}

// status reports on the named policy, or on all if names is empty.
func status(ctx context.Context, s *source.Source, names []string) (*statusReport, error) {
	c, err := s.Local(ctx)
	if err != nil {
		return nil, err
	}
	policies, r := c.Policies(), &statusReport{Policies: []policyStatus{}, namespace: s.Namespace}
	shown := policies.All()
	if len(names) > 0 {
		shown = []*placement.Policy{policies.Get(s.Namespace, names[0])}
		if shown[0] == nil {
			return nil, notFound(s, "policy", names[0])
		}
	}
	gaps := &gapFinder{source: s}
	for _, policy := range shown {
		p := policyStatus{Namespace: policy.Namespace(), Name: policy.Name(), TopologyKey: policy.Object.Spec.TopologyKey, Domains: []domainCount{}}
		switch {
		case policy.Err != nil:
			p.Problems = []string{"the policy is invalid: " + policy.Err.Error()}
		case !c.CanCount():
			p.fromStatus(policy.Object)
		default:
			if err := p.fromPods(ctx, c, policies, policy, gaps); err != nil {
				return nil, err
			}
		}
		if overlap := meta.FindStatusCondition(policy.Object.Status.Conditions, v1alpha1.ConditionOverlapping); overlap != nil && overlap.Reason == v1alpha1.ReasonSharedPods {
			p.Problems = append(p.Problems, overlap.Message)
		}
		r.Policies = append(r.Policies, p)
	}
	if len(shown) > 0 {
		r.Stopped = slices.Concat(s.StoppedController(ctx), s.StoppedSchedulers(ctx, gaps.pending...))
	}
	if gaps.expectsMoves {
		r.Stopped = append(r.Stopped, s.StoppedDescheduler(ctx)...)
	}
	r.Notes = s.Notes
	return r, nil
}

// fromStatus uses the counts that the controller wrote, for a user who may not list pods or nodes.
func (p *policyStatus) fromStatus(object *v1alpha1.TopologySchedulingPolicy) {
	for _, d := range object.Status.Placement {
		count := newDomainCount(string(d.Name), int(d.Desired), int(d.Replicas), int(d.Ready))
		count.OlderReady = int(d.OlderReady)
		p.Domains = append(p.Domains, count)
	}
	if outside := int(object.Status.Outside); outside > 0 {
		p.Domains = append(p.Domains, newDomainCount("", 0, outside, outside))
	}
	p.Pending, p.Gated, p.Older = int(object.Status.Pending), int(object.Status.Gated), int(object.Status.Older)
	switch satisfied := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionSatisfied); {
	case satisfied == nil || object.Status.ObservedGeneration != object.Generation:
		p.Problems = append(p.Problems, "the status is not up to date; check that the controller runs")
	case satisfied.Reason != v1alpha1.ReasonOnTarget:
		p.Problems = append(p.Problems, satisfied.Message)
	}
}

func (p *policyStatus) fromPods(ctx context.Context, c *source.Cluster, policies *placement.Policies, policy *placement.Policy, gaps *gapFinder) error {
	matching := c.MatchingPods(policies, policy)
	podDist := policy.PodDistribution(matching, c.Node, c)
	counted := podDist.Counted()
	counts, domains := countDomains(podDist.Distribution, countReady(counted))
	p.Domains, p.Pending, p.Older = counts, podDist.Waiting, podDist.UncountedPods
	for _, m := range counted {
		if m.Domain == placement.Unplaced {
			gaps.pending = append(gaps.pending, m.Pod)
		}
		if placement.IsGated(m.Pod) {
			p.Gated++
		}
	}
	if len(matching) == 0 {
		p.Problems = append(p.Problems, "no pod belongs to the policy; check its labelSelector and its namespace")
	} else {
		p.Problems = append(p.Problems, lackOfSlots(podDist.Size, podDist.Slots())...)
	}
	p.Problems = append(p.Problems, lackOfNodes(policy, podDist.Target, c.Nodes())...)
	for _, outage := range podDist.CurrentOutages(policy.Object.Status.Outages, time.Now()).List {
		p.Problems = append(p.Problems, fmt.Sprintf("%s has had no node for %s, so new pods fall back at once unless they fit there; an edit of the policy ends that",
			outage.Domain, cmp.Or(outage.Workload, "the policy's pods")))
	}
	for _, record := range policy.Object.Status.Moves {
		p.Problems = append(p.Problems, describeSurges(record)...)
		if record.Misses > 0 {
			p.Problems = append(p.Problems, fmt.Sprintf("moves of %s have failed; check that its pods' scheduler obeys policies, and see `kubectl events --for tsp/%s`", record.Workload, policy.Name()))
		}
	}
	ready := countReady(podDist.Pods)
	for i, d := range domains {
		counts[i].OlderReady = ready[d] - counts[i].Ready
		if j := slices.IndexFunc(counted, func(m placement.MatchingPod) bool { return m.Domain == d && !podutils.IsPodReady(m.Pod) }); j >= 0 {
			pod := counted[j].Pod
			counts[i].Reasons.Starting = pod.Name + ": " + whyNotReady(pod, c.Node(pod.Spec.NodeName))
		}
	}
	if podDist.Open() == 0 && len(podDist.Surplus())+podDist.Outside == 0 {
		return nil
	}
	return gaps.explain(ctx, policy, matching, counts, domains)
}

// gapFinder explains missing and surplus pods. Reading the whole cluster is slow, so it does that only once a policy has a gap.
type gapFinder struct {
	source *source.Source
	sim    *simulator.Simulation
	// pending are the pods without a node. expectsMoves is set if a gap waits for the descheduler.
	pending      []*corev1.Pod
	expectsMoves bool
}

func (g *gapFinder) explain(ctx context.Context, policy *placement.Policy, matching []*corev1.Pod, counts []domainCount, domains []int) error {
	c, err := g.source.Whole(ctx)
	if err != nil {
		return err
	}
	if g.sim == nil {
		g.sim = g.source.NewSimulation(c)
	}
	var planned []moves.Move
	var blocked []*moves.BlockReason
	if g.sim != nil && slices.ContainsFunc(counts, func(d domainCount) bool { return d.Surplus > 0 }) {
		planner := &topologypolicy.Planner{PodDistribution: policy.PodDistribution(matching, c.Node, c), Sources: c, Simulation: new(*g.sim)}
		planned, blocked = g.source.Forecast(ctx, c, planner, matching)
		g.expectsMoves = g.expectsMoves || len(planned) > 0
	}
	podDist := policy.PodDistribution(matching, c.Node, c)
	for i, d := range domains {
		if counts[i].Missing > 0 {
			counts[i].Reasons.Missing = whyMissing(ctx, g.sim, podDist, d)
		}
		if counts[i].Surplus > 0 {
			counts[i].Reasons.Surplus = whySurplus(describeMoves(planned, policy, c), blocked, counts[i])
		}
	}
	return nil
}
