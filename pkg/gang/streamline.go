package gang

import (
	"context"
	"slices"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/profile"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// parallelBinds leaves room for the watches and events among the 100 streams that the API server allows a connection.
const parallelBinds = 32

// Streamline spares the API server two costs of a large gang, which no extension point reaches. Call it before the scheduler runs.
// The plugin is correct without it.
func Streamline(profiles profile.Map) {
	binds := semaphore.NewWeighted(parallelBinds)
	for name, plugins := range profiles {
		if slices.ContainsFunc(plugins.PreEnqueuePlugins(), func(p fwk.PreEnqueuePlugin) bool { return p.Name() == Name }) {
			profiles[name] = streamlined{plugins, binds}
		}
	}
}

type streamlined struct {
	kubeframework.Framework
	binds *semaphore.Weighted
}

// WillWaitOnPermit decides only whether status.nominatedNodeName is written, to tell autoscalers of a long wait.
// A member waits just while the rest of a plan that is known to fit is reserved, which is not worth a write for each.
func (s streamlined) WillWaitOnPermit(_ context.Context, pod *corev1.Pod) bool {
	waiting := s.GetWaitingPod(pod.UID)
	return waiting != nil && slices.ContainsFunc(waiting.GetPendingPlugins(), func(name string) bool { return name != Name })
}

// RunBindPlugins has members take turns. They all leave Permit at once, and the client would open a connection for each beyond the streams of the first.
func (s streamlined) RunBindPlugins(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) *fwk.Status {
	if _, member := batch.KeyOf(pod); member {
		if err := s.binds.Acquire(ctx, 1); err != nil {
			return fwk.AsStatus(err)
		}
		defer s.binds.Release(1)
	}
	return s.Framework.RunBindPlugins(ctx, state, pod, node)
}
