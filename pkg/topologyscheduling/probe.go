package topologyscheduling

import (
	"context"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/super-scheduling/super-scheduling/internal/framework"
)

const probeKey fwk.StateKey = "Probe" + Name

// probe asks the profile's other filters whether a domain can run a pod. Deciding this in
// PreFilter makes the order of domains hold at any cluster size and with scoring off, and lets
// every open domain be tried before preemption starts. The price is a second run of PreFilter.
type probe struct {
	profile kubeframework.Framework
	pod     *corev1.Pod
	state   fwk.CycleState
	// result and status are those of the other plugins' PreFilter.
	result *fwk.PreFilterResult
	status *fwk.Status
}

type probeMark struct{}

func (m probeMark) Clone() fwk.StateData { return m }

func isProbe(state fwk.CycleState) bool {
	_, err := state.Read(probeKey)
	return err == nil
}

func (pl *TopologyScheduling) newProbe(ctx context.Context, pod *corev1.Pod) *probe {
	p := &probe{profile: framework.Viewed(ctx, pl.profile), pod: pod, state: kubeframework.NewCycleState()}
	p.state.Write(probeKey, probeMark{})
	p.result, p.status, _ = p.profile.RunPreFilterPlugins(ctx, p.state, pod)
	return p
}

// fits tells whether some node of the domain passes. A plugin's error counts
// as no: the real run meets the same error and reports it.
func (p *probe) fits(ctx context.Context, domain *domainNodes) bool {
	if domain == nil || !p.status.IsSuccess() {
		return false
	}
	if p.passes(ctx, domain.infos[domain.lastFit]) {
		return true
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var found atomic.Pointer[int]
	p.profile.Parallelizer().Until(ctx, len(domain.infos), func(i int) {
		if p.passes(ctx, domain.infos[i]) {
			found.Store(new(i))
			stop()
		}
	}, Name)
	if i := found.Load(); i != nil {
		domain.lastFit = *i
		return true
	}
	return false
}

func (p *probe) passes(ctx context.Context, info fwk.NodeInfo) bool {
	return (p.result.AllNodes() || p.result.NodeNames.Has(info.Node().Name)) &&
		p.profile.RunFilterPluginsWithNominatedPods(ctx, p.state, p.pod, info).IsSuccess()
}
