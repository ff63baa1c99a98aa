package framework

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

// Reject returns the status with which a plugin rejects a pod, for a reason that may quote users' text.
// The framework writes to a status, so none can be shared.
func Reject(code fwk.Code, reason string) *fwk.Status {
	return fwk.NewStatus(code, EscapeMessage(reason))
}

// EscapeMessage replaces each percent sign with the full-width one. kube-scheduler uses a message as
// a format for the pod's event and as plain text for its condition, so no escape would suit both.
func EscapeMessage(reason string) string { return strings.ReplaceAll(reason, "%", "％") }

// PreFilterRejection tells a PostFilter plugin how PreFilter rejected the pod. Its Plugin is empty if no plugin did.
// The scheduler records that status for every node that has none of its own, such as one without a name.
func PreFilterRejection(statuses fwk.NodeToStatusReader) *fwk.Status { return statuses.Get("") }

// SchedulerMessage returns what a scheduler said when it last failed to place a pod, or nothing if none has tried.
// It leaves out the remarks of Kubernetes' own PostFilter plugins, which seldom help.
func SchedulerMessage(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason != corev1.PodReasonSchedulingGated {
			message, _, _ := strings.Cut(c.Message, " preemption: ")
			return strings.TrimSuffix(message, " no new claims to deallocate,")
		}
	}
	return ""
}

// capacityReasons are the parts of a scheduler's message that name a rejection which another pod's departure can cure.
var capacityReasons = []string{"Insufficient", "Too many pods", "free ports", "anti-affinity"}

// LacksCapacity tells whether a [SchedulerMessage] says that some node rejected the pod because of the pods already on it.
func LacksCapacity(message string) bool {
	return slices.ContainsFunc(capacityReasons, func(reason string) bool { return strings.Contains(message, reason) })
}
