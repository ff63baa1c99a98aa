package moves

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/utils/clock"

	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/eviction"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

// Environment is what our plugins need beyond upstream's handle. They all share one.
type Environment struct {
	Clock     clock.PassiveClock
	Placement *placementcache.Cache
	Pods      corelisters.PodLister
	Nodes     corelisters.NodeLister
	Reporter  *Reporter
	Denials   *Denials
	// EvictorLog is what the DefaultEvictor of our plugins' profiles is built with.
	EvictorLog EvictorLog
	// Simulation returns the current pass's simulation, with every plugin's moves in flight booked. The first call is costly.
	Simulation func() *simulator.Simulation
	// Evictions knows the pods that we have evicted, which the cache may still show as running.
	Evictions *eviction.Client
	Released  *ReleasedPods
	// Surge is nil if every plugin has moveStrategy: Evict.
	Surge *SurgeSources
	// Requeue asks for another pass when capacity may have become free, and also after retryIn unless that is 0.
	Requeue func(retryIn time.Duration)
	// Schedulers are those that obey policies, or nil if that is not known.
	Schedulers sets.Set[string]
	// Routing is empty if it is not known.
	Routing placement.RoutingMethod
	// ControllerIsDown returns true if the controller, which assigns gated pods, is known not to run. It may be nil.
	ControllerIsDown func(context.Context) bool
	DryRun           bool
	// HasDrainHelper is true if ReplacePodsOnDrainingNodes is enabled.
	HasDrainHelper bool
	// SingleRun is true if the process ends after one pass. Finishing is true once that is over, and it only follows its surges.
	SingleRun, Finishing bool
	// FollowsSurge is set by a pass that leaves a surge in flight.
	FollowsSurge bool

	nodeChanges nodeChanges
}

// Node returns a node from the cache, or nil if it is gone.
func (e *Environment) Node(name string) *corev1.Node {
	node, _ := e.Nodes.Get(name)
	return node
}

// PodsIn returns the cached pods of a namespace, or of all.
func (e *Environment) PodsIn(namespace string) []*corev1.Pod {
	pods, _ := e.Pods.Pods(namespace).List(labels.Everything()) // A lister's List does not fail.
	return pods
}

// Checker returns the check step for a plugin with these limits, in a profile with these filters.
func (e *Environment) Checker(limits *Limits, filters Filters) *Checker {
	return &Checker{Env: e, Limits: limits, Protections: Protections{Filters: filters, Log: &e.EvictorLog}}
}

// Stays tells whether a pod holds a slot, and has not just been evicted or released by us.
func (e *Environment) Stays(pod *corev1.Pod) bool {
	return placement.HoldsSlot(pod) && !e.Evictions.Evicted(pod) && !e.Released.Has(pod)
}

// StayingByController returns the pods of a namespace that stay, by the UID of their controller.
func (e *Environment) StayingByController(namespace string) map[types.UID][]*corev1.Pod {
	return ByController(slices.DeleteFunc(e.PodsIn(namespace), func(pod *corev1.Pod) bool { return !e.Stays(pod) }))
}

// Obeys is false only if the replacement of a policy's pod is known to get neither an assignment nor a scheduler that has the plugin.
func (e *Environment) Obeys(pod *corev1.Pod) bool {
	return e.Schedulers == nil || e.Schedulers.Has(pod.Spec.SchedulerName) || simulator.WouldBeAssigned(pod, e.Routing)
}

// CheckScheduler blocks the move of a policy's pod if its replacement would ignore the policy.
func (e *Environment) CheckScheduler(pod *corev1.Pod) *BlockReason {
	if !e.Obeys(pod) {
		return Block("pods have the scheduler %s, which --scheduler-config does not show to obey policies", pod.Spec.SchedulerName)
	}
	return nil
}

// CheckController blocks the move of a policy's pod if its replacement would stay gated.
func (e *Environment) CheckController(ctx context.Context, pod *corev1.Pod) *BlockReason {
	if e.ControllerIsDown != nil && simulator.WouldBeAssigned(pod, e.Routing) && e.ControllerIsDown(ctx) {
		return &BlockReason{Text: "the controller is not running, so a replacement would stay gated", RetryIn: 5 * time.Second}
	}
	return nil
}
