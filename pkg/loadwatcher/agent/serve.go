package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"
)

// serve offers /healthz and /readyz to anyone, and /metrics to callers that the API server authorizes.
// The other binaries use the API server's libraries for this, which would double the agent's memory.
func (a *Agent) serve(ctx context.Context) error {
	if a.options.SecurePort == 0 {
		return nil
	}
	certificate, err := a.certificate()
	if err != nil {
		return fmt.Errorf("the serving certificate: %w", err)
	}
	address := net.JoinHostPort(a.options.BindAddress.String(), strconv.Itoa(int(a.options.SecurePort)))
	listener, err := tls.Listen("tcp", address, &tls.Config{Certificates: []tls.Certificate{certificate}})
	if err != nil {
		return fmt.Errorf("serving on --secure-port: %w", err)
	}
	endpoints := http.NewServeMux()
	endpoints.Handle("GET /healthz", probe(a.alive))
	endpoints.Handle("GET /readyz", probe(a.ready))
	endpoints.HandleFunc("GET /metrics", a.serveMetrics)
	server := &http.Server{Handler: endpoints, ReadTimeout: requestTimeout, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			klog.FromContext(ctx).Error(err, "Serving has stopped")
		}
	}()
	return nil
}

func (a *Agent) certificate() (tls.Certificate, error) {
	if a.options.CertFile != "" {
		return tls.LoadX509KeyPair(a.options.CertFile, a.options.KeyFile)
	}
	certificate, key, err := cert.GenerateSelfSignedCertKey("localhost", []net.IP{net.IPv4(127, 0, 0, 1)}, nil)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certificate, key)
}

func probe(check func() error) http.HandlerFunc {
	return func(response http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(response, err.Error(), http.StatusInternalServerError)
			return
		}
		_, _ = io.WriteString(response, "ok")
	}
}

func (a *Agent) serveMetrics(response http.ResponseWriter, request *http.Request) {
	status, err := a.review(request)
	if err != nil {
		klog.FromContext(request.Context()).Error(err, "Could not check a caller of /metrics")
	}
	if status != http.StatusOK {
		http.Error(response, http.StatusText(status), status)
		return
	}
	legacyregistry.Handler().ServeHTTP(response, request)
}

// review asks the API server who the caller is and whether they may get the path, and returns the HTTP status.
func (a *Agent) review(request *http.Request) (int, error) {
	token, _ := strings.CutPrefix(request.Header.Get("Authorization"), "Bearer ")
	if token == "" {
		return http.StatusForbidden, nil
	}
	tokenReview := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
	if err := a.clients.tokens.Post().Resource("tokenreviews").Body(tokenReview).Do(request.Context()).Into(tokenReview); err != nil {
		return http.StatusInternalServerError, err
	}
	if !tokenReview.Status.Authenticated {
		return http.StatusUnauthorized, nil
	}
	user := tokenReview.Status.User
	accessReview := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		NonResourceAttributes: &authorizationv1.NonResourceAttributes{Verb: "get", Path: request.URL.Path},
	}}
	for key, values := range user.Extra {
		accessReview.Spec.Extra[key] = authorizationv1.ExtraValue(values)
	}
	if err := a.clients.access.Post().Resource("subjectaccessreviews").Body(accessReview).Do(request.Context()).Into(accessReview); err != nil {
		return http.StatusInternalServerError, err
	}
	if !accessReview.Status.Allowed {
		return http.StatusForbidden, nil
	}
	return http.StatusOK, nil
}
