package loadwatcher

import (
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

var (
	nodeState = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Namespace: "super_scheduling", Name: "node_load_state", StabilityLevel: metrics.ALPHA,
		Help: "1 for the state that each watched node is in: normal, hot, overloaded or unknown.",
	}, []string{"node", "state"})
	pollsTotal = metrics.NewCounterVec(&metrics.CounterOpts{
		Namespace: "super_scheduling", Name: "load_polls_total", StabilityLevel: metrics.ALPHA,
		Help: "Polls of the source of load, by result: success or error.",
	}, []string{"result"})
)

func init() { legacyregistry.MustRegister(nodeState, pollsTotal) }

// recordMetrics counts a poll, and keeps one state series for each node of the latest snapshot.
func recordMetrics(before, latest *Snapshot, err error) {
	for node, status := range latest.Nodes {
		nodeState.WithLabelValues(node, string(status.State)).Set(1)
	}
	for node, status := range before.Nodes {
		if latest.Nodes[node].State != status.State {
			nodeState.DeleteLabelValues(node, string(status.State))
		}
	}
	if err != nil {
		pollsTotal.WithLabelValues("error").Inc()
	} else {
		pollsTotal.WithLabelValues("success").Inc()
	}
}
