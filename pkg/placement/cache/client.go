package cache

import (
	"k8s.io/client-go/rest"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned"
	"github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned/scheme"
)

// NewClient returns a client of our own API group that no single object can stop.
func NewClient(connection *rest.Config) (versioned.Interface, error) {
	client, err := informer.NewRESTClient(connection, v1alpha1.SchemeGroupVersion, scheme.Codecs)
	if err != nil {
		return nil, err
	}
	return versioned.New(client), nil
}
