// Package descheduler runs upstream descheduler's plugins once per interval,
// and ours also within seconds of a change that matters to them.
package descheduler

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/descheduler/pkg/api"
	"sigs.k8s.io/descheduler/pkg/descheduler/evictions"
	"sigs.k8s.io/descheduler/pkg/descheduler/metricscollector"
	podutil "sigs.k8s.io/descheduler/pkg/descheduler/pod"
	"sigs.k8s.io/descheduler/pkg/framework/pluginregistry"

	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
	schedulerconfig "github.com/super-scheduling/super-scheduling/internal/scheduler/config"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/balance"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/eviction"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins/drain"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins/overload"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins/topologypolicy"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/policyfile"
	"github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned"
	"github.com/super-scheduling/super-scheduling/pkg/multicluster"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

// Descheduler is an [app.Loop].
type Descheduler struct {
	options   *Options
	policy    *api.DeschedulerPolicy
	scheduler *schedulerconfig.Configuration // nil without --scheduler-config
	registry  pluginregistry.Registry
	plugins   plugins.Environments
	// loadArgs is nil if RelieveOverloadedNodes is off.
	loadArgs *overload.Args
	// dryRun gets what would be done, and is nil in a real run.
	dryRun io.Writer

	// Set by Connect.
	connection *rest.Config
	kube       kubernetes.Interface
	client     versioned.Interface // nil if policies are not read

	// Set by Start.
	env            *moves.Environment // nil unless plans() is true
	factory        informers.SharedInformerFactory
	podsOn         podutil.GetPodsAssignedToNodeFunc
	cluster        *simulator.ClusterCache // nil if env is
	nodeSelector   labels.Selector
	evictions      *eviction.Client
	evictor        *evictions.PodEvictor
	collector      *metricscollector.MetricsCollector
	ours, upstream []runnableProfile
	simulation     *simulator.Simulation // of the current pass, once a plugin has asked
	controllerDown *bool                 // in the current pass, once a plugin has asked
	trigger        *trigger
	members        multicluster.MemberClusters

	// passStart is nil between passes.
	passStart atomic.Pointer[time.Time]
}

// ours are the plugins that go through package moves, and that also run between intervals.
var ours = []string{topologypolicy.Name, overload.Name, drain.Name}

// New loads the configuration files. It needs no cluster. A dry run prints to out.
func New(options *Options, out io.Writer) (*Descheduler, error) {
	if err := options.Complete(); err != nil {
		return nil, err
	}
	d := &Descheduler{options: options}
	d.registry = plugins.NewRegistry(&d.plugins)
	if options.DryRun {
		d.dryRun = out
	}
	var err error
	if options.PolicyFile == "" {
		d.policy, err = policyfile.Only(topologypolicy.Name, d.registry)
	} else {
		d.policy, err = policyfile.Load(options.PolicyFile, d.registry)
	}
	if err != nil {
		return nil, err
	}
	d.loadArgs, err = d.findLoadArgs()
	if err != nil {
		return nil, fmt.Errorf("descheduler policy %s: %w", options.PolicyFile, err)
	}
	d.nodeSelector, err = labels.Parse(ptr.Deref(d.policy.NodeSelector, ""))
	if err != nil {
		return nil, err
	}
	if options.SchedulerConfig != "" {
		d.scheduler, err = schedulerconfig.Load(options.SchedulerConfig)
	}
	return d, err
}

// Connect makes the clients. It fails if one of our plugins is on and policies cannot be read.
func (d *Descheduler) Connect(ctx context.Context, connection *rest.Config) (err error) {
	d.connection = connection
	d.kube, err = kubernetes.NewForConfig(connection)
	if err != nil || !d.uses(append(balance.Plugins(), ours...)...) {
		return err
	}
	d.client, err = placementcache.NewClient(connection)
	if err != nil {
		return err
	}
	err = preflight.Check(ctx, connection, preflight.Watching(placementcache.CustomResources...)...)
	// Upstream's plugins also run under upstream's role, which cannot read policies.
	if (errors.Is(err, preflight.ErrNoCRD) && !d.uses(topologypolicy.Name)) || (errors.Is(err, preflight.ErrForbidden) && !d.uses(ours...)) {
		klog.FromContext(ctx).Info("Evictions take no account of TopologySchedulingPolicies. Restart the descheduler once it can read them", "cause", err)
		d.client, err = nil, nil
	}
	return err
}

// plans tells whether any plugin needs to know where a replacement would go.
func (d *Descheduler) plans() bool { return d.uses(ours...) || d.client != nil }

// surges tells whether any plugin may release pods.
func (d *Descheduler) surges() bool {
	for _, profile := range d.policy.Profiles {
		for _, config := range profile.PluginConfigs {
			if args, ok := config.Args.(interface{ Surges() bool }); ok && args.Surges() && enabledPlugins(profile).Has(config.Name) {
				return true
			}
		}
	}
	return d.uses(drain.Name)
}

// uses tells whether any profile enables one of the named plugins.
func (d *Descheduler) uses(names ...string) bool {
	return enabledPlugins(d.policy.Profiles...).HasAny(names...)
}

func enabledPlugins(profiles ...api.DeschedulerProfile) sets.Set[string] {
	enabled := sets.New[string]()
	for _, p := range profiles {
		enabled.Insert(p.Plugins.Balance.Enabled...).Insert(p.Plugins.Deschedule.Enabled...)
	}
	return enabled
}
