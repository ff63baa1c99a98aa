package moves

import (
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

const (
	resultEvicted = "evicted"
	resultRefused = "refused"
	resultFailed  = "failed"
	resultLanded  = "landed"
	resultMissed  = "missed"
)

var movesTotal = metrics.NewCounterVec(&metrics.CounterOpts{
	Namespace:      "super_scheduling",
	Name:           "moves_total",
	Help:           "Moves by plugin and result. An attempt is evicted, refused by a budget, or failed; an eviction later landed or missed.",
	StabilityLevel: metrics.ALPHA,
}, []string{"plugin", "result"})

func init() { legacyregistry.MustRegister(movesTotal) }

func count(plugin, result string, moves int) {
	movesTotal.WithLabelValues(plugin, result).Add(float64(moves))
}

// Count adds a verdict to the metrics.
func (m Mover) Count(verdict Verdict) {
	count(m.Plugin, resultLanded, verdict.Landed)
	count(m.Plugin, resultMissed, verdict.Missed)
}
