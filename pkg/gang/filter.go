package gang

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/super-scheduling/super-scheduling/internal/framework"
)

const stateKey fwk.StateKey = "PreFilter" + Name

// filterState has a member's planned node, or the claims that a pod must respect. Nobody changes it.
type filterState struct {
	node   string
	claims []*claim
}

// Clone implements [fwk.StateData].
func (s *filterState) Clone() fwk.StateData { return s }

// Filter keeps a member to its planned node, which a nomination would bypass.
// On a node with claims, it lets a pod in if the filters would with the claimants there too.
func (pl *Gang) Filter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, info fwk.NodeInfo) *fwk.Status {
	data, err := state.Read(stateKey)
	if err != nil {
		return fwk.AsStatus(err)
	}
	s, node := data.(*filterState), info.Node().Name
	if s.node != "" && s.node != node {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) are not in the gang's plan")
	}
	var first *claim
	for _, c := range s.claims {
		for _, ghost := range c.ghosts[node] {
			if first == nil {
				first, info, state = c, info.Snapshot(), state.Clone()
				state.Write(stateKey, &filterState{})
			}
			added, _ := kubeframework.NewPodInfo(ghost) // Terms that do not parse are left out, as in the scheduler's cache.
			info.AddPodInfo(added)
			if status := pl.handle.RunPreFilterExtensionAddPod(ctx, state, pod, added, info); !status.IsSuccess() {
				return status
			}
		}
	}
	if first == nil {
		return nil
	}
	if status := pl.handle.RunFilterPlugins(ctx, state, pod, info); !status.IsRejected() {
		return status
	}
	return framework.Reject(fwk.Unschedulable, "node(s) keep their room for gang "+first.key.Namespace+"/"+first.key.Name)
}
