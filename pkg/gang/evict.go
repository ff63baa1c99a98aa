package gang

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/util/workqueue"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"
	"k8s.io/utils/ptr"
)

// settling is how long a gang preempts no more after its victims are gone. A device plugin may be slow to tell of their room.
const settling = 10 * time.Second

// eviction is pods on their way out for a gang.
type eviction struct {
	victims podSet
	// until is when the wait for them ends. It is zero while they are being deleted.
	until time.Time
}

// evict deletes pods in the background. The caller holds the lock.
func (gs *gangs) evict(ctx context.Context, victims []*corev1.Pod, why string) *eviction {
	e, grace := &eviction{victims: podSet{}}, time.Duration(0)
	for _, victim := range victims {
		e.victims.add(victim)
		gs.roster.MarkPreempted(victim, true)
		grace = max(grace, time.Duration(ptr.Deref(victim.Spec.TerminationGracePeriodSeconds, 0))*time.Second)
	}
	ctx = context.WithoutCancel(ctx)
	go func() {
		workqueue.ParallelizeUntil(ctx, 8, len(victims), func(i int) {
			if err := gs.deletePod(ctx, victims[i], why); err != nil {
				utilruntime.HandleErrorWithContext(ctx, err, "Cannot evict a pod", "victim", victims[i].Name, "why", why)
				gs.roster.Lock()
				defer gs.roster.Unlock()
				gs.roster.MarkPreempted(victims[i], false)
				delete(e.victims, string(victims[i].UID))
			}
		})
		gs.roster.Lock()
		defer gs.roster.Unlock()
		e.until = gs.clock.Now().Add(grace + settling)
	}()
	return e
}

// deletePod marks a pod as kube-scheduler marks its victims, so that Jobs take the loss for no failure of theirs.
func (gs *gangs) deletePod(ctx context.Context, pod *corev1.Pod, why string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	client, status := gs.scheduler.ClientSet(), pod.Status.DeepCopy()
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
		gs.scheduler.EventRecorder().Eventf(pod, nil, corev1.EventTypeNormal, "Preempted", "Preempting", "%s", why)
	}
	return err
}

// awaitsVictims tells whether the gang's last evictions may yet make room for it.
func (pl *Gang) awaitsVictims(a *attempt) bool {
	pl.roster.Lock()
	defer pl.roster.Unlock()
	p, now := pl.progressOf(a.key), pl.clock.Now()
	e := p.eviction
	if e == nil || e.until.IsZero() {
		return e != nil
	}
	left := false
	for pod := range a.cluster.Pods() {
		left = left || e.victims[string(pod.UID)] != nil
	}
	if settled := now.Add(settling); !left && settled.Before(e.until) {
		e.until = settled
	}
	if now.After(e.until) {
		p.eviction = nil
	}
	return p.eviction != nil
}
