// Package app gives our long-running binaries Kubernetes' usual flags, endpoints and leader election.
package app

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	serveroptions "k8s.io/apiserver/pkg/server/options"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	componentconfig "k8s.io/component-base/config"
	componentoptions "k8s.io/component-base/config/options"
	logsapi "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // Metrics of clients, queues and leader election.
	"k8s.io/component-base/version/verflag"
	"k8s.io/klog/v2"

	"github.com/super-scheduling/super-scheduling/internal/app/command"
	"github.com/super-scheduling/super-scheduling/internal/app/version"
)

// Options are the settings that every component has.
type Options struct {
	Connection     componentconfig.ClientConnectionConfiguration
	LeaderElection componentconfig.LeaderElectionConfiguration
	// DisableMetrics turns /metrics off, and EnableHTTP2 offers HTTP/2 on the secure port.
	DisableMetrics, EnableHTTP2 bool

	name           string
	logging        *logsapi.LoggingConfiguration
	serving        *serveroptions.SecureServingOptions
	authentication *serveroptions.DelegatingAuthenticationOptions
	authorization  *serveroptions.DelegatingAuthorizationOptions
}

// NewOptions returns the defaults for a component. The name is also used for its lease.
func NewOptions(name string, securePort int) *Options {
	o := &Options{
		Connection: componentconfig.ClientConnectionConfiguration{QPS: 50, Burst: 100},
		LeaderElection: componentconfig.LeaderElectionConfiguration{
			LeaderElect:       true,
			LeaseDuration:     metav1.Duration{Duration: 15 * time.Second},
			RenewDeadline:     metav1.Duration{Duration: 10 * time.Second},
			RetryPeriod:       metav1.Duration{Duration: 2 * time.Second},
			ResourceLock:      resourcelock.LeasesResourceLock,
			ResourceNamespace: command.DefaultNamespace,
			ResourceName:      name,
		},
		name:           name,
		logging:        logsapi.NewLoggingConfiguration(),
		serving:        serveroptions.NewSecureServingOptions(),
		authentication: serveroptions.NewDelegatingAuthenticationOptions(),
		authorization:  serveroptions.NewDelegatingAuthorizationOptions(),
	}
	o.serving.BindPort = securePort
	// Without a directory, the self-signed certificate stays in memory.
	o.serving.ServerCert.CertDirectory, o.serving.ServerCert.PairName = "", name
	// Scrapers use tokens. Looking up the cluster's client CA would need a role in kube-system.
	o.authentication.SkipInClusterLookup = true
	return o
}

// AddFlags adds the flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Connection.Kubeconfig, "kubeconfig", "", "Path to a kubeconfig. In a pod, omit it to use the service account.")
	flags.Float32Var(&o.Connection.QPS, "kube-api-qps", o.Connection.QPS, "Requests per second to the API server.")
	flags.Int32Var(&o.Connection.Burst, "kube-api-burst", o.Connection.Burst, "Requests to the API server in one burst.")
	componentoptions.BindLeaderElectionFlags(&o.LeaderElection, flags)
	logsapi.AddFlags(o.logging, flags)
	o.serving.AddFlags(flags)
	o.authentication.AddFlags(flags)
	o.authorization.AddFlags(flags)
	verflag.AddFlags(flags)
}

// Connect sets up logging and returns the connection to the API server.
func (o *Options) Connect(ctx context.Context) (*rest.Config, error) {
	if err := logsapi.ValidateAndApply(o.logging, nil); err != nil {
		return nil, err
	}
	if err := errors.Join(o.serving.Validate()...); err != nil {
		return nil, err
	}
	klog.FromContext(ctx).Info("Starting", "component", o.name, "version", version.String())
	connection, err := command.Connection("", o.Connection.Kubeconfig)
	if err != nil {
		return nil, err
	}
	connection.QPS, connection.Burst = o.Connection.QPS, int(o.Connection.Burst)
	if election := o.LeaderElection; election.LeaderElect {
		lease, renewed := "/namespaces/"+election.ResourceNamespace+"/leases/"+election.ResourceName, &atomic.Pointer[time.Time]{}
		connection.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return fence{next: next, lease: lease, duration: election.LeaseDuration.Duration, renewed: renewed}
		})
	}
	return rest.AddUserAgent(connection, o.name), nil
}
