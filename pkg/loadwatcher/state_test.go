package loadwatcher

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"pgregory.net/rapid"

	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher/sample"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func TestMain(m *testing.M) { pt.Main(m) }

// watched is one node with 4 CPUs under default thresholds.
type watched struct {
	rules   *Rules
	tracker *Tracker
	node    *corev1.Node
	now     time.Time
}

func watch(measures ...Measure) *watched {
	w := &watched{rules: &Rules{}, node: pt.Node("a"), now: time.Unix(1e9, 0)}
	w.rules.Default(measures...)
	w.tracker = NewTracker(w.rules)
	w.node.Status.Capacity = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourceMemory: resource.MustParse("100")}
	return w
}

// minute passes, and ends with a sample unless the values are nil.
func (w *watched) minute(values sample.Values) Status {
	w.now = w.now.Add(time.Minute)
	if values == nil {
		return w.tracker.Observe([]*corev1.Node{w.node}, nil, w.now)["a"]
	}
	return w.observe(Sample{Time: w.now, Values: values})
}

func (w *watched) observe(s Sample) Status {
	return w.tracker.Observe([]*corev1.Node{w.node}, map[string]Sample{"a": s}, w.now)["a"]
}

func load(one, five, fifteen float64) sample.Values {
	return sample.Values{sample.Load1: one, sample.Load5: five, sample.Load15: fifteen}
}

func cpu(use float64) sample.Values { return sample.Values{sample.CPU: use} }

func TestStates(t *testing.T) {
	type minute struct {
		values sample.Values
		want   State
	}
	pressure := func(use float64) sample.Values { return sample.Values{sample.CPU: use, sample.CPUPressure: 90} }
	for name, tc := range map[string]struct {
		measure Measure
		minutes []minute
	}{
		"the thresholds themselves count":     {Load, []minute{{load(0.99, 0.99, 0.99), Normal}, {load(1, 1, 3.99), Hot}, {load(1, 1, 4), Overloaded}}},
		"both loads must cool to 90%":         {Load, []minute{{load(1, 1, 1), Hot}, {load(0, 0.9, 0), Hot}, {load(0, 0, 0.9), Hot}, {load(9, 0.89, 0.89), Normal}}},
		"a load that has gone evicts nothing": {Load, []minute{{load(9, 9, 9), Overloaded}, {load(0.5, 7, 8), Hot}}},
		"a long average alone is not hot":     {Load, []minute{{load(0, 0.5, 5), Normal}}},
		"a sample lasts three minutes":        {Load, []minute{{nil, Unknown}, {load(2, 2, 2), Hot}, {nil, Hot}, {nil, Hot}, {nil, Unknown}, {load(0.95, 0.95, 0.95), Normal}}},
		"a sample without the signal is none": {Load, []minute{{cpu(0), Unknown}, {sample.Values{sample.Load5: 9}, Unknown}}},
		"an instant signal must last": {CPU, []minute{
			{cpu(99), Normal}, {cpu(99), Normal}, {cpu(10), Normal}, {cpu(85), Normal}, {cpu(99), Normal}, {cpu(99), Hot}, {cpu(99), Overloaded},
			{cpu(10), Hot}, {cpu(10), Hot}, {cpu(10), Normal},
		}},
		"silence does not make it last":          {CPU, []minute{{cpu(99), Normal}, {nil, Normal}, {nil, Normal}, {nil, Unknown}, {cpu(99), Normal}}},
		"pressure on an idle node is ignored":    {CPUPressure, []minute{{pressure(20), Normal}, {pressure(20), Normal}, {pressure(20), Normal}}},
		"pressure on a busy node is an overload": {CPUPressure, []minute{{pressure(70), Normal}, {pressure(70), Normal}, {pressure(70), Overloaded}}},
	} {
		t.Run(name, func(t *testing.T) {
			w := watch(tc.measure)
			for i, m := range tc.minutes {
				if got := w.minute(m.values); got.State != m.want {
					t.Errorf("minute %d: %s, because %s; want %s", i, got.State, got.Why, m.want)
				}
			}
		})
	}
}

func TestARestartKeepsATaintedNodeHot(t *testing.T) {
	w := watch(Load)
	w.node.Spec.Taints = []corev1.Taint{Taint}
	if got := w.minute(load(0.95, 0.95, 0.95)); got.State != Hot {
		t.Errorf("got %+v", got)
	}
}

func TestASampleFromTheFutureStillGoesStale(t *testing.T) {
	w := watch(Load)
	ahead := Sample{Time: w.now.Add(time.Hour), Values: load(9, 9, 9)}
	first := w.observe(ahead)
	w.now = w.now.Add(3 * time.Minute)
	if later := w.observe(ahead); first.State != Overloaded || later.State != Unknown {
		t.Errorf("got %s and then %s", first.State, later.State)
	}
}

func TestADestinationStaysBelowEveryHotThreshold(t *testing.T) {
	w := watch(Load, Memory)
	values := load(0.5, 0.25, 0.25)
	values[sample.Memory] = 50
	status := w.minute(values)
	for usage, want := range map[Usage]bool{{}: true, {CPU: 1.9, Memory: 34}: true, {CPU: 2}: false, {Memory: 35}: false} {
		if got := w.rules.Takes(w.node, status, usage); got != want {
			t.Errorf("%+v: got %t", usage, got)
		}
	}
	if w.rules.Takes(w.node, Status{State: Unknown}, Usage{}) {
		t.Error("a node without samples takes a pod")
	}
}

// The model is the documented table for load.
func TestStatesFollowTheTableForAnyLoad(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, figure := watch(Load), rapid.SampledFrom([]float64{0, 0.89, 0.9, 0.95, 1, 1.05, 3.9, 4, 20})
		var one, five, fifteen float64
		hot, silent := false, 3
		for range 40 {
			var values sample.Values
			silent++
			if rapid.Bool().Draw(t, "sampled") {
				one, five, fifteen = figure.Draw(t, "1"), figure.Draw(t, "5"), figure.Draw(t, "15")
				values, silent = load(one, five, fifteen), 0
			}
			hot = silent < 3 && (five >= 1 || (hot && max(five, fifteen) >= 0.9))
			want := Normal
			switch {
			case silent >= 3:
				want = Unknown
			case min(one, five) >= 1 && fifteen >= 4:
				want = Overloaded
			case hot:
				want = Hot
			}
			if got := w.minute(values).State; got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	})
}

func TestAMeasureThatASampleLacksKeepsItsLastWord(t *testing.T) {
	w := watch(CPU, Memory)
	both, memory := sample.Values{sample.CPU: 99, sample.Memory: 10}, sample.Values{sample.Memory: 10}
	var got []State
	for _, values := range []sample.Values{both, memory, memory, both, both, both, memory, both, memory, memory, memory} {
		got = append(got, w.minute(values).State)
	}
	// It does not sustain a breach, either.
	if want := []State{Normal, Normal, Normal, Overloaded, Overloaded, Overloaded, Overloaded, Overloaded, Overloaded, Overloaded, Normal}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestARestartWhileTheSourceIsDownKeepsTheTaintForAWhile(t *testing.T) {
	for _, tc := range []struct {
		next sample.Values
		want State
	}{{load(0.95, 0.95, 0.95), Hot}, {load(0, 0, 0), Normal}, {nil, Unknown}} {
		w := watch(Load)
		w.tracker.AwaitsSamples, w.node.Spec.Taints = true, []corev1.Taint{Taint}
		got := []State{w.minute(nil).State, w.minute(nil).State, w.minute(nil).State, w.minute(tc.next).State}
		if !slices.Equal(got, []State{Hot, Hot, Hot, tc.want}) {
			t.Errorf("then %v: got %v", tc.next, got)
		}
	}
}

func TestTheLogSaysWhyAStateChanged(t *testing.T) {
	w := watch(Load)
	snapshot := func(values sample.Values) *Snapshot {
		return &Snapshot{Nodes: map[string]Status{"a": w.minute(values)}}
	}
	normal, hot := snapshot(load(0.1, 0.1, 0.1)), snapshot(load(2, 2, 2))
	var lines []string
	logger := funcr.New(func(_, line string) { lines = append(lines, line) }, funcr.Options{})
	logChanges(logger, normal, hot)
	logChanges(logger, hot, hot)
	logChanges(logger, hot, &Snapshot{})
	if len(lines) != 2 || !strings.Contains(lines[0], `"from"="normal" "to"="hot" "reason"="5-minute load is 2.00`) || !strings.Contains(lines[1], "no longer watched") {
		t.Errorf("got %q", lines)
	}
}
