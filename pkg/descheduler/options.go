package descheduler

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/utils/clock"
	"sigs.k8s.io/descheduler/pkg/apis/componentconfig"
	"sigs.k8s.io/descheduler/pkg/features"
	"sigs.k8s.io/descheduler/pkg/tracing"

	"github.com/super-scheduling/super-scheduling/internal/app"
	"github.com/super-scheduling/super-scheduling/internal/app/command"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// Options are upstream descheduler's flags, with --scheduler-config, --routing-method and --namespace.
type Options struct {
	*app.Options
	PolicyFile      string
	SchedulerConfig string
	// Routing is empty if it is not known.
	Routing placement.RoutingMethod
	// Namespace has the agents' reports and the record of moves for load.
	Namespace string
	Clock     clock.WithTicker
	// Interval is 0 for a single run.
	Interval     time.Duration
	DryRun       bool
	FeatureGates map[string]bool
	Tracing      componentconfig.TracingConfiguration
}

// NewOptions returns the defaults. As upstream, leader election is off.
func NewOptions() *Options {
	o := &Options{Options: app.NewOptions("descheduler", 10258), Namespace: command.DefaultNamespace, Clock: clock.RealClock{}, Interval: 5 * time.Minute}
	o.LeaderElection.LeaderElect = false
	return o
}

// AddFlags adds the flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	o.Options.AddFlags(flags)
	flags.StringVar(&o.PolicyFile, "policy-config-file", "", "A DeschedulerPolicy, v1alpha2 or v1alpha1. Without it, only pods under a TopologySchedulingPolicy are moved.")
	flags.StringVar(&o.SchedulerConfig, "scheduler-config", "", "The scheduler's configuration. Moves are then planned with its filters, and only for its pods and those that are assigned a domain.")
	flags.Var(&o.Routing, "routing-method", "The controller's routing method. Without it, a pod's replacement is taken to be assigned a domain if the pod was.")
	flags.StringVar(&o.Namespace, "namespace", o.Namespace, "The namespace of the controller's lease, the agents' reports, and the record of moves for load.")
	flags.DurationVar(&o.Interval, "descheduling-interval", o.Interval, "How often upstream's plugins run and eviction limits start again. 0 runs once and exits.")
	flags.BoolVar(&o.DryRun, "dry-run", false, "Print the moves and their reasons, and write nothing.")
	flags.BoolVar(&o.DisableMetrics, "disable-metrics", false, "Do not serve /metrics.")
	flags.BoolVar(&o.EnableHTTP2, "enable-http2", false, "Offer HTTP/2 on the secure port.")
	flags.Var(cliflag.NewMapStringBool(&o.FeatureGates), "feature-gates", "Upstream's feature gates, as key=value pairs:\n"+
		strings.Join(features.DefaultMutableFeatureGate.KnownFeatures(), "\n"))
	for upstream, ours := range map[string]string{
		"client-connection-kubeconfig": "kubeconfig", "client-connection-qps": "kube-api-qps", "client-connection-burst": "kube-api-burst",
	} {
		flags.Var(flags.Lookup(ours).Value, upstream, "Upstream's name for --"+ours+".")
	}
	flags.StringVar(&o.Tracing.CollectorEndpoint, "otel-collector-endpoint", "", "The address of an OpenTelemetry collector for traces.")
	flags.StringVar(&o.Tracing.TransportCert, "otel-transport-ca-cert", "", "The CA certificate of that collector.")
	flags.StringVar(&o.Tracing.ServiceName, "otel-service-name", tracing.DefaultServiceName, "The service name in traces.")
	flags.StringVar(&o.Tracing.ServiceNamespace, "otel-trace-namespace", "", "The service namespace in traces.")
	flags.Float64Var(&o.Tracing.SampleRate, "otel-sample-rate", 1, "The share of traces to keep.")
	flags.BoolVar(&o.Tracing.FallbackToNoOpProviderOnError, "otel-fallback-no-op-on-error", false, "Go on without traces if they cannot be set up.")
}

// Complete checks the flags and applies those that are global.
func (o *Options) Complete() error {
	if o.Interval < 0 {
		return errors.New("--descheduling-interval must not be negative")
	}
	if o.DryRun {
		// A dry run writes no lease, and must not keep a real descheduler from leading.
		o.LeaderElection.LeaderElect = false
	}
	return features.DefaultMutableFeatureGate.SetFromMap(o.FeatureGates)
}
