// Package fairqueue is the scheduler plugin that lets the pods of Volcano's PodGroups go in a fair order, and within their queue's capability.
//
// The scheduler's own queue is a heap, which does not sort again when shares change. So these pods wait
// outside it, held by PreEnqueue, and are let in one turn at a time. A pod that finds no node in its turn
// waits like any other. When a change may help it, the scheduler calls PreEnqueue, and it is in line again.
package fairqueue

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/utils/clock"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
	batchcache "github.com/super-scheduling/super-scheduling/pkg/batch/cache"
)

// Name is the plugin's name in a KubeSchedulerConfiguration.
const Name = "FairQueue"

// Factory builds the plugin for each profile of one scheduler. They share one line.
type Factory struct {
	Roster *batchcache.Shared

	turns *turns
}

// FairQueue is the plugin.
type FairQueue struct {
	*turns
	profile kubeframework.Framework
}

var (
	_ fwk.PreEnqueuePlugin  = &FairQueue{}
	_ fwk.EnqueueExtensions = &FairQueue{}
	_ fwk.PreFilterPlugin   = &FairQueue{}
	_ fwk.PostFilterPlugin  = &FairQueue{}
	_ fwk.ReservePlugin     = &FairQueue{}
	_ fwk.SignPlugin        = &FairQueue{}
)

// Name implements [fwk.Plugin].
func (*FairQueue) Name() string { return Name }

// New builds the plugin, which has no arguments. It fails if PodGroups or Queues cannot be read.
func (f *Factory) New(ctx context.Context, _ runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	// fwk.Handle does not offer the profile's PreEnqueue plugins.
	profile, ok := handle.(kubeframework.Framework)
	if !ok {
		return nil, fmt.Errorf("want a handle that is a kubeframework.Framework, got %T", handle)
	}
	roster, err := f.Roster.Roster(ctx, handle)
	if err != nil {
		return nil, err
	}
	if f.turns == nil {
		roster.Enforcer, f.turns = Name, newTurns(ctx, roster, handle, clock.RealClock{})
	}
	return &FairQueue{f.turns, profile}, nil
}

func queued(pod *corev1.Pod) (batch.Key, bool) {
	key, member := batch.KeyOf(pod)
	return key, member && key.Kind == batch.Volcano
}

// PreEnqueue puts a pod in line, unless it has the turn or its gang is starting.
func (pl *FairQueue) PreEnqueue(ctx context.Context, pod *corev1.Pod) *fwk.Status {
	key, ok := queued(pod)
	if !ok {
		return nil
	}
	// A turn would be lost on a pod that another plugin holds back. We are asked again when that lets go.
	held := slices.ContainsFunc(pl.profile.PreEnqueuePlugins(), func(other fwk.PreEnqueuePlugin) bool {
		return other.Name() != Name && !other.PreEnqueue(ctx, pod).IsSuccess()
	})
	pl.roster.Lock()
	defer pl.roster.Unlock()
	if held {
		pl.leave(key, pod)
		return nil
	}
	if (pl.turn.pod == pod.UID && pl.turn.cycle == nil) || pl.roster.Group(key).Starting() {
		return nil
	}
	pl.enter(key, pod)
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "waiting for its turn")
}

// EventsToRegister has none. The pods that we hold or refuse are woken from the roster's changes.
func (*FairQueue) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return nil, nil
}

// PreFilter refuses a pod whose queue does not allow it, or whose turn it is not. Another plugin may run it a second time in a cycle.
func (pl *FairQueue) PreFilter(ctx context.Context, _ fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	key, ok := queued(pod)
	if !ok {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	if err := pl.roster.WaitForSync(ctx); err != nil {
		return nil, fwk.AsStatus(err)
	}
	logger := klog.FromContext(ctx)
	pl.awaitMoves(logger)
	pl.activate(logger, pl.recall(nodes))
	pl.roster.Lock()
	defer pl.roster.Unlock()
	if why := pl.judge(ctx, key, pod); why != "" {
		// Evicting others would not help.
		return nil, framework.Reject(fwk.UnschedulableAndUnresolvable, why)
	}
	return nil, fwk.NewStatus(fwk.Skip)
}

// PreFilterExtensions implements [fwk.PreFilterPlugin].
func (*FairQueue) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

// PostFilter notes that a turn has ended without an error. If a change brings the pod straight back, its line must not rest: the room may be its.
func (pl *FairQueue) PostFilter(_ context.Context, _ fwk.CycleState, pod *corev1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	key, ok := queued(pod)
	if !ok {
		return nil, fwk.NewStatus(fwk.Unschedulable)
	}
	pl.roster.Lock()
	defer pl.roster.Unlock()
	pl.lineOf(key).fresh = false
	if m := misfitOf(pod, pl.room, statuses); m != nil {
		pl.misfits.add(key, m)
	}
	// A PreFilter's refusal stands for every node, also for one without a name.
	if g := pl.roster.Group(key); statuses.Get("").Message() == notItsTurn && g.Member(pod.UID) != nil && !g.NeedsPlan() {
		// This ends the phase. Preemption would clear the pod's nomination, and others would take the room of its victims.
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable)
	}
	return nil, fwk.NewStatus(fwk.Unschedulable)
}

// Reserve charges a pod to its queue. It passes on the turn at once, so that the next pod is in the heap
// before the scheduler looks, and competes there by priority with the pods of no queue.
func (pl *FairQueue) Reserve(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, _ string) *fwk.Status {
	key, ok := queued(pod)
	if !ok {
		return nil
	}
	framework.ExpectBind(ctx, state)
	pl.roster.Lock()
	pl.roster.Assume(pod, true)
	wake := pl.placed(key)
	pl.roster.Unlock()
	pl.activate(klog.FromContext(ctx), wake)
	return nil
}

// Unreserve takes the charge back, once it is sure that the pod is not bound.
func (pl *FairQueue) Unreserve(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, _ string) {
	if key, ok := queued(pod); ok && !framework.SettleBind(ctx, pl.profile, state, pod) {
		pl.roster.Lock()
		defer pl.roster.Unlock()
		pl.roster.Assume(pod, false)
		pl.lineOf(key).bounce(pl.clock.Now())
	}
}

// SignPod adds nothing: the plugin rules out no node.
func (*FairQueue) SignPod(context.Context, *corev1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	return nil, nil
}
