package clusterconfig

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/clusterconfig"
)

// conditionType builds the conditions of one type.
type conditionType string

func (t conditionType) isTrue(reason, message string) metav1.Condition {
	return metav1.Condition{Type: string(t), Status: metav1.ConditionTrue, Reason: reason, Message: message}
}

func (t conditionType) isFalse(reason, message string) metav1.Condition {
	return metav1.Condition{Type: string(t), Status: metav1.ConditionFalse, Reason: reason, Message: message}
}

// setConditions sets the given conditions and their summary, Applied. Its message joins those of the failing ones, or of all if none fails.
func setConditions(object *v1alpha1.Scheduler, parts ...metav1.Condition) {
	applied, summarized := conditionType(v1alpha1.ConditionApplied).isTrue("InForce", ""), parts
	if failing := slices.DeleteFunc(slices.Clone(parts), func(c metav1.Condition) bool { return c.Status == metav1.ConditionTrue }); len(failing) > 0 {
		applied.Status, applied.Reason, summarized = metav1.ConditionFalse, failing[0].Reason, failing
	}
	var messages []string
	for _, part := range summarized {
		messages = append(messages, part.Message)
	}
	applied.Message = strings.Join(messages, "; ")
	object.Status.ObservedGeneration = object.Generation
	for _, condition := range append([]metav1.Condition{applied}, parts...) {
		condition.ObservedGeneration = object.Generation
		meta.SetStatusCondition(&object.Status.Conditions, condition)
	}
}

func profileCondition(object *v1alpha1.Scheduler) metav1.Condition {
	const profile conditionType = v1alpha1.ConditionProfileApplied
	var names, behind []string
	for _, report := range object.Status.Schedulers {
		names = append(names, report.Name)
		if report.ObservedGeneration != object.Generation {
			behind = append(behind, fmt.Sprintf("%s last reported %s, for generation %d", report.Name, report.Profile, report.ObservedGeneration))
		}
	}
	switch {
	case len(names) == 0:
		return profile.isFalse("NoScheduler", "no scheduler follows this object: check that ours runs, and that its role covers schedulers and schedulers/status")
	case len(behind) > 0:
		return profile.isFalse("Switching", strings.Join(behind, "; "))
	}
	return profile.isTrue("InForce", fmt.Sprintf("%s governs the pods of %s", cmp.Or(object.Spec.Profile, v1alpha1.LowNodeUtilization), strings.Join(names, ", ")))
}

// renewals has the time, by our own clock, at which each scheduler's report was last seen to change.
type renewals map[string]renewal

type renewal struct{ renewTime, observedAt time.Time }

// dropExpired returns the reports that have been renewed within their lifetime.
func (r *renewals) dropExpired(reports []v1alpha1.SchedulerReport, now time.Time) []v1alpha1.SchedulerReport {
	known := *r
	*r = renewals{}
	return slices.DeleteFunc(reports, func(report v1alpha1.SchedulerReport) bool {
		last, ok := known[report.Name]
		if !ok || !last.renewTime.Equal(report.RenewTime.Time) {
			last = renewal{renewTime: report.RenewTime.Time, observedAt: now}
		}
		(*r)[report.Name] = last
		return now.Sub(last.observedAt) > clusterconfig.ReportLifetime
	})
}
