package moves

import (
	"fmt"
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

type filters struct{ refuse, refuseLater bool }

func (f filters) Filter(*corev1.Pod) bool            { return !f.refuse }
func (f filters) PreEvictionFilter(*corev1.Pod) bool { return !f.refuseLater }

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
		"but not the evictor":         {func(f *facts) { notReady(f, 0); f.filters.refuse = true }, "DefaultEvictor"},
		"its second filter":           {func(f *facts) { f.filters.refuseLater = true }, "DefaultEvictor"},
		"no controller":               {func(f *facts) { f.pods[0].OwnerReferences = nil }, "no controller"},
		"a Job":                       {job, "moveJobs"},
		"a Job, when allowed":         {func(f *facts) { job(f); f.limits.MoveJobs = true }, ""},
		"a gang":                      {func(f *facts) { f.pods[0].Annotations = map[string]string{"scheduling.k8s.io/group-name": "g"} }, "moveJobs"},
		"a back-off":                  {func(f *facts) { f.record.RetryAfter = new(metav1.NewTime(now.Add(time.Second))) }, "backing off"},
		"a back-off that is over":     {func(f *facts) { f.record.RetryAfter = new(metav1.NewTime(now)) }, ""},
		"three misses":                {func(f *facts) { f.record.Misses = 3 }, "left alone"},
	} {
		t.Run(name, func(t *testing.T) {
			rs := pt.Revision("web", 1, 29)
			rs.Spec.Replicas = new(int32(29))
			f := &facts{limits: defaults(), workloads: pt.ReplicaSets{rs}, pods: pt.Ready(pt.Pods(rs, "29")...)}
			tc.edit(f)
			obstacle := f.limits.Check(f.pods[0], WorkloadOf(f.pods, f.workloads), f.record, Protections{f.filters, &EvictorLog{}}, now)
			if (obstacle == nil) != (tc.want == "") || (obstacle != nil && !strings.Contains(obstacle.Text, tc.want)) {
				t.Errorf("got %+v, want %q", obstacle, tc.want)
			}
		})
	}
}

func TestFollow(t *testing.T) {
	// Two moves are in flight after one miss. They should leave one slot open, within 30 s of grace and a minute.
	const late = 90 * time.Second
	for name, tc := range map[string]struct {
		progress Progress
		after    time.Duration
		want     string
	}{
		"both landed":                  {Progress{Open: 1}, 0, "landed 2, missed 0, misses 0"},
		"another pod is pending":       {Progress{Open: 1, Unplaced: 1}, 0, "landed 2, missed 0, misses 0"},
		"one is on its way":            {Progress{Open: 2, Unplaced: 1}, time.Second, "in flight for 1m29s"},
		"one never found a node":       {Progress{Open: 2, Unplaced: 1}, late, "landed 1, missed 1, misses 2, pause 1m0s"},
		"one went back":                {Progress{Open: 2}, 0, "landed 1, missed 1, misses 2, pause 1m0s"},
		"both went back":               {Progress{Open: 3}, 0, "landed 0, missed 2, misses 3, pause 2m0s"},
		"no more misses than moves":    {Progress{Open: 9}, 0, "landed 0, missed 2, misses 3, pause 2m0s"},
		"the cache is behind":          {Progress{Open: 3, Standing: 2}, 0, "in flight for 1m30s"},
		"the evictions were not made":  {Progress{Open: 3, Standing: 2}, late, "landed 0, missed 0, misses 1"},
		"one was made, and has landed": {Progress{Open: 2, Standing: 1}, late, "landed 1, missed 0, misses 0"},
	} {
		t.Run(name, func(t *testing.T) {
			limits, record := defaults(), v1alpha1.WorkloadMoves{Misses: 1}
			for _, openAfter := range []int{2, 1} {
				if Spent(record) {
					t.Fatal("a move is refused while misses are left")
				}
				record = limits.Begin(record, Move{Pod: pt.Pod("p", "a", nil)}, openAfter, now)
			}
			if !Spent(record) {
				t.Error("a third move could make a fourth miss")
			}
			record, verdict, left := limits.Follow(record, tc.progress, now.Add(tc.after))
			got := fmt.Sprintf("landed %d, missed %d, misses %d", verdict.Landed, verdict.Missed, record.Misses)
			if len(record.InFlight) > 0 {
				got = fmt.Sprint("in flight for ", left)
			} else if record.RetryAfter != nil {
				got += fmt.Sprint(", pause ", record.RetryAfter.Sub(now.Add(tc.after)))
			}
			if got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}
