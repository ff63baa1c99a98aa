package placement_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func TestMain(m *testing.M) { pt.Main(m) }

// walk follows the documented rule one slot at a time, and returns the domains of the first n slots.
func walk(spec v1alpha1.TopologySchedulingPolicySpec, n int) []int {
	domains := spec.DeployPlacement
	var slots []int
	run := func(weight, limit func(v1alpha1.Domain) int, inListOrder bool) {
		given := make([]int, len(domains))
		for len(slots) < n {
			best := -1
			for d, domain := range domains {
				if weight(domain) == 0 || given[d] >= limit(domain) {
					continue
				}
				if best < 0 {
					best = d
				} else if lead := weight(domain)*(2*given[best]+1) - weight(domains[best])*(2*given[d]+1); !inListOrder && (lead > 0 || (lead == 0 && given[d] < given[best])) {
					best = d
				}
			}
			if best < 0 {
				return
			}
			given[best]++
			slots = append(slots, best)
		}
	}
	replicas := func(d v1alpha1.Domain) int { return int(d.Replicas) }
	run(replicas, replicas, spec.ScheduleStrategy == v1alpha1.StrategyFill)
	weight := replicas
	if domains[0].Weight != nil {
		weight = func(d v1alpha1.Domain) int { return int(*d.Weight) }
	}
	run(weight, func(d v1alpha1.Domain) int {
		if d.MaxReplicas == nil {
			return n
		}
		return int(*d.MaxReplicas - d.Replicas)
	}, false)
	return slots
}

func total(counts []int) (sum int) {
	for _, n := range counts {
		sum += n
	}
	return sum
}

func TestSlotOrder(t *testing.T) {
	for name, tc := range map[string]struct {
		policy pt.PolicyBuilder
		want   string // a dash is the end of the sequence
	}{
		"balance":               {pt.Policy("web", "6/1/2"), "acaabacaa" + "acaabacaa"},
		"fill":                  {pt.Policy("web", "6/1/2").Fill(), "aaaaaabcc" + "acaab"},
		"caps end it":           {pt.Policy("web", "2/1").Capped(), "aba--"},
		"floors, then weights":  {pt.Policy("web", "1/1/1").Weights("6/1/2"), "abc" + "acaab"},
		"fixed, then the other": {pt.Policy("web", "3/0").Weights("0/1"), "aaabbb"},
		"zero weights end it":   {pt.Policy("web", "1/1").Weights("0/0"), "ab-"},
	} {
		t.Run(name, func(t *testing.T) {
			policy, got := tc.policy.Compile(), ""
			for position := range tc.want {
				if d := policy.DomainAt(position); d == placement.Outside {
					got += "-"
				} else {
					got += pt.Zone(d)
				}
			}
			if got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}

func TestTargetOfTwoBillion(t *testing.T) {
	extreme := pt.Policy("web", "0/0").Weights("1000000/1")
	extreme.Spec.DeployPlacement[0].MaxReplicas = new(int32(1_000_000))
	for policy, want := range map[*placement.Policy][]int{
		pt.Policy("web", "0/0").Weights("70/30").Compile(): {1_400_000_000, 600_000_000},
		extreme.Compile(): {1_000_000, 1_999_000_000},
	} {
		if diff := cmp.Diff(want, policy.Target(2_000_000_000)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestFastTargetEqualsWalkingTheSlots(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := pt.RandomPolicy(t, rapid.SampledFrom([]int32{3, 12, 1_000_000}).Draw(t, "limit"))
		policy := b.Compile()
		const n = 120
		slots := walk(b.Spec, n)
		counts := make([]int, len(policy.Domains))
		var previous placement.Slot
		for position, d := range slots {
			slot := placement.Slot{Domain: d, Index: counts[d]}
			counts[d]++
			if got := policy.Target(position + 1); !slices.Equal(got, counts) {
				t.Fatalf("Target(%d) = %v, want %v", position+1, got, counts)
			}
			if !policy.Has(slot) || policy.Position(slot) != position {
				t.Fatalf("slot %v: Has = %t, Position = %d, want %d", slot, policy.Has(slot), policy.Position(slot), position)
			}
			if position > 0 && (policy.CompareSlots(previous, slot) >= 0 || policy.CompareSlots(slot, previous) <= 0) {
				t.Fatalf("slot %v is not before %v", previous, slot)
			}
			previous = slot
		}
		if got := policy.Target(n); !slices.Equal(got, counts) {
			t.Fatalf("Target(%d) = %v, want %v", n, got, counts)
		}
	})
}

func TestTargetsSumToNAndOnlyGrow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		policy := pt.RandomPolicy(t, 1_000_000).Compile()
		n := rapid.IntRange(0, placement.Unlimited-1).Draw(t, "n")
		smaller, larger := policy.Target(n), policy.Target(rapid.IntRange(n+1, placement.Unlimited).Draw(t, "larger n"))
		ended := true
		for d, domain := range policy.Domains {
			if larger[d] < smaller[d] || larger[d] > domain.Max {
				t.Fatalf("domain %d goes from %d to %d, with a cap of %d", d, smaller[d], larger[d], domain.Max)
			}
			ended = ended && !policy.Has(placement.Slot{Domain: d, Index: smaller[d]})
		}
		if sum := total(smaller); sum > n || (sum < n && !ended) {
			t.Fatalf("Target(%d) = %v sums to %d", n, smaller, sum)
		}
	})
}

func BenchmarkTarget(b *testing.B) {
	for _, domains := range []int{3, 512} {
		builder := pt.Policy("web", "1")
		for i := 1; i < domains; i++ {
			builder.Spec.DeployPlacement = append(builder.Spec.DeployPlacement, v1alpha1.Domain{Name: v1alpha1.DomainName(strconv.Itoa(i)), Replicas: int32(i)})
		}
		policy := builder.Compile()
		b.Run(fmt.Sprintf("domains=%d", domains), func(b *testing.B) {
			for b.Loop() {
				policy.Target(2_000_000_000)
			}
		})
	}
}
