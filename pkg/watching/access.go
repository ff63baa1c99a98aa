package watching

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// InJSON returns a copy of a connection for custom resources. The scheduler speaks protobuf, which they do not.
func InJSON(connection *rest.Config) *rest.Config {
	connection = rest.CopyConfig(connection)
	connection.ContentType, connection.AcceptContentTypes = runtime.ContentTypeJSON, ""
	return connection
}

// Client is that of one resource, whose lists are of type L.
type Client[L metav1.ListInterface] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// CheckAccess says what to fix if a resource cannot be listed and watched. An informer would retry forever.
// It returns missing for a resource that the cluster does not serve.
func CheckAccess[L metav1.ListInterface](ctx context.Context, client Client[L], resource schema.GroupResource, missing error) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	list, err := client.List(ctx, metav1.ListOptions{Limit: 1})
	if err == nil {
		var changes watch.Interface
		if changes, err = client.Watch(ctx, metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}); err == nil {
			changes.Stop()
			return nil
		}
	}
	switch {
	case apierrors.IsNotFound(err):
		return missing
	case apierrors.IsForbidden(err):
		return fmt.Errorf("grant list and watch on %s in a ClusterRole: %w", resource, err)
	}
	return fmt.Errorf("reading %s: %w", resource, err)
}
