package kubectl

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/super-scheduling/super-scheduling/internal/kubectl/manifest"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/source"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins/topologypolicy"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// planner plays a proposal through, one group of pods after the other. Each sees the capacity that the earlier ones have left.
type planner struct {
	source  *source.Source
	cluster *source.Cluster
	// sim is nil if the whole cluster could not be read.
	sim *simulator.Simulation
	// replicas is nil without the flag.
	replicas *int
	stored   *placement.Policies
	// before and after group the pods by the stored policies, and by the proposed ones.
	before, after *podGroups
	// written has the files' workloads, by the slots that their pods would have.
	written map[placement.Key][]*manifest.Workload
	// newPods gathers the pods of the plans, for the check of their schedulers.
	newPods []*corev1.Pod
}

func newPlanner(p proposal, s *source.Source, c *source.Cluster, policies *placement.Policies) *planner {
	pods := c.Pods(s.Namespace)
	pl := &planner{source: s, cluster: c, sim: s.NewSimulation(c), replicas: p.replicas, stored: c.Policies(), written: map[placement.Key][]*manifest.Workload{}}
	pl.before, pl.after = groupPods(pl.stored, pods, c), groupPods(policies, pods, c)
	for _, w := range p.Workloads {
		if policy, _ := policies.Of(podOf(w)); policy != nil {
			pl.written[policy.Key()] = append(pl.written[policy.Key()], w)
			pl.after.ensure(policy).Policy = policy // The template in the file decides which domains are left out.
		}
	}
	return pl
}

// totals adds up the groups of one policy. Its maps are by domain, which may be Outside.
type totals struct {
	now, after map[int]int
	desired    []int
	// unchecked is true if some group could not be simulated, and unreached if some group ends off its target.
	unchecked, unreached bool
}

// fill completes the plan of a policy.
func (pl *planner) fill(ctx context.Context, plan *policyPlan, policy *placement.Policy) error {
	c, groups := pl.cluster, pl.after.of(policy)
	if pl.replicas != nil && len(groups) > 1 {
		return tooManyForReplicas(policy, len(groups))
	}
	switch {
	case policy.IsCluster() && !c.CanCount():
		pl.source.Note("The plan of a cluster policy needs the nodes and the pods. --offline shows one workload's shape at each size.")
		return nil
	case policy.IsCluster() && !c.SeesAllNamespaces():
		pl.source.Note("You may not read all namespaces, so the plan of a cluster policy lacks workloads.")
	case len(groups) == 0:
		pl.source.Note("No workload would belong to policy %s. Check its selectors, and whether another policy has the pods.", policy.Name())
	}
	if policy.CountsByWorkload() {
		plan.Workloads = &plannedWorkloads{Total: len(groups), Ignored: len(pl.after.ignoredBy(policy))}
	}
	sum := &totals{now: map[int]int{}, after: map[int]int{}, desired: make([]int, len(policy.Domains)), unchecked: len(groups) == 0}
	for _, group := range groups {
		if err := pl.addGroup(ctx, plan, sum, group); err != nil {
			return err
		}
	}
	before, after := pl.before.podsOf(policy.Key()), pl.after.podsOf(policy.Key())
	plan.Joining, plan.Leaving = after.Difference(before).Len(), before.Difference(after).Len()
	plan.setDomains(policy, sum, c.CanCount())
	if c.CanCount() {
		plan.Problems = append(lackOfNodes(policy, sum.desired, c.Nodes()), plan.Problems...)
	} else {
		plan.fromStatus(policy, pl.stored.Root(policy.Key()))
	}
	if !sum.unchecked {
		plan.Reached = new(!sum.unreached)
	}
	return nil
}

func (pl *planner) addGroup(ctx context.Context, plan *policyPlan, sum *totals, group *placement.Group) error {
	scaled, err := scale(pl.cluster, group, pl.written[group.Policy.Key()], pl.replicas)
	if err != nil {
		return err
	}
	pl.newPods = append(pl.newPods, scaled.pods...)
	plan.Replicas += scaled.size
	plan.Created += scaled.created
	plan.Removed += scaled.removed
	plan.Replaced += scaled.replaced
	for _, m := range scaled.live.Pods {
		sum.now[m.Domain]++
	}
	slots := 0
	for d, desired := range group.Policy.Target(scaled.size) {
		sum.desired[d] += desired
		slots += desired
	}
	var result outcome
	switch {
	case pl.sim == nil:
	case scaled.unknown != "":
		pl.source.Note("%s", scaled.unknown)
	default:
		result.problems = pl.checkSchedulers(scaled, plan.Change == "new")
		if len(result.problems) == 0 {
			result = pl.simulate(ctx, scaled)
		}
	}
	if result.after == nil {
		sum.unchecked = true
	} else {
		for d, placed := range result.after.Placed {
			sum.after[d] += placed
		}
		sum.after[placement.Outside] += result.after.Outside
		sum.unreached = sum.unreached || !isInShape(result.after)
	}
	plan.Moves = append(plan.Moves, result.moves...)
	for _, problem := range append(lackOfSlots(scaled.size, slots), result.problems...) {
		if k := group.Policy.Key(); k.IsPart {
			problem = nameOfWorkload(k).String() + ": " + problem
		}
		plan.Problems = append(plan.Problems, problem)
	}
	if plan.Workloads != nil && len(result.moves)+scaled.created+scaled.removed+scaled.replaced > 0 {
		plan.Workloads.Changing++
	}
	return nil
}

// setDomains adds a row for each listed domain, and for any other that has or wants pods.
func (plan *policyPlan) setDomains(policy *placement.Policy, sum *totals, knowsNodes bool) {
	add := func(d int, row plannedDomain) {
		row.Now = new(sum.now[d])
		if !sum.unchecked {
			row.After = new(sum.after[d])
		}
		plan.Domains = append(plan.Domains, row)
	}
	for d, domain := range policy.Domains {
		if d < policy.Listed || sum.now[d]+sum.desired[d] > 0 {
			add(d, plannedDomain{Name: domain.Name, Desired: sum.desired[d], Evacuated: domain.Evacuated})
		}
	}
	if knowsNodes && sum.now[placement.Outside] > 0 {
		add(placement.Outside, plannedDomain{})
	}
}

// fromStatus takes the current counts from the stored policy's status, if both policies have the same topology.
func (plan *policyPlan) fromStatus(policy, stored *placement.Policy) {
	for i := range plan.Domains {
		plan.Domains[i].Now = nil
		if stored != nil && stored.Topology() == policy.Topology() && i < len(stored.Object.Status.Placement) {
			plan.Domains[i].Now = new(int(stored.Object.Status.Placement[i].Replicas))
		}
	}
}

// checkSchedulers returns a problem if the new pods would not obey the policy.
func (pl *planner) checkSchedulers(scaled *scaling, isNewPolicy bool) []string {
	for _, w := range scaled.workloads {
		switch scheduler := w.example.Spec.SchedulerName; {
		case w.size <= len(w.current):
		case !pl.cluster.Obeys(w.example):
			return []string{"new pods would have the scheduler " + scheduler + ", which does not obey policies"}
		case scheduler == corev1.DefaultSchedulerName && isNewPolicy:
			pl.source.Note("New pods obey only a policy that exists when they are created, so apply it before the workload, or first in the same file.")
		}
	}
	return nil
}

// outcome is what becomes of one group of pods.
type outcome struct {
	// after is nil if that is not known.
	after    *placement.Distribution
	moves    []move
	problems []string
}

// simulate scales the workloads, and then runs the descheduler's planner.
func (pl *planner) simulate(ctx context.Context, scaled *scaling) outcome {
	policy, c, sources := scaled.live.Policy, pl.cluster, withoutReplicas{pl.cluster}
	for _, pod := range scaled.gone {
		pl.sim.Vacate(pod)
	}
	rebalancer := &topologypolicy.Planner{PodDistribution: policy.PodDistribution(scaled.pods, c.Node, sources), Sources: sources, Simulation: pl.sim}
	planned, blocked := pl.source.Forecast(ctx, c, rebalancer, scaled.matching)
	after := policy.Distribution(rebalancer.PodDistribution.CountsByOwner, sources)

	var problems []string
	_, staying := moves.Summarize(blocked)
	for _, d := range after.BelowTarget() {
		for _, w := range scaled.workloads {
			fits, why := fitIn(ctx, pl.sim, policy, d, simulatedPod(w.example, "next"))
			if problem := policy.Describe(d) + ": " + why; !fits && !strings.Contains(staying, problem) && !slices.Contains(problems, problem) {
				problems = append(problems, problem)
			}
		}
	}
	if staying != "" {
		problems = append(problems, "pods stay where they are: "+staying)
	}
	if waiting := after.Waiting - (after.Size - after.Slots()); waiting > 0 {
		result := "would be pending"
		if policy.Object.Spec.Fallback != nil {
			result = fmt.Sprintf("would wait %s, and then fall back where there is free capacity", policy.FallbackAfter())
		}
		problems = append(problems, placement.Pods(waiting)+" "+result)
	}
	return outcome{after, describeMoves(planned, policy, c), problems}
}
