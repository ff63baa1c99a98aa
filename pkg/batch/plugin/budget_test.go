package plugin

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func TestMain(m *testing.M) { pt.Main(m) }

// However plans are asked for, those that a busy scheduler makes take its share of the time, but for the credit and one plan.
func TestPlansKeepToTheirShare(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var b budget
		var spent, dearest time.Duration
		start := time.Unix(1e9, 0)
		now := start
		for range 200 {
			now = now.Add(time.Duration(rapid.IntRange(0, 300).Draw(t, "pause")) * time.Millisecond)
			cost := time.Duration(rapid.IntRange(0, 500).Draw(t, "cost")) * time.Millisecond
			b.lastPlaced = now
			if b.affords(now, rapid.IntRange(1, 3).Draw(t, "gangs"), cost) {
				b.spend(now, cost)
				spent, dearest = spent+cost+statusUpdateCost, max(dearest, cost+statusUpdateCost)
			}
			if limit := (now.Sub(start)+credit)/budgetShare + dearest; spent > limit {
				t.Fatalf("plans took %s of %s", spent, now.Sub(start))
			}
		}
	})
}

func TestAPlanThatSucceedsIsFree(t *testing.T) {
	now := time.Unix(1e9, 0)
	b := budget{lastPlaced: now}
	charge := b.spend(now, time.Second)
	if b.affords(now, 1, 0) {
		t.Error("a plan of a second allows another")
	}
	b.refund(charge)
	if b.debt(now) > 0 {
		t.Errorf("the debt is %s after the refund", b.debt(now))
	}
}
