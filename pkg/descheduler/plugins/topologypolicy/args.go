package topologypolicy

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
)

// Args are the plugin's arguments.
//
// +kubebuilder:object:root=true
type Args struct {
	metav1.TypeMeta `json:",inline"`
	moves.Limits    `json:",inline"`
	moves.Scope     `json:",inline"`

	// NodeStableFor is how long a destination node must have been Ready. The default is 1m.
	NodeStableFor *metav1.Duration `json:"nodeStableFor,omitempty"`
	// ProbeTimeout is how long the replacement of a probe may wait for a node. The default is 10m, and 0 turns probes off.
	ProbeTimeout *metav1.Duration `json:"probeTimeout,omitempty"`
	// MaxConcurrentMoves is the most moves in flight under all policies together. Probes take at most half. The default is 10.
	MaxConcurrentMoves *int `json:"maxConcurrentMoves,omitempty"`
}

// SetDefaults fills in what is not set.
func SetDefaults(object runtime.Object) {
	args := object.(*Args)
	args.Default()
	args.NodeStableFor = cmp.Or(args.NodeStableFor, &metav1.Duration{Duration: time.Minute})
	args.MaxConcurrentMoves = cmp.Or(args.MaxConcurrentMoves, new(10))
	args.ProbeTimeout = cmp.Or(args.ProbeTimeout, &metav1.Duration{Duration: 10 * time.Minute})
}

// Validate checks defaulted arguments.
func Validate(object runtime.Object) error {
	args := object.(*Args)
	errs := append(args.Limits.Validate(), args.Scope.Validate()...)
	if args.NodeStableFor.Duration < 0 {
		errs = append(errs, field.Invalid(field.NewPath("nodeStableFor"), args.NodeStableFor.Duration.String(), "must not be negative"))
	}
	if timeout := args.ProbeTimeout.Duration; timeout != 0 && (timeout < time.Second || timeout > 24*time.Hour) {
		errs = append(errs, field.Invalid(field.NewPath("probeTimeout"), timeout.String(), "must be 0s, or from 1s to 24h"))
	}
	return append(errs, moves.ValidateConcurrency(*args.MaxConcurrentMoves)...).ToAggregate()
}
