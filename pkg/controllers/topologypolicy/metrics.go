package topologypolicy

import (
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	policylisters "github.com/super-scheduling/super-scheduling/pkg/generated/listers/scheduling/v1alpha1"
)

func describe(name, help string, labels ...string) *metrics.Desc {
	return metrics.NewDesc("super_scheduling_policy_"+name, help, append([]string{"namespace", "policy"}, labels...), nil, metrics.ALPHA, "")
}

// statusCollector reads each policy's status when it is scraped, so a series cannot outlive its policy or its domain.
type statusCollector struct {
	metrics.BaseStableCollector
	// objects is nil unless the controller runs, and so on a standby replica.
	objects atomic.Pointer[policylisters.TopologySchedulingPolicyLister]

	desired, actual, ready, assigned, waiting, gated, outside, satisfied *metrics.Desc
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
		satisfied: describe("satisfied", "1 if the policy's Satisfied condition is true and otherwise 0, with its reason.", "reason"),
	}
	legacyregistry.CustomMustRegister(collector)
	return collector
})

// DescribeWithStability implements [metrics.StableCollector].
func (s *statusCollector) DescribeWithStability(descriptions chan<- *metrics.Desc) {
	for _, description := range []*metrics.Desc{s.desired, s.actual, s.ready, s.assigned, s.waiting, s.gated, s.outside, s.satisfied} {
		descriptions <- description
	}
}

// CollectWithStability implements [metrics.StableCollector].
func (s *statusCollector) CollectWithStability(series chan<- metrics.Metric) {
	lister := s.objects.Load()
	if lister == nil {
		return
	}
	objects, _ := (*lister).List(labels.Everything()) // A lister's List does not fail.
	for _, object := range objects {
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
		if slices.ContainsFunc(object.Status.Moves, func(m v1alpha1.WorkloadMoves) bool { return len(m.InFlight) > 0 && m.InFlight[0].Probe != "" }) {
			waiting = max(waiting-1, 0)
		}
		gauge(s.waiting, waiting)
		gauge(s.gated, object.Status.Gated)
		gauge(s.outside, object.Status.Outside)
		if condition.Reason == v1alpha1.ReasonOnTarget {
			gauge(s.satisfied, 1, condition.Reason)
		} else {
			gauge(s.satisfied, 0, condition.Reason)
		}
	}
}
