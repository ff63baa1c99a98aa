package assignment

import (
	"context"
	"errors"
	"io"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

var policyKey = key{Namespace: "default", Name: "web"}

func gatedPodAt(resourceVersion string) *corev1.Pod {
	pod := pt.Pod("p", "", nil)
	pod.ResourceVersion, pod.Spec.SchedulingGates = resourceVersion, []corev1.PodSchedulingGate{{Name: v1alpha1.SchedulingGate}}
	return pod
}

// expectAssignment returns writes that have one assignment, decided for version 10 of the pod.
func expectAssignment(client *fake.Clientset) *writes {
	w, pod := newWrites(client), gatedPodAt("10")
	w.expect(policyKey, decision{action: assign, pod: pod, updated: placement.Assign(pod, placement.Assignment{Domain: "a"})})
	return w
}

// holdsSlot tells whether the next plan sees the pod as assigned, while the cache has it gated at some version.
func holdsSlot(w *writes, cachedVersion string) bool {
	return placement.IsAssigned(w.overlay(func() []*corev1.Pod { return []*corev1.Pod{gatedPodAt(cachedVersion)} })[0])
}

func TestAWriteHoldsItsSlotUnlessItWasCertainlyNotStored(t *testing.T) {
	pods, cause := corev1.Resource("pods"), errors.New("cause")
	lost, forbidden, throttled := io.ErrUnexpectedEOF, apierrors.NewForbidden(pods, "p", cause), apierrors.NewTooManyRequests("", 0)
	conflict, notFound := apierrors.NewConflict(pods, "p", cause), apierrors.NewNotFound(pods, "p")
	for name, tc := range map[string]struct {
		responses           []error
		holdsSlot, isResent bool
	}{
		"not sent yet":         {nil, true, true},
		"stored":               {[]error{nil}, true, false},
		"conflict":             {[]error{conflict}, true, false},
		"pod deleted":          {[]error{notFound}, false, false},
		"forbidden":            {[]error{forbidden}, false, false},
		"throttled":            {[]error{throttled}, false, false},
		"bad request":          {[]error{apierrors.NewBadRequest("")}, false, false},
		"invalid":              {[]error{apierrors.NewInvalid(corev1.SchemeGroupVersion.WithKind("Pod").GroupKind(), "p", nil)}, false, false},
		"response lost":        {[]error{lost}, true, true},
		"client timeout":       {[]error{context.DeadlineExceeded}, true, true},
		"server timeout":       {[]error{apierrors.NewTimeoutError("", 0)}, true, true},
		"internal error":       {[]error{apierrors.NewInternalError(cause)}, true, true},
		"lost, then forbidden": {[]error{lost, forbidden}, true, true},
		"lost, then throttled": {[]error{lost, throttled, throttled}, true, true},
		"lost, then stored":    {[]error{lost, nil}, true, false},
		"lost, then conflict":  {[]error{lost, conflict}, true, false},
		"lost, then deleted":   {[]error{lost, notFound}, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			client := &fake.Clientset{}
			var response error
			client.AddReactor("patch", "pods", func(clienttesting.Action) (bool, runtime.Object, error) { return true, &corev1.Pod{}, response })
			w := expectAssignment(client)
			for _, response = range tc.responses {
				err := w.send(t.Context(), policyKey, func(decision, error) {})
				if wantErr := response != nil && !apierrors.IsConflict(response) && !apierrors.IsNotFound(response); (err != nil) != wantErr {
					t.Errorf("after the response %v, send returned %v", response, err)
				}
			}
			if got := holdsSlot(w, "10"); got != tc.holdsSlot {
				t.Errorf("holds its slot: got %t, want %t", got, tc.holdsSlot)
			}
			_ = w.send(t.Context(), policyKey, func(decision, error) {}) // Only the request matters.
			if got := len(client.Actions()) > len(tc.responses); got != tc.isResent {
				t.Errorf("is sent by the next sync: got %t, want %t", got, tc.isResent)
			}
		})
	}
}

func TestOnlyANewerPodEndsAWrite(t *testing.T) {
	for name, tc := range map[string]struct {
		observed  *corev1.Pod
		holdsSlot bool
	}{
		"older, from a handler that lags": {gatedPodAt("9"), true},
		"the same":                        {gatedPodAt("10"), true},
		"newer":                           {gatedPodAt("11"), false},
		"newer, with more digits":         {gatedPodAt("100"), false},
		"not comparable":                  {gatedPodAt("x"), false},
		"deleted":                         {nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := expectAssignment(nil)
			w.observe(gatedPodAt("8"), tc.observed)
			if got := holdsSlot(w, "10"); got != tc.holdsSlot {
				t.Errorf("holds its slot: got %t, want %t", got, tc.holdsSlot)
			}
		})
	}
}

func TestANewerCachedPodOverridesAWrite(t *testing.T) {
	if holdsSlot(expectAssignment(nil), "11") {
		t.Error("the pod counts as assigned, although the cache shows that the write was not stored")
	}
}
