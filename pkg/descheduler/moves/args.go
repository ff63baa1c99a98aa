package moves

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// Limits are the arguments that all our plugins have.
//
// +kubebuilder:object:generate=true
type Limits struct {
	// MoveStrategy is Surge by default: a pod that qualifies serves until its replacement is available. With Evict, every pod is evicted first.
	MoveStrategy v1alpha1.MoveStrategy `json:"moveStrategy,omitempty"`
	// MaxUnavailable is how much of a workload may be not Ready with an evicted pod gone.
	// A percentage is rounded down, but is at least one pod. The default is 10%.
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
	// MoveJobs allows moving the pods of Jobs and gangs, which lose their work.
	MoveJobs bool `json:"moveJobs,omitempty"`
	// ReplacementTimeout is how long a replacement may have no node. The grace period of a pod that is evicted first is added. The default is 1m.
	ReplacementTimeout *metav1.Duration `json:"replacementTimeout,omitempty"`
	// MissBackoff is the pause after a workload's first failed move. It doubles after the second. The default is 30s.
	MissBackoff *metav1.Duration `json:"missBackoff,omitempty"`
}

// Default fills in what is not set.
func (l *Limits) Default() {
	l.MoveStrategy = cmp.Or(l.MoveStrategy, v1alpha1.MoveBySurge)
	l.MaxUnavailable = cmp.Or(l.MaxUnavailable, new(intstr.FromString("10%")))
	l.ReplacementTimeout = cmp.Or(l.ReplacementTimeout, &metav1.Duration{Duration: time.Minute})
	l.MissBackoff = cmp.Or(l.MissBackoff, &metav1.Duration{Duration: 30 * time.Second})
}

// Surges tells whether the plugin may release pods.
func (l *Limits) Surges() bool { return l.MoveStrategy == v1alpha1.MoveBySurge }

// Validate checks defaulted limits.
func (l *Limits) Validate() field.ErrorList {
	var errs field.ErrorList
	if strategies := []v1alpha1.MoveStrategy{v1alpha1.MoveBySurge, v1alpha1.MoveByEviction}; !slices.Contains(strategies, l.MoveStrategy) {
		errs = append(errs, field.NotSupported(field.NewPath("moveStrategy"), l.MoveStrategy, strategies))
	}
	if n, err := intstr.GetScaledValueFromIntOrPercent(l.MaxUnavailable, 100, false); err != nil || n < 1 || (l.MaxUnavailable.Type == intstr.String && n > 100) {
		errs = append(errs, field.Invalid(field.NewPath("maxUnavailable"), l.MaxUnavailable.String(), "must be a number of at least 1, or a percentage from 1% to 100%"))
	}
	if l.ReplacementTimeout.Duration <= 0 {
		errs = append(errs, field.Invalid(field.NewPath("replacementTimeout"), l.ReplacementTimeout.Duration.String(), "must be above 0"))
	}
	if l.MissBackoff.Duration < 0 {
		errs = append(errs, field.Invalid(field.NewPath("missBackoff"), l.MissBackoff.Duration.String(), "must not be negative"))
	}
	return errs
}

// ValidateConcurrency checks a plugin's argument maxConcurrentMoves.
func ValidateConcurrency(moves int) field.ErrorList {
	if moves < 1 || moves > 1000 {
		return field.ErrorList{field.Invalid(field.NewPath("maxConcurrentMoves"), moves, "must be from 1 to 1000")}
	}
	return nil
}

// Scope is the arguments that limit the pods which a plugin may move.
//
// +kubebuilder:object:generate=true
type Scope struct {
	Namespaces    Namespaces            `json:"namespaces,omitzero"`
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`
}

// Namespaces selects namespaces. At most one of its lists may be set.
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
