package loadwatcher

import (
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// State classifies a node by its load.
type State string

const (
	// Unknown is for a node with no fresh sample. It is neither a source of moves nor a destination.
	Unknown State = "unknown"
	// Normal is for a node that may take pods.
	Normal State = "normal"
	// Hot is for a node that new pods should avoid.
	Hot State = "hot"
	// Overloaded is for a hot node that should also lose a pod.
	Overloaded State = "overloaded"
)

// Status is a node's state and the reason for it. It is the zero value for a node that is not watched.
type Status struct {
	State  State
	Sample Sample
	// Why completes "The node is hot: ".
	Why string
	// Cause is the measure that is furthest past its overloaded threshold. Excess is its value divided by that threshold.
	Cause  Measure
	Excess float64
	// Strain is how far the latest value of Cause is above its hot threshold, as a fraction of it. It reacts to a move before Excess does.
	Strain float64
}

// IsHot reports whether the node is hot or overloaded.
func (s Status) IsHot() bool { return s.State == Hot || s.State == Overloaded }

// Tracker turns samples into states, and keeps the history that this needs. It has no clock and no client.
type Tracker struct {
	// AwaitsSamples keeps an already tainted node hot for StaleAfter while it has no sample, so that a source that is down during a restart
	// changes nothing. A tracker that observes only once must not set it.
	AwaitsSamples bool

	rules *Rules
	nodes map[types.UID]*history
}

// NewTracker returns a tracker with no history. The rules must be defaulted.
func NewTracker(rules *Rules) *Tracker { return &Tracker{rules: rules} }

type history struct {
	// sample is the latest one. sourceTime is the time that the source gave it; sample.Time is that, but never in the future.
	sample     Sample
	sourceTime time.Time
	hot        bool
	// hotUntil is when a tainted node without any sample stops being hot. See Tracker.AwaitsSamples.
	hotUntil time.Time
	breaches map[Measure]breachTimes
}

// breachTimes says since when a measure has been past each threshold. A time is zero while the measure is not past it.
type breachTimes struct {
	hot, overloaded, cool time.Time
	// lastSample is the time of the last sample that had the measure.
	lastSample time.Time
}

// Observe returns the status of each node. A node without a new sample keeps its last one until that is stale.
// A node that was not in the last call starts as hot if it has the taint, so that a restart changes nothing.
func (t *Tracker) Observe(nodes []*corev1.Node, samples map[string]Sample, now time.Time) map[string]Status {
	histories, statuses := make(map[types.UID]*history, len(nodes)), make(map[string]Status, len(nodes))
	for _, node := range nodes {
		h := t.nodes[node.UID]
		if h == nil {
			h = &history{hot: IsTainted(node)}
			if h.hot && t.AwaitsSamples {
				h.hotUntil = now.Add(t.rules.StaleAfter.Duration)
			}
		}
		if s, has := samples[node.Name]; has && !s.Time.Equal(h.sourceTime) {
			h.add(t.rules, s, now)
		}
		histories[node.UID], statuses[node.Name] = h, h.status(t.rules, now)
	}
	t.nodes = histories
	return statuses
}

func (h *history) add(rules *Rules, s Sample, now time.Time) {
	sourceTime := s.Time
	if s.Time.After(now) {
		s.Time = now
	}
	before := h.breaches
	if s.Time.Sub(h.sample.Time) >= rules.StaleAfter.Duration {
		before = nil
	}
	since := func(start time.Time, holds bool) time.Time {
		switch {
		case !holds:
			return time.Time{}
		case start.IsZero():
			return s.Time
		}
		return start
	}
	after := map[Measure]breachTimes{}
	for measure, t := range rules.Thresholds {
		if r, known := measure.read(s.Values); known {
			after[measure] = breachTimes{
				lastSample: s.Time,
				hot:        since(before[measure].hot, r.level >= *t.Hot),
				// Long averages stay high for minutes after the load has gone, so the short ones must be hot too, or an eviction is useless.
				overloaded: since(before[measure].overloaded, r.longTerm >= *t.Overloaded && min(r.level, r.current) >= *t.Hot),
				cool:       since(before[measure].cool, max(r.level, r.longTerm) < coolShare**t.Hot),
			}
		}
	}
	if len(after) == 0 {
		return
	}
	// A measure that this sample lacks keeps its last value until that is stale, so that a gap does not look like cooling.
	s.Values = maps.Clone(s.Values)
	for measure, last := range before {
		if _, known := after[measure]; known || s.Time.Sub(last.lastSample) >= rules.StaleAfter.Duration {
			continue
		}
		after[measure] = last
		for _, signal := range measure.signals() {
			old, had := h.sample.Values[signal]
			if _, has := s.Values[signal]; had && !has {
				s.Values[signal] = old
			}
		}
	}
	h.sample, h.sourceTime, h.breaches = s, sourceTime, after
}

func (h *history) status(rules *Rules, now time.Time) Status {
	if h.breaches == nil && now.Before(h.hotUntil) {
		return Status{State: Hot, Why: "it has the taint, and no sample yet"}
	}
	if now.Sub(h.sample.Time) >= rules.StaleAfter.Duration {
		h.hot = false
		return Status{State: Unknown, Why: fmt.Sprintf("it has no sample from the last %s", rules.StaleAfter.Duration)}
	}
	status, cool := Status{State: Hot, Sample: h.sample, Why: "it has not cooled down yet"}, true
	for _, measure := range rules.Measures() {
		r, _ := measure.read(h.sample.Values)
		breach, known := h.breaches[measure]
		if !known {
			continue
		}
		if breach.lastSample.Before(status.Sample.Time) {
			status.Sample.Time = breach.lastSample
		}
		// A breach is timed by samples, not by the clock, so one sample never sustains it. Load averages need no wait.
		sustained := func(since time.Time) bool {
			return !since.IsZero() && (measure == Load || breach.lastSample.Sub(since) >= rules.SustainFor.Duration)
		}
		t := rules.Thresholds[measure]
		cool = cool && sustained(breach.cool)
		h.hot = h.hot || sustained(breach.hot)
		if excess := r.longTerm / *t.Overloaded; sustained(breach.overloaded) && excess > status.Excess {
			status.State, status.Cause, status.Excess, status.Why = Overloaded, measure, excess, measure.describe(r.longTerm, *t.Overloaded, 15)
			status.Strain = r.current / *t.Hot - 1
		} else if sustained(breach.hot) && status.State != Overloaded {
			status.Why = measure.describe(r.level, *t.Hot, 5)
		}
	}
	h.hot = h.hot && !cool
	if !h.hot {
		return Status{State: Normal, Sample: h.sample, Why: "it is below its thresholds"}
	}
	return status
}
