package live

import (
	"context"
	"errors"
	"fmt"

	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	cosched "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
	coschedclient "sigs.k8s.io/scheduler-plugins/pkg/generated/clientset/versioned"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"
	volcanoclient "volcano.sh/apis/pkg/client/clientset/versioned"

	"github.com/super-scheduling/super-scheduling/pkg/watching"
)

// Clients reach the custom resources of batch.
type Clients struct {
	Volcano      volcanoclient.Interface
	Coscheduling coschedclient.Interface
	Metadata     metadata.Interface
}

// Connect says what to fix if the resources that a Roster watches, and any further ones, cannot be. An informer would retry forever.
func Connect(ctx context.Context, connection *rest.Config, further ...schema.GroupVersionResource) (Clients, error) {
	connection = watching.InJSON(connection)
	volcanoClient, volcanoErr := volcanoclient.NewForConfig(connection)
	coschedClient, coschedErr := coschedclient.NewForConfig(connection)
	probe, probeErr := metadata.NewForConfig(connection)
	if err := errors.Join(volcanoErr, coschedErr, probeErr); err != nil {
		return Clients{}, err
	}
	var errs []error
	for _, resource := range append([]schema.GroupVersionResource{
		volcano.SchemeGroupVersion.WithResource("podgroups"), volcano.SchemeGroupVersion.WithResource("queues"),
		cosched.SchemeGroupVersion.WithResource("podgroups"), schedulingv1.SchemeGroupVersion.WithResource("priorityclasses"),
	}, further...) {
		missing := fmt.Errorf("the CRD %s is not installed: run `kubectl apply --server-side -f manifests/crds/batch`", resource.GroupResource())
		err := watching.CheckAccess(ctx, probe.Resource(resource), resource.GroupResource(), missing)
		if err != nil && !errors.Is(err, missing) && !apierrors.IsForbidden(err) {
			return Clients{}, err
		}
		errs = append(errs, err)
	}
	return Clients{volcanoClient, coschedClient, probe}, errors.Join(errs...)
}
