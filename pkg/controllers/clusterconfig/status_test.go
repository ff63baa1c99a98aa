package clusterconfig

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/clusterconfig"
)

func TestSilentSchedulersLeaveTheStatus(t *testing.T) {
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	var known renewals
	object := &v1alpha1.Scheduler{}
	// after returns the condition's message once "alive" has renewed, by a clock that is an hour behind, and "dead" has not.
	after := func(elapsed time.Duration) string {
		object.Status.Schedulers = known.dropExpired([]v1alpha1.SchedulerReport{
			{Name: "alive", RenewTime: metav1.NewTime(start.Add(elapsed - time.Hour))}, {Name: "dead", RenewTime: metav1.NewTime(start)},
		}, start.Add(elapsed))
		return profileCondition(object).Message
	}
	const governs = "LowNodeUtilization governs the pods of "
	want := []string{governs + "alive, dead", governs + "alive, dead", governs + "alive"}
	if diff := cmp.Diff(want, []string{after(0), after(clusterconfig.ReportLifetime), after(clusterconfig.ReportLifetime + time.Second)}); diff != "" {
		t.Error(diff)
	}
	object.Status.Schedulers = known.dropExpired(object.Status.Schedulers, start.Add(3*clusterconfig.ReportLifetime))
	if condition := profileCondition(object); condition.Status != metav1.ConditionFalse || condition.Reason != "NoScheduler" {
		t.Errorf("with no scheduler left, the condition is %+v", condition)
	}
}
