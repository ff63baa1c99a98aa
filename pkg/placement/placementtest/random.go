package placementtest

import (
	"flag"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// Main runs a package's tests with a fixed seed for its property tests.
// The flags -rapid.seed (0 picks one) and -rapid.checks explore further.
func Main(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// RandomPolicy draws a policy named web, of up to five zones, whose numbers are at most limit.
func RandomPolicy(t *rapid.T, limit int32) PolicyBuilder {
	b := Policy("web", "0"+strings.Repeat("/0", rapid.IntRange(0, 4).Draw(t, "more domains")))
	number := rapid.Int32Range(0, limit)
	weighted := rapid.Bool().Draw(t, "weighted")
	for i := range b.Spec.DeployPlacement {
		domain := &b.Spec.DeployPlacement[i]
		domain.Replicas = number.Draw(t, "replicas")
		if weighted {
			domain.Weight = new(number.Draw(t, "weight"))
		}
		if rapid.IntRange(0, 2).Draw(t, "capped") == 0 {
			domain.MaxReplicas = new(domain.Replicas + number.Draw(t, "above replicas"))
		}
	}
	b.Spec.ScheduleStrategy = rapid.SampledFrom([]v1alpha1.ScheduleStrategy{v1alpha1.StrategyBalance, v1alpha1.StrategyFill}).Draw(t, "strategy")
	return b
}
