package cache

import (
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	cosched "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
	volcanoscheme "volcano.sh/apis/pkg/client/clientset/versioned/scheme"
)

// Cluster is what the batch controllers of one process share.
type Cluster struct {
	Clients
	Kube     kubernetes.Interface
	Factory  informers.SharedInformerFactory
	Recorder events.EventRecorder
}

// NewCluster returns the clients and informers. Its pods and nodes keep only what Slim leaves.
func NewCluster(ctx context.Context, connection *rest.Config) (*Cluster, error) {
	clients, err := NewClients(connection)
	if err != nil {
		return nil, err
	}
	kube, err := kubernetes.NewForConfig(connection)
	if err != nil {
		return nil, err
	}
	kinds, broadcaster := runtime.NewScheme(), events.NewBroadcaster(&events.EventSinkImpl{Interface: kube.EventsV1()})
	return &Cluster{
		Clients: clients, Kube: kube, Factory: informers.NewSharedInformerFactoryWithOptions(kube, 0, informers.WithTransform(Slim)),
		Recorder: broadcaster.NewRecorder(kinds, "super-scheduling-controller"),
	}, errors.Join(corev1.AddToScheme(kinds), volcanoscheme.AddToScheme(kinds), cosched.AddToScheme(kinds), broadcaster.StartRecordingToSinkWithContext(ctx))
}

// Start returns when the informers have listed. Each controller may call it.
func (c *Cluster) Start(ctx context.Context) {
	c.Factory.Start(ctx.Done())
	c.Factory.WaitForCacheSync(ctx.Done())
}

// Note cuts a text to the length that an event may have.
func Note(text string) string {
	const longest = 1024
	if len(text) > longest {
		return strings.ToValidUTF8(text[:longest-3], "") + "..."
	}
	return text
}
