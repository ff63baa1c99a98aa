// Package binding closes a gap in kube-scheduler for the plugins that hand out something exact.
//
// When the answer to a bind is lost, the scheduler forgets the pod although the API server may have bound it.
// Until the watch tells, its slot, quota or chips seem free and can be given again. The scheduler forgets a pod
// only after Unreserve, so a plugin that calls Settle there keeps them taken until the API server has answered.
// A request that is cut off, and still stored later than that answer, can slip through.
package binding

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

const (
	stateKey fwk.StateKey = "BindOutcome"
	// interval also lets a request that was cut off finish, and the scheduler's cache catch up with the informer's.
	interval = 200 * time.Millisecond
	// patience outlasts an informer's longest back-off.
	patience = 2 * time.Minute
)

type outcome struct {
	// cycle tells the scheduling cycle, which must not wait and sends no bind, from the binding cycle.
	cycle          <-chan struct{}
	settled, bound bool
}

func (o *outcome) Clone() fwk.StateData { return o }

func read(state fwk.CycleState) *outcome {
	data, _ := state.Read(stateKey)
	o, _ := data.(*outcome)
	return o
}

// Expect is called in Reserve, for a pod whose bind is to be settled.
func Expect(ctx context.Context, state fwk.CycleState) {
	state.Write(stateKey, &outcome{cycle: ctx.Done()})
}

// Unsent spares the wait, for a plugin that knows that no bind was sent.
func Unsent(state fwk.CycleState) { state.Delete(stateKey) }

// Settle is called in Unreserve. It returns once the API server has said that the pod is not bound,
// or the scheduler's informer shows that it is. Of several plugins' calls, only the first waits.
func Settle(ctx context.Context, handle fwk.Handle, state fwk.CycleState, pod *corev1.Pod) (bound bool) {
	o := read(state)
	if o == nil || o.cycle == ctx.Done() {
		return false
	}
	if !o.settled {
		o.settled, o.bound = true, await(ctx, handle, pod)
	}
	return o.bound
}

func await(ctx context.Context, handle fwk.Handle, pod *corev1.Pod) (bound bool) {
	cache := handle.SharedInformerFactory().Core().V1().Pods().Lister().Pods(pod.Namespace)
	seen := false
	err := wait.PollUntilContextTimeout(ctx, interval, patience, false, func(ctx context.Context) (bool, error) {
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
	return bound
}
