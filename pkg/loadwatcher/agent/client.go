package agent

import (
	"errors"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
)

// requestTimeout bounds each request to the API server.
const requestTimeout = 10 * time.Second

// clients are plain REST clients, because client-go's typed clients would link and load all of Kubernetes' types.
// Each has its own rate limit, so that callers of /metrics cannot delay a report.
type clients struct{ leases, tokens, access rest.Interface }

func newClients(connection *rest.Config) (clients, error) {
	types := runtime.NewScheme()
	errs := []error{coordinationv1.AddToScheme(types), authenticationv1.AddToScheme(types), authorizationv1.AddToScheme(types)}
	client := func(group schema.GroupVersion) rest.Interface {
		config := rest.CopyConfig(connection)
		config.GroupVersion, config.APIPath, config.Timeout = &group, "/apis", requestTimeout
		config.NegotiatedSerializer = serializer.NewCodecFactory(types).WithoutConversion()
		c, err := rest.RESTClientFor(rest.AddUserAgent(config, "loadwatcher"))
		errs = append(errs, err)
		return c
	}
	all := clients{client(coordinationv1.SchemeGroupVersion), client(authenticationv1.SchemeGroupVersion), client(authorizationv1.SchemeGroupVersion)}
	return all, errors.Join(errs...)
}
