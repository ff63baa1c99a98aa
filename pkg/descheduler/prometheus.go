package descheduler

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	promapi "github.com/prometheus/client_golang/api"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/descheduler/pkg/api"
)

// tokenKey is the key of the token in the Secret, as upstream.
const tokenKey = "prometheusAuthToken"

func (d *Descheduler) prometheus() *api.Prometheus {
	for _, provider := range d.policy.MetricsProviders {
		if provider.Source == api.PrometheusMetrics {
			return provider.Prometheus
		}
	}
	return nil
}

// prometheusClient returns the client for LowNodeUtilization's queries, or nil if the policy names no Prometheus.
// It trusts the system's roots and the cluster's CA.
func (d *Descheduler) prometheusClient() (promapi.Client, error) {
	prometheus := d.prometheus()
	if prometheus == nil {
		return nil, nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if ca, err := os.ReadFile(d.connection.CAFile); err == nil {
		roots.AppendCertsFromPEM(ca)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	return promapi.NewClient(promapi.Config{Address: prometheus.URL, Client: &http.Client{
		Transport: bearer{transport, d.prometheusToken},
		Timeout:   30 * time.Second,
		// A redirect would take the token elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}})
}

// prometheusToken reads the token for each query, so that a rotated one is used. As
// upstream, it is the Secret's if one is named, and otherwise the pod's service account's.
func (d *Descheduler) prometheusToken(ctx context.Context) (string, error) {
	if auth := d.prometheus().AuthToken; auth != nil {
		secret, err := d.kube.CoreV1().Secrets(auth.SecretReference.Namespace).Get(ctx, auth.SecretReference.Name, metav1.GetOptions{})
		if err != nil {
			return "", err
		}
		if len(secret.Data[tokenKey]) == 0 {
			return "", fmt.Errorf("the Secret %s/%s has no key %s", secret.Namespace, secret.Name, tokenKey)
		}
		return string(secret.Data[tokenKey]), nil
	}
	if d.options.Connection.Kubeconfig != "" {
		return "", nil
	}
	token, err := os.ReadFile(d.connection.BearerTokenFile)
	return string(token), err
}

type bearer struct {
	next  http.RoundTripper
	token func(context.Context) (string, error)
}

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	token, err := b.token(request.Context())
	if err != nil {
		return nil, fmt.Errorf("reading the token for Prometheus: %w", err)
	}
	token = strings.TrimSpace(token)
	if token != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return b.next.RoundTrip(request)
}
