package topologyscheduling

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	kubeframework "k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

const stateKey fwk.StateKey = "PreFilter" + Name

// preFilterState is PreFilter's decision. Clones share its slices, which nobody changes.
type preFilterState struct {
	distribution *placement.Distribution
	// options are the domains that the pod may enter, and preemptable those in which it may evict.
	options, preemptable []placement.Option
	// chosen has the nodes of the only option, if the probe has found one.
	chosen sets.Set[*kubeframework.NodeInfo]
	// reason is given for every other node; reported records that it has been.
	reason   string
	reported *atomic.Bool
	// node is set by Reserve.
	node *corev1.Node
}

// Clone implements [fwk.StateData].
func (s *preFilterState) Clone() fwk.StateData { return new(*s) }

// chosen is the state of a pod for which the probe found a domain.
func chosen(a *attempt, option placement.Option) *preFilterState {
	policy := a.distribution.Policy
	s := waiting(a, []placement.Option{option}, nil, "policy "+policy.Name()+": the pod goes to "+policy.Describe(option.Domain))
	s.chosen = a.domains[option.Domain].has
	return s
}

// waiting is the state of a pod that fits in none of its options.
func waiting(a *attempt, options, preemptable []placement.Option, reason string) *preFilterState {
	return &preFilterState{distribution: a.distribution, options: options, preemptable: preemptable, reason: reason, reported: &atomic.Bool{}}
}

func (s *preFilterState) optionFor(node *corev1.Node) (placement.Option, bool) {
	domain := s.distribution.Policy.DomainOf(node)
	if i := slices.IndexFunc(s.options, func(o placement.Option) bool { return o.Domain == domain }); i >= 0 {
		return s.options[i], true
	}
	return placement.Option{}, false
}

// readState returns nil for a pod that PreFilter skipped or rejected.
func readState(state fwk.CycleState) *preFilterState {
	data, _ := state.Read(stateKey)
	s, _ := data.(*preFilterState)
	return s
}

func missingState() *fwk.Status {
	return fwk.AsStatus(fmt.Errorf("%s has no PreFilter state: enable it at preFilter too", Name))
}

// Filter admits the nodes of the domains that PreFilter left open. PreFilterResult is not
// enough, because a nominated node bypasses it.
func (*TopologyScheduling) Filter(_ context.Context, state fwk.CycleState, _ *corev1.Pod, info fwk.NodeInfo) *fwk.Status {
	s := readState(state)
	if s == nil {
		return missingState()
	}
	if own, ok := info.(*kubeframework.NodeInfo); ok && s.chosen.Has(own) {
		return nil
	}
	if _, ok := s.optionFor(info.Node()); ok {
		return nil
	}
	s.reported.Store(true)
	return reject(s.reason)
}

// PostFilter adds our reason to the pod's message if other filters rejected every node before ours could.
func (*TopologyScheduling) PostFilter(_ context.Context, state fwk.CycleState, _ *corev1.Pod, _ fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	if s := readState(state); s != nil && !s.reported.Load() {
		return nil, fwk.NewStatus(fwk.Unschedulable, s.reason)
	}
	return nil, fwk.NewStatus(fwk.Unschedulable)
}

// SignPod lets the scheduler batch the pods that we ignore. A matching pod's domain depends on the pod before it.
func (pl *TopologyScheduling) SignPod(_ context.Context, pod *corev1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	if pl.ignores(pod) {
		return nil, nil
	}
	return nil, fwk.NewStatus(fwk.Unschedulable, "pods that belong to a policy are not signable")
}
