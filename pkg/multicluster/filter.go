package multicluster

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/multicluster/member"
)

const stateKey fwk.StateKey = "Filter" + Name

// filterState is computed once in each scheduling cycle.
type filterState struct {
	// pod is the pod as a member cluster will see it. err is set if its clusterSelector annotation is malformed.
	pod *corev1.Pod
	err error
	// checks has an entry for each member cluster with a virtual node in the snapshot.
	checks map[*memberCluster]*check
}

// Clone implements [fwk.StateData]. Clones can share the state, because simulated preemption in the host cluster does not change a member cluster.
func (s *filterState) Clone() fwk.StateData { return s }

// check is one member cluster's result, shared by its virtual nodes.
type check struct {
	nodes     []fwk.NodeInfo
	once      sync.Once
	rejection string
}

// Filter admits a virtual node if the pod fits in the member cluster behind it.
func (pl *Plugin) Filter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, info fwk.NodeInfo) *fwk.Status {
	mc := pl.clusterOf(info.Node())
	status := pl.runHostFilters(ctx, state, pod, info, mc != nil)
	if mc == nil {
		return status
	}
	if status.IsSuccess() {
		status = pl.filterCluster(ctx, state, pod, mc)
	}
	if logger := klog.FromContext(ctx).V(4); logger.Enabled() && mc.Cluster != nil {
		logger.Info("Checked a member cluster", "pod", klog.KObj(pod), "node", klog.KObj(info.Node()),
			"memberCluster", mc.Name(), "fits", status.IsSuccess(), "reason", status.Message())
	}
	return status
}

func (pl *Plugin) filterCluster(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, mc *memberCluster) *fwk.Status {
	s, err := pl.stateOf(state, pod)
	if err != nil {
		return fwk.AsStatus(err)
	}
	if s.err != nil {
		return reject(s.err.Error())
	}
	if mc.Cluster == nil {
		return nil
	}
	c := s.checks[mc]
	if c == nil {
		return reject(mc.Name() + ": the virtual node is not in the snapshot")
	}
	// The scheduler cancels ctx once it has found enough nodes. That must not leave a half-built view in the cache.
	c.once.Do(func() { c.rejection = mc.check(context.WithoutCancel(ctx), c.nodes, pod, s.pod, pl.unschedulable) })
	if c.rejection != "" {
		return reject(c.rejection)
	}
	return nil
}

// reject returns a status that does not trigger preemption.
func reject(reason string) *fwk.Status {
	return framework.Reject(fwk.UnschedulableAndUnresolvable, reason)
}

func (pl *Plugin) stateOf(state fwk.CycleState, pod *corev1.Pod) (*filterState, error) {
	pl.stateMu.Lock()
	defer pl.stateMu.Unlock()
	if data, err := state.Read(stateKey); err == nil {
		return data.(*filterState), nil
	}
	infos, err := pl.handle.SnapshotSharedLister().NodeInfos().List()
	if err != nil {
		return nil, err
	}
	s := &filterState{checks: map[*memberCluster]*check{}}
	s.pod, s.err = pl.provider.Translate(pod)
	for _, info := range infos {
		if mc := pl.clusterOf(info.Node()); mc != nil {
			if s.checks[mc] == nil {
				s.checks[mc] = &check{}
			}
			s.checks[mc].nodes = append(s.checks[mc].nodes, info)
		}
	}
	state.Write(stateKey, s)
	return s, nil
}

// memberCluster is a member cluster together with one profile's cached view of it.
type memberCluster struct {
	// Cluster is nil in a plugin from NewBlindCheck.
	*member.Cluster
	provider member.Provider

	mu sync.Mutex // guards the fields below
	// view reserves capacity for the pods that the virtual nodes had at nodeVersions.
	view         *member.View
	nodeVersions []nodeVersion
	// admitted is the last pod that fit.
	admitted types.UID
}

// nodeVersion changes when a node's pods do. The generation is not enough: Snapshot.AssumePod adds a pod without changing it.
type nodeVersion struct {
	generation int64
	pods       int
}

// check returns why the member cluster rejects a pod, or "" if it fits. It adds a rejected pod to unschedulable, unless that is nil.
func (mc *memberCluster) check(ctx context.Context, nodes []fwk.NodeInfo, hostPod, translated *corev1.Pod, unschedulable *unschedulablePods) string {
	mc.mu.Lock()
	defer mc.mu.Unlock()
	view := mc.viewWith(ctx, nodes)
	rejection := view.Rejection(ctx, translated)
	if rejection == "" {
		mc.admitted = hostPod.UID
	} else if unschedulable != nil {
		// If the pod fit a moment ago, another plugin may have ruled out all other nodes because of that, so retry it in any case.
		unschedulable.add(hostPod, mc, view, mc.admitted == hostPod.UID)
		mc.admitted = ""
	}
	return rejection
}

// viewWith returns the cached view, and rebuilds it if the member cluster or its virtual nodes have changed. The caller holds mu.
func (mc *memberCluster) viewWith(ctx context.Context, nodes []fwk.NodeInfo) *member.View {
	nodeVersions := make([]nodeVersion, len(nodes))
	for i, info := range nodes {
		nodeVersions[i] = nodeVersion{info.GetGeneration(), len(info.GetPods())}
	}
	if mc.view != nil && !mc.view.Outdated() && slices.Equal(nodeVersions, mc.nodeVersions) {
		return mc.view
	}
	mc.nodeVersions, mc.view = nodeVersions, mc.View(ctx, mc.provider, simulator.FromSnapshot(nodes).Pods(), mc.view)
	return mc.view
}
