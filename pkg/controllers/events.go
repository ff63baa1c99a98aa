package controllers

import (
	"context"
	"strings"

	"k8s.io/client-go/kubernetes/scheme"
	eventsclient "k8s.io/client-go/kubernetes/typed/events/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"

	"github.com/super-scheduling/super-scheduling/internal/app/command"
)

// NewRecorder returns a recorder of events that has a client and a rate limit of its own, and works until the context ends.
func NewRecorder(ctx context.Context, connection *rest.Config) (events.EventRecorder, error) {
	client, err := eventsclient.NewForConfig(connection)
	if err != nil {
		return nil, err
	}
	broadcaster := events.NewBroadcaster(&events.EventSinkImpl{Interface: client})
	context.AfterFunc(ctx, broadcaster.Shutdown)
	return broadcaster.NewRecorder(scheme.Scheme, command.ControllerName), broadcaster.StartRecordingToSinkWithContext(ctx)
}

// Shorten cuts a text to fit an event, or a field of status that takes 1,024 bytes.
func Shorten(text string) string {
	const longest = 1000
	return strings.ToValidUTF8(text[:min(len(text), longest)], "")
}
