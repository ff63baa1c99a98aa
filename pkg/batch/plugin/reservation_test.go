package plugin

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// Gangs reserve capacity against those that they precede, so a cycle among them would be a deadlock.
func TestNoGangsPrecedeEachOther(t *testing.T) {
	ranks := rapid.Custom(func(t *rapid.T) rank {
		return rank{
			priority: rapid.Int32Range(0, 1).Draw(t, "priority"), senior: rapid.Bool().Draw(t, "senior"),
			created: time.Unix(rapid.Int64Range(0, 1).Draw(t, "created"), 0), key: batch.Key{Name: rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "name")},
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		a, b, c := ranks.Draw(t, "a"), ranks.Draw(t, "b"), ranks.Draw(t, "c")
		switch {
		case a.precedes(b) && b.precedes(a):
			t.Error("two precede each other")
		case a.precedes(b) && b.precedes(c) && !a.precedes(c):
			t.Error("the order is not transitive")
		case a.senior && b.senior && a.key != b.key && !a.precedes(b) && !b.precedes(a):
			t.Error("neither of two senior gangs goes first")
		}
	})
}
