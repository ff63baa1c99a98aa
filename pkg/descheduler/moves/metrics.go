package moves

import (
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

// Cause is why a pod is moved.
type Cause string

// The causes.
const (
	Misplaced  Cause = "misplaced"
	Stuck      Cause = "stuck"
	Overloaded Cause = "overloaded"
)

// The values of the result label.
const (
	resultEvicted        = "evicted"
	resultRejected       = "refused"
	resultEvictionFailed = "failed"
	resultSucceeded      = "landed"
	resultMoveFailed     = "missed"
)

var movesTotal = metrics.NewCounterVec(&metrics.CounterOpts{
	Namespace: "super_scheduling",
	Name:      "moves_total",
	Help: "Moves by reason (misplaced, stuck or overloaded) and result. " +
		"An attempt is evicted, refused by a budget, or failed; an eviction later landed or missed.",
	StabilityLevel: metrics.ALPHA,
}, []string{"reason", "result"})

// Every series starts at 0, or the first move would show in no rate.
func init() {
	legacyregistry.MustRegister(movesTotal)
	for _, cause := range []Cause{Misplaced, Stuck, Overloaded} {
		for _, result := range []string{resultEvicted, resultRejected, resultEvictionFailed, resultSucceeded, resultMoveFailed} {
			cause.count(result, 0)
		}
	}
}

func (c Cause) count(result string, moves int) {
	movesTotal.WithLabelValues(string(c), result).Add(float64(moves))
}
