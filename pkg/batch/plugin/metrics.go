package plugin

import (
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

var (
	plans = metrics.NewHistogramVec(&metrics.HistogramOpts{
		Name: "super_scheduling_batch_plan_duration_seconds", Help: "The time that a gang's plan took, by whether the gang fit.",
		Buckets: metrics.ExponentialBuckets(0.0005, 4, 9),
	}, []string{"result"})
	abortedStarts = metrics.NewCounter(&metrics.CounterOpts{
		Name: "super_scheduling_batch_aborted_starts_total", Help: "The gangs whose plan fit, and that were unreserved before any member was bound.",
	})
	groupWait = metrics.NewHistogram(&metrics.HistogramOpts{
		Name: "super_scheduling_batch_group_wait_seconds", Help: "The time from creation to a node, for the pod that brought its group to the minimum.",
		Buckets: metrics.ExponentialBuckets(1, 4, 9),
	})
	preemptedPods = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "super_scheduling_batch_preempted_pods_total", Help: "The pods that the Gang plugin deleted, by reason.",
	}, []string{"reason"})
	waitingGroups = metrics.NewDesc("super_scheduling_batch_waiting_groups", "The groups that have a pod without a node, by state.", []string{"state"}, nil, metrics.ALPHA, "")
	shareRatio    = metrics.NewDesc("super_scheduling_batch_queue_share_ratio",
		"What a Queue holds of its fair share, in the resource of which it holds most. Only queues with a demand have a series.", []string{"queue"}, nil, metrics.ALPHA, "")

	published       atomic.Pointer[machine]
	registerMetrics = sync.OnceFunc(func() {
		legacyregistry.MustRegister(plans, abortedStarts, groupWait, preemptedPods)
		legacyregistry.CustomMustRegister(&collector{})
		// A series that starts at 0 shows its first increase.
		for _, reason := range []string{evictedForGang, evictedForPod, evictedForQueue, evictedAtTimeout} {
			preemptedPods.WithLabelValues(reason)
		}
	})
)

// The reasons for which pods are deleted.
const (
	evictedForGang   = "ForGang"
	evictedForPod    = "ForPod"
	evictedForQueue  = "Reclaimed"
	evictedAtTimeout = "StartTimedOut"
)

func publishMetrics(m *machine) {
	published.Store(m)
	registerMetrics()
}

func observePlan(fits bool, took time.Duration) {
	result := "DoesNotFit"
	if fits {
		result = "Fits"
	}
	plans.WithLabelValues(result).Observe(took.Seconds())
}

// collector reads the gauges at each scrape.
type collector struct{ metrics.BaseStableCollector }

func (*collector) DescribeWithStability(descs chan<- *metrics.Desc) {
	descs <- waitingGroups
	descs <- shareRatio
}

func (*collector) CollectWithStability(values chan<- metrics.Metric) {
	byState, byQueue := published.Load().Gauges()
	for state, count := range byState {
		values <- metrics.NewLazyConstMetric(waitingGroups, metrics.GaugeValue, float64(count), state)
	}
	for queue, ratio := range byQueue {
		values <- metrics.NewLazyConstMetric(shareRatio, metrics.GaugeValue, ratio, queue)
	}
}

// Gauges returns the number of waiting groups by state, and each Queue's share ratio.
func (m *machine) Gauges() (byState map[string]int, byQueue map[string]float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	const notAdmitted = "NotAdmitted"
	byState, byQueue = map[string]int{notAdmitted: 0}, map[string]float64{}
	for s := idle; s <= aborting; s++ {
		byState[s.String()] = 0
	}
	for key, g := range m.groups {
		switch members := m.index.Group(key); {
		case members == nil || members.Count(batch.Waiting) == 0:
		case members.Spec != nil && !members.Admitted():
			byState[notAdmitted]++
		default:
			byState[g.state.String()]++
		}
	}
	for queue, ratio := range m.index.ShareRatios() {
		byQueue[queue.Name] = ratio
	}
	return byState, byQueue
}
