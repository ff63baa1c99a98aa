// Package moves has the steps that every move by our plugins goes through.
// An eviction is a small outage: we make one only when we have shown that it helps, and then check that it did.
//
//  1. Plan: the replacement fits where it is wanted, and that room is booked ([Room]).
//  2. Check: the pod may be evicted, and its workload can spare it ([Limits.Check]).
//  3. Evict, after recording the move in the API server ([Mover.Evict]).
//  4. Follow the replacement, and back off if it does not land ([Limits.Follow]).
package moves

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Move is a plan for one pod.
type Move struct {
	Pod *corev1.Pod
	// Node has room for the replacement. The scheduler may pick another that is as good.
	Node  string
	Cause Cause
	// Reason says where the pod should go, and why.
	Reason string
	// StuckIn is the member cluster in which the pod finds no node, if that is why it moves.
	StuckIn string
}

// BlockReason is why a pod is not moved now.
type BlockReason struct {
	Text string
	// Passing tells that it should go away by itself.
	Passing bool
	// ByBudget tells that a disruption budget refused, and so would for any pod with the same labels and readiness.
	ByBudget bool
	// Outdates tells that the pod is gone or may be, so that the rest of the plan rests on wrong counts.
	Outdates bool
	// RetryIn is set if only time takes it away, so that no event will wake the loop.
	RetryIn time.Duration
}

// Block returns an obstacle that someone must remove.
func Block(format string, args ...any) *BlockReason {
	return &BlockReason{Text: fmt.Sprintf(format, args...)}
}

// Delay returns an obstacle that should go away by itself.
func Delay(format string, args ...any) *BlockReason {
	return &BlockReason{Text: fmt.Sprintf(format, args...), Passing: true}
}

// Limits are the arguments that all our plugins have.
//
// +kubebuilder:object:generate=true
type Limits struct {
	// MaxUnavailable is how much of a workload may be not Ready with a moved pod gone.
	// A percentage is rounded down, but is at least one pod. The default is 10%.
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
	// MoveJobs allows moving the pods of Jobs and gangs, which lose their work.
	MoveJobs bool `json:"moveJobs,omitempty"`
	// ReplacementTimeout is how long, beyond the evicted pod's grace period, its replacement may have no node. The default is 1m.
	ReplacementTimeout *metav1.Duration `json:"replacementTimeout,omitempty"`
	// MissBackoff is the pause after a workload's first miss. It doubles after the second. The default is 30s.
	MissBackoff *metav1.Duration `json:"missBackoff,omitempty"`
}

// Default fills in what is not set.
func (l *Limits) Default() {
	l.MaxUnavailable = cmp.Or(l.MaxUnavailable, new(intstr.FromString("10%")))
	l.ReplacementTimeout = cmp.Or(l.ReplacementTimeout, &metav1.Duration{Duration: time.Minute})
	l.MissBackoff = cmp.Or(l.MissBackoff, &metav1.Duration{Duration: 30 * time.Second})
}

// Validate checks defaulted limits.
func (l *Limits) Validate() field.ErrorList {
	var errs field.ErrorList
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
