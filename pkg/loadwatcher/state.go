package loadwatcher

import (
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// State is how a node stands.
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

// Status is a node's state, and the ground for it. That of a node which is not watched is the zero value.
type Status struct {
	State  State
	Sample Sample
	// Why completes "The node is hot: ".
	Why string
	// Cause is the measure that is furthest past its threshold on an overloaded node, and Excess their ratio.
	Cause  Measure
	Excess float64
	// Strain is how far the latest figure of that measure is above its hot threshold, as a share of it. A move shows here first.
	Strain float64
}

// IsHot is true also for an overloaded node.
func (s Status) IsHot() bool { return s.State == Hot || s.State == Overloaded }

// Tracker remembers what a state depends on besides the latest sample. It has no clock and no client.
type Tracker struct {
	// AwaitsSamples keeps a node that is first seen with the taint hot for StaleAfter, if it has no sample.
	// So a source that is down at a restart changes nothing. A tracker that observes only once must not set it.
	AwaitsSamples bool

	rules *Rules
	nodes map[types.UID]*history
}

// NewTracker takes defaulted rules.
func NewTracker(rules *Rules) *Tracker { return &Tracker{rules: rules} }

type history struct {
	// sample's time is the source's, which is stamp, unless that lay in the future when we first saw it.
	sample Sample
	stamp  time.Time
	hot    bool
	// awaited is until when the node stays hot without any sample.
	awaited time.Time
	spells  map[Measure]spells
}

// spells has the times since which a measure has been past each threshold. They are zero while it is not.
type spells struct {
	hot, overloaded, cool time.Time
	// read is the time of the last sample that had the measure.
	read time.Time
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
				h.awaited = now.Add(t.rules.StaleAfter.Duration)
			}
		}
		if s, has := samples[node.Name]; has && !s.Time.Equal(h.stamp) {
			h.add(t.rules, s, now)
		}
		histories[node.UID], statuses[node.Name] = h, h.judge(t.rules, now)
	}
	t.nodes = histories
	return statuses
}

func (h *history) add(rules *Rules, s Sample, now time.Time) {
	stamp := s.Time
	if s.Time.After(now) {
		s.Time = now
	}
	before := h.spells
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
	after := map[Measure]spells{}
	for measure, t := range rules.Thresholds {
		if r, known := measure.read(s.Values); known {
			after[measure] = spells{
				read: s.Time,
				hot:  since(before[measure].hot, r.level >= *t.Hot),
				// The long averages stay high for many minutes after the load has gone. An eviction would then be for nothing.
				overloaded: since(before[measure].overloaded, r.lasting >= *t.Overloaded && min(r.level, r.current) >= *t.Hot),
				cool:       since(before[measure].cool, max(r.level, r.lasting) < coolShare**t.Hot),
			}
		}
	}
	if len(after) == 0 {
		return
	}
	// A measure that one sample lacks has not thereby cooled.
	s.Values = maps.Clone(s.Values)
	for measure, last := range before {
		if _, known := after[measure]; known || s.Time.Sub(last.read) >= rules.StaleAfter.Duration {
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
	h.sample, h.stamp, h.spells = s, stamp, after
}

func (h *history) judge(rules *Rules, now time.Time) Status {
	if h.spells == nil && now.Before(h.awaited) {
		return Status{State: Hot, Why: "it has the taint, and no sample yet"}
	}
	if now.Sub(h.sample.Time) >= rules.StaleAfter.Duration {
		h.hot = false
		return Status{State: Unknown, Why: fmt.Sprintf("it has no sample from the last %s", rules.StaleAfter.Duration)}
	}
	status, cool := Status{State: Hot, Sample: h.sample, Why: "it has not cooled down yet"}, true
	for _, measure := range rules.Measures() {
		r, _ := measure.read(h.sample.Values)
		spell, known := h.spells[measure]
		if !known {
			continue
		}
		if spell.read.Before(status.Sample.Time) {
			status.Sample.Time = spell.read
		}
		// Only samples make a spell last, so one alone never does. The load averages have lasted by nature.
		lasted := func(since time.Time) bool {
			return !since.IsZero() && (measure == Load || spell.read.Sub(since) >= rules.SustainFor.Duration)
		}
		t := rules.Thresholds[measure]
		cool = cool && lasted(spell.cool)
		h.hot = h.hot || lasted(spell.hot)
		if excess := r.lasting / *t.Overloaded; lasted(spell.overloaded) && excess > status.Excess {
			status.State, status.Cause, status.Excess, status.Why = Overloaded, measure, excess, measure.describe(r.lasting, *t.Overloaded, 15)
			status.Strain = r.current / *t.Hot - 1
		} else if lasted(spell.hot) && status.State != Overloaded {
			status.Why = measure.describe(r.level, *t.Hot, 5)
		}
	}
	h.hot = h.hot && !cool
	if !h.hot {
		return Status{State: Normal, Sample: h.sample, Why: "it is below its thresholds"}
	}
	return status
}
