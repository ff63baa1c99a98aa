package moves

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

// Environment is what our plugins need beyond upstream's handle. They all share one.
type Environment struct {
	Clock     clock.PassiveClock
	Placement *placementcache.Cache
	Reporter  *Reporter
	Denials   *Denials
	// EvictorLog is what the DefaultEvictor of our plugins' profiles is built with.
	EvictorLog EvictorLog
	// Room returns the room of the current pass, with every plugin's moves in flight booked. The first call is costly.
	Room func() *Room
	// Evicted tells whether we have evicted a pod that the cache may still show as running.
	Evicted func(*corev1.Pod) bool
	// Unsettled asks for a pass when room may have appeared, and after a time if that is not 0.
	Unsettled func(retryIn time.Duration)
	// Schedulers are those that obey policies, or nil if that is not known.
	Schedulers sets.Set[string]
	// Routing is empty if it is not known.
	Routing placement.RoutingMethod
	// ControllerIsDown tells that gated pods are known not to be assigned now. It may be nil.
	ControllerIsDown func(context.Context) bool
	DryRun           bool
}

// Protections returns the rules of a profile that has these filters.
func (e *Environment) Protections(filters Filters) Protections {
	return Protections{Filters: filters, Log: &e.EvictorLog}
}

// Stays tells whether a pod holds its slot, as far as we know.
func (e *Environment) Stays(pod *corev1.Pod) bool { return placement.HoldsSlot(pod) && !e.Evicted(pod) }

// Obeys is false only if the replacement of a policy's pod is known to get neither an assignment nor a scheduler that has the plugin.
func (e *Environment) Obeys(pod *corev1.Pod) bool {
	return e.Schedulers == nil || e.Schedulers.Has(pod.Spec.SchedulerName) || wouldBeAssigned(pod, e.Routing)
}

// CheckScheduler returns an obstacle if the replacement of a policy's pod would ignore the policy.
func (e *Environment) CheckScheduler(pod *corev1.Pod) *BlockReason {
	if !e.Obeys(pod) {
		return Block("pods have the scheduler %s, which --scheduler-config does not show to obey policies", pod.Spec.SchedulerName)
	}
	return nil
}

// CheckController returns an obstacle if the replacement of a policy's pod would stay gated.
func (e *Environment) CheckController(ctx context.Context, pod *corev1.Pod) *BlockReason {
	if e.ControllerIsDown != nil && wouldBeAssigned(pod, e.Routing) && e.ControllerIsDown(ctx) {
		return &BlockReason{Text: "the controller is not running, so a replacement would stay gated", RetryIn: 5 * time.Second}
	}
	return nil
}

// Summarize returns the event and the note that tell of some obstacles. The note is empty if all are silent.
func Summarize(obstacles []*BlockReason) (Event, string) {
	texts, event := sets.New[string](), Delayed
	for _, obstacle := range obstacles {
		if obstacle.Text != "" {
			texts.Insert(obstacle.Text)
			if !obstacle.Passing {
				event = Blocked
			}
		}
	}
	return event, strings.Join(sets.List(texts), "; ")
}

// ReportMisses tells of a verdict's misses, given the record before and after it. Astray completes "a replacement ...".
func (e *Environment) ReportMisses(ctx context.Context, about corev1.ObjectReference, before, after v1alpha1.WorkloadMoves, verdict Verdict, astray string) {
	if verdict.Missed == 0 {
		return
	}
	if verdict.Waited {
		astray = "found no node in time"
	}
	evicted := placement.List(before.InFlight, func(m v1alpha1.Move) string { return m.Pod })
	e.Reporter.Report(ctx, about, Missed, fmt.Sprintf("miss %d of %d for %s: after the eviction of %s, a replacement %s",
		after.Misses, MaxMisses, after.Workload, evicted, astray))
	if after.Misses >= MaxMisses {
		e.Reporter.Report(ctx, about, GaveUp, fmt.Sprintf("%s is left alone until its policy or pod template changes (the last eviction was of %s)", after.Workload, evicted))
	}
}
