package moves

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/kubectl/pkg/util/podutils"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/defaultevictor"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
)

// Check returns why a pod may not be evicted now, or nil. The workload is nil if the pod has none.
func (l *Limits) Check(pod *corev1.Pod, w *Workload, record v1alpha1.WorkloadMoves, protections Protections, now time.Time) *BlockReason {
	switch {
	case w == nil:
		return Block("nothing would replace a pod that has no controller")
	case !l.MoveJobs && (simulator.IsInGang(pod) || metav1.GetControllerOfNoCopy(pod).Kind == "Job"):
		return Block("%s is a Job or a gang, and moveJobs is off", w.Name)
	case !l.MoveJobs && (pod.Spec.RestartPolicy == corev1.RestartPolicyNever || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure):
		return Block("pods of %s run to completion, and moveJobs is off", w.Name)
	case w.NamesNode:
		return Block("the pod template of %s has a nodeName, so a replacement would come back", w.Name)
	case record.Misses >= MaxFailedMoves:
		return Block("rebalancing of %s stopped after %d failed moves, until its policy or pod template changes", w.Name, record.Misses)
	case record.RetryAfter != nil && now.Before(record.RetryAfter.Time):
		blocked := Delay("%s is backing off after a failed move", w.Name)
		blocked.RetryIn = record.RetryAfter.Sub(now)
		return blocked
	}
	if blocked := protections.check(pod, w.Name, now); blocked != nil {
		return blocked
	}
	switch {
	case !podutils.IsPodReady(pod):
		return nil // Evicting a pod that is not Ready costs no availability, and its zone may be broken.
	case w.Busy != "":
		return Delay("%s is %s", w.Name, w.Busy)
	}
	if allowed := l.Allowance(w.Size); w.Size-w.Ready >= allowed {
		return Delay("%s has as many pods not Ready as maxUnavailable allows (%d)", w.Name, allowed)
	}
	if w.Ready <= 1 && !defaultevictor.HaveEvictAnnotation(pod) {
		blocked := Block("%s has no other Ready pod, so a move would be an outage; add a replica, or allow it with the annotation %s", w.Name, EvictAnnotation)
		blocked.Temporary = w.Size > 1
		return blocked
	}
	return nil
}

// Allowance returns how many pods of a group of this size may be not Ready.
func (l *Limits) Allowance(pods int) int {
	allowed, _ := intstr.GetScaledValueFromIntOrPercent(l.MaxUnavailable, pods, false) // Validate has checked the value.
	return max(allowed, 1)
}
