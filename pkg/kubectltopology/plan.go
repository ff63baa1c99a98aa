package kubectltopology

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/topologypolicy"
	"github.com/super-scheduling/super-scheduling/pkg/kubectltopology/manifest"
	"github.com/super-scheduling/super-scheduling/pkg/kubectltopology/source"
	"github.com/super-scheduling/super-scheduling/pkg/kubectltopology/terminal"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// maxPlanned is the most pods that a plan scales to. It is the most that Kubernetes supports in a cluster.
const maxPlanned = 150_000

// proposal is what the user asks about.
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
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			var p proposal
			if cmd.Flags().Changed("replicas") {
				p.replicas = &replicas
			}
			switch {
			case len(files) == 0:
				return errors.New("give the policy with -f FILE, or -f - for standard input")
			case replicas < 0 || replicas > maxPlanned:
				return fmt.Errorf("--replicas must be from 0 to %d", maxPlanned)
			}
			if p.Contents, err = reader.Read(cmd.Context(), files); err != nil {
				return err
			}
			if len(p.Policies) == 0 {
				return fmt.Errorf("there is no %s in %s", manifest.PolicyKind, strings.Join(files, ", "))
			}
			if offline {
				return in.planOffline(p)
			}
			if err := in.locate(p); err != nil {
				return err
			}
			return in.answer(cmd.Context(), p.plan)
		},
	}
	cmd.Flags().StringSliceVarP(&files, "filename", "f", nil, "A file, directory or URL with policies, or - for standard input.")
	cmd.Flags().BoolVarP(&reader.Recursive, "recursive", "R", false, "Read the directories inside a directory too.")
	cmd.Flags().IntVar(&replicas, "replicas", 0, "Plan for this many pods. The default is that of the workloads in the files, or in the cluster.")
	cmd.Flags().BoolVar(&offline, "offline", false, "Use no cluster, and print the shape at each size.")
	return cmd
}

// locate gives each object its namespace as kubectl does, and chooses what to read.
func (in *invocation) locate(p proposal) error {
	namespace, explicit, err := in.namespace()
	if err != nil {
		return err
	}
	for _, w := range p.Workloads {
		w.Namespace = cmp.Or(w.Namespace, namespace)
	}
	for i, policy := range p.Policies {
		if policy.Namespace = cmp.Or(policy.Namespace, namespace); explicit && policy.Namespace != namespace {
			return fmt.Errorf("policy %s is of namespace %s, and --namespace says %s", policy.Name, policy.Namespace, namespace)
		}
		if slices.ContainsFunc(p.Policies[:i], func(other *v1alpha1.TopologySchedulingPolicy) bool {
			return other.Namespace == policy.Namespace && other.Name == policy.Name
		}) {
			return fmt.Errorf("policy %s is given twice: keep one", policy.Name)
		}
		in.options.Home = p.Policies[0].Namespace
		in.allNamespaces = in.allNamespaces || policy.Namespace != in.options.Home
	}
	return nil
}

type planReport struct {
	Plans []policyPlan `json:"plans"`
	remarks
}

type policyPlan struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Change is new, edited or unchanged.
	Change   string          `json:"change"`
	Replicas int             `json:"replicas"`
	Domains  []plannedDomain `json:"domains"`
	// Created and Removed count the pods that scaling adds and takes.
	Created int `json:"created"`
	Removed int `json:"removed"`
	// Moves are the descheduler's evictions, in their order.
	Moves []move `json:"moves"`
	// Reached tells whether every pod ends in its place. It is absent if that could not be checked.
	Reached  *bool    `json:"reached,omitempty"`
	Problems []string `json:"problems,omitempty"`
}

type plannedDomain struct {
	// Name is empty for the pods that are in no domain.
	Name string `json:"name"`
	// Now and After are absent if they are not known.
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
		r.Plans = append(r.Plans, policyPlan{Namespace: object.Namespace, Name: object.Name, Change: adopt(object, stored.Get(object.Namespace, object.Name)), Moves: []move{}})
	}
	policies, room := c.Policies(p.Policies...), s.Room(c)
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
		plan.describe(c, scaled)
		switch {
		case !c.Counts():
			plan.fromStatus(policy, stored.Get(plan.Namespace, plan.Name))
		case room != nil && scaled.unknown != "":
			s.Note("%s", scaled.unknown)
		case room != nil:
			plan.carryOut(ctx, s, c, room, scaled)
		}
	}
	r.Notes = s.Notes()
	return r, nil
}

// adopt makes a policy from a file what the API server would store, and says how that differs from what it has.
func adopt(object *v1alpha1.TopologySchedulingPolicy, stored *placement.Policy) string {
	if stored == nil {
		object.CreationTimestamp = metav1.NewTime(time.Now().Add(time.Hour)) // It is the youngest, whatever the server's clock says.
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
	plan.Replicas, plan.Created, plan.Removed = scaled.size, scaled.created, len(scaled.removed)
	slots := 0
	for d, desired := range policy.Target(scaled.size) {
		if slots += desired; d < len(policy.Object.Spec.DeployPlacement) || scaled.live.Placed[d] > 0 {
			plan.Domains = append(plan.Domains, plannedDomain{Name: policy.Domains[d].Name, Desired: desired, Now: new(scaled.live.Placed[d])})
		}
	}
	if c.Counts() && scaled.live.Outside > 0 {
		plan.Domains = append(plan.Domains, plannedDomain{Now: new(scaled.live.Outside)})
	}
	if extra := scaled.size - slots; extra > 0 {
		plan.Problems = append(plan.Problems, fmt.Sprintf("there is no slot for %s; raise a maxReplicas or a weight", placement.Pods(extra)))
	}
}

// fromStatus takes the present counts from the stored policy, if that divides nodes in the same way.
func (plan *policyPlan) fromStatus(policy, stored *placement.Policy) {
	for i := range plan.Domains {
		plan.Domains[i].Now = nil
		if stored != nil && stored.Topology() == policy.Topology() && i < len(stored.Object.Status.Placement) {
			plan.Domains[i].Now = new(int(stored.Object.Status.Placement[i].Replicas))
		}
	}
}

// carryOut scales first, and then lets the descheduler's planner move pods. The room keeps the result, for the next policy.
func (plan *policyPlan) carryOut(ctx context.Context, s *source.Source, c *source.Cluster, room *moves.Room, scaled *scaling) {
	policy := scaled.live.Policy
	for _, pod := range scaled.removed {
		room.Vacate(pod)
	}
	planner := &topologypolicy.Planner{Survey: policy.Survey(scaled.pods, c.Node, scaled.sources), Sources: scaled.sources, Room: room}
	planned, obstacles := s.Forecast(ctx, c, planner, scaled.members)
	plan.Moves = describeMoves(planned, policy, c.Node)

	after := policy.Census(planner.Survey.Tallies, scaled.sources)
	for i, domain := range plan.Domains {
		plan.Domains[i].After = new(after.Outside)
		if d := slices.IndexFunc(policy.Domains, func(d placement.Domain) bool { return d.Name == domain.Name }); d >= 0 {
			plan.Domains[i].After = new(after.Placed[d])
		}
	}
	_, staying := moves.Summarize(obstacles)
	for _, d := range after.Short() {
		fits, why := fitIn(ctx, room, policy, d, imagine(scaled.like, 0))
		if !fits && !strings.Contains(staying, policy.Describe(d)+": "+why) {
			plan.Problems = append(plan.Problems, policy.Describe(d)+": "+why)
		}
	}
	if staying != "" {
		plan.Problems = append(plan.Problems, "pods stay where they are: "+staying)
	}
	if waiting := after.Waiting - (after.Size - after.Slots()); waiting > 0 {
		fate := "would be pending"
		if policy.Object.Spec.Fallback != nil {
			fate = fmt.Sprintf("would wait %s, and then fall back where there is room", policy.FallbackAfter())
		}
		plan.Problems = append(plan.Problems, placement.Pods(waiting)+" "+fate)
	}
	plan.Reached = new(after.Open() == 0 && after.Size == after.Slots())
}

func (r *planReport) draw(page *terminal.Page) {
	for _, plan := range r.Plans {
		page.Hang(nil, terminal.Span{Style: terminal.Bold, Text: fmt.Sprintf("%s/%s (%s), with %s", plan.Namespace, plan.Name, plan.Change, placement.Pods(plan.Replicas))})
		plan.drawDomains(page)
		plan.drawSteps(page)
		page.Line()
	}
	page.Say("", "Nothing was changed.")
	r.drawNotes(page)
}

func (plan *policyPlan) drawDomains(page *terminal.Page) {
	names := len("DOMAIN")
	for _, d := range plan.Domains {
		names = min(max(names, terminal.Width(label(d.Name))), 50)
	}
	known := func(count *int) string {
		if count == nil {
			return "?"
		}
		return fmt.Sprint(*count)
	}
	const row = "  %s %6s %8v %6s"
	page.Line(terminal.Text(row, terminal.Fit("DOMAIN", names), "NOW", "DESIRED", "AFTER"))
	for _, d := range plan.Domains {
		line := terminal.Text(row, terminal.Fit(label(d.Name), names), known(d.Now), d.Desired, known(d.After))
		if d.After != nil && *d.After != d.Desired {
			line.Style = terminal.Red
		}
		page.Line(line)
	}
}

func (plan *policyPlan) drawSteps(page *terminal.Page) {
	page.Line()
	if plan.Created > 0 {
		page.Say("  ", "Scaling creates %s.", placement.Pods(plan.Created))
	}
	if plan.Removed > 0 {
		page.Say("  ", "Scaling removes %s.", placement.Pods(plan.Removed))
	}
	if len(plan.Moves) > 0 {
		page.Say("  ", "The descheduler moves %s:", placement.Pods(len(plan.Moves)))
	}
	for _, m := range plan.Moves {
		page.Say("    ", "%s from %s to %s", m.Pod, label(m.From), m.To)
	}
	for _, problem := range plan.Problems {
		page.Hang([]terminal.Span{{Text: "  ! "}}, terminal.Span{Style: terminal.Red, Text: problem})
	}
	switch {
	case plan.Reached == nil:
		page.Say("  ", "Moves and room are not checked.")
	case !*plan.Reached:
		page.Hang([]terminal.Span{{Text: "  "}}, terminal.Span{Style: terminal.Red, Text: "The shape is not reached."})
	case len(plan.Moves) == 0:
		page.Hang([]terminal.Span{{Text: "  "}}, terminal.Span{Style: terminal.Green, Text: "No pod moves, and all fit."})
	default:
		page.Hang([]terminal.Span{{Text: "  "}}, terminal.Span{Style: terminal.Green, Text: "All fit."})
	}
}
