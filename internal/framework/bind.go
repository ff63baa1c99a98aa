package framework

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
)

// When the response to a bind is lost, the scheduler forgets the pod although the API server may have bound it. Until the
// watch shows that, the pod's slot, quota or chips look free and could be given out again. This file lets a plugin keep
// them until the API server has answered. A request that is cut off, and stored later than that answer, is still missed.

const (
	bindStateKey fwk.StateKey = "BindOutcome"
	// bindPollInterval also lets a request that was cut off finish, and the scheduler's cache catch up with the informer's.
	bindPollInterval = 200 * time.Millisecond
	// bindPollTimeout outlasts an informer's longest back-off.
	bindPollTimeout = 2 * time.Minute
)

type bindState struct {
	// schedulingCycle also calls Unreserve, when Reserve or Permit fails. It has sent no bind, and must not wait.
	schedulingCycle CycleID
	settled, bound  bool
}

func (s *bindState) Clone() fwk.StateData { return s }

func readBindState(state fwk.CycleState) *bindState {
	data, _ := state.Read(bindStateKey)
	s, _ := data.(*bindState)
	return s
}

// ExpectBind is called in Reserve by a plugin that will ask about the bind in Unreserve.
func ExpectBind(ctx context.Context, state fwk.CycleState) {
	state.Write(bindStateKey, &bindState{schedulingCycle: CycleOf(ctx)})
}

// CancelBind is called in Unreserve by a plugin that knows that no bind was sent. It saves the other plugins the wait.
func CancelBind(state fwk.CycleState) { state.Delete(bindStateKey) }

// BindIsInDoubt tells a plugin's Unreserve whether a bind may have been stored, and no other plugin has found out yet.
func BindIsInDoubt(ctx context.Context, state fwk.CycleState) bool {
	s := readBindState(state)
	return s != nil && s.schedulingCycle != CycleOf(ctx) && !s.settled
}

// SettleBind is called in Unreserve, and blocks until the outcome of the bind is known. The scheduler
// forgets a pod only after Unreserve, so the pod stays in its snapshot meanwhile.
func SettleBind(ctx context.Context, handle fwk.Handle, state fwk.CycleState, pod *corev1.Pod) (bound bool) {
	s := readBindState(state)
	if BindIsInDoubt(ctx, state) {
		s.settled, s.bound = true, WaitForBindOutcome(ctx, handle, pod)
	}
	return s != nil && s.bound
}

// WaitForBindOutcome returns once the API server has said that a pod is not bound, or the scheduler's informer shows that it is.
func WaitForBindOutcome(ctx context.Context, handle fwk.Handle, pod *corev1.Pod) (bound bool) {
	cache := handle.SharedInformerFactory().Core().V1().Pods().Lister().Pods(pod.Namespace)
	seen := false
	err := wait.PollUntilContextTimeout(ctx, bindPollInterval, bindPollTimeout, false, func(ctx context.Context) (bool, error) {
		cached, _ := cache.Get(pod.Name) // It is nil if the pod is gone.
		switch {
		case seen || cached == nil || cached.UID != pod.UID:
			return true, nil
		case cached.Spec.NodeName != "":
			seen, bound = true, true
			return false, nil
		case bound:
			return false, nil
		}
		// A scheduler's role need not allow get.
		stored, err := handle.ClientSet().CoreV1().Pods(pod.Namespace).List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", pod.Name).String()})
		bound = err == nil && len(stored.Items) == 1 && stored.Items[0].UID == pod.UID && stored.Items[0].Spec.NodeName != ""
		return err == nil && !bound, nil
	})
	if err != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "Gave up learning whether the pod is bound", "pod", klog.KObj(pod))
	}
	klog.FromContext(ctx).V(4).Info("Checked the outcome of a failed bind", "pod", klog.KObj(pod), "bound", bound)
	return bound
}
