package moves

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Scope is the arguments that limit the pods which a plugin may move.
//
// +kubebuilder:object:generate=true
type Scope struct {
	Namespaces    Namespaces            `json:"namespaces,omitzero"`
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`
}

// Namespaces has at most one of its lists.
//
// +kubebuilder:object:generate=true
type Namespaces struct {
	Include []string `json:"include,omitempty"`
	Exclude []string `json:"exclude,omitempty"`
}

// Has tells whether a namespace is in scope.
func (n Namespaces) Has(namespace string) bool {
	return (len(n.Include) == 0 || slices.Contains(n.Include, namespace)) && !slices.Contains(n.Exclude, namespace)
}

// Selector selects every pod if there is no LabelSelector.
func (s *Scope) Selector() (labels.Selector, error) {
	if s.LabelSelector == nil {
		return labels.Everything(), nil
	}
	return metav1.LabelSelectorAsSelector(s.LabelSelector)
}

// Validate checks the scope.
func (s *Scope) Validate() field.ErrorList {
	errs := metavalidation.ValidateLabelSelector(s.LabelSelector, metavalidation.LabelSelectorValidationOptions{}, field.NewPath("labelSelector"))
	if len(s.Namespaces.Include) > 0 && len(s.Namespaces.Exclude) > 0 {
		errs = append(errs, field.Forbidden(field.NewPath("namespaces"), "set include or exclude, not both"))
	}
	return errs
}
