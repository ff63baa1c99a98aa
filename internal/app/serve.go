package app

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"time"

	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/server"
	serverfilters "k8s.io/apiserver/pkg/server/filters"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/apiserver/pkg/server/mux"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
)

func (o *Options) servingPermissions() []preflight.Permission {
	if o.serving.BindPort == 0 || o.DisableMetrics || o.authentication.RemoteKubeConfigFile != "" || o.authorization.RemoteKubeConfigFile != "" {
		return nil
	}
	return []preflight.Permission{
		{Verb: "create", Resource: "tokenreviews.authentication.k8s.io"},
		{Verb: "create", Resource: "subjectaccessreviews.authorization.k8s.io"},
	}
}

// serve offers /healthz, /livez and /readyz to anyone, and /metrics to those whom the API server allows.
func (o *Options) serve(ctx context.Context, checks ...healthz.HealthChecker) error {
	if o.serving.BindPort == 0 {
		return nil
	}
	o.authentication.RemoteKubeConfigFile = cmp.Or(o.authentication.RemoteKubeConfigFile, o.Connection.Kubeconfig)
	o.authorization.RemoteKubeConfigFile = cmp.Or(o.authorization.RemoteKubeConfigFile, o.Connection.Kubeconfig)
	var (
		serving        *server.SecureServingInfo
		authentication server.AuthenticationInfo
		authorization  server.AuthorizationInfo
	)
	if err := o.serving.MaybeDefaultWithSelfSignedCerts("localhost", nil, []net.IP{net.IPv4(127, 0, 0, 1)}); err != nil {
		return fmt.Errorf("creating a serving certificate: %w", err)
	}
	if err := o.serving.ApplyTo(&serving); err != nil {
		return fmt.Errorf("serving on --secure-port: %w", err)
	}
	if err := o.authentication.ApplyTo(&authentication, serving, nil); err != nil {
		return err
	}
	if err := o.authorization.ApplyTo(&authorization); err != nil {
		return err
	}

	endpoints := mux.NewPathRecorderMux(o.name)
	healthz.InstallHandler(endpoints, checks...)
	healthz.InstallLivezHandler(endpoints, checks...)
	healthz.InstallReadyzHandler(endpoints, checks...)
	if !o.DisableMetrics {
		endpoints.Handle("/metrics", legacyregistry.Handler())
	}

	requests := &request.RequestInfoFactory{}
	handler := filters.WithAuthorization(endpoints, authorization.Authorizer, scheme.Codecs)
	handler = filters.WithAuthentication(handler, authentication.Authenticator, filters.Unauthorized(scheme.Codecs), nil, nil)
	handler = serverfilters.WithPanicRecovery(filters.WithRequestInfo(handler, requests), requests)
	serving.DisableHTTP2 = !o.EnableHTTP2
	_, _, err := serving.Serve(handler, time.Second, ctx.Done())
	return err
}
