package framework

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"
)

// The functions of this file change a scheduler where no extension point reaches. Call them after it is built, and before it runs.

// View returns a profile as the settings of this moment have it, which may differ from the scheduler's file.
type View func(profileName string, profile kubeframework.Framework) kubeframework.Framework

type viewKey struct{}

// SetView makes each scheduling cycle filter and score through a view. It returns the context to run the scheduler with.
func SetView(ctx context.Context, sched *scheduler.Scheduler, view View) context.Context {
	schedulePod := sched.SchedulePod
	sched.SchedulePod = func(ctx context.Context, profile kubeframework.Framework, state fwk.CycleState, pod *kubeframework.QueuedPodInfo) (scheduler.ScheduleResult, error) {
		return schedulePod(ctx, view(profile.ProfileName(), profile), state, pod)
	}
	return context.WithValue(ctx, viewKey{}, view)
}

// Viewed returns a profile through the scheduler's view, if there is one. A plugin that runs the
// profile's filters itself then gets the answers that the scheduler would. The result serves for one pod.
func Viewed(ctx context.Context, profile kubeframework.Framework) kubeframework.Framework {
	if view, ok := ctx.Value(viewKey{}).(View); ok {
		return view(SchedulerOf(profile).ProfileName(), profile)
	}
	return profile
}

// OnLeading calls a function in a goroutine when the scheduler first asks its queue for a pod, which only the leader does.
func OnLeading(sched *scheduler.Scheduler, f func()) {
	nextPod, start := sched.NextPod, sync.OnceFunc(func() { go f() })
	sched.NextPod = func(logger klog.Logger) (*kubeframework.QueuedPodInfo, error) {
		start()
		return nextPod(logger)
	}
}

// AddNominatedPods makes filters and preemption count more nominated pods on a node than those of the scheduler's own queue.
func AddNominatedPods(sched *scheduler.Scheduler, onNode func(name string) []fwk.PodInfo) {
	for _, profile := range sched.Profiles {
		profile.SetPodNominator(nominator{sched.SchedulingQueue, onNode})
	}
}

type nominator struct {
	fwk.PodNominator
	more func(node string) []fwk.PodInfo
}

func (n nominator) NominatedPodsForNode(node string) []fwk.PodInfo {
	return append(n.PodNominator.NominatedPodsForNode(node), n.more(node)...)
}

// parallelBinds leaves some of the 100 streams that the API server allows a connection to watches and events.
const parallelBinds = 32

// StreamlinePermit saves the API server two costs of a plugin that holds many pods briefly at Permit, and lets all go at once.
// It applies to the pods that isHeld picks, in the profiles that have the plugin.
func StreamlinePermit(profiles map[string]kubeframework.Framework, plugin string, isHeld func(*corev1.Pod) bool) {
	binds := semaphore.NewWeighted(parallelBinds)
	for name, profile := range profiles {
		if slices.ContainsFunc(profile.ListPlugins().Permit.Enabled, func(p config.Plugin) bool { return p.Name == plugin }) {
			profiles[name] = streamlined{profile, plugin, isHeld, binds}
		}
	}
}

type streamlined struct {
	kubeframework.Framework
	plugin string
	isHeld func(*corev1.Pod) bool
	binds  *semaphore.Weighted
}

// WillWaitOnPermit decides only whether status.nominatedNodeName is written, which tells autoscalers of a long wait.
// The plugin's wait is not worth a write for each pod.
func (s streamlined) WillWaitOnPermit(_ context.Context, pod *corev1.Pod) bool {
	waiting := s.GetWaitingPod(pod.UID)
	return waiting != nil && slices.ContainsFunc(waiting.GetPendingPlugins(), func(name string) bool { return name != s.plugin })
}

// RunBindPlugins limits the binds in flight. The client would open a connection for each one beyond the streams of the first.
func (s streamlined) RunBindPlugins(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) *fwk.Status {
	if s.isHeld(pod) {
		if err := s.binds.Acquire(ctx, 1); err != nil {
			return fwk.AsStatus(err)
		}
		defer s.binds.Release(1)
	}
	return s.Framework.RunBindPlugins(ctx, state, pod, node)
}

// ReplaceSpreadPlugin puts another instance of PodTopologySpread in the place of a profile's own, at every extension point.
// No registry can replace a built-in plugin, but a profile hands out its instances as enqueue extensions. It fails if the profile has none.
func ReplaceSpreadPlugin(profile kubeframework.Framework, with *podtopologyspread.PodTopologySpread) error {
	for _, extension := range profile.EnqueueExtensions() {
		if own, ok := extension.(*podtopologyspread.PodTopologySpread); ok {
			*own = *with
			return nil
		}
	}
	return fmt.Errorf("profile %s has no %s", profile.ProfileName(), podtopologyspread.Name)
}
