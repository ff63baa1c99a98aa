// Package descheduler runs upstream descheduler's plugins once per interval,
// and ours also within seconds of a change that matters to them.
package descheduler

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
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
	upstream "sigs.k8s.io/descheduler/pkg/descheduler"
	"sigs.k8s.io/descheduler/pkg/descheduler/evictions"
	"sigs.k8s.io/descheduler/pkg/descheduler/metricscollector"
	"sigs.k8s.io/descheduler/pkg/framework/pluginregistry"

	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
	schedulerconfig "github.com/super-scheduling/super-scheduling/internal/scheduler/config"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/balance"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/eviction"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins/overload"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins/topologypolicy"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/policyfile"
	"github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned"
	"github.com/super-scheduling/super-scheduling/pkg/multicluster"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

// Descheduler is a [component.Loop].
type Descheduler struct {
	options   *Options
	policy    *api.DeschedulerPolicy
	scheduler *schedulerconfig.Configuration // nil without --scheduler-config
	registry  pluginregistry.Registry
	topology  *topologypolicy.Environment
	load      *overload.Environment
	// loadArgs is nil if that plugin is off.
	loadArgs *overload.Args
	// dryRun gets what would be done, and is nil in a real run.
	dryRun io.Writer

	// Set by Connect.
	connection *rest.Config
	kube       kubernetes.Interface
	client     versioned.Interface // nil if policies are not read

	// Set by Start.
	env            *moves.Environment // nil unless it plans
	factory        informers.SharedInformerFactory
	nodeSelector   labels.Selector
	evictions      *eviction.Client
	evictor        *evictions.PodEvictor
	collector      *metricscollector.MetricsCollector
	ours, upstream []runnableProfile
	room           *moves.Room // of the current pass, once a plugin has asked
	lastRoom       *moves.Room // of the pass before, if that had one
	controllerDown *bool       // in the current pass, once a plugin has asked
	alarm          *alarm
	members        multicluster.Members

	// passStart is nil between passes.
	passStart atomic.Pointer[time.Time]
}

// ours are the plugins that go through package moves, and that also run between intervals.
var ours = []string{topologypolicy.Name, overload.Name}

// Registry returns upstream's plugins and ours, for loading a policy. Ours cannot be built from it.
func Registry() pluginregistry.Registry { return newRegistry(nil, nil) }

func newRegistry(topology *topologypolicy.Environment, load *overload.Environment) pluginregistry.Registry {
	registry := pluginregistry.NewRegistry()
	upstream.RegisterDefaultPlugins(registry)
	topologypolicy.Register(registry, topology)
	overload.Register(registry, load)
	return registry
}

// New loads the configuration files. It needs no cluster. A dry run prints to out.
func New(options *Options, out io.Writer) (*Descheduler, error) {
	if err := options.Complete(); err != nil {
		return nil, err
	}
	d := &Descheduler{options: options, topology: &topologypolicy.Environment{}, load: &overload.Environment{}}
	d.registry = newRegistry(d.topology, d.load)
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
	err = preflight.Check(ctx, connection, preflight.Watching(placementcache.PolicyResource)...)
	// Upstream's plugins also run under upstream's role, which cannot read policies.
	if (errors.Is(err, preflight.ErrNoCRD) && !d.uses(topologypolicy.Name)) || (errors.Is(err, preflight.ErrForbidden) && !d.uses(ours...)) {
		klog.FromContext(ctx).Info("Evictions take no account of TopologySchedulingPolicies. Restart the descheduler once it can read them", "cause", err)
		d.client, err = nil, nil
	}
	return err
}

// plans tells whether anything asks where a replacement would go.
func (d *Descheduler) plans() bool { return d.uses(ours...) || d.client != nil }

// plugins returns those that some profile enables.
func (d *Descheduler) plugins() []string {
	enabled := sets.New[string]()
	for _, p := range d.policy.Profiles {
		enabled.Insert(p.Plugins.Balance.Enabled...).Insert(p.Plugins.Deschedule.Enabled...)
	}
	return sets.List(enabled)
}

// uses tells whether any profile enables one of some plugins.
func (d *Descheduler) uses(plugins ...string) bool {
	return slices.ContainsFunc(d.policy.Profiles, func(p api.DeschedulerProfile) bool { return enables(p, plugins...) })
}

func enables(p api.DeschedulerProfile, plugins ...string) bool {
	return slices.ContainsFunc(slices.Concat(p.Plugins.Balance.Enabled, p.Plugins.Deschedule.Enabled), func(name string) bool { return slices.Contains(plugins, name) })
}
