package plugin

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"
	"k8s.io/utils/ptr"

	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// settlingTime is how long a gang preempts no more after its victims are gone. A device plugin may be slow to list their devices as free.
const settlingTime = 10 * time.Second

// eviction has the pods that are being deleted for a gang.
type eviction struct {
	victims framework.PodSet
	// kind is that of the gang's reservation meanwhile.
	kind reservationKind
	// until is when the wait for them ends. It is zero while the requests to delete them are in flight.
	until time.Time
}

// evict deletes pods in the background. The reason is for the metric, and the message for the pods.
func (m *machine) evict(ctx context.Context, victims []*corev1.Pod, reason, message string) *eviction {
	e, grace := &eviction{victims: framework.NewPodSet(victims...)}, longestGrace(victims)
	for _, victim := range victims {
		m.index.MarkPreempted(victim, true)
	}
	m.logger.V(2).Info("Deleting pods", "pods", klog.KObjSlice(victims), "why", message)
	ctx = context.WithoutCancel(ctx)
	go func() {
		workqueue.ParallelizeUntil(ctx, 8, len(victims), func(i int) {
			if err := deletePod(ctx, m.scheduler, victims[i], message); err != nil {
				utilruntime.HandleErrorWithContext(ctx, err, "Cannot evict a pod", "victim", klog.KObj(victims[i]), "why", message)
				m.Update(func(index *batch.Index) {
					index.MarkPreempted(victims[i], false)
					e.victims.Delete(victims[i])
				})
				return
			}
			preemptedPods.WithLabelValues(reason).Inc()
		})
		m.mu.Lock()
		defer m.mu.Unlock()
		e.until = m.clock.Now().Add(grace + settlingTime)
	}()
	return e
}

func longestGrace(pods []*corev1.Pod) (grace time.Duration) {
	for _, pod := range pods {
		grace = max(grace, time.Duration(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0))*time.Second)
	}
	return grace
}

// deletePod marks a pod as kube-scheduler marks its victims, so that a Job does not count the loss as a failure.
func deletePod(ctx context.Context, handle fwk.Handle, pod *corev1.Pod, why string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	client, status := handle.ClientSet(), pod.Status.DeepCopy()
	podutil.UpdatePodCondition(status, &corev1.PodCondition{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonPreemptionByScheduler, Message: why,
	})
	err := schedulerutil.PatchPodStatus(ctx, client, pod.Name, pod.Namespace, &pod.Status, status)
	if err == nil {
		// A StatefulSet or a Job may have made another pod of that name.
		err = client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID)))
	}
	switch {
	case apierrors.IsNotFound(err) || apierrors.IsConflict(err):
		return nil
	case err == nil:
		handle.EventRecorder().Eventf(pod, nil, corev1.EventTypeNormal, "Preempted", "Preempting", "%s", why)
	}
	return err
}

// AwaitsVictims tells whether a gang's last evictions may yet free capacity for it.
func (m *machine) AwaitsVictims(a *attempt) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	g, now := m.group(a.key), m.clock.Now()
	e := g.eviction
	if e == nil || e.until.IsZero() {
		return e != nil
	}
	left := false
	for _, victim := range e.victims {
		left = left || slices.ContainsFunc(slices.Collect(a.cluster.PodsOn(victim.Spec.NodeName)), e.victims.Has)
	}
	if settled := now.Add(settlingTime); !left && settled.Before(e.until) {
		e.until = settled
	}
	if now.After(e.until) {
		g.eviction = nil
	}
	return g.eviction != nil
}
