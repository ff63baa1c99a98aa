package simulator

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// Result is the outcome of a search.
type Result struct {
	// Node is the first node that fits, or nil.
	Node *corev1.Node
	// Tried counts the nodes that did not fit, and Reasons how many gave each reason.
	Tried   int
	Reasons map[string]int
}

// String says why no node fits: "0/2 nodes fit: 2 Insufficient cpu".
func (r Result) String() string {
	switch {
	case r.Node != nil:
		return "fits on " + r.Node.Name
	case r.Tried == 0:
		return "no nodes"
	}
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(r.Reasons)) {
		reasons = append(reasons, fmt.Sprintf("%d %s", r.Reasons[reason], reason))
	}
	return fmt.Sprintf("0/%d nodes fit: %s", r.Tried, strings.Join(reasons, ", "))
}

// Find returns the first of the wanted nodes on which a pod fits. A pod that
// is in the cluster should be removed from it first, or it competes with itself.
func (c *Checker) Find(ctx context.Context, cluster *Cluster, pod *corev1.Pod, wanted func(*corev1.Node) bool) (Result, error) {
	return c.search(ctx, cluster, pod, func(yield func(fwk.NodeInfo) bool) {
		for i := range cluster.infos {
			info := cluster.infos[(cluster.start+i)%len(cluster.infos)]
			if wanted(info.Node()) && !yield(info) {
				return
			}
		}
	})
}

// FindWithAffinity is Find for a pod that is about to be assigned a domain. It tries the pod with each of the domain's
// affinities added, so that the pod's own spread constraints apply inside the domain, and returns the one that fits.
func (c *Checker) FindWithAffinity(ctx context.Context, cluster *Cluster, pod *corev1.Pod, affinities []placement.Requirements, wanted func(*corev1.Node) bool) (Result, placement.Requirements, error) {
	total := Result{Reasons: map[string]int{}}
	for _, affinity := range affinities {
		result, err := c.Find(ctx, cluster, placement.WithAffinity(pod, affinity), func(node *corev1.Node) bool { return affinity.Matches(node) && wanted(node) })
		if err != nil || result.Node != nil {
			return result, affinity, err
		}
		total.Tried += result.Tried
		for reason, nodes := range result.Reasons {
			total.Reasons[reason] += nodes
		}
	}
	return total, nil, nil
}

// FindEmptiest returns the node with the largest share of free CPU and memory among
// those on which a pod fits. That is the best guess at a default scheduler's choice.
func (c *Checker) FindEmptiest(ctx context.Context, cluster *Cluster, pod *corev1.Pod) (Result, error) {
	return c.search(ctx, cluster, pod, cluster.emptiestFirst)
}

func (c *Checker) search(ctx context.Context, cluster *Cluster, pod *corev1.Pod, infos iter.Seq[fwk.NodeInfo]) (Result, error) {
	profile := cmp.Or(c.profiles[pod.Spec.SchedulerName], c.defaultProfile)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lister.cluster = cluster
	defer func() { c.lister.cluster = nil }()

	t := begin(ctx, profile, profile.RunFilterPlugins, pod)
	result := Result{Reasons: map[string]int{}}
	for info := range infos {
		switch status := t.check(ctx, info); {
		case status.IsSuccess():
			return Result{Node: info.Node()}, nil
		case status.IsRejected():
			result.add(status)
		default:
			return Result{}, fmt.Errorf("checking pod %s on node %s: %w", klog.KObj(pod), info.Node().Name, status.AsError())
		}
	}
	return result, nil
}

func (r *Result) add(rejection *fwk.Status) {
	r.Tried++
	for _, reason := range rejection.Reasons() {
		r.Reasons[reason]++
	}
}

type filterFunc func(context.Context, fwk.CycleState, *corev1.Pod, fwk.NodeInfo) *fwk.Status

// trial is a pod after PreFilter. PreFilter runs for each search, because its AddPod extension would miss an added pod's anti-affinity.
type trial struct {
	profile   kubeframework.Framework
	filter    filterFunc
	pod       *corev1.Pod
	state     fwk.CycleState
	allowed   *fwk.PreFilterResult
	rejection *fwk.Status
}

func begin(ctx context.Context, profile kubeframework.Framework, filter filterFunc, pod *corev1.Pod) trial {
	t := trial{profile: profile, filter: filter, pod: pod, state: kubeframework.NewCycleState()}
	t.allowed, t.rejection, _ = profile.RunPreFilterPlugins(ctx, t.state, pod)
	return t
}

func (t *trial) check(ctx context.Context, info fwk.NodeInfo) *fwk.Status {
	switch {
	case !t.rejection.IsSuccess():
		return t.rejection
	case !t.allowed.AllNodes() && !t.allowed.NodeNames.Has(info.Node().Name):
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) are not among those that the pod names")
	}
	return t.filter(ctx, t.state, t.pod, info)
}
