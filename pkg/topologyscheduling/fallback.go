package topologyscheduling

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// fallbackIn returns how much longer a pod must wait for its own domains. Only its own wait counts,
// until a pod has really fallen back: an older one may be waiting because it can run nowhere.
func (pl *TopologyScheduling) fallbackIn(a *attempt) time.Duration {
	policy := a.distribution.Policy
	if pl.outagesOf(policy).HasAll(a.wanted(), a.outageOwner()) {
		return 0
	}
	return a.since.Add(policy.FallbackAfter()).Sub(pl.clock.Now())
}

func (pl *TopologyScheduling) outagesOf(policy *placement.Policy) *placement.Outages {
	outages := pl.outages.Get(policy)
	outages.Expire(pl.clock.Now())
	return outages
}

// recordOutages records where a pod goes. A fallback starts or prolongs the outage of
// the domains that it wanted, and a domain's outage ends when it reaches its target.
func (pl *TopologyScheduling) recordOutages(a *attempt, option placement.Option) {
	policy := a.distribution.Policy
	if simulated := framework.SchedulerOf(pl.profile) != pl.profile; simulated || policy.Object.Spec.Fallback == nil {
		return
	}
	outages := pl.outagesOf(policy)
	outages.Nodes = a.nodes
	switch d := option.Domain; {
	case option.Step == placement.Fallback:
		for _, wanted := range a.wanted() {
			outages.RecordFallback(wanted, placement.OwnerOf(a.pod), pl.clock.Now())
		}
	case d != placement.Outside && a.distribution.Placed[d]+1 >= a.distribution.Target[d]:
		outages.End(d)
	}
	if pl.outages.Set(outages) {
		pl.unsaved.Add(policy.Root())
		pl.activateAfter(policy.Root(), activationDelay)
	}
}

// saveOutages writes outages to the policies' status, outside the scheduling cycle.
// Without the permission they still apply until the scheduler restarts.
func (s *shared) saveOutages(ctx context.Context) {
	for {
		policy, shutDown := s.unsaved.Get()
		if shutDown {
			return
		}
		err := s.outages.Save(ctx, policy)
		if err != nil {
			klog.FromContext(ctx).Error(err, "Cannot save a policy's outages, so a restart would repeat the fallback's wait", "policy", klog.KObj(policy.Object))
		}
		if err != nil && !apierrors.IsForbidden(err) {
			s.unsaved.AddRateLimited(policy)
		} else {
			s.unsaved.Forget(policy)
		}
		s.unsaved.Done(policy)
	}
}

// outageOwner returns the owner whose own outages shorten the pod's wait. The plugin records such outages only where slots are by workload.
func (a *attempt) outageOwner() placement.Owner {
	if a.distribution.Policy.CountsByWorkload() {
		return placement.OwnerOf(a.pod)
	}
	return placement.Owner{}
}

// wanted returns the domains below target that the pod's volumes allow.
func (a *attempt) wanted() []int {
	return slices.DeleteFunc(a.distribution.BelowTarget(), func(d int) bool { return !a.applicant.VolumeDomains.Allows(d) })
}
