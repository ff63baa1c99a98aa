package kubectl

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/manifest"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/source"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// statusQuery says which policies to show.
type statusQuery struct {
	// name is empty for all.
	name    string
	cluster bool
}

// clusterFlag is status's --cluster. It hides kubectl's flag of that name, so it passes any value but a boolean on to that.
type clusterFlag struct {
	on                *bool
	kubeconfigCluster *string
}

func (f clusterFlag) String() string { return strconv.FormatBool(*f.on) }
func (clusterFlag) Type() string     { return "bool" }
func (clusterFlag) IsBoolFlag() bool { return true }

func (f clusterFlag) Set(value string) error {
	if value == "true" || value == "false" {
		*f.on = value == "true"
	} else {
		*f.kubeconfigCluster = value
	}
	return nil
}

func (in *invocation) newStatus() *cobra.Command {
	var q statusQuery
	var watch bool
	cmd := &cobra.Command{
		Use:   "status [POLICY]",
		Short: "Show each domain's pods, and the reason for each gap",
		Args:  argCount(0, 1),
		ValidArgsFunction: complete(func(ctx context.Context) []string {
			if q.cluster {
				return in.names(v1alpha1.ClusterPolicyResource, "")(ctx)
			}
			return in.names(v1alpha1.PolicyResource, "")(ctx)
		}),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				name := withoutType(args[0], "ctsp", "ctsps", strings.ToLower(manifest.ClusterPolicyKind), v1alpha1.ClusterPolicyResource.Resource)
				q.cluster = q.cluster || name != args[0]
				q.name = withoutType(name, "tsp", "tsps", strings.ToLower(manifest.PolicyKind), v1alpha1.PolicyResource.Resource)
				if in.allNamespaces && !q.cluster {
					return errors.New("a policy's name needs its namespace: leave out --all-namespaces, or give --cluster")
				}
			}
			in.allNamespaces = in.allNamespaces || q.cluster
			if watch {
				return in.watch(cmd.Context(), q.run)
			}
			return in.runOnce(cmd.Context(), q.run)
		},
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "Show it again after each change.")
	cmd.Flags().BoolVarP(&in.allNamespaces, "all-namespaces", "A", false, "Show the cluster policies, and the policies of all namespaces.")
	cmd.Flags().VarPF(clusterFlag{&q.cluster, in.kubectl.ClusterName}, "cluster", "", "Show only cluster policies, with the workloads of all namespaces.").NoOptDefVal = "true"
	return cmd
}

type statusReport struct {
	Policies []policyStatus `json:"policies"`
	// Evacuations are those in force.
	Evacuations []evacuation `json:"evacuations,omitempty"`
	// Stopped names the components that the policies need and whose leases have expired.
	Stopped []string `json:"stopped,omitempty"`
	notes
	namespace   string
	onlyCluster bool
}

type policyStatus struct {
	// Namespace is that of the pods that are counted. It is empty for the totals of a cluster policy.
	Namespace   string `json:"namespace"`
	Name        string `json:"name"`
	Cluster     bool   `json:"cluster,omitempty"`
	TopologyKey string `json:"topologyKey,omitempty"`
	slotCounts
	// Workloads is set if the policy counts by workload. The counts are then totals.
	Workloads *workloadsStatus `json:"workloads,omitempty"`
}

func (q *statusQuery) run(ctx context.Context, s *source.Source) (report, error) {
	c, err := s.Local(ctx)
	if err != nil {
		return nil, err
	}
	policies := c.Policies()
	shown, err := q.pick(s, policies)
	if err != nil {
		return nil, err
	}
	r := &statusReport{Policies: []policyStatus{}, namespace: s.Namespace, onlyCluster: q.cluster}
	for _, e := range policies.Evacuations {
		r.Evacuations = append(r.Evacuations, describeEvacuation(e.Object))
	}
	counter := &counter{Cluster: c, source: s, groups: groupPods(policies, c.Pods(s.Namespace), c)}
	for _, policy := range shown {
		p := policyStatus{Namespace: policy.Namespace(), Name: policy.Name(), Cluster: policy.IsCluster(), TopologyKey: policy.Object.Spec.TopologyKey}
		p.Domains = []domainCount{}
		switch {
		case policy.Err != nil:
			p.Problems = []string{"the policy is invalid: " + policy.Err.Error()}
		case !c.CanCount(), policy.IsCluster() && s.Namespace == "" && !c.SeesAllNamespaces():
			p.fromStatus(policy)
		default:
			if err := p.fromPods(ctx, counter, policy); err != nil {
				return nil, err
			}
		}
		if overlap := meta.FindStatusCondition(policy.Object.Status.Conditions, v1alpha1.ConditionOverlapping); overlap != nil && overlap.Reason == v1alpha1.ReasonSharedPods {
			p.Problems = append(p.Problems, overlap.Message)
		}
		r.Policies = append(r.Policies, p)
	}
	if len(shown) > 0 {
		r.Stopped = slices.Concat(s.StoppedController(ctx), s.StoppedSchedulers(ctx, counter.pending...))
	}
	if counter.expectsMoves {
		r.Stopped = append(r.Stopped, s.StoppedDescheduler(ctx)...)
	}
	r.Notes = s.Notes
	return r, nil
}

// pick returns the policies to show.
func (q *statusQuery) pick(s *source.Source, policies *placement.Policies) ([]*placement.Policy, error) {
	own, ofCluster := policies.Get(s.Namespace, q.name), policies.Root(placement.Key{Name: q.name, Cluster: true})
	switch {
	case q.name == "" && q.cluster:
		return policies.Cluster(), nil
	case q.name == "" && s.Namespace == "":
		return policies.All(), nil
	case q.name == "":
		return slices.Concat(policies.In(s.Namespace), policies.ClusterIn(s.Namespace)), nil
	case q.cluster && ofCluster != nil:
		return []*placement.Policy{ofCluster}, nil
	case q.cluster:
		// The notes say so if cluster policies could not be read.
		return nil, errors.New(strings.Join(append([]string{fmt.Sprintf("found no cluster policy %q", q.name)}, s.Notes...), ". "))
	case own != nil:
		return []*placement.Policy{own}, nil
	case ofCluster != nil:
		return nil, fmt.Errorf("%w; for the cluster policy of that name, give --cluster", notFound(s, "policy", q.name))
	}
	return nil, notFound(s, "policy", q.name)
}

// fromStatus uses the counts that the controller wrote, for a user who may not list pods or nodes.
func (p *policyStatus) fromStatus(policy *placement.Policy) {
	status := &policy.Object.Status
	for _, d := range status.Placement {
		count := newDomainCount(string(d.Name), int(d.Desired), int(d.Replicas), int(d.Ready))
		count.OlderReady = int(d.OlderReady)
		count.Evacuated = slices.ContainsFunc(policy.Domains, func(domain placement.Domain) bool { return domain.Evacuated && domain.Name == count.Name })
		p.Domains = append(p.Domains, count)
	}
	if outside := int(status.Outside); outside > 0 {
		p.Domains = append(p.Domains, newDomainCount("", 0, outside, outside))
	}
	p.Pending, p.Gated, p.Older, p.Workloads = int(status.Pending), int(status.Gated), int(status.Older), workloadsFromStatus(status.Workloads)
	switch satisfied := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionSatisfied); {
	case satisfied == nil || status.ObservedGeneration != policy.Object.Generation:
		p.Problems = append(p.Problems, "the status is not up to date; check that the controller runs")
	case satisfied.Reason != v1alpha1.ReasonOnTarget && (p.Workloads == nil || len(p.Workloads.OutOfShape) == 0):
		p.Problems = append(p.Problems, satisfied.Message)
	}
}

func (p *policyStatus) fromPods(ctx context.Context, c *counter, policy *placement.Policy) error {
	if policy.IsCluster() {
		p.Namespace = c.source.Namespace
	}
	groups := c.groups.of(policy)
	// The distribution of a policy that counts by workload has no pods, and gets the sum of the workloads' targets.
	podDist := policy.PodDistribution(nil, c.Node, c)
	if policy.CountsByWorkload() {
		if err := p.addWorkloads(ctx, c, groups, podDist); err != nil {
			return err
		}
	} else {
		podDist = policy.PodDistribution(groups[0].Pods, c.Node, c)
		p.slotCounts = c.count(podDist)
		if err := c.explainGaps(ctx, groups[0], p.Domains); err != nil {
			return err
		}
	}
	p.dropUnusedRows(policy)
	switch hasPods := len(groups) > 0 && len(groups[0].Pods) > 0; {
	case hasPods || policy.Listed == 0 || policy.Object.Status.Released > 0:
	case !policy.IsCluster():
		p.Problems = append(p.Problems, "no pod belongs to the policy; check its labelSelector and its namespace")
	case p.Namespace == "" && p.Workloads.Ignored == 0:
		p.Problems = append(p.Problems, "no workload belongs to the policy; check its selectors, and that no older policy takes the workloads")
	}
	p.Problems = slices.Concat(p.Problems, lackOfNodes(policy, podDist.Target, c.Nodes()),
		firstOf(describeOutages(podDist, p.Namespace), maxShown), firstOf(describeRecords(policy, p.Namespace), maxShown))
	return nil
}
