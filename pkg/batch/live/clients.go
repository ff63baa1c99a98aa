package live

import (
	"context"
	"errors"
	"fmt"
	"time"

	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	cosched "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
	coschedclient "sigs.k8s.io/scheduler-plugins/pkg/generated/clientset/versioned"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"
	volcanoclient "volcano.sh/apis/pkg/client/clientset/versioned"
)

// Clients reach the custom resources of batch.
type Clients struct {
	Volcano      volcanoclient.Interface
	Coscheduling coschedclient.Interface
}

// Connect says what to fix if the resources that a Roster watches, and any further ones, cannot be. An informer would retry forever.
func Connect(ctx context.Context, connection *rest.Config, further ...schema.GroupVersionResource) (Clients, error) {
	connection = rest.CopyConfig(connection)
	// The scheduler speaks protobuf, which custom resources do not.
	connection.ContentType, connection.AcceptContentTypes = runtime.ContentTypeJSON, ""
	volcanoClient, volcanoErr := volcanoclient.NewForConfig(connection)
	coschedClient, coschedErr := coschedclient.NewForConfig(connection)
	probe, probeErr := metadata.NewForConfig(connection)
	if err := errors.Join(volcanoErr, coschedErr, probeErr); err != nil {
		return Clients{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var errs []error
	for _, resource := range append([]schema.GroupVersionResource{
		volcano.SchemeGroupVersion.WithResource("podgroups"), volcano.SchemeGroupVersion.WithResource("queues"),
		cosched.SchemeGroupVersion.WithResource("podgroups"), schedulingv1.SchemeGroupVersion.WithResource("priorityclasses"),
	}, further...) {
		switch err := tryWatch(ctx, probe.Resource(resource)); {
		case apierrors.IsNotFound(err):
			errs = append(errs, fmt.Errorf("the CRD %s is not installed: run `kubectl apply --server-side -f manifests/crds/batch`", resource.GroupResource()))
		case apierrors.IsForbidden(err):
			errs = append(errs, fmt.Errorf("grant list and watch on %s in a ClusterRole: %w", resource.GroupResource(), err))
		case err != nil:
			return Clients{}, fmt.Errorf("reading %s: %w", resource.GroupResource(), err)
		}
	}
	return Clients{volcanoClient, coschedClient}, errors.Join(errs...)
}

func tryWatch(ctx context.Context, resource metadata.ResourceInterface) error {
	list, err := resource.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	watch, err := resource.Watch(ctx, metav1.ListOptions{ResourceVersion: list.ResourceVersion})
	if err == nil {
		watch.Stop()
	}
	return err
}
