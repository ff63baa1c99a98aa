package topologypolicy

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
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

	// NodeStableFor is how long a destination node must have been Ready. The default is 1m.
	NodeStableFor *metav1.Duration `json:"nodeStableFor,omitempty"`
	// Namespaces limits the policies that are looked at.
	Namespaces Namespaces `json:"namespaces,omitzero"`
	// LabelSelector limits the pods that are moved.
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`
}

// Namespaces has at most one of its lists.
//
// +kubebuilder:object:generate=true
type Namespaces struct {
	Include []string `json:"include,omitempty"`
	Exclude []string `json:"exclude,omitempty"`
}

func (n Namespaces) has(namespace string) bool {
	return (len(n.Include) == 0 || slices.Contains(n.Include, namespace)) && !slices.Contains(n.Exclude, namespace)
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
	errs := args.Validate()
	if args.NodeStableFor.Duration < 0 {
		errs = append(errs, field.Invalid(field.NewPath("nodeStableFor"), args.NodeStableFor.Duration.String(), "must not be negative"))
	}
	if len(args.Namespaces.Include) > 0 && len(args.Namespaces.Exclude) > 0 {
		errs = append(errs, field.Forbidden(field.NewPath("namespaces"), "set include or exclude, not both"))
	}
	errs = append(errs, metavalidation.ValidateLabelSelector(args.LabelSelector, metavalidation.LabelSelectorValidationOptions{}, field.NewPath("labelSelector"))...)
	return errs.ToAggregate()
}
