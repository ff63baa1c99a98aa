// Package refusal makes the statuses with which a scheduler plugin turns a pod down, from reasons that quote users' text.
package refusal

import (
	"strings"

	fwk "k8s.io/kube-scheduler/framework"
)

// New returns a status of its own each time, since the framework writes to it.
func New(code fwk.Code, reason string) *fwk.Status { return fwk.NewStatus(code, Text(reason)) }

// Text replaces each percent sign with its full-width twin. kube-scheduler takes a message for
// a format in the pod's event and for plain text in its condition, so no escape would suit both.
func Text(reason string) string { return strings.ReplaceAll(reason, "%", "％") }
