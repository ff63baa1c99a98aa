package app

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"
)

type acceptsAll struct{}

func (acceptsAll) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func TestALeaderWithAnOldLeaseWritesNothingElse(t *testing.T) {
	f := fence{next: acceptsAll{}, lease: "/leases/ours", duration: time.Minute, renewed: &atomic.Pointer[time.Time]{}}
	f.renewed.Store(new(time.Now().Add(-time.Hour)))
	for _, step := range []struct {
		method, path string
		allowed      bool
	}{
		{http.MethodPatch, "/pods/a", false}, {http.MethodGet, "/leases/ours", true}, {http.MethodPut, "/leases/other", false},
		{http.MethodGet, "/pods", true}, {http.MethodPut, "/leases/ours", true}, {http.MethodPatch, "/pods/a", true},
	} {
		response, err := f.RoundTrip(httptest.NewRequestWithContext(t.Context(), step.method, step.path, http.NoBody))
		if err == nil {
			err = response.Body.Close()
		}
		if (err == nil) != step.allowed {
			t.Errorf("%s %s: %v", step.method, step.path, err)
		}
	}
}
