// Package descheduler runs upstream descheduler's plugins once per interval,
// and ours also within seconds of a change that matters to them.
package descheduler

import (
	"context"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/descheduler/pkg/api"
	upstream "sigs.k8s.io/descheduler/pkg/descheduler"
	"sigs.k8s.io/descheduler/pkg/descheduler/evictions"
	"sigs.k8s.io/descheduler/pkg/descheduler/metricscollector"
	"sigs.k8s.io/descheduler/pkg/framework/pluginregistry"

	"github.com/super-scheduling/super-scheduling/pkg/descheduler/eviction"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/policyfile"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/topologypolicy"
	"github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned"
	"github.com/super-scheduling/super-scheduling/pkg/placement/inventory"
	"github.com/super-scheduling/super-scheduling/pkg/schedulerconfig"
)

// Descheduler is a [component.Loop].
type Descheduler struct {
	options   *Options
	policy    *api.DeschedulerPolicy
	scheduler *schedulerconfig.Configuration // nil without --scheduler-config
	registry  pluginregistry.Registry
	env       *topologypolicy.Environment
	// dryRun gets what would be done, and is nil in a real run.
	dryRun io.Writer
	clock  clock.WithTicker

	// Set by Connect.
	connection *rest.Config
	kube       kubernetes.Interface
	client     versioned.Interface

	// Set by Run.
	factory        informers.SharedInformerFactory
	nodeSelector   labels.Selector
	evictions      *eviction.Client
	evictor        *evictions.PodEvictor
	collector      *metricscollector.MetricsCollector
	ours, upstream []runnableProfile
	room           *moves.Room // of the current pass, once a plugin has asked
	alarm          *alarm

	// passStart is nil between passes.
	passStart atomic.Pointer[time.Time]
}

// Registry returns upstream's plugins and ours. The environment may be nil if no plugin will be built.
func Registry(env *topologypolicy.Environment) pluginregistry.Registry {
	registry := pluginregistry.NewRegistry()
	upstream.RegisterDefaultPlugins(registry)
	topologypolicy.Register(registry, env)
	return registry
}

// New loads the configuration files. It needs no cluster. A dry run prints to out.
func New(options *Options, out io.Writer) (*Descheduler, error) {
	if err := options.Complete(); err != nil {
		return nil, err
	}
	d := &Descheduler{options: options, env: &topologypolicy.Environment{}, clock: clock.RealClock{}}
	d.registry = Registry(d.env)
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
	if d.nodeSelector, err = labels.Parse(ptr.Deref(d.policy.NodeSelector, "")); err != nil {
		return nil, err
	}
	if options.SchedulerConfig != "" {
		d.scheduler, err = schedulerconfig.Load(options.SchedulerConfig)
	}
	return d, err
}

// Connect makes the clients. It fails if our plugin is on and policies cannot be read.
func (d *Descheduler) Connect(ctx context.Context, connection *rest.Config) (err error) {
	d.connection = connection
	if d.kube, err = kubernetes.NewForConfig(connection); err != nil || !d.usesPolicies() {
		return err
	}
	if d.client, err = versioned.NewForConfig(connection); err != nil {
		return err
	}
	return inventory.CheckPolicyAccess(ctx, d.client)
}

func (d *Descheduler) usesPolicies() bool {
	return slices.ContainsFunc(d.policy.Profiles, func(p api.DeschedulerProfile) bool {
		return slices.Contains(slices.Concat(p.Plugins.Balance.Enabled, p.Plugins.Deschedule.Enabled), topologypolicy.Name)
	})
}
