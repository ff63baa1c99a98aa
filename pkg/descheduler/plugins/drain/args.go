package drain

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
)

// Args are the plugin's arguments.
//
// +kubebuilder:object:root=true
type Args struct {
	metav1.TypeMeta `json:",inline"`
	moves.Scope     `json:",inline"`
	// ReplacementTimeout is how long a replacement may have no node. The default is 10m, which leaves an autoscaler time to add one.
	ReplacementTimeout *metav1.Duration `json:"replacementTimeout,omitempty"`
	// MissBackoff is the pause after a workload's first failed move. Later pauses are twice as long. The default is 30s.
	MissBackoff *metav1.Duration `json:"missBackoff,omitempty"`
	// MaxConcurrentMoves is the most moves that the plugin has in flight. The default is 10.
	MaxConcurrentMoves *int `json:"maxConcurrentMoves,omitempty"`
}

// SetDefaults fills in what is not set.
func SetDefaults(object runtime.Object) {
	args := object.(*Args)
	args.ReplacementTimeout = cmp.Or(args.ReplacementTimeout, &metav1.Duration{Duration: 10 * time.Minute})
	args.MaxConcurrentMoves = cmp.Or(args.MaxConcurrentMoves, new(10))
	args.MissBackoff = args.limits().MissBackoff
}

// Validate checks defaulted arguments.
func Validate(object runtime.Object) error {
	args := object.(*Args)
	return slices.Concat(args.limits().Validate(), args.Scope.Validate(), moves.ValidateConcurrency(*args.MaxConcurrentMoves)).ToAggregate()
}

func (args *Args) limits() *moves.Limits {
	limits := &moves.Limits{ReplacementTimeout: args.ReplacementTimeout, MissBackoff: args.MissBackoff}
	limits.Default()
	return limits
}
