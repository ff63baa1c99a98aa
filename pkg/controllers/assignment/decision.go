package assignment

import (
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// action is what is done with a pod.
type action string

const (
	// assign gives a gated pod a domain, and lift removes its gate without one.
	assign action = "assign"
	lift   action = "lift"
	// hold leaves a pod gated, and keep leaves an assigned pod waiting for a node.
	hold action = "hold"
	keep action = "keep"
	// replace evicts an assigned pod that has no node, so that its successor can be assigned elsewhere.
	replace action = "replace"
)

// verbosity is the level at which an action is logged.
func (a action) verbosity() int {
	if a == replace {
		return 2
	}
	return 3
}

// decision is the outcome of planning for one pod.
type decision struct {
	action action
	pod    *corev1.Pod
	// updated is the pod once the decision is carried out, or nil if that takes no write.
	updated *corev1.Pod
	// eventReason is empty if the pod gets no event. The message says why the decision was made.
	eventReason, message string
	// outlook ends the message of a pod that waits for a node, with what happens next.
	outlook string
	// cause is the label of the action's metric.
	cause string
	// gatedSince is set for an assignment.
	gatedSince time.Time
}

// The reasons of the events on pods.
const (
	reasonWaitingForNode = "WaitingForNode"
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
