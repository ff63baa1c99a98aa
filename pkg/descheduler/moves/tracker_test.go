package moves

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	restfake "k8s.io/client-go/rest/fake"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/descheduler/pkg/descheduler/evictions"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/eviction"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

// fixture is a tracker with a store of one record. Its steps are the writes, requests, requeues and events, in their order.
type fixture struct {
	filters
	tracker  *MoveTracker
	clock    *clocktesting.FakeClock
	record   v1alpha1.WorkloadMoves
	seen     Observation
	outcome  Outcome
	storeErr error
	// statuses are the API server's answers to the dry run and to the eviction.
	statuses []int
	steps    []string
}

func newFixture() *fixture {
	f := &fixture{clock: clocktesting.NewFakeClock(now)}
	f.tracker = &MoveTracker{Limits: defaults(), Evictor: f, Env: &Environment{
		Clock: f.clock, Denials: NewDenials(f.clock), Reporter: NewReporter(nil, f.clock, f),
		Requeue: func(in time.Duration) { f.steps = append(f.steps, fmt.Sprint("requeue in ", in)) },
	}}
	return f
}

func (f *fixture) Write(event []byte) (int, error) {
	reason, _, _ := strings.Cut(string(event), " ")
	f.steps = append(f.steps, reason)
	return len(event), nil
}

func (f *fixture) put(step string, record v1alpha1.WorkloadMoves) error {
	if f.storeErr == nil {
		f.record, f.steps = record, append(f.steps, step)
	}
	return f.storeErr
}

func (f *fixture) Add(_ context.Context, record v1alpha1.WorkloadMoves, _ Move) (func(context.Context) error, error) {
	before := f.record
	return func(context.Context) error { return f.put("undo", before) }, f.put("add", record)
}

func (f *fixture) Observe(v1alpha1.WorkloadMoves) Observation { return f.seen }

func (f *fixture) Update(_ context.Context, outcomes []Outcome) error {
	f.outcome = outcomes[0]
	return f.put("update", f.outcome.After)
}

func (f *fixture) Evict(ctx context.Context, pod *corev1.Pod, _ evictions.EvictOptions) error {
	server := &restfake.RESTClient{NegotiatedSerializer: scheme.Codecs.WithoutConversion(), GroupVersion: policyv1.SchemeGroupVersion,
		Client: restfake.CreateHTTPClient(func(request *http.Request) (*http.Response, error) {
			step, status := "evict", f.statuses[1]
			if request.URL.Query().Has("dryRun") {
				step, status = "dry run", f.statuses[0]
			}
			f.steps = append(f.steps, step)
			return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(""))}, nil
		}),
	}
	return eviction.NewClient(kubernetes.New(server), nil, nil).PolicyV1().Evictions("ns").
		Evict(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: pod.Name}})
}

func TestStart(t *testing.T) {
	for name, tc := range map[string]struct {
		statuses          []int
		storeErr          error
		steps             string
		inFlight, blocked bool
	}{
		"evicted":                  {[]int{201, 201}, nil, "dry run, add, evict, requeue in 1m0s", true, false},
		"the dry run is rejected":  {[]int{429, 201}, nil, "dry run", false, true},
		"the eviction is rejected": {[]int{201, 429}, nil, "dry run, add, evict, undo", false, true},
		"the outcome is unknown":   {[]int{201, 504}, nil, "dry run, add, evict, requeue in 1m0s", true, true},
		"the store fails":          {[]int{201, 201}, errors.New("full"), "dry run", false, true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture()
			f.statuses, f.storeErr = tc.statuses, tc.storeErr
			inFlight, blocked := f.tracker.Start(t.Context(), f, f.record, Move{Pod: pt.Pod("p", "a", nil), Cause: Misplaced})
			if steps := strings.Join(f.steps, ", "); steps != tc.steps || inFlight != tc.inFlight || (blocked != nil) != tc.blocked {
				t.Errorf("got %q, in flight %t, blocked by %+v; want %+v", steps, inFlight, blocked, tc)
			}
			if inFlight != (len(f.record.InFlight) == 1) {
				t.Errorf("in flight is %t, but the store has %v", inFlight, f.record.InFlight)
			}
		})
	}
}

func TestFollow(t *testing.T) {
	// Two moves are in flight after one failed move. They should leave one slot open, within 30 s of grace and a minute.
	const late = 90 * time.Second
	reset := func(f *fixture) { f.seen.ResetFailures = true }
	outage := func(f *fixture) { f.seen.NodesChanged = true }
	lastTry := func(f *fixture) { outage(f); f.record.Misses, f.record.InFlight = 2, f.record.InFlight[:1] }
	for name, tc := range map[string]struct {
		progress Progress
		after    time.Duration
		edit     func(*fixture)
		// want is the steps; the succeeded and the failed moves; and the stored moves in flight, failed moves and back-off.
		want string
	}{
		"both succeeded":               {Progress{Open: 1}, 0, nil, "[update]; 2 0; 0 0 0s"},
		"another pod is pending":       {Progress{Open: 1, Unplaced: 1}, 0, nil, "[update]; 2 0; 0 0 0s"},
		"one is on its way":            {Progress{Open: 2, Unplaced: 1}, time.Second, nil, "[requeue in 1m29s update]; 0 0; 2 1 0s"},
		"one never found a node":       {Progress{Open: 2, Unplaced: 1}, late, nil, "[update MoveMissed]; 1 1; 0 2 1m0s"},
		"one went back":                {Progress{Open: 2}, 0, nil, "[update MoveMissed]; 1 1; 0 2 1m0s"},
		"both went back":               {Progress{Open: 3}, 0, nil, "[update MoveMissed MovesStopped]; 0 2; 0 3 2m0s"},
		"a node changed meanwhile":     {Progress{Open: 3}, 0, outage, "[update MoveMissed]; 0 2; 0 2 1m0s"},
		"and again in the last try":    {Progress{Open: 3}, 0, lastTry, "[update MoveMissed MovesStopped]; 0 1; 0 3 2m0s"},
		"no more failures than moves":  {Progress{Open: 9}, 0, nil, "[update MoveMissed MovesStopped]; 0 2; 0 3 2m0s"},
		"the cache is behind":          {Progress{Open: 3, StillRunning: 2}, 0, nil, "[requeue in 1m30s update]; 0 0; 2 1 0s"},
		"the evictions were not made":  {Progress{Open: 3, StillRunning: 2}, late, nil, "[update]; 0 0; 0 1 0s"},
		"one was made, and succeeded":  {Progress{Open: 2, StillRunning: 1}, late, nil, "[update]; 1 0; 0 0 0s"},
		"a change resets the failures": {Progress{Open: 2}, 0, reset, "[update MoveMissed]; 1 1; 0 0 0s"},
		"but not while in flight":      {Progress{Open: 2, Unplaced: 1}, 0, reset, "[requeue in 1m30s update]; 0 0; 2 1 0s"},
		"an ignored result":            {Progress{Open: 2}, 0, func(f *fixture) { reset(f); f.seen.IgnoreResult = true }, "[update]; 1 1; 0 0 0s"},
		"no event until it is stored":  {Progress{Open: 3}, 0, func(f *fixture) { f.storeErr = errors.New("down") }, "[]; 0 2; 2 1 0s"},
		"a dry run":                    {Progress{Open: 3}, 0, func(f *fixture) { f.tracker.Env.DryRun = true }, "[]; 0 0; 2 1 0s"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture()
			f.record.Misses, f.seen = 1, Observation{Progress: tc.progress, Cause: Misplaced, About: &corev1.ObjectReference{}}
			for i, openAfter := range []int32{2, 1} {
				if AtMoveLimit(f.record) {
					t.Fatal("a move is rejected below the limit")
				}
				f.record = f.tracker.withMove(f.record, Move{Pod: pt.Pod("p", "a", nil)})
				f.record.InFlight[i].OpenAfter = openAfter
			}
			if !AtMoveLimit(f.record) {
				t.Error("a third move could be the fourth to fail")
			}
			if tc.edit != nil {
				tc.edit(f)
			}
			f.clock.Step(tc.after)
			if err := f.tracker.Follow(t.Context(), f, f.record); !errors.Is(err, f.storeErr) {
				t.Errorf("got the error %v, want %v", err, f.storeErr)
			}
			var backoff time.Duration
			if f.record.RetryAfter != nil {
				backoff = f.record.RetryAfter.Sub(f.clock.Now())
			}
			got := fmt.Sprintf("%v; %d %d; %d %d %v", f.steps, f.outcome.Succeeded, f.outcome.Failed, len(f.record.InFlight), f.record.Misses, backoff)
			if got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}
