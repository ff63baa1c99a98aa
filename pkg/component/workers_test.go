package component

import (
	"context"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"
)

func TestHealthFailsWhenASyncIsStuck(t *testing.T) {
	clock, began := clocktesting.NewFakeClock(time.Unix(0, 0)), make(chan struct{})
	w := NewWorkers("thing", clock, func(context.Context, string) error {
		close(began)
		<-t.Context().Done()
		return nil
	})
	w.Add("web")
	go w.Run(t.Context())
	<-began
	if clock.Step(syncTimeout); w.Healthy() != nil {
		t.Error("a slow sync counts as stuck")
	}
	if clock.Step(2 * syncTimeout); w.Healthy() == nil {
		t.Error("a sync that outlives its timeout counts as healthy")
	}
}
