package topologyscheduling

import (
	"maps"
	"slices"
	"time"

	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// outageMemory ends an outage in which no pod has had to fall back for this long.
// We learn that a domain is back only by placing a pod there, which may never happen.
const outageMemory = time.Hour

// outages remembers when a pod last fell back from a domain, so that the wait is not
// repeated for each new pod. Only the scheduling cycle uses it. A restart or an edit
// of the policy forgets it, which costs one more wait.
type outages map[policyDomain]time.Time

type policyDomain struct {
	policy *placement.Policy
	domain int
}

// fallbackIn returns how much longer a pod must wait for its own domains.
func (pl *TopologyScheduling) fallbackIn(a *attempt) time.Duration {
	now := pl.clock.Now()
	policy := a.census.Policy
	isNew := func(domain int) bool { return now.Sub(pl.outages[policyDomain{policy, domain}]) > outageMemory }
	if !slices.ContainsFunc(a.wanted(), isNew) {
		return 0
	}
	return pl.ledger.WaitingSince(policy, a.since).Add(policy.FallbackAfter()).Sub(now)
}

// record notes where a pod goes. A fallback starts or prolongs the outage of
// the domains that it wanted, and a domain's outage ends when it reaches its target.
func (o outages) record(a *attempt, option placement.Option, now time.Time) {
	policy := a.census.Policy
	switch d := option.Domain; {
	case option.Step == placement.Fallback:
		maps.DeleteFunc(o, func(_ policyDomain, last time.Time) bool { return now.Sub(last) > outageMemory })
		for _, wanted := range a.wanted() {
			o[policyDomain{policy, wanted}] = now
		}
	case d != placement.Outside && a.census.Placed[d]+1 >= a.census.Target[d]:
		delete(o, policyDomain{policy, d})
	}
}

// wanted returns the domains below target that the pod's volumes allow.
func (a *attempt) wanted() []int {
	return slices.DeleteFunc(a.census.Short(), func(d int) bool { return !a.applicant.Reach.Allows(d) })
}
