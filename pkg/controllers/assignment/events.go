package assignment

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"

	"github.com/super-scheduling/super-scheduling/pkg/controllers"
)

// eventRepeatInterval is how often the event of a pod that still waits is repeated. The API server keeps one for an hour.
const eventRepeatInterval = 30 * time.Minute

// reporter records events on pods. A waiting pod gets a new event when its reason or next step changes, but not when only a count does.
type reporter struct {
	recorder events.EventRecorder

	// mu guards last.
	mu   sync.Mutex
	last map[types.UID]reported
}

type reported struct {
	reason, nextStep string
	time             time.Time
}

func newReporter(ctx context.Context, connection *rest.Config) (*reporter, error) {
	recorder, err := controllers.NewRecorder(ctx, connection)
	return &reporter{recorder: recorder, last: map[types.UID]reported{}}, err
}

// observe forgets the last event of a pod that is no longer tracked.
func (r *reporter) observe(before, after *corev1.Pod) {
	if isTracked(before) && (!isTracked(after) || after.UID != before.UID) {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.last, before.UID)
	}
}

func (r *reporter) report(d decision) {
	switch {
	case d.eventReason == "":
	case d.action == hold || d.action == keep:
		r.recordOnce(d.pod, d.eventReason, d.message, d.nextStep)
	default:
		r.record(d.pod, corev1.EventTypeNormal, d.eventReason, d.message)
	}
}

func (r *reporter) reportFailure(d decision, err error) {
	r.recordOnce(d.pod, reasonWriteFailed, fmt.Sprintf("the controller cannot %s the pod, and will retry: %v", d.action, err), "")
}

func (r *reporter) recordOnce(pod *corev1.Pod, reason, message, nextStep string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := r.last[pod.UID]; last.reason != reason || last.nextStep != nextStep || time.Since(last.time) >= eventRepeatInterval {
		r.last[pod.UID] = reported{reason, nextStep, time.Now()}
		eventType := corev1.EventTypeWarning
		if reason == reasonProbing {
			eventType = corev1.EventTypeNormal
		}
		r.record(pod, eventType, reason, message+nextStep)
	}
}

func (r *reporter) record(pod *corev1.Pod, eventType, reason, message string) {
	r.recorder.Eventf(pod, nil, eventType, reason, "Assigning", "%s", controllers.Shorten(message))
}
