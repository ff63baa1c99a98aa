package fit

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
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
		for _, info := range cluster.infos {
			if wanted(info.Node()) && !yield(info) {
				return
			}
		}
	})
}

// FindEmptiest returns the node with the largest share of free CPU and memory among
// those on which a pod fits. That is the best guess at a default scheduler's choice.
func (c *Checker) FindEmptiest(ctx context.Context, cluster *Cluster, pod *corev1.Pod) (Result, error) {
	return c.search(ctx, cluster, pod, cluster.emptiestFirst)
}

func (c *Checker) search(ctx context.Context, cluster *Cluster, pod *corev1.Pod, infos iter.Seq[fwk.NodeInfo]) (Result, error) {
	profile := c.profiles[pod.Spec.SchedulerName]
	if profile == nil {
		profile = c.stock
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lister.cluster = cluster
	defer func() { c.lister.cluster = nil }()

	// PreFilter runs for each search. Its AddPod extension would miss an added pod's anti-affinity.
	state := framework.NewCycleState()
	allowed, refusal, _ := profile.RunPreFilterPlugins(ctx, state, pod)
	result := Result{Reasons: map[string]int{}}
	for info := range infos {
		status := refusal
		if status.IsSuccess() {
			if allowed.AllNodes() || allowed.NodeNames.Has(info.Node().Name) {
				status = profile.RunFilterPlugins(ctx, state, pod, info)
			} else {
				status = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) are not among those that the pod names")
			}
		}
		switch {
		case status.IsSuccess():
			return Result{Node: info.Node()}, nil
		case !status.IsRejected():
			return Result{}, fmt.Errorf("checking pod %s on node %s: %w", klog.KObj(pod), info.Node().Name, status.AsError())
		}
		result.Tried++
		for _, reason := range status.Reasons() {
			result.Reasons[reason]++
		}
	}
	return result, nil
}
