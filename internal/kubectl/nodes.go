package kubectl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	metricsclient "k8s.io/metrics/pkg/client/clientset/versioned/typed/metrics/v1beta1"
	"k8s.io/utils/ptr"
	nodeutil "sigs.k8s.io/descheduler/pkg/descheduler/node"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/source"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/terminal"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins/overload"
	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher"
	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher/sample"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

func (in *invocation) newNodes() *cobra.Command {
	var q nodesQuery
	cmd := &cobra.Command{
		Use:               "nodes",
		Short:             "Show each node's domain, load and state",
		Args:              argCount(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return in.runOnce(cmd.Context(), q.run) },
	}
	in.addKeyFlag(cmd, &q.key)
	cmd.Flags().StringVar(&q.policy, "policy", "", "Show the domains of this policy.")
	cmd.Flags().StringVarP(&q.selector, "selector", "l", "", "Show only the nodes with these labels.")
	cmd.MarkFlagsMutuallyExclusive("key", "policy")
	completeFlag(cmd, "policy", in.names(v1alpha1.PolicyResource, ""))
	return cmd
}

type nodesQuery struct{ key, policy, selector string }

type nodesReport struct {
	Nodes []nodeRow `json:"nodes"`
	notes
}

// unwatched is the state of a node whose load the descheduler ignores.
const unwatched loadwatcher.State = "unwatched"

type nodeRow struct {
	Name string `json:"name"`
	// Domain is empty for a node that is in none.
	Domain string `json:"domain"`
	// Signals has the load averages per CPU, and percentages.
	Signals  sample.Values     `json:"signals,omitempty"`
	State    loadwatcher.State `json:"state"`
	Reason   string            `json:"reason,omitempty"`
	Tainted  bool              `json:"tainted"`
	Ready    bool              `json:"ready"`
	Cordoned bool              `json:"cordoned"`
}

func (q *nodesQuery) run(ctx context.Context, s *source.Source) (report, error) {
	list, err := s.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: q.selector})
	if apierrors.IsForbidden(err) {
		return nil, errors.New("you may not list nodes; `kubectl topology status` shows your own pods by domain")
	}
	if err != nil {
		return nil, err
	}
	domainOf, err := q.domains(ctx, s)
	if err != nil {
		return nil, err
	}
	r, nodes := &nodesReport{Nodes: []nodeRow{}}, make([]*corev1.Node, len(list.Items))
	for i := range list.Items {
		node := &list.Items[i]
		nodes[i] = node
		r.Nodes = append(r.Nodes, nodeRow{
			Name: node.Name, Domain: domainOf(node), Tainted: loadwatcher.IsTainted(node), Ready: nodeutil.IsReady(node), Cordoned: node.Spec.Unschedulable,
		})
	}
	if err := addLoad(ctx, s, nodes, r.Nodes); err != nil {
		return nil, err
	}
	slices.SortFunc(r.Nodes, func(a, b nodeRow) int { return cmp.Or(cmp.Compare(a.Domain, b.Domain), cmp.Compare(a.Name, b.Name)) })
	r.Notes = s.Notes
	return r, nil
}

func (q *nodesQuery) domains(ctx context.Context, s *source.Source) (func(*corev1.Node) string, error) {
	if q.policy == "" {
		return func(node *corev1.Node) string {
			value, _ := placement.TopologyValue(node.Labels, q.key)
			return value
		}, nil
	}
	c, err := s.Local(ctx)
	if err != nil {
		return nil, err
	}
	policy := c.Policies().Get(s.Namespace, q.policy)
	if policy == nil {
		return nil, notFound(s, "policy", q.policy)
	}
	return func(node *corev1.Node) string { return domainName(policy, node) }, policy.Err
}

// addLoad applies the descheduler's thresholds to the latest samples, without waiting for sustainFor.
func addLoad(ctx context.Context, s *source.Source, nodes []*corev1.Node, rows []nodeRow) error {
	settings, err := s.Settings(ctx)
	if err != nil {
		return err
	}
	args := source.ArgsOf[*overload.Args](settings.Profile(overload.Name))
	watched, err := labels.Parse(ptr.Deref(settings.Descheduler.NodeSelector, ""))
	if err != nil {
		return err
	}
	if args == nil {
		args = &overload.Args{}
		overload.SetDefaults(args)
		if settings.Assumed {
			s.Note("No descheduler's settings can be read in namespace %s, so the states go by the default thresholds.", s.InstallNamespace)
		} else {
			watched = labels.Nothing()
		}
	}
	samples := readSamples(ctx, s, args.Source, nodes)
	args.SustainFor.Duration = 0
	now := time.Now()
	statuses := loadwatcher.NewTracker(&args.Rules).Observe(nodes, samples, now)
	for i, node := range nodes {
		row, status := &rows[i], statuses[node.Name]
		if now.Sub(samples[node.Name].Time) < args.StaleAfter.Duration {
			row.Signals = samples[node.Name].Values
		}
		switch {
		case loadwatcher.OptsOut(node) || !watched.Matches(labels.Set(node.Labels)):
			row.State = unwatched
		case status.State == loadwatcher.Unknown && row.Tainted:
			row.State, row.Reason = loadwatcher.Hot, "it has the load taint"
		default:
			row.State, row.Reason = status.State, status.Why
		}
	}
	return nil
}

// readSamples tries the agents and metrics-server, the configured source first. Prometheus is seldom reachable from a user's machine.
func readSamples(ctx context.Context, s *source.Source, from overload.Source, nodes []*corev1.Node) map[string]loadwatcher.Sample {
	sources := []loadwatcher.Source{loadwatcher.Agents{Leases: s.Kube.CoordinationV1().Leases(s.InstallNamespace)}}
	if client, err := metricsclient.NewForConfig(s.Config); err == nil {
		sources = append(sources, loadwatcher.MetricsServer{Client: client})
	}
	switch from {
	case overload.MetricsServer:
		slices.Reverse(sources)
	case overload.Prometheus:
		s.Note("The descheduler reads load from Prometheus, which is not asked here. The taint shows which nodes it finds hot.")
	}
	samples, err := sources[0].Samples(ctx, nodes)
	if len(samples) == 0 && len(sources) > 1 {
		samples, _ = sources[1].Samples(ctx, nodes) // Only the first source's error is worth a note.
	}
	if len(samples) > 0 {
		return samples
	}
	if err != nil {
		s.Note("The load cannot be read: %v", err)
	} else if len(nodes) > 0 {
		s.Note("No agent reports in namespace %s, and metrics-server has no figures.", s.InstallNamespace)
	}
	return nil
}

func (r *nodesReport) draw(page *terminal.Page) {
	const figures, states = " %5s %4s %4s  ", len("overloaded")
	available, names, domains := terminal.Columns-len(fmt.Sprintf(figures, "", "", ""))-states-2, len("NODE"), len("DOMAIN")
	for _, row := range r.Nodes {
		names, domains = max(names, terminal.Width(row.Name)), max(domains, terminal.Width(label(row.Domain)))
	}
	domains = min(domains, max(available-names, 14))
	names = min(names, available-domains)
	line := func(name, domain, load, cpu, memory string) terminal.Span {
		return terminal.Text("%s  %s"+figures, terminal.Fit(name, names), terminal.Fit(domain, domains), load, cpu, memory)
	}
	page.Line(line("NODE", "DOMAIN", "LOAD", "CPU", "MEM"), terminal.Text("STATE"))
	for _, row := range r.Nodes {
		figure := func(signal sample.Signal, format string, most float64) string {
			if value, known := row.Signals[signal]; known {
				return fmt.Sprintf(format, min(value, most))
			}
			return "-"
		}
		state := terminal.Span{Text: string(row.State), Style: map[loadwatcher.State]terminal.Style{loadwatcher.Hot: terminal.Yellow, loadwatcher.Overloaded: terminal.Red}[row.State]}
		if !row.Ready {
			state.Text += ", NotReady"
		}
		if row.Cordoned {
			state.Text += ", cordoned"
		}
		if row.Tainted {
			state.Text += ", tainted"
		}
		page.Hang([]terminal.Span{line(row.Name, label(row.Domain), figure(sample.Load5, "%.2f", 99.99), figure(sample.CPU, "%.0f%%", 999), figure(sample.Memory, "%.0f%%", 999))}, state)
	}
	page.Line()
	page.Say("", "LOAD is the 5-minute load average per CPU.")
	r.drawNotes(page)
}
