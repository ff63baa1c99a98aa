package controllers

import (
	"context"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"
)

func TestHealthFailsWhenASyncIsStuck(t *testing.T) {
	clock, began := clocktesting.NewFakeClock(time.Unix(0, 0)), make(chan struct{})
	w := NewReconciler("thing", func(context.Context, string) error {
		close(began)
		<-t.Context().Done()
		return nil
	})
	w.clock = clock
	w.Add("web")
	go func() {
		if err := w.Run(t.Context()); err != nil {
			t.Error(err)
		}
	}()
	<-began
	clock.Step(reconcileTimeout)
	if w.Healthy() != nil {
		t.Error("a slow sync counts as stuck")
	}
	clock.Step(2 * reconcileTimeout)
	if w.Healthy() == nil {
		t.Error("a sync that outlives its timeout counts as healthy")
	}
}
