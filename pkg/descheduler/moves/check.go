package moves

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/kubectl/pkg/util/podutils"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/defaultevictor"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
)

// Checker is the check step of one plugin in one profile.
type Checker struct {
	Env         *Environment
	Limits      *Limits
	Protections Protections
}

// Check returns the strategies by which a pod may be moved now, or why there is none. The workload is nil if the pod has none.
func (c *Checker) Check(pod *corev1.Pod, w *Workload, record v1alpha1.WorkloadMoves) (Permit, *BlockReason) {
	if blocked := c.checkAnyMove(pod, w, record); blocked != nil {
		return Permit{}, blocked
	}
	permit, blocked := c.checkStrategies(pod, w, record)
	// One count decides about all of a workload's moves in flight, so they share a strategy.
	otherStrategy := Skip("moves by the other strategy are in flight")
	switch {
	case blocked != nil:
		return Permit{}, blocked
	case IsSurge(record):
		permit.NoEviction = otherStrategy
	case len(record.InFlight) > 0 && permit.Release != nil:
		return Permit{}, otherStrategy
	}
	return permit, permit.Blocked()
}

func (c *Checker) checkAnyMove(pod *corev1.Pod, w *Workload, record v1alpha1.WorkloadMoves) *BlockReason {
	l, now := c.Limits, c.Env.Clock.Now()
	switch {
	case c.Env.Finishing:
		return Skip("the run is ending")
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
	return c.Protections.check(pod, w.Name, now)
}

func (c *Checker) checkStrategies(pod *corev1.Pod, w *Workload, record v1alpha1.WorkloadMoves) (Permit, *BlockReason) {
	switch {
	case !podutils.IsPodReady(pod):
		// Evicting a pod that is not Ready costs no availability, and its zone may be broken.
		return Permit{NoSurge: NoSurge{notReady, "the pod is not Ready"}}, nil
	case w.Busy != "":
		return Permit{}, Delay("%s is %s", w.Name, w.Busy)
	case len(c.Env.Released.Of(w.UID)) > len(record.InFlight):
		return Permit{}, Delay("a pod of %s is already moving", w.Name)
	case c.Env.Released.atPassStart[w.UID] > len(record.InFlight):
		// If the pod is back with its ReplicaSet, the counts of this pass lack it.
		return Permit{}, &BlockReason{Text: "a released pod was given back or evicted during this pass", Quiet: true, Temporary: true, RetryIn: conflictRetry}
	}
	permit, blocked := c.qualify(pod, w, len(record.InFlight))
	permit.NoEviction = c.Limits.checkEviction(pod, w)
	return permit, blocked
}

// checkEviction returns why a workload cannot spare a Ready pod while its replacement starts, or nil.
func (l *Limits) checkEviction(pod *corev1.Pod, w *Workload) *BlockReason {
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
