package gang

import (
	"context"
	"fmt"
	"time"

	"k8s.io/klog/v2"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// run follows up, outside the scheduling cycle, on changes to gangs and on the passing of time.
func (gs *gangs) run(ctx context.Context) {
	for {
		j, shutDown := gs.work.Get()
		if shutDown {
			return
		}
		if j.chore == advanceLine {
			// The scheduler asks all hints for a change under its queue's lock. Taking that lets every gang get in line first.
			gs.scheduler.Activate(klog.FromContext(ctx), nil)
		}
		wake := podSet{}
		gs.roster.Lock()
		switch p := gs.progress[j.gang]; {
		case j.chore == offerRoom:
			gs.offerRoom(wake)
		case j.chore == advanceLine:
			gs.advanceLine()
		case p != nil:
			gs.sync(ctx, j.gang, p, wake)
		}
		gs.activating = len(wake) > 0
		gs.roster.Unlock()
		if len(wake) > 0 {
			gs.scheduler.Activate(klog.FromContext(ctx), wake)
			gs.roster.Lock()
			gs.activating = false
			gs.roster.Unlock()
		}
		gs.work.Done(j)
	}
}

// offerRoom retries all that a claim, or a gang that is now stuck, may have kept waiting.
func (gs *gangs) offerRoom(wake podSet) {
	wake.take(gs.crowded)
	for key, p := range gs.progress {
		if v := p.verdict; v != nil && v.planned && !v.hopeless && (v.crowded || len(gs.short) > 0) {
			gs.retry(key, v, v.pause)
		}
	}
}

func (gs *gangs) sync(ctx context.Context, key batch.Key, p *progress, wake podSet) {
	g, now := gs.roster.Group(key), gs.clock.Now()
	gs.syncGated(key, g, p, now, wake)
	gs.syncStart(key, g, p, now)
	if p.start != nil || len(p.unwinding) > 0 {
		return
	}
	if g != nil {
		gs.syncShort(ctx, g, p, now)
		wake.take(p.parked)
		gs.syncVerdict(g, p, now, wake)
		// A gang that its queue refuses is not planned, and so would never give up its room.
		if c := gs.claims[key]; c != nil && gs.roster.Enforcer != "" && len(c.ghosts) > 0 && g.Count(batch.Assumed) == 0 && gs.roster.Rejection(g, c.all()[0]) != "" {
			gs.setClaim(key, nil)
		}
	}
	if g == nil || g.Count(batch.Waiting, batch.Gated, batch.Assumed) == 0 {
		gs.setClaim(key, nil)
		gs.short.Delete(key)
		gs.undisturbed.Delete(key)
		p.verdict = nil
		if len(p.gated) == 0 {
			delete(gs.progress, key)
		}
	}
}

// syncGated wakes the members that PreEnqueue would now admit, and forgets those that are gone.
func (gs *gangs) syncGated(key batch.Key, g *batch.Group, p *progress, now time.Time, wake podSet) {
	pods := gs.scheduler.SharedInformerFactory().Core().V1().Pods().Lister().Pods(key.Namespace)
	for uid, pod := range p.gated {
		if p.admits(g, pod, now) {
			wake.add(pod)
			delete(p.gated, uid)
		} else if g.Member(pod.UID) == nil && now.Sub(p.grown) >= gathering {
			// Either the roster lags, or the pod has left. It may have gone to another group.
			if cached, err := pods.Get(pod.Name); err != nil || cached.UID != pod.UID || !inGroup(cached, key) {
				wake.add(pod)
				delete(p.gated, uid)
			}
		}
	}
	if len(p.gated) > 0 {
		gs.work.AddAfter(job{gang: key}, max(p.grown.Add(gathering).Sub(now), gathering/10))
	}
	if g != nil && len(p.known) > 2*g.Count(batch.Waiting, batch.Gated, batch.Assumed, batch.Bound)+len(p.gated)+100 {
		clear(p.known)
	}
}

// syncStart releases a start that cannot end well, and rejects the members of one that is released.
func (gs *gangs) syncStart(key batch.Key, g *batch.Group, p *progress, now time.Time) {
	switch s := p.start; {
	case s == nil:
	case g != nil && !g.NeedsPlan() && s.allWait(g, gs.scheduler):
		gs.allow(key, p) // Its minimum was lowered.
	case g == nil || (g.Version != s.checked && !s.holds(g)):
		gs.release(key, "its pods or its PodGroup changed while it was starting", true)
	case now.Sub(s.stirred) >= p.timeoutOf(g):
		gs.release(key, fmt.Sprintf("its other pods did not come within %s", p.timeoutOf(g)), true)
	case !g.NeedsPlan():
		gs.work.AddAfter(job{gang: key}, 50*time.Millisecond)
	default:
		s.checked = g.Version
		gs.work.AddAfter(job{gang: key}, s.stirred.Add(p.timeoutOf(g)).Sub(now))
	}
	for uid := range p.unwinding {
		if waiting := gs.scheduler.GetWaitingPod(uid); waiting != nil {
			waiting.Reject(Name, p.released)
		}
	}
	if len(p.unwinding) > 0 {
		gs.work.AddAfter(job{gang: key}, 50*time.Millisecond) // One may have been between Permit and its wait.
	}
}

// syncShort times a gang that is bound in part and has the pods to be whole. If it has never been whole, its start
// was cut off, and at the timeout it is released. Otherwise it then counts as stuck, and can be released for others.
func (gs *gangs) syncShort(ctx context.Context, g *batch.Group, p *progress, now time.Time) {
	bound := g.Count(batch.Bound)
	if p.timeout == 0 || !g.PartiallyBound() || g.Incomplete() != "" {
		p.shortSince, p.stuck = time.Time{}, false
		gs.short.Delete(g.Key)
		return
	}
	gs.short.Insert(g.Key)
	if p.shortSince.IsZero() || bound > p.bound {
		p.shortSince, p.stuck = now, false
	}
	p.bound = bound
	switch left := p.shortSince.Add(p.timeoutOf(g)).Sub(now); {
	case left > 0:
		gs.work.AddAfter(job{gang: g.Key}, left)
	case p.halfBound(g, now) && g.Count(batch.Assumed) == 0:
		p.shortSince = time.Time{}
		gs.evict(ctx, g.Pods(batch.Bound), fmt.Sprintf("gang %s was released: it had bound only %d of %d pods after %s", g.Key.Name, bound, g.Spec.MinMember, p.timeoutOf(g)))
	case g.Started() && !p.stuck:
		p.stuck = true
		gs.roomGivenUp()
	}
}

// halfBound tells whether a gang's start was cut off, and has not been completed in time.
func (p *progress) halfBound(g *batch.Group, now time.Time) bool {
	return !p.shortSince.IsZero() && now.Sub(p.shortSince) >= p.timeoutOf(g) && g.PartiallyBound() && !g.Started()
}
