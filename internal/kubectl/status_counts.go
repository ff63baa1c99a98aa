package kubectl

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubectl/pkg/util/podutils"

	"github.com/super-scheduling/super-scheduling/internal/kubectl/source"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins/topologypolicy"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// slotCounts counts the pods of a policy, or of one workload.
type slotCounts struct {
	// Domains has a row for each domain and a last one for the pods in none, until dropUnusedRows is called.
	Domains []domainCount `json:"domains"`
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
	// InPlace counts the Ready pods that are not surplus.
	InPlace int `json:"inPlace"`
	// OlderReady counts the Ready pods of older revisions, which the other numbers leave out.
	OlderReady int `json:"olderReady,omitempty"`
	// Evacuated is true if an evacuation has the whole domain. OnEvacuatedNodes is set for the pods in no domain.
	Evacuated        bool `json:"evacuated,omitempty"`
	OnEvacuatedNodes int  `json:"onEvacuatedNodes,omitempty"`
	Reasons          struct {
		Starting string `json:"starting,omitempty"`
		Missing  string `json:"missing,omitempty"`
		Surplus  string `json:"surplus,omitempty"`
	} `json:"reasons,omitzero"`
}

func newDomainCount(name string, desired, placed, ready int) domainCount {
	return domainCount{
		Name: name, Desired: desired, Ready: ready, Starting: placed - ready, Missing: max(desired-placed, 0), Surplus: max(placed-desired, 0), InPlace: min(ready, desired),
	}
}

func (d domainCount) hasNoGap() bool { return d.Starting+d.Missing+d.Surplus+d.OlderReady == 0 }

// add adds the counts of another workload of the same policy. One workload's surplus does not make up for another's missing pods.
func (s *slotCounts) add(other slotCounts) {
	s.Pending, s.Older, s.Gated = s.Pending+other.Pending, s.Older+other.Older, s.Gated+other.Gated
	for i, d := range other.Domains {
		sum := &s.Domains[i]
		sum.Desired += d.Desired
		sum.Ready += d.Ready
		sum.Starting += d.Starting
		sum.Missing += d.Missing
		sum.Surplus += d.Surplus
		sum.InPlace += d.InPlace
		sum.OlderReady += d.OlderReady
		sum.OnEvacuatedNodes += d.OnEvacuatedNodes
		sum.Reasons.Starting = cmp.Or(sum.Reasons.Starting, d.Reasons.Starting)
	}
}

// dropUnusedRows drops the rows after the listed domains that neither have nor want a pod.
func (s *slotCounts) dropUnusedRows(policy *placement.Policy) {
	used := slices.DeleteFunc(s.Domains[policy.Listed:], func(d domainCount) bool { return d.Ready+d.Starting+d.Desired == 0 })
	s.Domains = s.Domains[:policy.Listed+len(used)]
}

// counter counts pods for one report, and explains the gaps. Reading the whole cluster is slow, so it does that only once there is a gap.
type counter struct {
	*source.Cluster
	source *source.Source
	groups *podGroups
	sim    *simulator.Simulation
	// pending are the pods without a node. expectsMoves is set if a gap waits for the descheduler.
	pending      []*corev1.Pod
	expectsMoves bool
}

func (c *counter) count(podDist *placement.PodDistribution) slotCounts {
	policy := podDist.Policy
	s := slotCounts{Pending: podDist.Waiting, Older: podDist.UncountedPods, Problems: lackOfSlots(podDist.Size, podDist.Slots())}
	ready := map[int]int{}
	for _, m := range podDist.Counted() {
		if podutils.IsPodReady(m.Pod) {
			ready[m.Domain]++
		}
		if m.Domain == placement.Unplaced {
			c.pending = append(c.pending, m.Pod)
		}
		if placement.IsGated(m.Pod) {
			s.Gated++
		}
	}
	for d, domain := range policy.Domains {
		s.Domains = append(s.Domains, newDomainCount(domain.Name, podDist.Target[d], podDist.Placed[d], ready[d]))
		s.Domains[d].Evacuated = domain.Evacuated
	}
	s.Domains = append(s.Domains, newDomainCount("", 0, podDist.Outside, ready[placement.Outside]))
	for _, m := range podDist.Pods {
		if m.Domain == placement.Unplaced {
			continue
		}
		row, node := &s.Domains[len(policy.Domains)], c.Node(m.Pod.Spec.NodeName)
		if m.Domain != placement.Outside {
			row = &s.Domains[m.Domain]
		}
		isOlder, isReady := podDist.Uncounted.Has(m.Owner), podutils.IsPodReady(m.Pod)
		if isOlder && isReady {
			row.OlderReady++
		}
		if !isOlder && !isReady && row.Reasons.Starting == "" {
			row.Reasons.Starting = m.Pod.Name + ": " + whyNotReady(m.Pod, node)
		}
		if !isOlder && m.Domain == placement.Outside && node != nil && policy.Evacuates(node) {
			row.OnEvacuatedNodes++
		}
	}
	return s
}

// explainGaps gives the reasons for missing and surplus pods to the rows that count has returned.
func (c *counter) explainGaps(ctx context.Context, group *placement.Group, rows []domainCount) error {
	if !slices.ContainsFunc(rows, func(d domainCount) bool { return d.Missing+d.Surplus > 0 }) {
		return nil
	}
	whole, err := c.source.Whole(ctx)
	if err != nil {
		return err
	}
	if c.sim == nil {
		c.sim = c.source.NewSimulation(whole)
	}
	var planned []moves.Move
	var blocked []*moves.BlockReason
	if c.sim != nil && slices.ContainsFunc(rows, func(d domainCount) bool { return d.Surplus > 0 }) {
		planner := &topologypolicy.Planner{PodDistribution: group.Policy.PodDistribution(group.Pods, whole.Node, whole), Sources: whole, Simulation: new(*c.sim)}
		planned, blocked = c.source.Forecast(ctx, whole, planner, group.Pods)
		c.expectsMoves = c.expectsMoves || len(planned) > 0
	}
	podDist := group.Policy.PodDistribution(group.Pods, whole.Node, whole)
	for d := range rows {
		if rows[d].Missing > 0 {
			rows[d].Reasons.Missing = whyMissing(ctx, c.sim, podDist, d)
		}
		if rows[d].Surplus > 0 {
			rows[d].Reasons.Surplus = whySurplus(describeMoves(planned, group.Policy, whole), blocked, rows[d])
		}
	}
	return nil
}
