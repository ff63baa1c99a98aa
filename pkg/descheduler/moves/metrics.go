package moves

import (
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// Cause is why a pod is moved.
type Cause string

// The causes.
const (
	Misplaced  Cause = "misplaced"
	Stuck      Cause = "stuck"
	Overloaded Cause = "overloaded"
	Draining   Cause = "draining"
	Uneven     Cause = "uneven"
	Probe      Cause = "probe"
)

// The values of the result label.
const (
	resultReleased      = "released"
	resultEvicted       = "evicted"
	resultRejected      = "refused"
	resultRequestFailed = "failed"
	resultSucceeded     = "landed"
	resultMoveFailed    = "missed"
	resultUndone        = "undone"
)

var movesTotal = metrics.NewCounterVec(&metrics.CounterOpts{
	Namespace: "super_scheduling",
	Name:      "moves_total",
	Help: "Moves by reason (misplaced, uneven, stuck, overloaded, draining or probe), result and strategy (Surge or Evict). " +
		"A pod is released or evicted, or the request is refused or failed. The move has later landed or missed, or a surge is undone.",
	StabilityLevel: metrics.ALPHA,
}, []string{"reason", "result", "strategy"})

var movesWithoutSurge = metrics.NewCounterVec(&metrics.CounterOpts{
	Namespace:      "super_scheduling",
	Name:           "moves_without_surge_total",
	Help:           "Moves in which the pod was evicted before its replacement started, by why it did not qualify for a surge.",
	StabilityLevel: metrics.ALPHA,
}, []string{"why"})

// Every series starts at 0, or the first move would show in no rate.
func init() {
	legacyregistry.MustRegister(movesTotal, movesWithoutSurge)
	results := []string{resultEvicted, resultRejected, resultRequestFailed, resultSucceeded, resultMoveFailed}
	for _, cause := range []Cause{Misplaced, Stuck, Overloaded} {
		for _, result := range results {
			cause.count(v1alpha1.MoveByEviction, result, 0)
		}
	}
	for _, cause := range []Cause{Misplaced, Uneven, Overloaded, Draining, Probe} {
		for _, result := range append(results, resultReleased, resultUndone) {
			cause.count(v1alpha1.MoveBySurge, result, 0)
		}
	}
	for _, why := range []noSurgeCode{turnedOff, notReady, noDeployment, noMaxSurge, singleWriterVolume, selectedByHash, fullQuota, noCapacity} {
		movesWithoutSurge.WithLabelValues(string(why))
	}
}

func (c Cause) count(strategy v1alpha1.MoveStrategy, result string, moves int) {
	movesTotal.WithLabelValues(string(c), result, string(strategy)).Add(float64(moves))
}

// count counts the result of one of a move's requests.
func (m Move) count(result string) {
	m.Cause.count(m.Strategy(), result, 1)
	if result == resultEvicted && m.Release == nil {
		movesWithoutSurge.WithLabelValues(string(m.NoSurge.code)).Inc()
	}
}
