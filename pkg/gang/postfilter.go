package gang

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// PostFilter follows up on a pod that found no node. It takes the place of DefaultPreemption.
func (pl *Gang) PostFilter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	key, _ := batch.KeyOf(pod)
	pl.roster.Lock()
	single := pl.standsAlone(pod)
	pl.roster.Unlock()
	if single {
		return pl.preemptForPod(ctx, state, pod, statuses)
	}

	// A PreFilter's refusal stands for every node, also for one without a name.
	ours := statuses.Get("").Plugin() == Name
	note, wake := "", podSet{}
	if a := pl.noteFailure(ctx, key, pod, ours, statuses, wake); a != nil {
		note = pl.help(ctx, a)
	}
	pl.retell(ctx, key, pod, note, wake)
	pl.handle.Activate(klog.FromContext(ctx), wake)
	// The claim stands in for a nomination, which would also keep out pods of the same priority.
	cleared := kubeframework.NewPostFilterResultWithNominatedNode("")
	if note == "" {
		return cleared, fwk.NewStatus(fwk.Unschedulable)
	}
	return cleared, framework.Reject(fwk.Unschedulable, note)
}

// noteFailure returns the gang's attempt if that failed in this cycle, and nothing else stands in the gang's way.
func (pl *Gang) noteFailure(ctx context.Context, key batch.Key, pod *corev1.Pod, ours bool, statuses fwk.NodeToStatusReader, wake podSet) *attempt {
	pl.roster.Lock()
	defer pl.roster.Unlock()
	p := pl.progressOf(key)
	p.timeout = pl.timeout // Another plugin's refusal may have kept it from our PreFilter.
	pl.work.Add(job{gang: key})
	if p.start.placeOf(pod) != nil {
		if place := p.start.placeOf(pod); place.missed {
			pl.release(key, fmt.Sprintf("%s fits on no node after all (%s)", pod.Name, statuses.Get(place.node).Message()), false)
			p.verdict.told.Insert(pod.UID)
		} else {
			place.missed = true
			wake.add(pod)
		}
		return nil
	}
	v := p.verdict
	// A refusal by another plugin may last, unless it is that of the queue, which sync follows.
	if v != nil && !ours && p.start == nil && statuses.Get("").Plugin() != pl.roster.Enforcer {
		pl.setClaim(key, nil)
		if v.cycle != ctx.Done() && v.stage == woken {
			v.passedOver, v.stage = append(v.passedOver, pod.UID), granted
		}
	}
	switch {
	case v == nil:
		return nil
	case v.cycle != ctx.Done() && ours:
		// If it has been tried before and we have not asked for it, another plugin has seen a change.
		if wasTried(pod) && v.planned && v.asked[string(pod.UID)] == nil && !v.told.Has(pod.UID) {
			pl.retry(key, v, brokenPause)
		}
		v.told.Insert(pod.UID)
		if v.holdsBack(pl.roster.Group(key), pod) {
			wake.add(pod) // It joins those that rest.
		}
		return nil
	}
	a := v.attempt
	v.attempt = nil
	if !ours {
		return nil
	}
	return a
}

// retell adds a note to this cycle's verdict. If the message is then new, the first members get it too.
func (pl *Gang) retell(ctx context.Context, key batch.Key, pod *corev1.Pod, note string, wake podSet) {
	pl.roster.Lock()
	defer pl.roster.Unlock()
	g, v := pl.roster.Group(key), pl.progressOf(key).verdict
	if g == nil || v == nil || v.cycle != ctx.Done() {
		return
	}
	if note != "" {
		v.text, v.gist = v.text+". "+note, v.gist+note
	}
	if v.gist != v.before {
		others := slices.DeleteFunc(g.Pods(batch.Waiting), func(other *corev1.Pod) bool { return other.UID == pod.UID })
		others, v.asked = others[:min(len(others), retold)], podSet{}
		v.asked.add(others...)
		wake.add(others...)
		if v.before != "" {
			pl.budget.spend(pl.clock.Now(), time.Duration(len(others))*telling)
		}
	}
}
