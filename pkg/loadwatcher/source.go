// Package loadwatcher tracks the real load of nodes. It reads samples from a source, decides when a node is hot or overloaded, sets the load
// taint, and ranks a node's pods for eviction.
package loadwatcher

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/klog/v2"

	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher/sample"
)

// Sample is a node's signals at one time. Its load averages are per CPU.
type Sample struct {
	Time   time.Time
	Values sample.Values
}

// Source returns the latest sample of each node, by name. A node without a sample is not an error.
type Source interface {
	Samples(ctx context.Context, nodes []*corev1.Node) (map[string]Sample, error)
}

// Agents is the source that reads the reports of the node agents.
type Agents struct {
	Leases coordinationclient.LeaseInterface
}

// Samples implements [Source] with one list call. A report that cannot be read is logged and left out.
func (a Agents) Samples(ctx context.Context, nodes []*corev1.Node) (map[string]Sample, error) {
	leases, err := a.Leases.List(ctx, metav1.ListOptions{LabelSelector: sample.Selector})
	if err != nil {
		return nil, fmt.Errorf("listing the agents' reports: %w", err)
	}
	named, samples := byName(nodes), map[string]Sample{}
	for i := range leases.Items {
		lease := &leases.Items[i]
		name, ok := sample.NodeOf(lease)
		if !ok || named[name] == nil {
			continue
		}
		report, at, err := sample.FromLease(lease)
		if err != nil {
			klog.FromContext(ctx).Error(err, "Ignoring a report", "lease", klog.KObj(lease))
			continue
		}
		cpus, values := float64(report.CPUs), sample.Values{}
		if cpus <= 0 {
			cpus = capacityOf(named[name]).CPU
		}
		for signal, value := range report.Values {
			if signal.IsLoad() {
				value /= cpus
			}
			values.Set(signal, value)
		}
		samples[name] = Sample{Time: at, Values: values}
	}
	return samples, nil
}

func byName(nodes []*corev1.Node) map[string]*corev1.Node {
	named := make(map[string]*corev1.Node, len(nodes))
	for _, node := range nodes {
		named[node.Name] = node
	}
	return named
}
