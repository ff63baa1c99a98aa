package moves

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	eventsclient "k8s.io/client-go/kubernetes/typed/events/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
)

// Event is a kind of Kubernetes event that our plugins write.
type Event struct {
	Type, Reason string
	// IsAction is true for something that we did, which is reported each time, and false for a state, which is reported once.
	IsAction bool
}

// The events of our plugins.
var (
	Moving  = Event{Type: corev1.EventTypeNormal, Reason: "Moving", IsAction: true}
	Delayed = Event{Type: corev1.EventTypeNormal, Reason: "MoveDelayed"}
	Blocked = Event{Type: corev1.EventTypeWarning, Reason: "MoveBlocked"}
	Failed  = Event{Type: corev1.EventTypeWarning, Reason: "MoveMissed"}
	Undone  = Event{Type: corev1.EventTypeNormal, Reason: "MoveUndone", IsAction: true}
	Stopped = Event{Type: corev1.EventTypeWarning, Reason: "MovesStopped"}

	Tainted   = Event{Type: corev1.EventTypeWarning, Reason: "LoadTaintAdded", IsAction: true}
	Untainted = Event{Type: corev1.EventTypeNormal, Reason: "LoadTaintRemoved", IsAction: true}
)

const (
	// remindAfter is how soon we check that an event whose cause lasts has not expired.
	remindAfter = 10 * time.Minute
	// eventLifetime is how long the API server keeps an event by default.
	eventLifetime = time.Hour
	// maxNote is the API server's limit.
	maxNote = 1024
)

// Reporter writes each event once. An event's name is a hash of its text, so a restart does not repeat it.
// After an action, a state is reported again, so that an object's last event is true.
// Reporter writes synchronously, because a broadcaster's queue would be lost when a single run ends.
type Reporter struct {
	client   eventsclient.EventsV1Interface
	clock    clock.Clock
	dryRun   io.Writer
	reported *cache.Expiring
	// lastAction maps an object's UID to the name of its last action event.
	lastAction *cache.Expiring
}

// NewReporter returns a Reporter. If dryRun is not nil, events are printed to it and not written.
func NewReporter(client eventsclient.EventsV1Interface, clock clock.Clock, dryRun io.Writer) *Reporter {
	return &Reporter{client: client, clock: clock, dryRun: dryRun, reported: cache.NewExpiringWithClock(clock), lastAction: cache.NewExpiringWithClock(clock)}
}

// Report writes an event about an object. A failure is logged, and the next report tries again. It tells whether that took a request.
func (r *Reporter) Report(ctx context.Context, about corev1.ObjectReference, event Event, note string) bool {
	occasion, _ := r.lastAction.Get(about.UID)
	switch {
	case event.IsAction && r.dryRun != nil:
		occasion = about.ResourceVersion
	case event.IsAction:
		occasion = r.clock.Now()
	}
	name := fmt.Sprintf("move.%x", sha256.Sum224(fmt.Append(nil, about.UID, occasion, event.Reason, note)))
	if event.IsAction {
		r.lastAction.Set(about.UID, name, eventLifetime)
	}
	if _, reported := r.reported.Get(name); reported {
		return false
	}
	logger := klog.FromContext(ctx).WithValues("object", klog.KRef(about.Namespace, about.Name), "reason", event.Reason, "note", note)
	var err error
	if r.dryRun != nil {
		_, err = fmt.Fprintf(r.dryRun, "%s %s: %s\n", event.Reason, klog.KRef(about.Namespace, about.Name), note)
	} else {
		logger.Info("Recording an event")
		_, err = r.client.Events(cmp.Or(about.Namespace, metav1.NamespaceDefault)).Create(ctx, &eventsv1.Event{
			ObjectMeta:          metav1.ObjectMeta{Name: name},
			EventTime:           metav1.NewMicroTime(r.clock.Now()),
			ReportingController: "scheduling.sigs.k8s.io/descheduler",
			ReportingInstance:   "descheduler",
			Action:              "Descheduling",
			Regarding:           about,
			Type:                event.Type,
			Reason:              event.Reason,
			Note:                strings.ToValidUTF8(note[:min(len(note), maxNote)], ""),
		}, metav1.CreateOptions{})
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		logger.Error(err, "Could not write the event")
	} else {
		r.reported.Set(name, nil, remindAfter)
	}
	return r.dryRun == nil
}

// NodeReference returns the reference for an event about a node.
func NodeReference(node *corev1.Node) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID, ResourceVersion: node.ResourceVersion}
}

// ReportMoveOff writes the event for a move off a node that has started, on the node and on the pod.
func (r *Reporter) ReportMoveOff(ctx context.Context, node *corev1.Node, move Move) {
	pod, note := move.Pod, move.Note(klog.KObj(move.Pod).String())
	r.Report(ctx, NodeReference(node), Moving, note)
	r.Report(ctx, corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion}, Moving, note)
}
