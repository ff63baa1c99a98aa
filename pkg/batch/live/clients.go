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
	coschedscheme "sigs.k8s.io/scheduler-plugins/pkg/generated/clientset/versioned/scheme"
	volcanojobs "volcano.sh/apis/pkg/apis/batch/v1alpha1"
	bus "volcano.sh/apis/pkg/apis/bus/v1alpha1"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"
	volcanoclient "volcano.sh/apis/pkg/client/clientset/versioned"
	volcanoscheme "volcano.sh/apis/pkg/client/clientset/versioned/scheme"
	jobclient "volcano.sh/apis/pkg/client/clientset/versioned/typed/batch/v1alpha1"
	busclient "volcano.sh/apis/pkg/client/clientset/versioned/typed/bus/v1alpha1"

	"github.com/super-scheduling/super-scheduling/pkg/watching"
)

// Clients reach the custom resources of batch.
type Clients struct {
	Volcano      volcanoclient.Interface
	Coscheduling coschedclient.Interface
	Metadata     metadata.Interface
}

// NewClients returns clients that no single object can stop.
func NewClients(connection *rest.Config) (Clients, error) {
	groups, groupsErr := watching.NewRESTClient(connection, volcano.SchemeGroupVersion, volcanoscheme.Codecs)
	jobs, jobsErr := watching.NewRESTClient(connection, volcanojobs.SchemeGroupVersion, volcanoscheme.Codecs)
	commands, commandsErr := watching.NewRESTClient(connection, bus.SchemeGroupVersion, volcanoscheme.Codecs)
	coschedGroups, coschedErr := watching.NewRESTClient(connection, cosched.SchemeGroupVersion, coschedscheme.Codecs)
	names, namesErr := metadata.NewForConfig(watching.InJSON(connection))
	return Clients{
		Volcano:      volcanoGroups{volcanoclient.New(groups), jobclient.New(jobs), busclient.New(commands)},
		Coscheduling: coschedclient.New(coschedGroups), Metadata: names,
	}, errors.Join(groupsErr, jobsErr, commandsErr, coschedErr, namesErr)
}

// volcanoGroups has a client for each of the three API groups that we use. The generated clientset takes one for all.
type volcanoGroups struct {
	volcanoclient.Interface
	jobs     jobclient.BatchV1alpha1Interface
	commands busclient.BusV1alpha1Interface
}

func (v volcanoGroups) BatchV1alpha1() jobclient.BatchV1alpha1Interface { return v.jobs }
func (v volcanoGroups) BusV1alpha1() busclient.BusV1alpha1Interface     { return v.commands }

// Connect says what to fix if the resources that a Roster watches, and any further ones, cannot be. An informer would retry forever.
func Connect(ctx context.Context, connection *rest.Config, further ...schema.GroupVersionResource) (Clients, error) {
	clients, err := NewClients(connection)
	if err != nil {
		return Clients{}, err
	}
	var errs []error
	for _, resource := range append([]schema.GroupVersionResource{
		volcano.SchemeGroupVersion.WithResource("podgroups"), volcano.SchemeGroupVersion.WithResource("queues"),
		cosched.SchemeGroupVersion.WithResource("podgroups"), schedulingv1.SchemeGroupVersion.WithResource("priorityclasses"),
	}, further...) {
		missing := fmt.Errorf("the CRD %s is not installed: run `kubectl apply --server-side -f manifests/crds/batch`", resource.GroupResource())
		err := watching.CheckAccess(ctx, clients.Metadata.Resource(resource), resource.GroupResource(), missing)
		if err != nil && !errors.Is(err, missing) && !apierrors.IsForbidden(err) {
			return Clients{}, err
		}
		errs = append(errs, err)
	}
	return clients, errors.Join(errs...)
}
