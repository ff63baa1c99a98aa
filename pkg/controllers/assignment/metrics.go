package assignment

import (
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/super-scheduling/super-scheduling/internal/podcache"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// overdueAfter is how long a gated pod may go without any write from the controller before it counts as overdue.
const overdueAfter = 30 * time.Second

var (
	assignments = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "super_scheduling_assignments_total", Help: "The pods that were assigned a domain, by the step that chose it.",
	}, []string{"step"})
	replacements = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "super_scheduling_assignment_replacements_total", Help: "The assigned pods that were evicted before they had a node, by cause.",
	}, []string{"cause"})
	assignmentDuration = metrics.NewHistogram(&metrics.HistogramOpts{
		Name: "super_scheduling_assignment_duration_seconds", Help: "The time from when ours was a pod's only gate to its assignment.",
		Buckets: metrics.ExponentialBuckets(0.005, 2, 16),
	})
	overduePods = metrics.NewDesc("super_scheduling_assignment_overdue_pods",
		"The gated pods that have waited for the controller for over 30 seconds. Only a leader that works has this series.", nil, nil, metrics.ALPHA, "")

	// published is the running controller, which is the one that is scraped, or nil.
	published       atomic.Pointer[Controller]
	registerMetrics = sync.OnceFunc(func() {
		legacyregistry.MustRegister(assignments, replacements, assignmentDuration)
		legacyregistry.CustomMustRegister(&overdueCollector{})
	})
)

// recordMetrics adds a decision that has been carried out to the metrics.
func recordMetrics(d decision) {
	switch d.action {
	case assign:
		assignments.WithLabelValues(d.cause).Inc()
		assignmentDuration.Observe(time.Since(d.gatedSince).Seconds())
	case replace:
		replacements.WithLabelValues(d.cause).Inc()
	}
}

type overdueCollector struct{ metrics.BaseStableCollector }

// DescribeWithStability implements [metrics.StableCollector].
func (*overdueCollector) DescribeWithStability(descriptions chan<- *metrics.Desc) {
	descriptions <- overduePods
}

// CollectWithStability implements [metrics.StableCollector].
func (*overdueCollector) CollectWithStability(series chan<- metrics.Metric) {
	c := published.Load()
	if c == nil {
		return
	}
	overdue := 0
	for _, namespace := range c.pods.ListIndexFuncValues(trackedIndex) {
		for _, pod := range podcache.ByIndex(c.pods, trackedIndex, namespace) {
			if placement.WaitsForController(pod) && time.Since(c.gates.since(pod)) > overdueAfter {
				overdue++
			}
		}
	}
	series <- metrics.NewLazyConstMetric(overduePods, metrics.GaugeValue, float64(overdue))
}
