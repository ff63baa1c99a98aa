package loadwatcher

import (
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
	// Usage measures pods, whichever the source is.
	Usage func(context.Context) (PodUsage, error)
	// Timeout bounds each request.
	Timeout time.Duration
	Clock   clock.PassiveClock

	latest atomic.Pointer[Snapshot]
}

// Latest returns the outcome of the last poll, or nil before the first.
func (w *Watcher) Latest() *Snapshot { return w.latest.Load() }

// Poll brings the states of some nodes up to date. It does so also when it returns the source's error: samples then grow stale.
func (w *Watcher) Poll(ctx context.Context, nodes []*corev1.Node) error {
	logger := klog.FromContext(ctx)
	nodes = slices.DeleteFunc(slices.Clone(nodes), OptsOut)
	asking, cancel := context.WithTimeout(ctx, w.Timeout)
	defer cancel()
	samples, sourceErr := w.Source.Samples(asking, nodes)
	snapshot := &Snapshot{Nodes: w.Tracker.Observe(nodes, samples, w.Clock.Now())}

	count := snapshot.count()
	if count[Overloaded] > 0 {
		asking, cancel := context.WithTimeout(ctx, w.Timeout)
		defer cancel()
		var err error
		snapshot.Pods, err = w.Usage(asking)
		if err != nil {
			logger.Error(err, "Taking pods' requests for their usage")
		}
	}
	before := w.latest.Swap(snapshot)
	if count[Unknown] > 0 && count[Unknown] != before.count()[Unknown] {
		logger.Info("Nodes have no fresh sample, and are left alone; check the source of load", "unknown", count[Unknown], "nodes", len(nodes))
	}
	publish(before, snapshot, sourceErr)
	return sourceErr
}

func (s *Snapshot) count() map[State]int {
	count := map[State]int{}
	if s != nil {
		for _, status := range s.Nodes {
			count[status.State]++
		}
	}
	return count
}
