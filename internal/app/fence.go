package app

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

// fence rejects the writes of a leader whose lease may have passed to another replica. A process that resumes after a
// freeze only notices the loss at the renew deadline, and would write alongside the new leader until then.
type fence struct {
	next http.RoundTripper
	// lease is the suffix of the lease's URL path.
	lease    string
	duration time.Duration
	// renewed is the time of the last renewal, shared by all clients. It holds nil until the first.
	renewed *atomic.Pointer[time.Time]
}

// RoundTrip implements [http.RoundTripper].
func (f fence) RoundTrip(request *http.Request) (*http.Response, error) {
	start, isLease := time.Now(), strings.HasSuffix(request.URL.Path, f.lease)
	if last := f.renewed.Load(); last != nil && start.Sub(*last) > f.duration && request.Method != http.MethodGet && !isLease {
		return nil, errors.New("the lease has not been renewed in time, so another replica may lead")
	}
	response, err := f.next.RoundTrip(request)
	if err == nil && isLease && request.Method == http.MethodPut && response.StatusCode == http.StatusOK {
		f.renewed.Store(&start)
	}
	return response, err
}
