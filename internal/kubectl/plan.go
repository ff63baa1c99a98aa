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
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/manifest"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/source"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins/topologypolicy"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// maxPlannedPods is the largest size of a plan: the most pods that Kubernetes supports in a cluster.
const maxPlannedPods = 150_000

// proposal is the input of a plan: the objects in the files, and --replicas.
type proposal struct {
	*manifest.Contents
	// replicas is nil without the flag.
	replicas *int
}

func (in *invocation) newPlan() *cobra.Command {
	reader := manifest.Reader{Stdin: in.In}
	var files []string
	var replicas int
	var offline bool
	cmd := &cobra.Command{
		Use:               "plan -f FILE",
		Short:             "Show what a new or edited policy would do, and change nothing",
		Args:              argCount(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			var p proposal
			if cmd.Flags().Changed("replicas") {
				p.replicas = &replicas
			}
			switch {
			case len(files) == 0:
				return errors.New("give the policy with -f FILE, or -f - for standard input")
			case replicas < 0 || replicas > maxPlannedPods:
				return fmt.Errorf("--replicas must be from 0 to %d", maxPlannedPods)
			}
			p.Contents, err = reader.Read(cmd.Context(), files)
			if err != nil {
				return err
			}
			if len(p.Policies) == 0 {
				return fmt.Errorf("there is no %s in %s", manifest.PolicyKind, strings.Join(files, ", "))
			}
			if err := p.checkUnique(); err != nil {
				return err
			}
			if offline {
				return in.planOffline(p)
			}
			if err := in.resolveNamespaces(p); err != nil {
				return err
			}
			return in.runOnce(cmd.Context(), p.plan)
		},
	}
	cmd.Flags().StringSliceVarP(&files, "filename", "f", nil, "A file, directory or URL with policies, or - for standard input.")
	cmd.Flags().BoolVarP(&reader.Recursive, "recursive", "R", false, "Read the directories inside a directory too.")
	cmd.Flags().IntVar(&replicas, "replicas", 0, "Plan for this many pods. The default is that of the workloads in the files, or in the cluster.")
	cmd.Flags().BoolVar(&offline, "offline", false, "Use no cluster, and print the shape at each size.")
	return cmd
}

// resolveNamespaces defaults each object's namespace as kubectl does, and chooses the namespaces to read.
func (in *invocation) resolveNamespaces(p proposal) error {
	namespace, explicit, err := in.namespace()
	if err != nil {
		return err
	}
	for _, w := range p.Workloads {
		w.Namespace = cmp.Or(w.Namespace, namespace)
	}
	for _, policy := range p.Policies {
		policy.Namespace = cmp.Or(policy.Namespace, namespace)
		if explicit && policy.Namespace != namespace {
			return fmt.Errorf("policy %s is of namespace %s, and --namespace says %s", policy.Name, policy.Namespace, namespace)
		}
		in.options.Home = p.Policies[0].Namespace
		in.allNamespaces = in.allNamespaces || policy.Namespace != in.options.Home
	}
	return p.checkUnique()
}

func (p proposal) checkUnique() error {
	seen := sets.New[string]()
	for _, policy := range p.Policies {
		key := policy.Namespace + "/" + policy.Name
		if seen.Has(key) {
			return fmt.Errorf("policy %s is given twice: keep one", policy.Name)
		}
		seen.Insert(key)
	}
	return nil
}

type planReport struct {
	Plans []policyPlan `json:"plans"`
	// Stopped names the components that the plans need and whose leases have expired.
	Stopped []string `json:"stopped,omitempty"`
	notes
}

type policyPlan struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Change is new, edited or unchanged.
	Change   string          `json:"change"`
	Replicas int             `json:"replicas"`
	Domains  []plannedDomain `json:"domains"`
	// Created and Removed count the pods that scaling adds and deletes. Replaced counts those that rollouts replace.
	Created  int `json:"created"`
	Removed  int `json:"removed"`
	Replaced int `json:"replaced"`
	// Joining and Leaving count the pods that start and stop matching the policy.
	Joining int `json:"joining"`
	Leaving int `json:"leaving"`
	// Moves are the descheduler's, in their order.
	Moves []move `json:"moves"`
	// Reached is whether every domain ends at its target. It is absent if that could not be checked.
	Reached  *bool    `json:"reached,omitempty"`
	Problems []string `json:"problems,omitempty"`
}

type plannedDomain struct {
	// Name is empty for the pods that are in no domain.
	Name string `json:"name"`
	// Now counts every revision. Now and After are absent if they are not known.
	Now     *int `json:"now,omitempty"`
	Desired int  `json:"desired"`
	After   *int `json:"after,omitempty"`
}

func (p proposal) plan(ctx context.Context, s *source.Source) (report, error) {
	c, err := s.Whole(ctx)
	if err != nil {
		return nil, err
	}
	stored, r := c.Policies(), &planReport{}
	for _, object := range p.Policies {
		r.Plans = append(r.Plans, policyPlan{Namespace: object.Namespace, Name: object.Name, Change: mergeStored(object, stored.Get(object.Namespace, object.Name)), Moves: []move{}})
	}
	policies, sim := c.Policies(p.Policies...), s.NewSimulation(c)
	var newPods []*corev1.Pod
	for i := range r.Plans {
		plan := &r.Plans[i]
		policy := policies.Get(plan.Namespace, plan.Name)
		if policy.Err != nil {
			return nil, fmt.Errorf("policy %s: %w", plan.Name, policy.Err)
		}
		scaled, err := p.scale(c, policies, policy)
		if err != nil {
			return nil, err
		}
		newPods = append(newPods, scaled.pods...)
		plan.describe(c, scaled)
		plan.compareMatchingPods(c, stored, scaled.matching)
		switch {
		case !c.CanCount():
			plan.fromStatus(policy, stored.Get(plan.Namespace, plan.Name))
		case sim != nil && scaled.unknown != "":
			s.Note("%s", scaled.unknown)
		case sim != nil && plan.checkSchedulers(s, c, scaled):
			plan.simulate(ctx, s, c, sim, scaled)
		}
	}
	r.Stopped = s.StoppedController(ctx)
	if slices.ContainsFunc(r.Plans, func(plan policyPlan) bool { return len(plan.Moves) > 0 }) {
		r.Stopped = append(r.Stopped, s.StoppedDescheduler(ctx)...)
	}
	r.Stopped = append(r.Stopped, s.StoppedSchedulers(ctx, newPods...)...)
	r.Notes = s.Notes
	return r, nil
}

// mergeStored gives a policy from a file the stored metadata and status, as applying it would, and returns the kind of change.
func mergeStored(object *v1alpha1.TopologySchedulingPolicy, stored *placement.Policy) string {
	if stored == nil {
		object.CreationTimestamp = metav1.NewTime(time.Now().Add(time.Hour)) // Newer than any stored policy, despite clock skew.
		return "new"
	}
	object.ObjectMeta, object.Status = stored.Object.ObjectMeta, stored.Object.Status
	if equality.Semantic.DeepEqual(object.Spec, stored.Object.Spec) {
		return "unchanged"
	}
	object.Generation++
	return "edited"
}

func (plan *policyPlan) describe(c *source.Cluster, scaled *scaling) {
	policy := scaled.live.Policy
	plan.Replicas, plan.Created, plan.Removed, plan.Replaced = scaled.size, scaled.created, scaled.removed, scaled.replaced
	now, target, slots := map[int]int{}, policy.Target(scaled.size), 0
	for _, m := range scaled.live.Pods {
		now[m.Domain]++
	}
	for d, desired := range target {
		slots += desired
		if d < len(policy.Object.Spec.DeployPlacement) || now[d] > 0 {
			plan.Domains = append(plan.Domains, plannedDomain{Name: policy.Domains[d].Name, Desired: desired, Now: new(now[d])})
		}
	}
	if c.CanCount() {
		if outside := now[placement.Outside]; outside > 0 {
			plan.Domains = append(plan.Domains, plannedDomain{Now: &outside})
		}
		plan.Problems = append(plan.Problems, lackOfNodes(policy, target, c.Nodes())...)
	}
	plan.Problems = append(plan.Problems, lackOfSlots(scaled.size, slots)...)
}

func (plan *policyPlan) compareMatchingPods(c *source.Cluster, stored *placement.Policies, matching []*corev1.Pod) {
	before := sets.New[*corev1.Pod]()
	if policy := stored.Get(plan.Namespace, plan.Name); policy != nil {
		before.Insert(c.MatchingPods(stored, policy)...)
	}
	after := sets.New(matching...)
	plan.Joining, plan.Leaving = after.Difference(before).Len(), before.Difference(after).Len()
}

// checkSchedulers reports whether the new pods would obey the policy.
func (plan *policyPlan) checkSchedulers(s *source.Source, c *source.Cluster, scaled *scaling) bool {
	for _, w := range scaled.workloads {
		switch scheduler := w.example.Spec.SchedulerName; {
		case w.size <= len(w.current):
		case !c.Obeys(w.example):
			plan.Problems = append(plan.Problems, "new pods would have the scheduler "+scheduler+", which does not obey policies")
			return false
		case scheduler == corev1.DefaultSchedulerName && plan.Change == "new":
			s.Note("New pods obey only a policy that exists when they are created, so apply it before the workload, or first in the same file.")
		}
	}
	return true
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

// simulate scales the workloads, and then runs the descheduler's planner. sim keeps the result for the next policy.
func (plan *policyPlan) simulate(ctx context.Context, s *source.Source, c *source.Cluster, sim *simulator.Simulation, scaled *scaling) {
	policy, sources := scaled.live.Policy, withoutReplicas{c}
	for _, pod := range scaled.gone {
		sim.Vacate(pod)
	}
	planner := &topologypolicy.Planner{PodDistribution: policy.PodDistribution(scaled.pods, c.Node, sources), Sources: sources, Simulation: sim}
	planned, blocked := s.Forecast(ctx, c, planner, scaled.matching)
	plan.Moves = describeMoves(planned, policy, c)

	after := policy.Distribution(planner.PodDistribution.CountsByOwner, sources)
	for i, domain := range plan.Domains {
		plan.Domains[i].After = new(after.Outside)
		if d := slices.IndexFunc(policy.Domains, func(d placement.Domain) bool { return d.Name == domain.Name }); d >= 0 {
			plan.Domains[i].After = new(after.Placed[d])
		}
	}
	_, staying := moves.Summarize(blocked)
	for _, d := range after.BelowTarget() {
		for _, w := range scaled.workloads {
			fits, why := fitIn(ctx, sim, policy, d, simulatedPod(w.example, "next"))
			if problem := policy.Describe(d) + ": " + why; !fits && !strings.Contains(staying, problem) && !slices.Contains(plan.Problems, problem) {
				plan.Problems = append(plan.Problems, problem)
			}
		}
	}
	if staying != "" {
		plan.Problems = append(plan.Problems, "pods stay where they are: "+staying)
	}
	if waiting := after.Waiting - (after.Size - after.Slots()); waiting > 0 {
		outcome := "would be pending"
		if policy.Object.Spec.Fallback != nil {
			outcome = fmt.Sprintf("would wait %s, and then fall back where there is free capacity", policy.FallbackAfter())
		}
		plan.Problems = append(plan.Problems, placement.Pods(waiting)+" "+outcome)
	}
	plan.Reached = new(after.Open() == 0 && after.Size == after.Slots())
}
