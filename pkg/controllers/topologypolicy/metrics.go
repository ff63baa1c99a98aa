package topologypolicy

import (
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

func describe(name, help string, labels ...string) *metrics.Desc {
	return metrics.NewDesc("super_scheduling_policy_"+name, help, append([]string{"namespace", "policy"}, labels...), nil, metrics.ALPHA, "")
}

// statusCollector reads each policy's status when it is scraped, so a series cannot outlive its policy or its domain.
// A cluster policy has an empty namespace. No series is for one workload.
type statusCollector struct {
	metrics.BaseStableCollector
	// objects is nil unless the controller runs, and so on a standby replica.
	objects atomic.Pointer[placementcache.Objects]

	desired, actual, ready, assigned, waiting, gated, outside, satisfied, workloads *metrics.Desc
}

var registeredCollector = sync.OnceValue(func() *statusCollector {
	collector := &statusCollector{
		desired:   describe("desired_pods", "The pods that a domain should have.", "domain"),
		actual:    describe("pods", "The pods of the newest revisions that a domain has.", "domain"),
		ready:     describe("ready_pods", "A domain's Ready pods, of every revision.", "domain"),
		assigned:  describe("assigned_pods", "The pods that are assigned to a domain and have no node.", "domain"),
		waiting:   describe("waiting_pods", "The policy's pods that have no node, gated and assigned ones included, but not the extra pod of a probe."),
		gated:     describe("gated_pods", "The policy's pods that have not been assigned a domain yet."),
		outside:   describe("outside_pods", "The policy's pods on nodes that are in none of its domains."),
		workloads: describe("workloads", "The workloads of a policy that counts by workload, by state: in_shape, out_of_shape or ignored.", "state"),
		satisfied: describe("satisfied", "1 if the policy's Satisfied condition is true and otherwise 0, with its reason.", "reason"),
	}
	legacyregistry.CustomMustRegister(collector)
	return collector
})

// DescribeWithStability implements [metrics.StableCollector].
func (s *statusCollector) DescribeWithStability(descriptions chan<- *metrics.Desc) {
	for _, description := range []*metrics.Desc{s.desired, s.actual, s.ready, s.assigned, s.waiting, s.gated, s.outside, s.satisfied, s.workloads} {
		descriptions <- description
	}
}

// CollectWithStability implements [metrics.StableCollector].
func (s *statusCollector) CollectWithStability(series chan<- metrics.Metric) {
	objects := s.objects.Load()
	if objects == nil {
		return
	}
	for _, object := range objects.All() {
		condition := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionSatisfied)
		if condition == nil {
			continue // It has not been counted yet.
		}
		gauge := func(description *metrics.Desc, value int32, labels ...string) {
			series <- metrics.NewLazyConstMetric(description, metrics.GaugeValue, float64(value), append([]string{object.Namespace, object.Name}, labels...)...)
		}
		for _, domain := range object.Status.Placement {
			gauge(s.desired, domain.Desired, string(domain.Name))
			gauge(s.actual, domain.Replicas, string(domain.Name))
			gauge(s.ready, domain.Ready+domain.OlderReady, string(domain.Name))
			gauge(s.assigned, domain.Assigned, string(domain.Name))
		}
		// The pod that waits for a probe is an extra one, so it raises no alert.
		waiting := object.Status.Pending
		for _, record := range object.Status.Moves {
			if len(record.InFlight) > 0 && record.InFlight[0].Probe != "" {
				waiting = max(waiting-1, 0)
			}
		}
		gauge(s.waiting, waiting)
		gauge(s.gated, object.Status.Gated)
		gauge(s.outside, object.Status.Outside)
		if w := object.Status.Workloads; w != nil {
			gauge(s.workloads, w.InShape, "in_shape")
			gauge(s.workloads, w.Total-w.InShape, "out_of_shape")
			gauge(s.workloads, w.Ignored, "ignored")
		}
		if condition.Reason == v1alpha1.ReasonOnTarget {
			gauge(s.satisfied, 1, condition.Reason)
		} else {
			gauge(s.satisfied, 0, condition.Reason)
		}
	}
}
