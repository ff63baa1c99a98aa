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
}

// SetDefaults fills in what is not set.
func SetDefaults(object runtime.Object) {
	args := object.(*Args)
	args.Default()
	args.NodeStableFor = cmp.Or(args.NodeStableFor, &metav1.Duration{Duration: time.Minute})
}

// Validate checks defaulted arguments.
func Validate(object runtime.Object) error {
	args := object.(*Args)
	errs := append(args.Limits.Validate(), args.Scope.Validate()...)
	if args.NodeStableFor.Duration < 0 {
		errs = append(errs, field.Invalid(field.NewPath("nodeStableFor"), args.NodeStableFor.Duration.String(), "must not be negative"))
	}
	return errs.ToAggregate()
}
