package kubectl

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/source"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

func lackOfSlots(size, slots int) []string {
	if size <= slots {
		return nil
	}
	return []string{fmt.Sprintf("there is no slot for %s; raise a maxReplicas or a weight", placement.Pods(size-slots))}
}

func lackOfNodes(policy *placement.Policy, target []int, nodes []*corev1.Node) []string {
	if policy.Listed == 0 {
		return []string{"no node has the label " + policy.Object.Spec.TopologyKey + ", so pods are scheduled without the policy"}
	}
	empty := slices.DeleteFunc(policy.EmptyDomains(nodes), func(d int) bool { return target[d] == 0 })
	if len(empty) == 0 {
		return nil
	}
	return []string{policy.DescribeEmpty(empty, nodes)}
}

// fitIn reports whether a pod fits in a domain, and on which node or why not.
func fitIn(ctx context.Context, sim *simulator.Simulation, policy *placement.Policy, domain int, pod *corev1.Pod) (bool, string) {
	result, err := sim.FindIn(ctx, pod, policy, domain, simulator.AnyNode)
	if err != nil {
		return false, err.Error()
	}
	return result.Node != nil, result.String()
}

// schedulerMessage returns the scheduler's last message about a pod, cut to a few lines.
func schedulerMessage(pod *corev1.Pod) string {
	return fmt.Sprintf("%.400s", framework.SchedulerMessage(pod))
}

func describeGates(pod *corev1.Pod) string {
	if others := placement.WithoutGate(pod).Spec.SchedulingGates; len(others) > 0 {
		return "the scheduling gate " + others[0].Name + " to be removed"
	}
	return placement.DescribeGate(pod)
}

// whyNotReady says what a bound pod waits for. The node may be nil.
func whyNotReady(pod *corev1.Pod, node *corev1.Node) string {
	if node == nil {
		return "its node is gone"
	}
	if slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	}) {
		return "node " + node.Name + " is not Ready"
	}
	if why := schedulerMessage(pod); why != "" {
		return "the cluster behind " + node.Name + " says: " + why
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil {
			return fmt.Sprintf("container %s is waiting (%.80s)", container.Name, cmp.Or(waiting.Reason, "no reason given"))
		}
	}
	if pod.Status.Phase == corev1.PodRunning {
		return "it runs, but is not Ready"
	}
	return "it has not started yet"
}

// whyMissing says why a domain is below its target. sim may be nil.
func whyMissing(ctx context.Context, sim *simulator.Simulation, podDist *placement.PodDistribution, domain int) string {
	counted := podDist.Counted()
	if len(counted) == 0 {
		return "the pods are not created yet"
	}
	pod := simulatedPod(counted[0].Pod, "next")
	// Prefer a pending pod that is assigned to this domain, then an unassigned one, to the simulated pod.
	assignedTo := func(d int) int {
		return slices.IndexFunc(counted, func(m placement.MatchingPod) bool {
			return m.Domain == placement.Unplaced && podDist.Policy.AssignedDomain(m.Pod) == d
		})
	}
	waiting := assignedTo(domain)
	if waiting < 0 {
		waiting = assignedTo(placement.Unplaced)
	}
	if waiting >= 0 {
		pod = counted[waiting].Pod
	}
	if sim != nil {
		if fits, why := fitIn(ctx, sim, podDist.Policy, domain, pod); !fits {
			return why
		}
	}
	switch {
	case len(pod.Spec.SchedulingGates) > 0:
		return "pods are gated, and wait for " + describeGates(pod)
	case waiting >= 0 && schedulerMessage(pod) != "":
		return fmt.Sprintf("%s is pending: %s", pod.Name, schedulerMessage(pod))
	case waiting >= 0:
		return fmt.Sprintf("scheduler %s has not tried %s yet", pod.Spec.SchedulerName, pod.Name)
	case podDist.Total() < podDist.Slots() && podDist.UncountedPods > 0:
		return "a rollout is under way"
	case podDist.Total() < podDist.Slots():
		return "the pods are not created yet"
	}
	return "waits for a surplus pod to move"
}

// whySurplus says where a domain's surplus pods will move, or why they stay.
func whySurplus(planned []move, blocked []*moves.BlockReason, domain domainCount) string {
	var to []string
	leaving := 0
	for _, m := range planned {
		if m.From == domain.Name {
			leaving++
			if !slices.Contains(to, m.To) {
				to = append(to, m.To)
			}
		}
	}
	_, staying := moves.Summarize(blocked)
	switch destinations := placement.List(to, strings.Clone); {
	case leaving >= domain.Surplus:
		return "will move to " + destinations
	case leaving > 0:
		return fmt.Sprintf("%d will move to %s; %s", leaving, destinations, staying)
	}
	return staying
}

// move is one eviction, and the domain of the replacement.
type move struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	// From is empty for a pod that is in no domain.
	From string `json:"from"`
	To   string `json:"to"`
	// NoSurge says why the strategy is Evict.
	Strategy v1alpha1.MoveStrategy `json:"strategy"`
	NoSurge  string                `json:"noSurge,omitempty"`
}

// how completes a sentence about the move.
func (m move) how() string {
	if m.Strategy == v1alpha1.MoveBySurge {
		return "by surge"
	}
	return "by eviction, because " + m.NoSurge
}

func describeMoves(planned []moves.Move, policy *placement.Policy, c *source.Cluster) []move {
	described := make([]move, len(planned))
	for i, m := range planned {
		described[i] = move{Namespace: m.Pod.Namespace, Pod: m.Pod.Name, From: domainName(policy, c.Node(m.Pod.Spec.NodeName)), To: domainName(policy, c.Node(m.Node)),
			Strategy: m.Strategy(), NoSurge: m.NoSurge.Text}
	}
	return described
}

// describeSurges says which of a workload's pods are released, and when its probes go on.
func describeSurges(record v1alpha1.WorkloadMoves) []string {
	var lines []string
	for _, m := range record.InFlight {
		switch {
		case m.Probe != "":
			lines = append(lines, fmt.Sprintf("a probe waits for a node in %s until %s; pod %s serves meanwhile, and is not counted", m.Probe, m.Deadline.UTC().Format(time.RFC3339), m.Pod))
		case m.Strategy == v1alpha1.MoveBySurge:
			lines = append(lines, fmt.Sprintf("pod %s is moving by surge: it serves until its replacement is available, and is not counted", m.Pod))
		}
	}
	for _, probe := range record.Probes {
		if probe.RetryAfter.After(time.Now()) {
			lines = append(lines, fmt.Sprintf("a probe of %s has failed; the next starts after %s", probe.Domain, probe.RetryAfter.UTC().Format(time.RFC3339)))
		}
	}
	return lines
}

// describeRecords says what the descheduler has recorded about a policy's workloads in a namespace, or in all.
func describeRecords(policy *placement.Policy, namespace string) []string {
	var lines []string
	for _, record := range policy.Object.Status.Moves {
		workload, events := record.Workload, "--for tsp/"+policy.Name()
		if policy.IsCluster() {
			if namespace != "" && record.Namespace != namespace {
				continue
			}
			workload, events = workloadName{record.Namespace, record.Workload}.String(), "-n "+record.Namespace
		}
		lines = append(lines, describeSurges(record)...)
		if record.Misses > 0 {
			lines = append(lines, fmt.Sprintf("moves of %s have failed; `kubectl events %s` says why", workload, events))
		}
	}
	return lines
}

// describeOutages names the domains that pods fall back from at once. An evacuated domain is not down, so it is left out.
func describeOutages(podDist *placement.PodDistribution, namespace string) []string {
	var lines []string
	for _, outage := range podDist.CurrentOutages(podDist.Policy.Object.Status.Outages, time.Now()).List {
		if namespace != "" && podDist.Policy.IsCluster() && outage.Workload != "" && !strings.HasPrefix(outage.Workload, namespace+"/") {
			continue
		}
		if !slices.ContainsFunc(podDist.Policy.Domains, func(d placement.Domain) bool { return d.Evacuated && d.Name == string(outage.Domain) }) {
			lines = append(lines, fmt.Sprintf("%s has had no node for %s, so new pods fall back at once unless they fit there; an edit of the policy ends that",
				outage.Domain, cmp.Or(outage.Workload, "the policy's pods")))
		}
	}
	return lines
}

// domainName returns the name of a node's domain, or "" if the node is nil or in no domain.
func domainName(policy *placement.Policy, node *corev1.Node) string {
	if node == nil || policy.DomainOf(node) == placement.Outside {
		return ""
	}
	return policy.Domains[policy.DomainOf(node)].Name
}
