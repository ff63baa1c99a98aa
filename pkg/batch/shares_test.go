package batch

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestDivide(t *testing.T) {
	for name, tc := range map[string]struct {
		total   float64
		demands []Demand
		want    []float64
	}{
		"weights divide the cluster": {100, []Demand{{1, 10}, {1, 60}, {2, 80}}, []float64{10, 30, 60}},
		"there is enough":            {100, []Demand{{1, 10}, {5, 20}}, []float64{10, 20}},
		"extreme weights":            {100, []Demand{{1, 100}, {10_000_000, 70}}, []float64{30, 70}},
		"others have taken it all":   {-5, []Demand{{1, 10}}, []float64{0}},
	} {
		if got := Divide(tc.total, tc.demands); !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}

// These properties define weighted max-min fairness.
func TestDivideIsFair(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		total := float64(rapid.IntRange(0, 1_000_000).Draw(t, "total"))
		demands := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Demand {
			return Demand{float64(rapid.IntRange(1, 10_000_000).Draw(t, "weight")), float64(rapid.IntRange(0, 500_000).Draw(t, "demand"))}
		}), 1, 8).Draw(t, "claims")
		const slack = 1e-6
		shares, given, wanted := Divide(total, demands), 0.0, 0.0
		for i, demand := range demands {
			given, wanted = given+shares[i], wanted+demand.Amount
			if shares[i] < 0 || shares[i] > demand.Amount {
				t.Fatalf("share %d is %v", i, shares[i])
			}
			for j, other := range demands {
				if shares[i] < demand.Amount-slack && shares[j]/other.Weight > shares[i]/demand.Weight*(1+slack)+slack {
					t.Fatalf("%d wants more, and has less for its weight than %d: %v", i, j, shares)
				}
			}
		}
		if math.Abs(given-min(total, wanted)) > slack {
			t.Fatalf("%v is given out, of %v, with %v wanted", given, total, wanted)
		}
	})
}
