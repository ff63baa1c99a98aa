package assignment

import (
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// action is what is done with a pod.
type action string

const (
	// assign gives a gated pod a domain, and ungate removes its gate without one.
	assign action = "assign"
	ungate action = "ungate"
	// hold leaves a pod gated, and keep leaves an assigned pod waiting for a node.
	hold action = "hold"
	keep action = "keep"
	// replace evicts an assigned pod that has no node, so that its successor can be assigned elsewhere.
	replace action = "replace"
)

// decision is the outcome of planning for one pod.
type decision struct {
	action action
	pod    *corev1.Pod
	// updated is the pod once the decision is carried out, or nil if that takes no write.
	updated *corev1.Pod
	// eventReason is empty if the pod gets no event. The message says why the decision was made.
	eventReason, message string
	// nextStep is appended to the message of a pod that waits for a node, and says what happens next.
	nextStep string
	// cause is the label value in the action's metric: the step that chose the domain, or the cause of a replacement.
	cause string
	// gatedSince is set for an assignment, and so is node if one is booked for the pod.
	gatedSince time.Time
	node       string
}

// log records a decision that has taken effect: a replacement at V(2), the removal of a gate at V(3), and a wait at V(4).
func (d decision) log(logger klog.Logger) {
	pod := klog.KObj(d.pod)
	switch d.action {
	case replace:
		logger.V(2).Info("Evicted a pod that has no node", "pod", pod, "cause", d.cause, "reason", d.message)
	case assign:
		logger.V(3).Info("Assigned a pod", "pod", pod, "domain", placement.AssignmentOf(d.updated).Domain, "step", d.cause,
			"bookedNode", d.node, "deletionCost", d.updated.Annotations[corev1.PodDeletionCost], "reason", d.message)
	case ungate:
		logger.V(3).Info("Ungated a pod without assigning it", "pod", pod, "reason", d.message)
	case keep:
		logger.V(4).Info("Pod waits for a node", "pod", pod, "reason", d.message+d.nextStep)
	default:
		logger.V(4).Info("Pod stays gated", "pod", pod, "waitingFor", d.eventReason, "reason", d.message)
	}
}

// ungateFor removes our gate and its label from a pod, without assigning it a domain.
func ungateFor(pod *corev1.Pod, message string) decision {
	return decision{action: ungate, pod: pod, updated: placement.WithoutGate(pod), message: message}
}

// The reasons of the events on pods.
const (
	reasonWaitingForNode = "WaitingForNode"
	reasonProbing        = "ProbingForNode"
	reasonOffTarget      = "PlacedOffTarget"
	reasonReplaced       = "ReplacedUnbound"
	reasonWriteFailed    = "AssignmentFailed"
)

var holdReasons = map[v1alpha1.WaitingFor]string{
	v1alpha1.WaitingForOtherGates: "WaitingForOtherGates",
	v1alpha1.WaitingForPolicy:     "WaitingForPolicy",
	v1alpha1.WaitingForVolume:     "WaitingForVolume",
	v1alpha1.WaitingForSlot:       "WaitingForSlot",
	v1alpha1.WaitingForCapacity:   "WaitingForCapacity",
}

// holdFor leaves a pod gated, with a label and an event that say why.
func holdFor(pod *corev1.Pod, what v1alpha1.WaitingFor, message string) decision {
	d := decision{action: hold, pod: pod, eventReason: holdReasons[what], message: message}
	if pod.Labels[v1alpha1.WaitingForLabel] != string(what) {
		d.updated = new(*pod)
		d.updated.Labels = maps.Clone(pod.Labels)
		metav1.SetMetaDataLabel(&d.updated.ObjectMeta, v1alpha1.WaitingForLabel, string(what))
	}
	return d
}

// The causes of a replacement.
const (
	policyChanged     = "policy_changed"
	fallbackDue       = "fallback"
	capacityElsewhere = "capacity_elsewhere"
	narrowAffinity    = "narrow_affinity"
)

// replaceFor evicts a pod that has no node.
func replaceFor(pod *corev1.Pod, cause, message string) decision {
	evicted := *pod
	evicted.DeletionTimestamp = &metav1.Time{}
	return decision{action: replace, pod: pod, updated: &evicted, cause: cause, eventReason: reasonReplaced, message: "evicted before it had a node, because " + message}
}

// isReplaceable tells whether a pod can be evicted at no cost. A Job would count that as a failure, and a bare pod would be lost.
func isReplaceable(pod *corev1.Pod, workloads placement.Workloads) bool {
	owner := placement.OwnerOf(pod)
	if rs := workloads.ReplicaSet(pod.Namespace, owner); rs != nil {
		return rs.DeletionTimestamp == nil
	}
	set := workloads.StatefulSet(pod.Namespace, owner)
	return set != nil && set.DeletionTimestamp == nil
}
