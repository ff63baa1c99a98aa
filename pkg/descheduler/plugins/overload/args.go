package overload

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher"
)

// Source is where samples come from.
type Source string

// The sources.
const (
	Agent         Source = "Agent"
	MetricsServer Source = "MetricsServer"
	Prometheus    Source = "Prometheus"
)

// Args are the plugin's arguments.
//
// +kubebuilder:object:root=true
type Args struct {
	metav1.TypeMeta   `json:",inline"`
	moves.Limits      `json:",inline"`
	moves.Scope       `json:",inline"`
	loadwatcher.Rules `json:",inline"`

	// Source is Agent by default.
	Source Source `json:"source,omitempty"`
	// Prometheus is for that source.
	Prometheus *loadwatcher.PrometheusConfig `json:"prometheus,omitempty"`
	// PollInterval is how often the source is asked. The default is 15s.
	PollInterval *metav1.Duration `json:"pollInterval,omitempty"`
	// Timeout is how long the source may take to answer. The default is 10s.
	Timeout *metav1.Duration `json:"timeout,omitempty"`
	// NodeBackoff is the pause after a node has lost a pod. The default is 10m.
	NodeBackoff *metav1.Duration `json:"nodeBackoff,omitempty"`
	// PodBackoff is how long the replacement of a moved pod stays, so that one
	// which takes the load with it does not go from node to node. The default is 24h.
	PodBackoff *metav1.Duration `json:"podBackoff,omitempty"`
	// MinPodAge is the age below which a pod stays. The default is 5m.
	MinPodAge *metav1.Duration `json:"minPodAge,omitempty"`
}

// SetDefaults fills in what is not set.
func SetDefaults(object runtime.Object) {
	args := object.(*Args)
	args.Limits.Default()
	args.Source = cmp.Or(args.Source, Agent)
	if args.Source == MetricsServer {
		args.Rules.Default(loadwatcher.CPU, loadwatcher.Memory)
	} else {
		args.Rules.Default(loadwatcher.Load)
	}
	args.PollInterval = cmp.Or(args.PollInterval, &metav1.Duration{Duration: 15 * time.Second})
	args.Timeout = cmp.Or(args.Timeout, &metav1.Duration{Duration: 10 * time.Second})
	args.NodeBackoff = cmp.Or(args.NodeBackoff, &metav1.Duration{Duration: 10 * time.Minute})
	args.PodBackoff = cmp.Or(args.PodBackoff, &metav1.Duration{Duration: 24 * time.Hour})
	args.MinPodAge = cmp.Or(args.MinPodAge, &metav1.Duration{Duration: 5 * time.Minute})
}

// Validate checks defaulted arguments.
func Validate(object runtime.Object) error {
	args := object.(*Args)
	errs := slices.Concat(args.Limits.Validate(), args.Scope.Validate(), args.Rules.Validate(), args.validateSource())
	for _, d := range []struct {
		name         string
		value, least time.Duration
	}{
		{"pollInterval", args.PollInterval.Duration, time.Second},
		{"timeout", args.Timeout.Duration, time.Millisecond},
		{"nodeBackoff", args.NodeBackoff.Duration, time.Second},
		{"podBackoff", args.PodBackoff.Duration, 0},
		{"minPodAge", args.MinPodAge.Duration, 0},
	} {
		if d.value < d.least {
			errs = append(errs, field.Invalid(field.NewPath(d.name), d.value.String(), "must be at least "+d.least.String()))
		}
	}
	if args.StaleAfter.Duration <= args.PollInterval.Duration {
		errs = append(errs, field.Invalid(field.NewPath("staleAfter"), args.StaleAfter.Duration.String(),
			"must be above pollInterval ("+args.PollInterval.Duration.String()+"), or samples go stale between polls"))
	}
	return errs.ToAggregate()
}

func (args *Args) validateSource() field.ErrorList {
	switch path := field.NewPath("prometheus"); {
	case args.Source == Prometheus && args.Prometheus == nil:
		return field.ErrorList{field.Required(path.Child("url"), "the source Prometheus needs it")}
	case args.Source == Prometheus:
		return args.Prometheus.Validate(path)
	case args.Source != Agent && args.Source != MetricsServer:
		return field.ErrorList{field.NotSupported(field.NewPath("source"), args.Source, []Source{Agent, MetricsServer, Prometheus})}
	case args.Prometheus != nil:
		return field.ErrorList{field.Forbidden(path, "it has no effect without `source: Prometheus`")}
	}
	var errs field.ErrorList
	for _, measure := range args.Measures() {
		if args.Source == MetricsServer && measure != loadwatcher.CPU && measure != loadwatcher.Memory {
			errs = append(errs, field.Forbidden(field.NewPath("thresholds", string(measure)), "metrics-server has only cpu and memory: remove it, or choose another source"))
		}
	}
	return errs
}
