package moves

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/kubectl/pkg/util/podutils"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/defaultevictor"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// Check returns why a pod may not be evicted now, or nil. The workload is nil if the pod has none.
func (l *Limits) Check(pod *corev1.Pod, w *Workload, record v1alpha1.WorkloadMoves, protections Protections, now time.Time) *BlockReason {
	switch {
	case w == nil:
		return Block("nothing would replace a pod that has no controller")
	case !l.MoveJobs && isBatch(pod):
		return Block("%s is a Job or a gang, and moveJobs is off", w.Name)
	case !l.MoveJobs && (pod.Spec.RestartPolicy == corev1.RestartPolicyNever || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure):
		return Block("pods of %s run to completion, and moveJobs is off", w.Name)
	case w.NamesNode:
		return Block("the pod template of %s has a nodeName, so a replacement would come back", w.Name)
	case record.Misses >= MaxMisses:
		return Block("%s is left alone after %d misses, until its policy or pod template changes", w.Name, record.Misses)
	case record.RetryAfter != nil && now.Before(record.RetryAfter.Time):
		obstacle := Delay("%s is backing off after a miss", w.Name)
		obstacle.RetryIn = record.RetryAfter.Sub(now)
		return obstacle
	}
	if obstacle := protections.check(pod, w.Name, now); obstacle != nil {
		return obstacle
	}
	switch {
	case !podutils.IsPodReady(pod):
		return nil // It serves nobody, and its zone may be broken.
	case w.Busy != "":
		return Delay("%s is %s", w.Name, w.Busy)
	}
	if allowed := l.Allowance(w.Size); w.Size-w.Ready >= allowed {
		return Delay("%s has as many pods not Ready as maxUnavailable allows (%d)", w.Name, allowed)
	}
	if w.Ready <= 1 && !defaultevictor.HaveEvictAnnotation(pod) {
		obstacle := Block("%s has no other Ready pod, so a move would be an outage; add a replica, or allow it with the annotation %s", w.Name, EvictAnnotation)
		obstacle.Passing = w.Size > 1
		return obstacle
	}
	return nil
}

// Allowance returns how many of some pods may be not Ready.
func (l *Limits) Allowance(pods int) int {
	allowed, _ := intstr.GetScaledValueFromIntOrPercent(l.MaxUnavailable, pods, false) // It is validated.
	return max(allowed, 1)
}

func isBatch(pod *corev1.Pod) bool {
	return isInGang(pod) || metav1.GetControllerOfNoCopy(pod).Kind == "Job"
}

func isInGang(pod *corev1.Pod) bool {
	_, namesGroup := batch.KeyOf(pod)
	return namesGroup || pod.Spec.SchedulingGroup != nil
}
