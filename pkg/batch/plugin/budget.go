package plugin

import "time"

const (
	// budgetShare is the part of the scheduler's time, as one in so many, that failed plans may take while it has other pods to place.
	budgetShare = 20
	// statusUpdateCost stands for the writes that follow a rejection: the pod's condition, its PodGroup's, and their events.
	statusUpdateCost = 10 * time.Millisecond
	// credit is how far the budget may be spent ahead, so that all of a few gangs are planned at once.
	credit = time.Second
)

// budget spaces the plans of waiting gangs.
type budget struct{ lastPlaced, spentUntil time.Time }

func (b *budget) chargeFor(now time.Time, cost time.Duration) time.Duration {
	if now.Sub(b.lastPlaced) < time.Second {
		return budgetShare * (cost + statusUpdateCost)
	}
	return cost + statusUpdateCost
}

// debt returns the time until all that was spent is earned again.
func (b *budget) debt(now time.Time) time.Duration { return max(b.spentUntil.Sub(now), 0) }

// affords tells whether so many plans may be made at once. The first is allowed whatever it costs.
func (b *budget) affords(now time.Time, plans int, cost time.Duration) bool {
	return b.debt(now)+time.Duration(plans-1)*b.chargeFor(now, cost) < credit
}

// spend returns the charge for a plan.
func (b *budget) spend(now time.Time, cost time.Duration) time.Duration {
	charge := b.chargeFor(now, cost)
	b.spentUntil = now.Add(b.debt(now) + charge)
	return charge
}

// refund is for a plan that has let its gang start.
func (b *budget) refund(charge time.Duration) { b.spentUntil = b.spentUntil.Add(-charge) }
