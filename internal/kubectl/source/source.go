// Package source reads a cluster with whatever permissions the user has. It never writes. A resource that the user may not read is treated as
// empty, and named in a note.
package source

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned"
	schedulingclient "github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned/typed/scheduling/v1alpha1"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

// Source is a connection to a cluster, for one command. It is not safe for concurrent use.
type Source struct {
	Options
	Config   *rest.Config
	Kube     kubernetes.Interface
	policies versioned.Interface
	// Notes say what the report leaves out or assumes.
	Notes []string

	// These are read on first use.
	local, whole *Cluster
	settings     *Settings

	// clockSkew is how far the API server's clock is ahead of ours.
	clockSkew atomic.Int64
}

// Options say what to read.
type Options struct {
	// Namespace is empty for all. Home is the fallback for a user who may not read all namespaces.
	Namespace, Home string
	// InstallNamespace is where our components run.
	InstallNamespace string
	// SchedulerConfig and DeschedulerPolicy are files to use in place of the installed ones.
	SchedulerConfig, DeschedulerPolicy string
	// OnChange, if it is set, keeps what was read up to date, and is called after each change.
	OnChange func()
}

// New returns a Source. It sends no request.
func New(config *rest.Config, options Options) (*Source, error) {
	s := &Source{Options: options, Config: rest.CopyConfig(config)}
	s.Config.QPS, s.Config.WarningHandlerWithContext = -1, rest.NoWarnings{}
	s.Config.Wrap(func(next http.RoundTripper) http.RoundTripper { return clockReader{next, &s.clockSkew} })
	var kubeErr, policyErr error
	s.Kube, kubeErr = kubernetes.NewForConfig(s.Config)
	s.policies, policyErr = placementcache.NewClient(s.Config)
	return s, errors.Join(kubeErr, policyErr)
}

// Evacuations returns the client for evacuations.
func (s *Source) Evacuations() schedulingclient.TopologyEvacuationInterface {
	return s.policies.SchedulingV1alpha1().TopologyEvacuations()
}

// Now returns the time by the API server's clock, once a request has been sent.
func (s *Source) Now() time.Time { return time.Now().Add(time.Duration(s.clockSkew.Load())) }

// Note adds to Notes, without duplicates.
func (s *Source) Note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(s.Notes, note) {
		s.Notes = append(s.Notes, note)
	}
}

// Explain adds the fix to errors of connection and authentication.
func (s *Source) Explain(err error) error {
	var request *url.Error
	switch {
	case apierrors.IsUnauthorized(err):
		return errors.New("the cluster refuses your credentials: log in again, or check --kubeconfig and --context")
	case errors.As(err, &request):
		return fmt.Errorf("cannot reach the cluster at %s: %w; check --kubeconfig and --context", s.Config.Host, request.Err)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the cluster at %s does not answer; check --kubeconfig and --context", s.Config.Host)
	}
	return err
}
