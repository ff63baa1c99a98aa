package loadwatcher

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
)

// Snapshot is the outcome of one poll. It never changes.
type Snapshot struct {
	// Nodes has the watched nodes, by name.
	Nodes map[string]Status
	// Pods is read only while some node is overloaded.
	Pods PodUsage
}

// Watcher polls a source. One goroutine may call Poll while others call Latest.
type Watcher struct {
	Source  Source
	Tracker *Tracker
	// Usage measures pods. It is independent of Source.
	Usage func(context.Context) (PodUsage, error)
	// Timeout bounds each request.
	Timeout time.Duration
	Clock   clock.PassiveClock

	latest atomic.Pointer[Snapshot]
}

// Latest returns the outcome of the last poll, or nil before the first.
func (w *Watcher) Latest() *Snapshot { return w.latest.Load() }

// Poll updates the states of some nodes. It does so even if the source fails, so that old samples become stale.
func (w *Watcher) Poll(ctx context.Context, nodes []*corev1.Node) error {
	logger := klog.FromContext(ctx)
	nodes = slices.DeleteFunc(slices.Clone(nodes), OptsOut)
	requestCtx, cancel := context.WithTimeout(ctx, w.Timeout)
	defer cancel()
	samples, sourceErr := w.Source.Samples(requestCtx, nodes)
	snapshot := &Snapshot{Nodes: w.Tracker.Observe(nodes, samples, w.Clock.Now())}

	count := snapshot.count()
	if count[Overloaded] > 0 {
		requestCtx, cancel := context.WithTimeout(ctx, w.Timeout)
		defer cancel()
		var err error
		snapshot.Pods, err = w.Usage(requestCtx)
		if err != nil {
			logger.Error(err, "Could not read pod usage; using requests instead")
		}
	}
	before := cmp.Or(w.latest.Swap(snapshot), &Snapshot{})
	if count[Unknown] > 0 && count[Unknown] != before.count()[Unknown] {
		logger.Info("Nodes have no fresh sample, and are skipped; check the source of load", "unknown", count[Unknown], "nodes", len(nodes))
	}
	logChanges(logger.V(4), before, snapshot)
	recordMetrics(before, snapshot, sourceErr)
	return sourceErr
}

func (s *Snapshot) count() map[State]int {
	count := map[State]int{}
	for _, status := range s.Nodes {
		count[status.State]++
	}
	return count
}

// logChanges logs why each node changed its state.
func logChanges(logger klog.Logger, before, latest *Snapshot) {
	if !logger.Enabled() {
		return
	}
	for node, status := range latest.Nodes {
		if from := before.Nodes[node].State; from != status.State {
			logger.Info("Node load state changed", "node", klog.KRef("", node), "from", from, "to", status.State,
				"reason", status.Why, "signals", status.Sample.Values, "sampleTime", status.Sample.Time)
		}
	}
	for node, status := range before.Nodes {
		if _, watched := latest.Nodes[node]; !watched {
			logger.Info("Node load is no longer watched: the node is gone, has opted out or is not selected", "node", klog.KRef("", node), "from", status.State)
		}
	}
}
