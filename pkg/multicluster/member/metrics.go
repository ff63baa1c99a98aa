package member

import (
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

var memberState = metrics.NewGaugeVec(&metrics.GaugeOpts{
	Namespace: "super_scheduling", Name: "member_state", StabilityLevel: metrics.ALPHA,
	Help: "1 for the state that each member cluster is in, and 0 for the others: syncing, ready, unreachable, unauthorized or no_kubeconfig.",
}, []string{"member", "state"})

func init() { legacyregistry.MustRegister(memberState) }

func publish(name string, current State) {
	for _, state := range []State{Syncing, Ready, Unreachable, Unauthorized, NoKubeconfig} {
		value := 0.0
		if state == current {
			value = 1
		}
		memberState.WithLabelValues(name, string(state)).Set(value)
	}
}
