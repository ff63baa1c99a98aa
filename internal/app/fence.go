package app

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

// fence refuses the writes of a leader whose lease may have gone to another replica. A process that wakes
// from a freeze learns of that only after the renew deadline, and would work beside the new leader until then.
type fence struct {
	next http.RoundTripper
	// lease ends the path of the leader's lease.
	lease    string
	duration time.Duration
	// renewed is shared by all clients. It is nil until the first renewal.
	renewed *atomic.Pointer[time.Time]
}

// RoundTrip implements [http.RoundTripper].
func (f fence) RoundTrip(request *http.Request) (*http.Response, error) {
	sent, isLease := time.Now(), strings.HasSuffix(request.URL.Path, f.lease)
	if last := f.renewed.Load(); last != nil && sent.Sub(*last) > f.duration && request.Method != http.MethodGet && !isLease {
		return nil, errors.New("the lease has not been renewed in time, so another replica may lead")
	}
	response, err := f.next.RoundTrip(request)
	if err == nil && isLease && request.Method == http.MethodPut && response.StatusCode == http.StatusOK {
		f.renewed.Store(&sent)
	}
	return response, err
}
