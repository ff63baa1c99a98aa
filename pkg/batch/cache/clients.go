package cache

import (
	"errors"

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

	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// Clients reach the custom resources of batch.
type Clients struct {
	Volcano      volcanoclient.Interface
	Coscheduling coschedclient.Interface
	Metadata     metadata.Interface
}

// NewClients returns clients that no single object can stop.
func NewClients(connection *rest.Config) (Clients, error) {
	groups, groupsErr := informer.NewRESTClient(connection, volcano.SchemeGroupVersion, volcanoscheme.Codecs)
	jobs, jobsErr := informer.NewRESTClient(connection, volcanojobs.SchemeGroupVersion, volcanoscheme.Codecs)
	commands, commandsErr := informer.NewRESTClient(connection, bus.SchemeGroupVersion, volcanoscheme.Codecs)
	coschedGroups, coschedErr := informer.NewRESTClient(connection, cosched.SchemeGroupVersion, coschedscheme.Codecs)
	names, namesErr := metadata.NewForConfig(informer.InJSON(connection))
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

// Permissions are those that a Feed needs for the resources of batch. It also watches pods and nodes.
func Permissions() []preflight.Permission {
	return preflight.Watching("podgroups."+string(batch.Volcano), "queues."+string(batch.Volcano), "podgroups."+string(batch.Coscheduling), "priorityclasses.scheduling.k8s.io", "namespaces")
}
