package loadwatcher

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher/sample"
)

// Measure is what a pair of thresholds applies to: the load averages together, or one other signal.
type Measure string

// The measures. All but Load are instantaneous percentages.
const (
	Load           Measure = "load"
	CPU                    = Measure(sample.CPU)
	Memory                 = Measure(sample.Memory)
	CPUPressure            = Measure(sample.CPUPressure)
	MemoryPressure         = Measure(sample.MemoryPressure)
	IOPressure             = Measure(sample.IOPressure)
)

var measures = map[Measure]struct {
	name            string
	hot, overloaded float64 // the defaults
}{
	Load:           {"load", 1, 4},
	CPU:            {"CPU use", 80, 95},
	Memory:         {"memory use", 85, 95},
	CPUPressure:    {"CPU pressure", 25, 50},
	MemoryPressure: {"memory pressure", 10, 25},
	IOPressure:     {"I/O pressure", 25, 50},
}

const (
	// coolShare is the fraction of a hot threshold below which a hot node becomes normal again.
	coolShare = 0.9
	// mostlyIdle is the CPU use below which CPU pressure is ignored. It then comes from pods' own limits, so a move would not help.
	mostlyIdle = 50
)

// Threshold has the values at which a measure makes a node hot and overloaded.
//
// +kubebuilder:object:generate=true
type Threshold struct {
	Hot        *float64 `json:"hot,omitempty"`
	Overloaded *float64 `json:"overloaded,omitempty"`
}

// Rules turn samples into states.
//
// +kubebuilder:object:generate=true
type Rules struct {
	// Thresholds has the measures that count. For load, hot is compared with the
	// 5-minute average per CPU, and overloaded with the 15-minute one.
	Thresholds map[Measure]Threshold `json:"thresholds,omitempty"`
	// SustainFor is how long an instant signal must stay past a threshold before it counts. The default is 2m.
	SustainFor *metav1.Duration `json:"sustainFor,omitempty"`
	// StaleAfter is the age at which a sample no longer counts. The default is 3m.
	StaleAfter *metav1.Duration `json:"staleAfter,omitempty"`
}

// Default fills in unset fields. If there are no thresholds, the usual measures get their default ones.
func (r *Rules) Default(usual ...Measure) {
	if len(r.Thresholds) == 0 {
		r.Thresholds = map[Measure]Threshold{}
		for _, measure := range usual {
			r.Thresholds[measure] = Threshold{}
		}
	}
	for measure, t := range r.Thresholds {
		r.Thresholds[measure] = Threshold{cmp.Or(t.Hot, new(measures[measure].hot)), cmp.Or(t.Overloaded, new(measures[measure].overloaded))}
	}
	r.SustainFor = cmp.Or(r.SustainFor, &metav1.Duration{Duration: 2 * time.Minute})
	r.StaleAfter = cmp.Or(r.StaleAfter, &metav1.Duration{Duration: 3 * time.Minute})
}

// Validate checks defaulted rules.
func (r *Rules) Validate() field.ErrorList {
	var errs field.ErrorList
	for _, measure := range r.Measures() {
		t, path := r.Thresholds[measure], field.NewPath("thresholds", string(measure))
		switch _, known := measures[measure]; {
		case !known:
			errs = append(errs, field.NotSupported(path.Root(), measure, slices.Sorted(maps.Keys(measures))))
		case *t.Hot <= 0:
			errs = append(errs, field.Invalid(path.Child("hot"), *t.Hot, "must be above 0, or every node is hot"))
		case measure != Load && *t.Hot > 100:
			errs = append(errs, field.Invalid(path.Child("hot"), *t.Hot, "is a percentage, and must not be above 100"))
		case measure != Load && *t.Overloaded > 100:
			errs = append(errs, field.Invalid(path.Child("overloaded"), *t.Overloaded, "is a percentage, and must not be above 100"))
		case (measure == CPU || measure == Memory) && *t.Hot < 1:
			errs = append(errs, field.Invalid(path.Child("hot"), *t.Hot, "is a percentage, and must be at least 1: write 80, not 0.8"))
		case *t.Overloaded < *t.Hot:
			errs = append(errs, field.Invalid(path.Child("overloaded"), *t.Overloaded,
				fmt.Sprintf("must not be below hot (%g), because a node is tainted before a pod is evicted from it", *t.Hot)))
		}
	}
	if r.SustainFor.Duration < 0 {
		errs = append(errs, field.Invalid(field.NewPath("sustainFor"), r.SustainFor.Duration.String(), "must not be negative"))
	}
	return errs
}

// Takes reports whether a node is normal, and would stay below every hot threshold with a usage added.
func (r *Rules) Takes(node *corev1.Node, status Status, usage Usage) bool {
	for measure, threshold := range r.Thresholds {
		if reading, known := measure.read(status.Sample.Values); known {
			// A node without capacity gives NaN or infinity here, and so takes nothing.
			if below := max(reading.level, reading.current)+measure.added(usage, capacityOf(node)) < *threshold.Hot; !below {
				return false
			}
		}
	}
	return status.State == Normal
}

// Measures returns the measures that have thresholds, sorted.
func (r *Rules) Measures() []Measure { return slices.Sorted(maps.Keys(r.Thresholds)) }

// Signals returns the signals that the rules read, sorted.
func (r *Rules) Signals() []sample.Signal {
	var signals []sample.Signal
	for measure := range r.Thresholds {
		signals = append(signals, measure.signals()...)
	}
	slices.Sort(signals)
	return slices.Compact(signals)
}

func (m Measure) signals() []sample.Signal {
	switch m {
	case Load:
		return []sample.Signal{sample.Load1, sample.Load5, sample.Load15}
	case CPUPressure:
		return []sample.Signal{sample.CPUPressure, sample.CPU}
	}
	return []sample.Signal{sample.Signal(m)}
}

// reading is what a sample says about one measure.
type reading struct {
	// level is compared with the hot threshold, and longTerm with the overloaded one. They differ only for load.
	level, longTerm float64
	// current is the most recent figure: for load, the 1-minute average where there is one.
	current float64
}

func (m Measure) read(values sample.Values) (reading, bool) {
	if m == Load {
		load5, has5 := values[sample.Load5]
		load15, has15 := values[sample.Load15]
		load1, has1 := values[sample.Load1]
		if !has1 {
			load1 = load5
		}
		return reading{load5, load15, load1}, has5 && has15
	}
	value, known := values[sample.Signal(m)]
	if m == CPUPressure {
		cpu, hasCPU := values[sample.CPU]
		known = known && hasCPU
		if cpu < mostlyIdle {
			value = 0
		}
	}
	return reading{value, value, value}, known
}

// added returns how much a usage raises the measure on a node of some capacity. It is 0 for pressures, which cannot be predicted.
func (m Measure) added(usage, capacity Usage) float64 {
	switch m {
	case Load:
		return usage.CPU / capacity.CPU
	case CPU:
		return 100 * usage.CPU / capacity.CPU
	case Memory:
		return 100 * usage.Memory / capacity.Memory
	}
	return 0
}

// describe returns "CPU use is 97% (threshold 95%)". The minutes are those of a load average.
func (m Measure) describe(value, threshold float64, minutes int) string {
	if m == Load {
		return fmt.Sprintf("%d-minute load is %.2f per CPU (threshold %g)", minutes, value, threshold)
	}
	return fmt.Sprintf("%s is %.0f%% (threshold %g%%)", measures[m].name, value, threshold)
}
