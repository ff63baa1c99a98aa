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
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/manifest"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/source"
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
			if len(p.Policies)+len(p.ClusterPolicies) == 0 {
				return fmt.Errorf("there is no %s or %s in %s", manifest.PolicyKind, manifest.ClusterPolicyKind, strings.Join(files, ", "))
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
	in.allNamespaces = len(p.ClusterPolicies) > 0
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

// keys identifies the policies in the files.
func (p proposal) keys() (keys []placement.Key) {
	for _, policy := range p.ClusterPolicies {
		keys = append(keys, placement.Key{Name: policy.Name, Cluster: true})
	}
	for _, policy := range p.Policies {
		keys = append(keys, placement.Key{Namespace: policy.Namespace, Name: policy.Name})
	}
	return keys
}

func (p proposal) checkUnique() error {
	seen := sets.New[placement.Key]()
	for _, k := range p.keys() {
		if seen.Has(k) {
			return fmt.Errorf("policy %s is given twice: keep one", k.Name)
		}
		seen.Insert(k)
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
	// Namespace is empty for a cluster policy.
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Cluster   bool   `json:"cluster,omitempty"`
	// Change is new, edited or unchanged.
	Change   string          `json:"change"`
	Replicas int             `json:"replicas"`
	Domains  []plannedDomain `json:"domains"`
	// Workloads is set if the policy counts by workload. The other numbers are then totals.
	Workloads *plannedWorkloads `json:"workloads,omitempty"`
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

type plannedWorkloads struct {
	Total int `json:"total"`
	// Changing counts the workloads of which a pod is moved, created, removed or replaced.
	Changing int `json:"changing"`
	// Ignored counts further workloads, which can run in none of a cluster policy's domains.
	Ignored int `json:"ignored,omitempty"`
}

type plannedDomain struct {
	// Name is empty for the pods that are in no domain.
	Name string `json:"name"`
	// Now counts every revision. Now and After are absent if they are not known.
	Now       *int `json:"now,omitempty"`
	Desired   int  `json:"desired"`
	After     *int `json:"after,omitempty"`
	Evacuated bool `json:"evacuated,omitempty"`
}

func (p proposal) plan(ctx context.Context, s *source.Source) (report, error) {
	c, err := s.Whole(ctx)
	if err != nil {
		return nil, err
	}
	changes, r := p.mergeStored(c.Stored()), &planReport{}
	policies := c.PoliciesAfter(source.Objects{Policies: p.Policies, ClusterPolicies: p.ClusterPolicies})
	planner := newPlanner(p, s, c, policies)
	for _, k := range p.keys() {
		policy := policies.Root(k)
		if policy.Err != nil {
			return nil, fmt.Errorf("policy %s: %w", k.Name, policy.Err)
		}
		plan := policyPlan{Namespace: k.Namespace, Name: k.Name, Cluster: k.Cluster, Change: changes[k], Domains: []plannedDomain{}, Moves: []move{}}
		if err := planner.fill(ctx, &plan, policy); err != nil {
			return nil, err
		}
		r.Plans = append(r.Plans, plan)
	}
	r.Stopped = s.StoppedController(ctx)
	if slices.ContainsFunc(r.Plans, func(plan policyPlan) bool { return len(plan.Moves) > 0 }) {
		r.Stopped = append(r.Stopped, s.StoppedDescheduler(ctx)...)
	}
	r.Stopped = append(r.Stopped, s.StoppedSchedulers(ctx, planner.newPods...)...)
	r.Notes = s.Notes
	return r, nil
}

// mergeStored gives the policies from the files the stored metadata and status, as applying them would, and returns the kind of each change.
func (p proposal) mergeStored(stored source.Objects) map[placement.Key]string {
	changes := map[placement.Key]string{}
	for _, object := range p.Policies {
		i := slices.IndexFunc(stored.Policies, func(o *v1alpha1.TopologySchedulingPolicy) bool {
			return o.Namespace == object.Namespace && o.Name == object.Name
		})
		if i >= 0 {
			object.ObjectMeta, object.Status = stored.Policies[i].ObjectMeta, stored.Policies[i].Status
		}
		changes[placement.Key{Namespace: object.Namespace, Name: object.Name}] = recordChange(&object.ObjectMeta, i < 0, i >= 0 && equality.Semantic.DeepEqual(object.Spec, stored.Policies[i].Spec))
	}
	for _, object := range p.ClusterPolicies {
		i := slices.IndexFunc(stored.ClusterPolicies, func(o *v1alpha1.ClusterTopologySchedulingPolicy) bool { return o.Name == object.Name })
		if i >= 0 {
			object.ObjectMeta, object.Status = stored.ClusterPolicies[i].ObjectMeta, stored.ClusterPolicies[i].Status
		}
		changes[placement.Key{Name: object.Name, Cluster: true}] = recordChange(&object.ObjectMeta, i < 0, i >= 0 && equality.Semantic.DeepEqual(object.Spec, stored.ClusterPolicies[i].Spec))
	}
	return changes
}

// recordChange changes an object's metadata as the API server would, and names the change.
func recordChange(object *metav1.ObjectMeta, isNew, hasSameSpec bool) string {
	switch {
	case isNew:
		object.CreationTimestamp = metav1.NewTime(time.Now().Add(time.Hour)) // Newer than any stored policy, despite clock skew.
		return "new"
	case hasSameSpec:
		return "unchanged"
	}
	object.Generation++
	return "edited"
}
