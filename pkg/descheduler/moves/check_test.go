package moves

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

var now = time.Unix(1000, 0)

type filters struct{ reject, rejectLater bool }

func (f filters) Filter(*corev1.Pod) bool            { return !f.reject }
func (f filters) PreEvictionFilter(*corev1.Pod) bool { return !f.rejectLater }

func defaults() *Limits {
	limits := &Limits{}
	limits.Default()
	return limits
}

func TestCheck(t *testing.T) {
	type facts struct {
		limits    *Limits
		workloads pt.ReplicaSets
		pods      []*corev1.Pod // the first is asked about
		record    v1alpha1.WorkloadMoves
		filters   filters
	}
	notReady := func(f *facts, pods ...int) {
		for _, i := range pods {
			f.pods[i].Status.Conditions = nil
		}
	}
	rollOut := func(f *facts) { f.workloads = append(f.workloads, pt.Revision("web", 2, 29)) }
	job := func(f *facts) { f.pods[0].OwnerReferences = pt.ControlledBy("batch/v1", "Job", "train") }
	// The workload has 29 pods, so 10% is two.
	for name, tc := range map[string]struct {
		edit func(*facts)
		want string
	}{
		"one is not Ready":            {func(f *facts) { notReady(f, 1) }, ""},
		"two are not Ready":           {func(f *facts) { notReady(f, 1, 2) }, "maxUnavailable allows (2)"},
		"two are missing":             {func(f *facts) { f.pods = f.pods[:27] }, "maxUnavailable allows (2)"},
		"a higher limit":              {func(f *facts) { notReady(f, 1, 2); f.limits.MaxUnavailable = new(intstr.FromInt32(3)) }, ""},
		"at least one":                {func(f *facts) { f.limits.MaxUnavailable = new(intstr.FromString("1%")) }, ""},
		"a rollout":                   {rollOut, "rolling out"},
		"a finished rollout":          {func(f *facts) { rollOut(f); f.workloads[1].Spec.Replicas = new(int32(0)) }, ""},
		"a scale-in":                  {func(f *facts) { f.pods = append(f.pods, f.pods[1]) }, "scaling in"},
		"not Ready skips both checks": {func(f *facts) { notReady(f, 0, 1, 2); rollOut(f) }, ""},
		"but not the evictor":         {func(f *facts) { notReady(f, 0); f.filters.reject = true }, "DefaultEvictor"},
		"its second filter":           {func(f *facts) { f.filters.rejectLater = true }, "DefaultEvictor"},
		"no controller":               {func(f *facts) { f.pods[0].OwnerReferences = nil }, "no controller"},
		"a Job":                       {job, "moveJobs"},
		"a Job, when allowed":         {func(f *facts) { job(f); f.limits.MoveJobs = true }, ""},
		"a gang":                      {func(f *facts) { f.pods[0].Annotations = map[string]string{"scheduling.k8s.io/group-name": "g"} }, "moveJobs"},
		"a back-off":                  {func(f *facts) { f.record.RetryAfter = new(metav1.NewTime(now.Add(time.Second))) }, "backing off"},
		"a back-off that is over":     {func(f *facts) { f.record.RetryAfter = new(metav1.NewTime(now)) }, ""},
		"three failed moves":          {func(f *facts) { f.record.Misses = 3 }, "stopped after 3 failed moves"},
	} {
		t.Run(name, func(t *testing.T) {
			rs := pt.Revision("web", 1, 29)
			rs.Spec.Replicas = new(int32(29))
			f := &facts{limits: defaults(), workloads: pt.ReplicaSets{rs}, pods: pt.Ready(pt.Pods(rs, "29")...)}
			tc.edit(f)
			f.limits.MoveStrategy = v1alpha1.MoveByEviction
			_, blocked := newEnvironment(t).Checker(f.limits, f.filters).Check(f.pods[0], WorkloadOf(f.pods, f.workloads), f.record)
			if (blocked == nil) != (tc.want == "") || (blocked != nil && !strings.Contains(blocked.Text, tc.want)) {
				t.Errorf("got %+v, want %q", blocked, tc.want)
			}
		})
	}
}
