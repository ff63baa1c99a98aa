package gang

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// longestWait is the framework's limit. A shorter timeout of our own ends a start for all members at once.
// With a longer one, the first member to reach this limit releases the others.
const longestWait = 15 * time.Minute

// Reserve counts a member as placed. The snapshot will have it, so it leaves the gang's claim.
func (pl *Gang) Reserve(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, _ string) *fwk.Status {
	pl.roster.Lock()
	defer pl.roster.Unlock()
	pl.budget.lastPlaced = pl.clock.Now()
	delete(pl.crowded, string(pod.UID))
	key, member := batch.KeyOf(pod)
	if !member {
		return nil
	}
	framework.ExpectBind(ctx, state)
	pl.roster.Assume(pod, true)
	if p := pl.progress[key]; p != nil && p.start.placeOf(pod) != nil {
		place := p.start.placeOf(pod)
		place.reserved, p.start.stirred = true, pl.clock.Now()
		pl.claims[key].remove(place.node, pod.UID)
	}
	return nil
}

// Permit holds each member until the last that the gang needs is reserved.
func (pl *Gang) Permit(_ context.Context, _ fwk.CycleState, pod *corev1.Pod, _ string) (*fwk.Status, time.Duration) {
	key, member := batch.KeyOf(pod)
	if !member {
		return nil, 0
	}
	pl.roster.Lock()
	defer pl.roster.Unlock()
	p := pl.progressOf(key)
	whole := pl.standsAlone(pod) && len(p.unwinding) == 0
	switch {
	case whole && p.start != nil:
		pl.allow(key, p)
		return nil, 0
	case whole:
		return nil, 0
	case p.start.placeOf(pod) != nil:
		return fwk.NewStatus(fwk.Wait), longestWait
	}
	// The gang has changed in this very cycle.
	p.parked.add(pod)
	pl.work.Add(job{gang: key})
	return framework.Reject(fwk.Unschedulable, fmt.Sprintf("gang %.253s has changed, and is planned again", key.Name)), 0
}

// allow ends a start well.
func (gs *gangs) allow(key batch.Key, p *progress) {
	for uid := range p.start.places {
		if waiting := gs.scheduler.GetWaitingPod(uid); waiting != nil {
			waiting.Allow(Name)
		}
	}
	p.start = nil
	gs.setClaim(key, nil)
	gs.work.Add(job{gang: key})
}

// Unreserve releases the gang if it has not got past Permit. After that, the member keeps its room for another try.
func (pl *Gang) Unreserve(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) {
	key, member := batch.KeyOf(pod)
	if !member {
		return
	}
	if pl.unwind(key, pod) {
		framework.CancelBind(state)
		return
	}
	if framework.SettleBind(ctx, pl.handle, state, pod) {
		return
	}
	pl.roster.Lock()
	defer pl.roster.Unlock()
	pl.roster.Assume(pod, false)
	g, p := pl.roster.Group(key), pl.progressOf(key)
	pl.work.Add(job{gang: key})
	if g.Member(pod.UID).State() == batch.Waiting && g.Spec != nil && g.NeedsPlan() && p.start == nil {
		p.kept = append(p.kept, ghostOf(pod, node))
		pl.setClaim(key, newClaim(rank{corehelpers.PodPriority(pod), true, g.Spec.Object.GetCreationTimestamp().Time, key}, p.kept))
	}
}

// unwind tells whether a pod was of a start that is now released.
func (pl *Gang) unwind(key batch.Key, pod *corev1.Pod) bool {
	pl.roster.Lock()
	defer pl.roster.Unlock()
	p := pl.progressOf(key)
	pl.work.Add(job{gang: key})
	if p.start.placeOf(pod) != nil {
		pl.release(key, fmt.Sprintf("%s lost its reservation", pod.Name), true)
	}
	if !p.unwinding.Has(pod.UID) {
		return false
	}
	p.unwinding.Delete(pod.UID)
	pl.roster.Assume(pod, false)
	return true
}

// release ends a start badly, and sync then rejects its waiting members. The gang is planned
// again when something changes or, if the cause may pass by itself, after a pause.
func (gs *gangs) release(key batch.Key, cause string, passing bool) {
	p := gs.progress[key]
	for uid, place := range p.start.places {
		if place.reserved {
			p.unwinding.Insert(uid)
		}
	}
	v := &verdict{
		text: fmt.Sprintf("gang %s was released: %s", key.Name, cause), version: p.start.version, told: sets.New[types.UID](),
		planned: true, made: gs.clock.Now(), pause: brokenPause,
	}
	p.start, p.released = nil, framework.EscapeMessage(v.text)
	gs.setClaim(key, nil)
	gs.setVerdict(key, v)
	if passing {
		gs.retry(key, v, brokenPause)
	}
}
