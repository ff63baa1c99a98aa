package schedulerplugins

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"
)

// AppGroupLabel makes a pod part of an AppGroup. NetworkOverhead lets every other pod pass.
const AppGroupLabel = "appgroup.diktyo.x-k8s.io"

var errNotSimulated = errors.New("only the scheduler can tell where a pod of an AppGroup fits")

// networkOverheadCheck takes NetworkOverhead's place in a simulation, which reads no AppGroups. It answers with an error
// where the plugin would have decided. A rejection would say that the nodes are full, and have a node autoscaler add one.
type networkOverheadCheck struct{}

// NewNetworkOverheadCheck builds what a simulation runs in place of NetworkOverhead.
func NewNetworkOverheadCheck(context.Context, runtime.Object, fwk.Handle) (fwk.Plugin, error) {
	return networkOverheadCheck{}, nil
}

func (networkOverheadCheck) Name() string                                 { return NetworkOverhead }
func (networkOverheadCheck) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

// PreFilter exists because a profile may enable NetworkOverhead at that point by name.
func (networkOverheadCheck) PreFilter(context.Context, fwk.CycleState, *corev1.Pod, []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	return nil, nil
}

func (networkOverheadCheck) Filter(_ context.Context, _ fwk.CycleState, pod *corev1.Pod, _ fwk.NodeInfo) *fwk.Status {
	if pod.Labels[AppGroupLabel] == "" {
		return nil
	}
	return fwk.AsStatus(errNotSimulated)
}
